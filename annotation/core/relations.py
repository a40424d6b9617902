"""Relations by span index (in records and the API) and by offsets (in the database)."""

from collections.abc import Container, Iterable, Sequence

import msgspec
from msgspec.structs import replace

from annotation.core.errors import InputError
from annotation.core.spans import Span, trim_span

Offsets = tuple[int, int]
Endpoints = tuple[Offsets, Offsets]


class Relation(
    msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """A relation whose `head` and `tail` are indexes into the accompanying spans.

    The other fields have the same meaning as in Span.
    """

    head: int
    tail: int
    label: str | None
    diff: str | None = None
    comment: str | None = None
    kept: bool = False
    confidence: float | None = None
    source: str | None = None


class OffsetRelation(msgspec.Struct, frozen=True, omit_defaults=True):
    """A relation whose endpoints are offsets, so that edits to other spans do not affect it.

    Like Span, it has `offsets`, `key` and `strip_provenance`, so that scoring and voting handle
    both types.
    """

    head: Offsets
    tail: Offsets
    label: str | None
    diff: str | None = None
    comment: str | None = None
    kept: bool = False
    confidence: float | None = None
    source: str | None = None

    @property
    def offsets(self) -> Endpoints:
        """The offsets of the head and of the tail."""
        return self.head, self.tail

    @property
    def key(self) -> tuple[Offsets, Offsets, str | None]:
        """The fields that must be equal for two relations to be the same."""
        return self.head, self.tail, self.label

    @property
    def sorted_endpoints(self) -> Endpoints:
        """The endpoints in text order, regardless of direction."""
        return min(self.offsets), max(self.offsets)

    def strip_provenance(self, *, kept: bool = False) -> OffsetRelation:
        """Return the relation without its confidence and source, as a person's annotation."""
        if self.diff is None:
            return OffsetRelation(self.head, self.tail, self.label)
        return OffsetRelation(
            self.head, self.tail, self.label, self.diff, self.comment or None, kept
        )


Annotation = Span | OffsetRelation


def to_offset_relations(
    relations: Iterable[Relation], spans: Sequence[Span]
) -> list[OffsetRelation]:
    """Replace the span indexes of `relations` with the offsets of those `spans`."""
    return [
        OffsetRelation(
            spans[relation.head].offsets,
            spans[relation.tail].offsets,
            *msgspec.structs.astuple(relation)[2:],
        )
        for relation in relations
    ]


def to_indexed_relations(
    relations: Iterable[OffsetRelation], spans: Sequence[Span]
) -> list[Relation]:
    """Convert `relations` to indexes into `spans`, dropping any with a missing endpoint."""
    index_by_offsets = {span.offsets: span_index for span_index, span in enumerate(spans)}
    return [
        Relation(
            index_by_offsets[relation.head],
            index_by_offsets[relation.tail],
            *msgspec.structs.astuple(relation)[2:],
        )
        for relation in relations
        if relation.head in index_by_offsets and relation.tail in index_by_offsets
    ]


def index_relations(
    relations: Iterable[OffsetRelation] | None, spans: Sequence[Span] | None
) -> list[Relation] | None:
    """Like `to_indexed_relations`, but return None if `relations` is None (not annotated)."""
    return None if relations is None else to_indexed_relations(relations, spans or [])


def match_spans(old_spans: Sequence[Span], new_spans: Sequence[Span]) -> dict[Offsets, Offsets]:
    """Map the offsets of `old_spans` to those of their counterparts in `new_spans`.

    The counterpart has the same offsets, or else is the added span with the largest overlap. A span
    without a counterpart is omitted.
    """
    old_offsets = {span.offsets for span in old_spans}
    new_offsets = {span.offsets for span in new_spans}
    added_spans = [span for span in new_spans if span.offsets not in old_offsets]
    offset_map = {offsets: offsets for offsets in old_offsets & new_offsets}
    for span in old_spans:
        if span.offsets not in new_offsets and (
            overlapping_spans := list(filter(span.overlaps, added_spans))
        ):
            spans_by_overlap = {
                min(span.end, other.end) - max(span.start, other.start): other
                for other in overlapping_spans
            }
            offset_map[span.offsets] = spans_by_overlap[max(spans_by_overlap)].offsets
    return offset_map


def remap_relations(
    relations: Iterable[OffsetRelation], old_spans: Sequence[Span], new_spans: Sequence[Span]
) -> list[OffsetRelation]:
    """Move the endpoints of `relations` from `old_spans` to `new_spans`.

    An endpoint follows a resized span. A relation is dropped if it loses an endpoint or both map to
    the same span.
    """
    offset_map = match_spans(old_spans, new_spans)
    remapped_relations = (
        replace(relation, head=offset_map[relation.head], tail=offset_map[relation.tail])
        for relation in relations
        if relation.head in offset_map and relation.tail in offset_map
    )
    return deduplicate_relations(
        relation for relation in remapped_relations if relation.head != relation.tail
    )


def deduplicate_relations(relations: Iterable[OffsetRelation]) -> list[OffsetRelation]:
    """Return the first relation with each key, sorted in text order."""
    relations_by_key: dict[object, OffsetRelation] = {}
    for relation in relations:
        relations_by_key.setdefault(relation.key, relation)
    return sorted(
        relations_by_key.values(),
        key=lambda relation: (relation.sorted_endpoints, relation.head, relation.label or ""),
    )


def validate_relations(
    text: str,
    spans: Sequence[Span],
    relations: Iterable[Relation],
    labels: Container[str] | None = None,
) -> list[OffsetRelation]:
    """Validate `relations` and convert them to the offsets of the trimmed `spans`.

    `spans` must be in their submitted order. If `labels` is None, accept any relation type. Raise
    InputError, naming the relation, if one is invalid.
    """
    relation_list = list(relations)
    for index, relation in enumerate(relation_list):
        description = f"relation {index} ({relation.label or 'DIFF'})"
        for span_index in (relation.head, relation.tail):
            if not 0 <= span_index < len(spans):
                raise InputError(
                    f"{description} points at span {span_index}, which is out of range: "
                    f"there are {len(spans)} spans, indexed from 0"
                )
        if relation.diff is not None and not relation.diff.strip():
            raise InputError(f"{description} is a DIFF without a reason")
        if relation.label is None and relation.diff is None:
            raise InputError(f"relation {index} has neither a label nor a DIFF reason")
        if relation.label is not None and labels is not None and relation.label not in labels:
            raise InputError(f"{description} has a type that is not in the scheme")
    return to_offset_relations(relation_list, [trim_span(text, span) for span in spans])


def validate_submitted_relations(
    text: str,
    spans: Sequence[Span],
    relations: Iterable[Relation],
    labels: Container[str],
    *,
    can_keep_diff: bool = False,
) -> list[OffsetRelation]:
    """Validate and deduplicate a person's `relations`, and strip their provenance.

    `kept` is preserved only if `can_keep_diff`, which is for managers. Raise InputError as
    `validate_relations` does, or if a relation joins a span to itself.
    """
    offset_relations = validate_relations(text, spans, relations, labels)
    if self_relation := next(
        (relation for relation in offset_relations if relation.head == relation.tail), None
    ):
        raise InputError(f"a relation ({self_relation.label or 'DIFF'}) joins a span to itself")
    return deduplicate_relations(
        relation.strip_provenance(kept=can_keep_diff and relation.kept)
        for relation in offset_relations
    )
