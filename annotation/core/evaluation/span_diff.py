"""The edits that turn one set of spans into another: add, delete, relabel and resize."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from annotation.core.relations import OffsetRelation, deduplicate_relations
from annotation.core.spans import Span, sort_spans

EditKind = Literal["missing", "spurious", "label", "boundary"]


class SpanEdit(NamedTuple):
    """One difference between the actual and the expected spans."""

    kind: EditKind
    actual: Span | None  # None if the span is missing.
    expected: Span | None  # None if the span is spurious.


def diff_spans(actual_spans: Iterable[Span], expected_spans: Iterable[Span]) -> list[SpanEdit]:
    """Return the edits from `actual_spans` to `expected_spans`, in text order.

    A span with both a wrong label and a wrong boundary counts as one spurious and one missing span.
    A DIFF without a label is ignored.
    """
    actual_by_key = {span.key: span for span in sort_spans(actual_spans) if span.label}
    expected_by_key = {span.key: span for span in sort_spans(expected_spans) if span.label}
    spurious_spans = [span for key, span in actual_by_key.items() if key not in expected_by_key]
    missing_spans = [span for key, span in expected_by_key.items() if key not in actual_by_key]
    edits: list[SpanEdit] = []

    def match_spans_by(kind: EditKind, is_match: Callable[[Span, Span], bool]) -> None:
        for span in list(spurious_spans):
            if expected_span := next(
                (other for other in missing_spans if is_match(span, other)), None
            ):
                spurious_spans.remove(span)
                missing_spans.remove(expected_span)
                edits.append(SpanEdit(kind, span, expected_span))

    match_spans_by("label", lambda actual, other: actual.offsets == other.offsets)
    match_spans_by(
        "boundary", lambda actual, other: actual.label == other.label and actual.overlaps(other)
    )
    edits += [SpanEdit("spurious", span, None) for span in spurious_spans]
    edits += [SpanEdit("missing", None, span) for span in missing_spans]
    return sorted(edits, key=lambda edit: min(span.start for span in edit[1:] if span))


def diff_relations(
    actual_relations: Iterable[OffsetRelation], expected_relations: Iterable[OffsetRelation]
) -> list[tuple[EditKind, OffsetRelation]]:
    """Return the edits from `actual_relations` to `expected_relations`.

    A change to the type or direction of a relation, or to both, is one `label` edit.
    """
    actual, expected = (
        {OffsetRelation(*relation.key) for relation in relations if relation.label}
        for relations in (actual_relations, expected_relations)
    )
    spurious_counts = Counter(relation.sorted_endpoints for relation in actual - expected)
    edits: list[tuple[EditKind, OffsetRelation]] = []
    for relation in deduplicate_relations(expected - actual):
        edits.append(
            ("label" if spurious_counts[relation.sorted_endpoints] > 0 else "missing", relation)
        )
        spurious_counts[relation.sorted_endpoints] -= 1
    for relation in deduplicate_relations(actual - expected):
        if spurious_counts[relation.sorted_endpoints] > 0:
            edits.append(("spurious", relation))
            spurious_counts[relation.sorted_endpoints] -= 1
    return edits


def count_edits_by_label(
    sentences: Iterable[tuple[Iterable[Span], Iterable[Span]]],
) -> Counter[tuple[str | None, str | None]]:
    """Count the edits in `sentences` by `(expected label, actual label)`.

    Each sentence is `(expected spans, actual spans)`. `(label, None)` is a missing span, `(None,
    label)` a spurious span, and two equal labels a wrong boundary.
    """
    return Counter(
        (edit.expected.label if edit.expected else None, edit.actual.label if edit.actual else None)
        for expected_spans, actual_spans in sentences
        for edit in diff_spans(actual_spans, expected_spans)
    )
