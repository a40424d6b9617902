"""Estimates a population proportion from a sample with unequal inclusion probabilities.

The interval is Wilson's (1927) at Kish's (1965) effective sample size. With equal probabilities it
is the standard Wilson interval.
"""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist
from typing import NamedTuple

from msgspec import Struct

from annotation.core.evaluation.bounds import CONFIDENCE_PERCENT

_Z_SCORE = NormalDist().inv_cdf((100 + CONFIDENCE_PERCENT) / 200)


class Stratum(NamedTuple):
    """The part of a sample that was drawn with one inclusion probability."""

    sampling_weight: int  # The inverse of the inclusion probability.
    sample_size: int
    positive_count: int


class Estimate(Struct):
    """A point estimate and its confidence interval."""

    value: float
    low: float
    high: float


def estimate_proportion(strata: Sequence[Stratum]) -> Estimate:
    """Return the weighted proportion of positives in `strata`, with a 95% interval."""
    total_weight = sum(stratum.sampling_weight * stratum.sample_size for stratum in strata)
    proportion = (
        sum(stratum.sampling_weight * stratum.positive_count for stratum in strata) / total_weight
    )
    effective_size = total_weight**2 / sum(
        stratum.sampling_weight**2 * stratum.sample_size for stratum in strata
    )
    shrinkage = _Z_SCORE**2 / effective_size
    centre = (proportion + shrinkage / 2) / (1 + shrinkage)
    half_width = sqrt(shrinkage * proportion * (1 - proportion) + shrinkage**2 / 4) / (
        1 + shrinkage
    )
    return Estimate(
        proportion,
        0 if proportion == 0 else centre - half_width,
        1 if proportion == 1 else centre + half_width,
    )
