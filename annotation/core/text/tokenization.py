"""Tokenization into `(start, end)` offsets. Tokens depend only on the text, not on spans."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from threading import Lock
from typing import Any, Literal

import regex
from kiwipiepy import Kiwi

from annotation.core.graphemes import GRAPHEME_PATTERN, find_grapheme_interior_offsets
from annotation.core.languages import get_base_language

Token = tuple[int, int]
TokenUnit = Literal["word", "morpheme", "char"]

_UNIT_BY_LANGUAGE: dict[str, TokenUnit] = {
    "ko": "morpheme",
    "zh": "char",
    "lzh": "char",
    "yue": "char",
    "ja": "char",
}
_WORD_PATTERN = regex.compile(
    r"""
    (?:\p{Lu}\.){2,}                        # U.S.
    | \d+(?:[.,:]\d+)+                      # 3.5, 1,200, 10:30
    | (?<=\w)['’](?:s|re|ve|ll|d|m)\b       # a clitic, as a token separate from the name
    | [\w--\p{Han}]+(?:['’](?!(?:s|re|ve|ll|d|m)\b)[\w--\p{Han}]+)*
    | [^\s\x1c-\x1f]
    """,
    regex.VERBOSE | regex.VERSION1,
)
# The same pattern for ASCII text, compiled with the faster `re` engine.
_ASCII_WORD_PATTERN = re.compile(
    _WORD_PATTERN.pattern.replace(r"\p{Lu}", "[A-Z]").replace(r"[\w--\p{Han}]", r"\w"), re.VERBOSE
)
_PRETOKENIZED_PATTERN = re.compile(r"(?:(?:[A-Za-z0-9]++|[!-~])(?: |\Z))++")
_NON_WHITESPACE_PATTERN = re.compile(r"\S+")
_kiwi_lock = Lock()


def get_default_token_unit(language: str) -> TokenUnit:
    """Return the token unit for the language tag `language`."""
    return _UNIT_BY_LANGUAGE.get(get_base_language(language), "word")


def tokenize_text(text: str, unit: TokenUnit) -> list[Token]:
    """Return sorted tokens that cover all but white space and never split a grapheme."""
    if unit == "morpheme":
        return _build_tokens_from_morphemes(text, _get_kiwi().tokenize(text))
    if find_grapheme_interior_offsets(text):
        pattern = _WORD_PATTERN if unit == "word" else GRAPHEME_PATTERN
        return build_tokens_from_offsets(text, (match.span() for match in pattern.finditer(text)))
    if unit == "char":
        return [
            (offset, offset + 1) for offset, character in enumerate(text) if not character.isspace()
        ]
    return [
        match.span()
        for match in (_ASCII_WORD_PATTERN if text.isascii() else _WORD_PATTERN).finditer(text)
    ]


def tokenize_texts(texts: Sequence[str], unit: TokenUnit) -> Iterator[list[Token]]:
    """Tokenize each of `texts`. Batching lets Kiwi use every CPU core."""
    if unit == "morpheme":
        return map(_build_tokens_from_morphemes, texts, _get_kiwi().tokenize(texts), strict=True)
    return (tokenize_text(text, unit) for text in texts)


def analyze_morphemes(texts: Sequence[str]) -> Iterator[list[tuple[int, int, str]]]:
    """Yield the morphemes of each Korean text as `(start, end, Kiwi part-of-speech tag)`."""
    return (
        [(*morpheme.span, morpheme.tag) for morpheme in morphemes]
        for morphemes in _get_kiwi().tokenize(texts)
    )


@lru_cache(maxsize=1 << 16)
def find_similar_names(name: str, max_count: int) -> list[str]:
    """Return the words most similar to the Korean `name`, or [] if Kiwi does not know it."""
    try:
        return [
            morpheme.form
            for morpheme in _get_kiwi().most_similar_morphemes((name, "NNP"), top_n=max_count)
        ]
    except ValueError:
        return []


def tokenize_segments(
    texts: Sequence[str], boundaries: Sequence[list[int]], unit: TokenUnit
) -> Iterator[list[list[str]]]:
    """Split each text at its sorted `boundaries`, and yield the token strings of each segment."""
    if unit == "word":
        return map(_group_words_by_segment, texts, boundaries, strict=True)
    return map(
        _group_tokens_by_segment, texts, boundaries, tokenize_texts(texts, unit), strict=True
    )


def _group_words_by_segment(text: str, boundaries: list[int]) -> list[list[str]]:
    if _PRETOKENIZED_PATTERN.fullmatch(text):
        return [text[start:end].split() for start, end in pairwise([0, *boundaries, len(text)])]
    return _group_tokens_by_segment(text, boundaries, tokenize_text(text, "word"))


def _group_tokens_by_segment(
    text: str, boundaries: list[int], tokens: list[Token]
) -> list[list[str]]:
    split_tokens = split_tokens_at(tokens, boundaries)
    words = [text[start:end] for start, end in split_tokens]
    segment_starts = [bisect_left(split_tokens, (boundary,)) for boundary in boundaries]
    return [
        words[start_index:end_index]
        for start_index, end_index in pairwise([0, *segment_starts, len(words)])
    ]


def split_tokens_at(tokens: Iterable[Token], offsets: Iterable[int]) -> list[Token]:
    """Split `tokens` at each of `offsets` that lies inside a token."""
    boundaries = sorted(set(offsets), reverse=True)
    split_tokens = []
    for start, end in tokens:
        while boundaries and boundaries[-1] < end:
            boundary = boundaries.pop()
            if boundary > start:
                split_tokens.append((start, boundary))
                start = boundary  # noqa: PLW2901
        split_tokens.append((start, end))
    return split_tokens


def _build_tokens_from_morphemes(text: str, morphemes: Iterable[Any]) -> list[Token]:
    # Use only the boundaries: morphemes can share a syllable (했 is 하 + 였) or contain a space.
    return build_tokens_from_offsets(text, (morpheme.span for morpheme in morphemes))


def build_tokens_from_offsets(text: str, token_offsets: Iterable[Token]) -> list[Token]:
    """Split `text` at white space and at the `token_offsets` that are grapheme boundaries."""
    boundaries = {
        boundary for offsets in token_offsets for boundary in offsets
    } - find_grapheme_interior_offsets(text)
    return split_tokens_at(
        (match.span() for match in _NON_WHITESPACE_PATTERN.finditer(text)), boundaries
    )


def _get_kiwi() -> Kiwi:
    # Loading takes seconds and hundreds of megabytes, so threads share one instance.
    with _kiwi_lock:
        return _load_kiwi()


@cache
def _load_kiwi() -> Kiwi:
    kiwi = Kiwi(load_multi_dict=False, load_typo_dict=False)
    kiwi.tokenize("준비")  # The first call completes the lazy initialization.
    return kiwi


@lru_cache(maxsize=1024)  # a leased sentence is serialized several times
def tokenize_cached(text: str, language: str) -> list[Token]:
    """Tokenize `text` with the default unit of `language`, caching the result."""
    return tokenize_text(text, get_default_token_unit(language))
