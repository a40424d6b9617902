"""Majority voting on spans."""

from bisect import bisect_left, insort
from collections import Counter
from collections.abc import Iterable, Sequence

from annotation.core.spans import Span, sort_spans


def compute_majority_spans(answers: Sequence[Sequence[Span]]) -> list[Span]:
    """Return every DIFF, and the spans that at least half of `answers` contain."""
    votes = Counter(span.key for spans in answers for span in spans if span.label)
    majority_spans = [Span(*key) for key, count in votes.most_common() if 2 * count >= len(answers)]
    return filter_conflicting_spans(
        [*(span for spans in answers for span in spans if span.diff), *majority_spans]
    )


def filter_conflicting_spans(candidates: Iterable[Span]) -> list[Span]:
    """Keep each candidate that neither crosses nor has the offsets of one kept before it."""
    selected_spans: dict[tuple[int, int], Span] = {}
    # Each boundary of a selected span, with its opposite boundary.
    boundaries: list[tuple[int, int]] = []
    for span in candidates:
        start, end = span.offsets
        interior_boundaries = boundaries[
            bisect_left(boundaries, (start + 1,)) : bisect_left(boundaries, (end,))
        ]
        if (start, end) not in selected_spans and all(
            start <= opposite_boundary <= end for _, opposite_boundary in interior_boundaries
        ):
            selected_spans[start, end] = span
            insort(boundaries, (start, end))
            insort(boundaries, (end, start))
    return sort_spans(selected_spans.values())
