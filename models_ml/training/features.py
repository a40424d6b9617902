"""Tokenization and feature extraction for the CRF.

Trained models store the feature names, so they must not change.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

import regex

from annotation.core.languages import get_base_language
from annotation.core.spans import filter_outermost_spans
from annotation.core.text.chinese import segment_chinese_words
from annotation.core.text.tokenization import (
    Token,
    analyze_morphemes,
    build_tokens_from_offsets,
    find_similar_names,
    get_default_token_unit,
    split_tokens_at,
    tokenize_text,
)
from models_ml.training.types import MERGED_SOURCE, OUTSIDE, Example, encode_iob2_tags

Word = tuple[int, int, str]  # start, end and part-of-speech tag
Features = list[list[str]]

_CONFIDENCE_THRESHOLD = 0.5
_SIMILAR_NAME_COUNT = 10
_NOMINAL_TAGS = ("N", "SL", "SN", "SH", "XSN")  # Kiwi's tags
_CHARACTER_CLASSES = {
    "A": r"\p{Lu}",
    "a": r"\p{Ll}",
    "0": r"\p{N}",
    "k": r"\p{Hangul}",
    "h": r"\p{Han}",
    "x": r"\p{L}",
}
_CHARACTER_CLASS_PATTERN = regex.compile(
    "|".join(f"({pattern})" for pattern in _CHARACTER_CLASSES.values())
)


def iter_korean_morphemes(examples: Sequence[Example]) -> Iterator[list[Word] | None]:
    """Yield each example's morphemes, or None for an example that is not Korean."""
    korean_flags = [get_default_token_unit(example.language) == "morpheme" for example in examples]
    texts = [
        example.text for example, is_korean in zip(examples, korean_flags, strict=True) if is_korean
    ]
    morphemes = analyze_morphemes(texts) if texts else iter(())
    return (next(morphemes) if is_korean else None for is_korean in korean_flags)


def iter_features(examples: Sequence[Example]) -> Iterator[tuple[list[Token], Features]]:
    """Yield each example's units and their features.

    Units are tokens, split further at the boundaries of the spans in `evidence`.
    """
    for example, morphemes in zip(examples, iter_korean_morphemes(examples), strict=True):
        text, language = example.text, example.language
        if morphemes is not None:
            words = morphemes
            tokens = build_tokens_from_offsets(text, (word[:2] for word in words))
        else:
            words = segment_chinese_words(text) if get_base_language(language) == "zh" else []
            tokens = tokenize_text(text, get_default_token_unit(language))
        proposed_spans = (span for spans in example.evidence.values() for span in spans)
        units = split_tokens_at(
            tokens, (offset for span in proposed_spans for offset in span.offsets)
        )
        yield units, _extract_features(example, units, words)


def _extract_features(example: Example, units: list[Token], words: list[Word]) -> Features:
    text = example.text
    forms = _add_sentinels([text[start:end].lower() for start, end in units])
    shapes = _add_sentinels([_compute_word_shape(text[start:end]) for start, end in units])
    gaps = _add_sentinels(["_" if text[start - 1 : start].isspace() else "+" for start, _ in units])
    word_forms, pos_tags = map(_add_sentinels, _find_enclosing_words(text, units, words))
    merged_tags = _add_sentinels(encode_iob2_tags(units, example.evidence.get(MERGED_SOURCE, ())))
    rows = []
    for index in range(2, len(units) + 2):
        form, previous_form, next_form = forms[index], forms[index - 1], forms[index + 1]
        spacing = gaps[index] + gaps[index + 1]
        row = [
            *("bias", f"w={form}", f"w-1={previous_form}", f"w+1={next_form}"),
            *(f"w-2={forms[index - 2]}", f"w+2={forms[index + 2]}"),
            *(f"b-1={previous_form}{gaps[index]}{form}", f"b+1={form}{gaps[index + 1]}{next_form}"),
            *(
                f"s={shapes[index]}{spacing}",
                f"s-1={shapes[index - 1]}",
                f"s+1={shapes[index + 1]}",
            ),
            *(
                f"m={merged_tags[index]}",
                f"m-1={merged_tags[index - 1]}",
                f"m+1={merged_tags[index + 1]}",
            ),
            *(f"mw={merged_tags[index]}{form}", f"m2={merged_tags[index]}{merged_tags[index + 1]}"),
        ]
        if len(form) > 1:
            row += [f"a1={form[0]}", f"z1={form[-1]}", f"n={min(len(form), 6)}{pos_tags[index]}"]
        if len(form) > 2:
            row += [f"a2={form[:2]}", f"z2={form[-2:]}", f"z3={form[-3:]}"]
        if words:
            row += [
                f"p={pos_tags[index]}",
                f"p-1={pos_tags[index - 1]}",
                f"p+1={pos_tags[index + 1]}",
            ]
            row += [
                f"pp={pos_tags[index - 1]}{gaps[index]}{pos_tags[index]}",
                f"pm={pos_tags[index]}{merged_tags[index]}",
            ]
            row += [
                f"pn={pos_tags[index]}{gaps[index + 1]}{pos_tags[index + 1]}",
                f"y+1={next_form[-1]}",
            ]
            if word_forms[index] != form:
                row += [f"in={word_forms[index]}", f"inz={word_forms[index][-1:]}{pos_tags[index]}"]
        rows.append(row)
    if get_default_token_unit(example.language) == "morpheme":
        _add_korean_features(rows, word_forms[2:], pos_tags[2:], forms[2:])
    _add_evidence_features(rows, example, units)
    return rows


