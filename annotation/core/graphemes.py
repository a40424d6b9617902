"""Grapheme cluster boundaries, which spans and tokens must respect."""

import regex

GRAPHEME_PATTERN = regex.compile(r"\X")
_JOINER_PATTERN = regex.compile(
    r"[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}\p{GCB=Prepend}"
    r"\p{GCB=RI}\p{GCB=L}\p{GCB=V}\p{GCB=T}]"
)


def find_grapheme_interior_offsets(text: str) -> frozenset[int]:
    """Return the offsets of `text` that lie inside a grapheme. Most texts have none."""
    if text.isascii() or not _JOINER_PATTERN.search(text):
        return frozenset()
    return frozenset(
        offset
        for match in GRAPHEME_PATTERN.finditer(text)
        for offset in range(match.start() + 1, match.end())
    )
