"""The active-learning priority of a sentence. Lower ranks are annotated first."""

from collections.abc import Mapping, Sequence
from math import log, prod, sqrt

from annotation.core.spans import Span

MAX_UNIQUE_RANK = 1000  # Ranks start at 1. Near-duplicates are ranked after this value.
_MAX_UNCERTAINTY = 0.999
_MIN_SURPRISAL = 0.1  # Lets a rare label count even if the models are confident.
_MIDPOINT_UTILITY = 0.2  # The utility that maps to the middle rank.


def compute_priority_rank(
    text: str,
    spans: Sequence[Span],
    uncertainty: float | None,
    approved_label_counts: Mapping[str, int],
    *,
    is_near_duplicate: bool = False,
) -> int:
    """Return the rank of a sentence, from its uncertainty, label rarity and length.

    `uncertainty` is the probability that `spans` need an edit; if None, it is derived from their
    confidences. Both uncertainty and annotation effort grow with length, so the utility is
    normalized by length.
    """
    if uncertainty is None:
        uncertainty = 1 - prod(span.confidence for span in spans if span.confidence is not None)
    surprisal = _MIN_SURPRISAL - log(1 - min(uncertainty, _MAX_UNCERTAINTY))
    utility = (
        surprisal * (1 + _compute_label_rarity(spans, approved_label_counts)) / sqrt(1 + len(text))
    )
    return (
        1
        + int(MAX_UNIQUE_RANK * _MIDPOINT_UTILITY / (_MIDPOINT_UTILITY + utility))
        + MAX_UNIQUE_RANK * is_near_duplicate
    )


def _compute_label_rarity(spans: Sequence[Span], approved_label_counts: Mapping[str, int]) -> float:
    """Score the rarest label of `spans`, from 0 (most frequent) to 1 (never approved)."""
    max_count = max(approved_label_counts.values(), default=0)
    min_count = min(
        (approved_label_counts.get(span.label, 0) for span in spans if span.label),
        default=max_count,
    )
    return 1 - sqrt(min_count / max_count) if max_count else 0