def _add_korean_features(
    rows: Features, word_forms: list[str], pos_tags: list[str], forms: list[str]
) -> None:
    """Add features that indicate a name's type: similar names and the head noun."""
    for index, row in enumerate(rows):
        if pos_tags[index].startswith("NN") and len(forms[index]) > 1:
            row.extend(f"c={syllable}" for syllable in forms[index])
        if pos_tags[index].startswith("NNP"):
            similar_names = find_similar_names(word_forms[index], _SIMILAR_NAME_COUNT)
            row.extend(
                [f"like={name}" for name in (word_forms[index], *similar_names)]
                if similar_names
                else ["unknown"]
            )
        if pos_tags[index].startswith(_NOMINAL_TAGS):
            head_index = index
            while head_index < index + 5 and pos_tags[head_index + 1].startswith(_NOMINAL_TAGS):
                head_index += 1
            row.append(f"then={forms[head_index + 1]}")
            if head_index > index:
                row += [f"head={forms[head_index]}", f"headz={forms[head_index][-1]}"]


def _add_evidence_features(rows: Features, example: Example, units: list[Token]) -> None:
    for source, proposed_spans in example.evidence.items():
        if source == MERGED_SOURCE:
            continue
        for is_confident in (True, False):
            spans = filter_outermost_spans(
                span
                for span in proposed_spans
                if ((span.confidence or 0) >= _CONFIDENCE_THRESHOLD) == is_confident
            )
            for row, tag in zip(rows, encode_iob2_tags(units, spans), strict=True):
                if tag != OUTSIDE:
                    row += [f"{source}{is_confident:d}={tag}", f"{source}={tag[0]}"]


def _find_enclosing_words(
    text: str, units: list[Token], words: list[Word]
) -> tuple[list[str], list[str]]:
    """Return the analyzer's word that contains each unit, and its part-of-speech tag."""
    words_by_offset = {
        offset: word for word in reversed(words) for offset in range(word[0], word[1])
    }
    word_forms, pos_tags = [], []
    for start, end in units:
        word_start, word_end, pos_tag = words_by_offset.get(start, (start, end, ""))
        word_forms.append(text[word_start:word_end].lower())
        pos_tags.append(f"{pos_tag}{start > word_start:d}{end < word_end:d}")
    return word_forms, pos_tags


def _add_sentinels(values: list[str]) -> list[str]:
    return ["^", "^", *values, "$", "$"]


@lru_cache(maxsize=1 << 16)
def _compute_word_shape(form: str) -> str:
    """Return the character class pattern of `form`, such as `Aa0` for Oslo2030."""
    class_symbols = list(_CHARACTER_CLASSES)
    matches = map(_CHARACTER_CLASS_PATTERN.match, form)
    symbols = (
        class_symbols[(match.lastindex or 1) - 1] if match else character
        for match, character in zip(matches, form, strict=True)
    )
    return "".join(symbol for symbol, _ in groupby(symbols))[:5]
