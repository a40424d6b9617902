"""Conversion of per-token BIO tags to spans."""

import re
from collections.abc import Iterable
from functools import lru_cache

from annotation.core.spans import Span
from annotation.core.text.tokenization import Token

PREFIX_TAG_PATTERN = re.compile(r"(?P<position>[BIESLUM])[-_](?P<label>.+)")
# Used by Korean corpora.
SUFFIX_TAG_PATTERN = re.compile(r"(?P<label>.+)[-_](?P<position>[BIESLUM])")
OPENING_PREFIXES, CLOSING_PREFIXES = "BSU", "ESLU"


@lru_cache(maxsize=4096)
def normalize_tag(raw_tag: str) -> str | None:
    """Return `raw_tag` in canonical form (`B-LOC` for `b_LOC` or `LOC-B`), or None."""
    if raw_tag in ("O", "o", "0"):
        return "O"
    if raw_tag.split() != [raw_tag]:
        return None
    if match := PREFIX_TAG_PATTERN.fullmatch(raw_tag[0].upper() + raw_tag[1:]):
        return f"{match['position']}-{match['label']}"
    match = SUFFIX_TAG_PATTERN.fullmatch(raw_tag)  # Too many ordinary words end in -L, -U or -M.
    if match and match["position"] in "BIES":
        return f"{match['position']}-{match['label']}"
    return None


def decode_tags(tokens: Iterable[Token], tags: Iterable[str]) -> tuple[list[Span], int]:
    """Return the spans, and the number that start with an inside tag, as IOB1 allows.

    BIOES, BILOU and BMES tags are also supported.
    """
    spans: list[Span] = []
    unopened_count = 0
    open_label = None
    for (start, end), tag in zip(tokens, tags, strict=True):
        if tag == "O":
            open_label = None
            continue
        position, label = tag[0], tag[2:]
        if position not in OPENING_PREFIXES and label == open_label:
            spans[-1] = Span(spans[-1].start, end, label)
        else:
            spans.append(Span(start, end, label))
            unopened_count += position not in OPENING_PREFIXES
        open_label = None if position in CLOSING_PREFIXES else label
    return spans, unopened_count
