from fractions import Fraction
from itertools import combinations
from math import comb

import pytest

from annotation.core.evaluation.bounds import (
    compute_error_upper_bound,
    compute_remaining_error_bound,
    format_bound_percent,
)


def compute_hypergeometric_probability(
    population_size, error_count, sample_size, sample_error_count
):
    combination_count = comb(error_count, sample_error_count) * comb(
        population_size - error_count, sample_size - sample_error_count
    )
    return Fraction(combination_count, comb(population_size, sample_size))


@pytest.mark.parametrize(
    ("population_size", "sample_size"), [(1, 1), (20, 1), (51, 50), (200, 50), (500, 20)]
)
def test_the_bound_has_95_percent_coverage_for_any_error_count(population_size, sample_size):
    unchecked_count = population_size - sample_size
    bounds = [
        compute_remaining_error_bound(
            population_size=population_size,
            sample_size=sample_size,
            error_count=sample_error_count,
            unchecked_count=unchecked_count,
        )
        for sample_error_count in range(sample_size + 1)
    ]
    for error_count in range(population_size + 1):
        covered_counts = [
            sample_error_count
            for sample_error_count, bound in enumerate(bounds)
            if error_count - sample_error_count <= bound
        ]
        assert sum(
            compute_hypergeometric_probability(population_size, error_count, sample_size, k)
            for k in covered_counts
        ) >= Fraction(95, 100)


@pytest.mark.parametrize("sample_error_count", range(4))
def test_the_bound_is_tight_by_exhaustive_enumeration(sample_error_count):
    samples = list(combinations(range(14), 5))

    def compute_tail_probability(error_count):
        return sum(
            sum(index < error_count for index in sample) <= sample_error_count for sample in samples
        ) / len(samples)

    bound = compute_error_upper_bound(14, 5, sample_error_count)
    assert compute_tail_probability(bound) > 0.05 >= compute_tail_probability(bound + 1)


def test_errors_found_outside_the_sample_never_lower_the_bound_and_can_refute_it():
    def compute_bound(outside_error_count):
        return compute_remaining_error_bound(
            population_size=200,
            sample_size=50,
            error_count=0,
            unchecked_count=99,
            unsampled_error_count=outside_error_count,
        )

    assert [compute_bound(0), compute_bound(10), compute_bound(11)] == [10, 10, 99]


def test_the_bound_is_zero_without_unchecked_sentences():
    assert (
        compute_remaining_error_bound(
            population_size=0, sample_size=0, error_count=0, unchecked_count=0
        )
        == 0
    )
    assert (
        compute_remaining_error_bound(
            population_size=200, sample_size=50, error_count=9, unchecked_count=0
        )
        == 0
    )


def test_a_percentage_is_rounded_up():
    assert [format_bound_percent(x) for x in (0, 0.07, 0.0701, 1 / 3, 1)] == [
        "0%",
        "7%",
        "7.1%",
        "33.4%",
        "100%",
    ]
