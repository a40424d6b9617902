"""Sentence segmentation."""

import re
from collections.abc import Iterator, Sequence

import sentencex
from msgspec.structs import replace

from annotation.core.languages import get_base_language
from annotation.core.spans import Span, filter_outermost_spans

# Korean quotative particles, which continue the sentence after a quotation.
_QUOTATIVE_PATTERN = re.compile(r"(?:이?라[고며는]|[고며]|하[고며]|면서)\s")
_WINDOW_LENGTH = 4_000  # In characters.
# A boundary depends on the text after it, so later ones are left to the next window.
_MAX_BOUNDARY_OFFSET = 3_000


def segment_sentences(
    text: str, language: str | None, spans: Sequence[Span] = ()
) -> list[tuple[int, int]]:
    """Return the offsets of each sentence of `text`, excluding surrounding white space.

    No boundary falls inside one of `spans`.
    """
    span_interior_offsets = {
        offset
        for span in filter_outermost_spans(spans)
        for offset in range(span.start + 1, span.end)
    }
    boundaries = _iter_boundaries(text, get_base_language(language or "en"))
    starts = [
        0,
        *(
            offset
            for offset in boundaries
            if offset not in span_interior_offsets and not _QUOTATIVE_PATTERN.match(text, offset)
        ),
    ]
    sentence_offsets = []
    for start, end in zip(starts, [*starts[1:], len(text)], strict=True):
        if stripped_text := (segment := text[start:end]).strip():
            sentence_offsets.append(
                (stripped_start := end - len(segment.lstrip()), stripped_start + len(stripped_text))
            )
    return sentence_offsets


def _iter_boundaries(text: str, language: str) -> Iterator[int]:
    """Yield boundaries window by window, since sentencex is quadratic in quotations."""
    start = 0
    while len(text) - start > _WINDOW_LENGTH:
        window = text[start : start + _WINDOW_LENGTH]
        # With an unbalanced quote, sentencex recognizes no quotation.
        if window.count('"') % 2 and window.rindex('"') > _MAX_BOUNDARY_OFFSET:
            window = window[: window.rindex('"')]
        boundaries = [
            start + offset
            for offset in _find_sentence_starts(window, language)
            if offset <= _MAX_BOUNDARY_OFFSET
        ]
        yield from boundaries
        start = max(boundaries, default=start + _MAX_BOUNDARY_OFFSET)
    yield from (start + offset for offset in _find_sentence_starts(text[start:], language))


def _find_sentence_starts(text: str, language: str) -> list[int]:
    boundaries = sentencex.get_sentence_boundaries(language, text)
    return [boundary["start_index"] for boundary in boundaries[1:] if boundary["start_index"]]


def split_text_and_spans(
    text: str, sentence_offsets: Sequence[tuple[int, int]], spans: Sequence[Span]
) -> Iterator[tuple[str, list[Span]]]:
    """Yield the text and the rebased spans of each sentence. `spans` must be sorted by start."""
    span_index = 0
    for start, end in sentence_offsets:
        sentence_spans = []
        while span_index < len(spans) and spans[span_index].start < end:
            span = spans[span_index]
            sentence_spans.append(
                replace(span, start=max(0, span.start - start), end=min(end, span.end) - start)
            )
            span_index += 1
        yield text[start:end], sentence_spans
