"""Decodes the tags of subword tokens into spans.

Word boundaries depend on the script. In space-delimited scripts, the first token's tag applies to
the whole word, as in training. A Korean word includes particles, and Japanese and Thai have no
spaces, so there each token keeps its own tag, but a repeated B inside a word continues the entity.
Each Chinese character is independent: B-LOC B-LOC is two entities.
"""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

import regex

from annotation.core.spans import Span, snapped
from models_ml.inference.tags import Tag

_HAN_OR_SYMBOL = regex.compile(r"[\p{Han}\W_]")
_UNSPACED = regex.compile(
    r"[\p{Hangul}\p{scx=Hiragana}\p{scx=Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)


class TaggedToken(NamedTuple):
    """A subword token with its predicted tag."""

    start: int
    end: int
    tag: Tag
    confidence: float


class _ScriptType(Enum):
    SPACED = auto()
    UNSPACED = auto()
    ISOLATED = auto()


def decode_spans(text: str, tokens: Iterable[TaggedToken]) -> list[Span]:
    """Return non-overlapping spans, each with the minimum confidence of its words.

    An I tag without a preceding span starts one, which also decodes IO and IOB1 correctly.
    """
    spans: list[Span] = []
    is_open = False
    for start, end, tag, confidence in _iter_words(text, tokens):
        if tag.label is None:
            is_open = False
            continue
        open_span = spans[-1] if is_open and spans[-1].label == tag.label else None
        if open_span and (
            not tag.is_start
            or _classify_boundary(text, open_span.end, start) is _ScriptType.UNSPACED
        ):
            min_confidence = min(open_span.confidence or 0.0, round(confidence, 3))
            spans[-1] = Span(open_span.start, end, tag.label, confidence=min_confidence)
        else:
            spans.append(Span(start, end, tag.label, confidence=round(confidence, 3)))
        is_open = not tag.is_end
    return snapped(text, spans)


def _iter_words(text: str, tokens: Iterable[TaggedToken]) -> Iterator[TaggedToken]:
    """Yield the first token of each word, extended to the end of that word."""
    word = None
    for token in tokens:
        if not text[token.start : token.end].strip():
            continue
        # Tokens overlap when one character is split into bytes or jamo.
        if word and (
            token.start < word.end
            or _classify_boundary(text, word.end, token.start) is _ScriptType.SPACED
        ):
            word = word._replace(end=max(word.end, token.end))
            continue
        if word:
            yield word
        word = token
    if word:
        yield word


def _classify_boundary(text: str, end: int, start: int) -> _ScriptType:
    """Return the script type from one token's `end` to the next token's `start`.

    Return ISOLATED if the type changes in that range.
    """
    script_types = set(map(_classify_character, text[end - 1 : start + 1]))
    return script_types.pop() if len(script_types) == 1 else _ScriptType.ISOLATED


@cache
def _classify_character(character: str) -> _ScriptType:
    if _HAN_OR_SYMBOL.match(character):
        return _ScriptType.ISOLATED
    return _ScriptType.UNSPACED if _UNSPACED.match(character) else _ScriptType.SPACED
