"""Merges the proposals of all sources into non-overlapping suggestions."""

from collections.abc import Sequence
from math import prod

from msgspec.structs import replace

from annotation.core.spans import Span, filter_overlapping_spans
from models_ml.suggesting.items import Item, Source

# The support from another source's span that matches only in label or only in offsets.
_SAME_LABEL_SUPPORT, _SAME_OFFSETS_SUPPORT = 0.5, 0.5

Proposals = Sequence[tuple[Source, list[Span]]]


def merge_proposals(item: Item, proposals: Proposals) -> list[Span]:
    """Return the item's loaded suggestions and the best non-overlapping `proposals`.

    Loaded suggestions are unchanged. Among the others, the highest weighted confidence wins an
    overlap.
    """
    scored_spans = []
    for source, spans in proposals:
        other_proposals = [proposal for proposal in proposals if proposal[0] is not source]
        for span in spans:
            combined_span = _combine_confidence(
                replace(span, source=span.source or source.name), source, other_proposals
            )
            if (combined_span.confidence or 0) >= source.enough:
                scored_spans.append((source.trust * (combined_span.confidence or 0), combined_span))
    scored_spans.sort(key=lambda scored_span: -scored_span[0])
    return filter_overlapping_spans(
        (span for _, span in scored_spans), existing_spans=item.loaded_suggestions
    )


def _combine_confidence(span: Span, source: Source, other_proposals: Proposals) -> Span:
    """Return `span` with the combined confidence and the names of the agreeing sources."""
    overlapping = [
        (other_source, [other_span for other_span in spans if other_span.overlaps(span)])
        for other_source, spans in other_proposals
    ]
    unsupported_probability = prod(
        1 - max((_compute_support(span, other_span) for other_span in spans), default=0)
        for _, spans in overlapping
    )
    source_confidence = span.confidence or 0
    for other_source, spans in overlapping:
        if not spans:
            source_confidence *= source.unconfirmed.get(other_source.name, 1)
    agreeing_names = [
        other_source.name
        for other_source, spans in overlapping
        if any(other_span.key == span.key for other_span in spans)
    ]
    confidence = round(1 - (1 - source_confidence) * unsupported_probability, 3)
    return replace(
        span, confidence=confidence, source=" + ".join([span.source or "", *agreeing_names])
    )


def _compute_support(span: Span, other_span: Span) -> float:
    has_same_label = span.label == other_span.label
    has_same_offsets = span.offsets == other_span.offsets
    similarity = (
        1
        if has_same_label and has_same_offsets
        else has_same_label * _SAME_LABEL_SUPPORT + has_same_offsets * _SAME_OFFSETS_SUPPORT
    )
    return similarity * (other_span.confidence or 0)
