"""Simulate approval by sample and measure the coverage of the batch error bound.

    python -m benchmarks.sampling

The simulated manager corrects every error in a reviewed sentence. In the "Reading on" column, the
manager also reviews a quarter of the unsampled sentences and is three times as likely to select an
incorrect one as a correct one. "Exactly" is the expected value of "Holds", without simulation
noise.
"""

import argparse
from functools import cache
from itertools import product
from math import comb
from random import Random
from statistics import mean

from annotation.core.evaluation import bounds

# (count of non-risky sentences, sample size)
SIZES = ((60, 50), (200, 20), (200, 50), (500, 50), (500, 150))
ERROR_RATES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4)

compute_cached_error_bound = cache(bounds.compute_remaining_error_bound)


def simulate_batch(
    random: Random,
    population_size: int,
    sample_size: int,
    error_count: int,
    *,
    should_review_unsampled: bool,
) -> tuple[int, int]:
    """Return the remaining error count of one simulated batch and its upper bound.

    The first `error_count` sentences are incorrect.
    """
    sample_error_count = sum(
        index < error_count for index in random.sample(range(population_size), sample_size)
    )
    incorrect_count = error_count - sample_error_count
    correct_count = population_size - sample_size - incorrect_count
    unsampled_error_count = 0
    for _ in range((incorrect_count + correct_count) // 4 if should_review_unsampled else 0):
        if random.random() * (3 * incorrect_count + correct_count) < 3 * incorrect_count:
            incorrect_count, unsampled_error_count = incorrect_count - 1, unsampled_error_count + 1
        else:
            correct_count -= 1
    return incorrect_count, compute_cached_error_bound(
        population_size=population_size,
        sample_size=sample_size,
        error_count=sample_error_count,
        unchecked_count=incorrect_count + correct_count,
        unsampled_error_count=unsampled_error_count,
    )


def compute_exact_coverage(population_size: int, sample_size: int, error_count: int) -> float:
    """Return the fraction of all possible samples for which the bound holds."""
    sizes = {
        "population_size": population_size,
        "sample_size": sample_size,
        "unchecked_count": population_size - sample_size,
    }
    covered_count = sum(
        comb(error_count, sample_error_count)
        * comb(population_size - error_count, sample_size - sample_error_count)
        for sample_error_count in range(sample_size + 1)
        if error_count - sample_error_count
        <= compute_cached_error_bound(error_count=sample_error_count, **sizes)
    )
    return covered_count / comb(population_size, sample_size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--batches", type=int, default=10_000, help="simulated batches per table row"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random, all_coverages = Random(options.seed), []

    print("| Sentences | Sampled | Wrong | Left wrong | Bound | Holds | Reading on | Exactly |")
    print("|---|---|---|---|---|---|---|---|")
    for (population_size, sample_size), rate in product(SIZES, ERROR_RATES):
        error_count = round(rate * population_size)
        sample_only_runs, extended_runs = (
            [
                simulate_batch(
                    random,
                    population_size,
                    sample_size,
                    error_count,
                    should_review_unsampled=should_review_unsampled,
                )
                for _ in range(options.batches)
            ]
            for should_review_unsampled in (False, True)
        )
        coverages = [
            mean(remaining_count <= bound for remaining_count, bound in runs)
            for runs in (sample_only_runs, extended_runs)
        ]
        rates = [mean(column) / population_size for column in zip(*sample_only_runs, strict=True)]
        exact_coverage = compute_exact_coverage(population_size, sample_size, error_count)
        cells = [
            f"{fraction:.1%}"
            for fraction in (error_count / population_size, *rates, *coverages, exact_coverage)
        ]
        print(f"| {population_size} | {sample_size} | {' | '.join(cells)} |")
        all_coverages += coverages
    print(
        f"\nThe bound held in {mean(all_coverages):.1%} of batches, "
        f"and in {min(all_coverages):.1%} at worst."
    )


if __name__ == "__main__":
    main()
