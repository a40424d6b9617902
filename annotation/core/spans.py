"""The Span type, and the invariants of every stored set of spans."""

from bisect import bisect_right
from collections.abc import Container, Iterable

import msgspec
from msgspec.structs import replace

from annotation.core.errors import InputError
from annotation.core.graphemes import find_grapheme_interior_offsets

DIFF_REASONS = (
    "nickname",
    "incomplete personal name",
    "foreign personal name",
    "foreign place name",
    "abbreviation",
    "loanword",
    "nested",
    "ambiguous",
    "poorly defined",
)


class Span(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """A labelled range `[start, end)` of code points.

    `diff` is the reason for an unresolved DIFF; only a DIFF may have the label None. `kept` marks a
    DIFF that a manager chose to leave unresolved.
    """

    start: int
    end: int
    label: str | None
    diff: str | None = None
    comment: str | None = None
    kept: bool = False
    confidence: float | None = None
    source: str | None = None

    @property
    def offsets(self) -> tuple[int, int]:
        """The pair `(start, end)`."""
        return self.start, self.end

    @property
    def key(self) -> tuple[int, int, str | None]:
        """The fields that must be equal for two spans to be the same entity."""
        return self.start, self.end, self.label

    def strip_provenance(self, *, kept: bool = False) -> Span:
        """Return the span without its confidence and source, as a person's annotation."""
        if self.diff is None:
            return Span(self.start, self.end, self.label)
        return Span(self.start, self.end, self.label, self.diff, self.comment or None, kept)

    def overlaps(self, other: Span) -> bool:
        """Return whether the two spans share a code point."""
        return self.start < other.end and other.start < self.end

    def contains(self, other: Span) -> bool:
        """Return whether `other` lies within this span."""
        return self.start <= other.start and other.end <= self.end

    def is_conflicting(self, other: Span) -> bool:
        """Return whether the two spans cross or have the same offsets."""
        return self.overlaps(other) and self.contains(other) == other.contains(self)

    def __str__(self) -> str:
        return f"[{self.start},{self.end}) {self.label or 'DIFF'}"


def sort_spans(spans: Iterable[Span]) -> list[Span]:
    """Sort `spans` by start, with an outer span before the spans that it contains."""
    return sorted(spans, key=lambda span: (span.start, -span.end))


def filter_outermost_spans(spans: Iterable[Span]) -> list[Span]:
    """Return the spans that are not nested in another, in text order."""
    outer_spans: list[Span] = []
    for span in sort_spans(spans):
        if not outer_spans or span.start >= outer_spans[-1].end:
            outer_spans.append(span)
    return outer_spans


def filter_overlapping_spans(
    candidates: Iterable[Span], existing_spans: Iterable[Span] = ()
) -> list[Span]:
    """Return `existing_spans` plus each candidate that overlaps no span selected before it.

    `existing_spans` may nest, but must not cross. The result is in text order.
    """
    selected_spans = list(existing_spans)
    outer_spans = filter_outermost_spans(selected_spans)
    for span in candidates:
        index = bisect_right(outer_spans, span.start, key=lambda other: other.end)
        if index == len(outer_spans) or not span.overlaps(outer_spans[index]):
            outer_spans.insert(index, span)
            selected_spans.append(span)
    return sort_spans(selected_spans)


def trim_span(text: str, span: Span) -> Span:
    """Return `span` without leading and trailing white space. The result may be empty."""
    span_text = text[span.start : span.end]
    stripped_text = span_text.strip()
    if len(stripped_text) == len(span_text):
        return span
    start = span.end - len(span_text.lstrip())
    return replace(span, start=start, end=start + len(stripped_text))


def expand_to_graphemes(span: Span, interior_offsets: Container[int]) -> Span:
    """Expand `span` to grapheme boundaries.

    `interior_offsets` is the result of `find_grapheme_interior_offsets` for its text.
    """
    start, end = span.offsets
    while start in interior_offsets:
        start -= 1
    while end in interior_offsets:
        end += 1
    return replace(span, start=start, end=end)


def snapped(text: str, spans: Iterable[Span]) -> list[Span]:
    """Trim predicted `spans`, expand them to grapheme boundaries and remove overlaps."""
    interior_offsets = find_grapheme_interior_offsets(text)
    valid_spans = []
    for span in spans:
        trimmed_span = trim_span(text, span)
        if trimmed_span.start == trimmed_span.end:
            continue
        expanded_span = expand_to_graphemes(trimmed_span, interior_offsets)
        if not text[expanded_span.start].isspace() and not text[expanded_span.end - 1].isspace():
            valid_spans.append(expanded_span)
    return filter_overlapping_spans(valid_spans)


def validate_spans(
    text: str, spans: Iterable[Span], labels: Container[str] | None = None
) -> list[Span]:
    """Return submitted or imported `spans` trimmed, sorted and deduplicated.

    If `labels` is None, accept any label. Raise InputError, naming the span, for an error that has
    no unambiguous repair.
    """
    interior_offsets = find_grapheme_interior_offsets(text)
    span_list = list(spans)
    if not interior_offsets and _is_already_valid(text, span_list, labels):
        return span_list
    result: list[Span] = []
    enclosing_spans: list[Span] = []
    for span in sort_spans(
        [_validate_span(text, span, labels, interior_offsets) for span in span_list]
    ):
        while enclosing_spans and enclosing_spans[-1].end <= span.start:
            enclosing_spans.pop()
        if enclosing_spans:
            outer_span = enclosing_spans[-1]
            if outer_span.key == span.key and outer_span.diff == span.diff:
                continue
            if outer_span.offsets == span.offsets:
                raise InputError(f"span {span} covers the same text as span {outer_span}")
            if outer_span.end < span.end:
                raise InputError(
                    f"span {span} crosses span {outer_span}; spans may nest but not cross"
                )
        enclosing_spans.append(span)
        result.append(span)
    return result


def _is_already_valid(text: str, spans: list[Span], labels: Container[str] | None) -> bool:
    """Return whether `spans` are flat, sorted, trimmed and labelled: the fast path of a load."""
    previous_end = 0
    for span in spans:
        if (
            not previous_end <= span.start < span.end <= len(text)
            or span.diff is not None
            or span.label is None
            or (labels is not None and span.label not in labels)
            or text[span.start].isspace()
            or text[span.end - 1].isspace()
        ):
            return False
        previous_end = span.end
    return True


def _validate_span(
    text: str, span: Span, labels: Container[str] | None, interior_offsets: frozenset[int]
) -> Span:
    if span.start >= span.end:
        raise InputError(f"span {span} is empty or reversed; end must be greater than start")
    if span.start < 0 or span.end > len(text):
        raise InputError(f"span {span} lies outside the text, which has {len(text)} code points")
    if span.diff is not None and not span.diff.strip():
        raise InputError(f"span {span} is a DIFF without a reason")
    if span.label is None:
        if span.diff is None:
            raise InputError(
                f"span [{span.start},{span.end}) has neither a label nor a DIFF reason"
            )
    elif labels is not None and span.label not in labels:
        raise InputError(f"span {span} has a label that is not in the scheme")
    trimmed_span = trim_span(text, span)
    if trimmed_span.start == trimmed_span.end:
        raise InputError(f"span {span} covers only white space")
    if trimmed_span.start in interior_offsets or trimmed_span.end in interior_offsets:
        raise InputError(
            f"span {span} splits a grapheme cluster; offsets count Unicode code points"
        )
    return trimmed_span
