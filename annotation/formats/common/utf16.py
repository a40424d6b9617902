"""Converts UTF-16 offsets, in which a character outside the BMP counts twice."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from annotation.core.spans import Span


def has_non_bmp_characters(text: str) -> bool:
    """Return whether `text` has a character that takes two UTF-16 units, such as an emoji."""
    return not text.isascii() and max(text) > "\uffff"


def convert_utf16_spans(text: str, spans: Sequence[Span]) -> list[Span]:
    """Return `spans` with their offsets converted from UTF-16 units to code points."""
    non_bmp_offsets = (offset for offset, character in enumerate(text) if character > "\uffff")
    utf16_offsets = [
        offset + preceding_count for preceding_count, offset in enumerate(non_bmp_offsets)
    ]

    def convert_offset(offset: int) -> int:
        return offset - bisect_left(utf16_offsets, offset)

    return [
        replace(span, start=convert_offset(span.start), end=convert_offset(span.end))
        for span in spans
    ]
