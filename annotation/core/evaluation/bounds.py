"""Upper bounds on the number of erroneous sentences, from a random sample.

The bound inverts the hypergeometric test in integer arithmetic, so it is exact for any size.
"""

from bisect import bisect_left
from math import ceil, comb

CONFIDENCE_PERCENT = 95


def compute_error_upper_bound(population_size: int, sample_size: int, error_count: int) -> int:
    """Return the exact one-sided 95% upper bound on the errors in the population.

    `error_count` is the number of errors in the sample.
    """
    possible_sample_count = comb(population_size, sample_size)

    def is_rejected(population_error_count: int) -> bool:
        tail_count = sum(
            comb(population_error_count, sample_error_count)
            * comb(population_size - population_error_count, sample_size - sample_error_count)
            for sample_error_count in range(error_count + 1)
        )
        return 100 * tail_count <= (100 - CONFIDENCE_PERCENT) * possible_sample_count

    return bisect_left(range(population_size + 1), True, key=is_rejected) - 1


def compute_remaining_error_bound(
    *,
    population_size: int,
    sample_size: int,
    error_count: int,
    unchecked_count: int,
    unsampled_error_count: int = 0,
) -> int:
    """Return an upper bound on the errors in the `unchecked_count` unsampled sentences.

    `unsampled_error_count` is the number of errors found outside the sample. They never lower the
    bound, or finding many would imply that none remains. If they exceed the bound, the sample is
    unrepresentative, and the result is `unchecked_count`.
    """
    unsampled_bound = (
        compute_error_upper_bound(population_size, sample_size, error_count) - error_count
    )
    return (
        unchecked_count
        if unsampled_error_count > unsampled_bound
        else min(unsampled_bound, unchecked_count)
    )


def format_bound_percent(bound: float) -> str:
    """Format the fraction `bound` as a percentage, rounded up so that it remains a bound."""
    return f"{ceil(round(1000 * bound, 6)) / 10:g}%"
