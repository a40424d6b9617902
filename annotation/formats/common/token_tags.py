"""Converts between text with spans and tokens with tags."""

from collections.abc import Iterator, Sequence

import regex

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.records import Record
from annotation.core.text import bio
from annotation.core.text.tokenization import Token, tokenize_segments
from annotation.formats.io.types import TagStyle

_IDEOGRAPH = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\u3001-\u30ff\uff01-\uff65“”‘’·—…]")
_HANGUL = regex.compile(r"\p{Hangul}")


def build_record_from_tags(
    words: list[str], tags: list[str], counters: ReportCounters, text: str | None = None
) -> Record:
    """Return the record for `words` and their `tags`. A word may be whitespace.

    `text` is used if it consists of `words`; otherwise the words are joined.
    """
    tokens = _align_words(words, text) if text else None
    if text is None or tokens is None:
        text = _join_words(words)
        tokens, end = [], 0
        for word in words:
            start = end + (not text.startswith(word, end))
            end = start + len(word)
            tokens.append((start, end))
    spans, unopened_count = bio.decode_tags(tokens, tags)
    if unopened_count:
        counters[ReportCounter.SPANS_UNOPENED] += unopened_count
    return Record(text=text, spans=spans)


def _align_words(words: list[str], text: str) -> list[Token] | None:
    tokens, end = [], 0
    for word in words:
        start = text.find(word, end)
        if start != end and (start < 0 or not text[end:start].isspace()):
            return None
        end = start + len(word)
        tokens.append((start, end))
    return None if text[end:].strip() else tokens


def _join_words(words: list[str]) -> str:
    text = " ".join(words)
    if " " in words:  # character-level tokens
        return "".join(words)
    if text.isascii() or not _IDEOGRAPH.search(text) or _HANGUL.search(text):
        return text
    if len(text) == 2 * len(words) - 1:
        return "".join(words)
    segments = words[:1]
    for word in words[1:]:
        is_unspaced = _UNSPACED.match(segments[-1][-1]) and _UNSPACED.match(word)
        segments.append(word if is_unspaced else " " + word)
    return "".join(segments)


def iter_token_segments(records: Sequence[Record], style: TagStyle) -> Iterator[list[list[str]]]:
    """Return each record's tokens in segments, alternately outside and inside its spans."""
    boundaries = [
        [offset for span in record.spans or () for offset in (span.start, span.end)]
        for record in records
    ]
    return tokenize_segments([record.text for record in records], boundaries, style.unit)


def build_entity_tags(label: str | None, token_count: int, style: TagStyle) -> list[str]:
    """Return the tags of an entity of `token_count` tokens."""
    if not style.bioes:
        return [f"B-{label}", *[f"I-{label}"] * (token_count - 1)]
    if token_count == 1:
        return [f"S-{label}"]
    return [f"B-{label}", *[f"I-{label}"] * (token_count - 2), f"E-{label}"]


def has_single_word_labels(record: Record) -> bool:
    """Return whether every label is one word. Imported labels can have spaces; tags cannot."""
    return all(len((span.label or "").split()) == 1 for span in record.spans or ())


def list_tag_names(labels: Sequence[str], style: TagStyle) -> list[str]:
    """Return O and every prefixed tag of `labels` in `style`."""
    prefixes = "BIES" if style.bioes else "BI"
    return ["O", *(f"{prefix}-{label}" for label in labels for prefix in prefixes)]
