"""Language-specific costs of starting and ending an entity at each offset."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex

from annotation.core.graphemes import find_grapheme_interior_offsets
from annotation.core.languages import get_base_language
from annotation.core.text.chinese import segment_chinese_words, to_simplified_chinese
from annotation.core.text.tokenization import (
    analyze_morphemes,
    get_default_token_unit,
    tokenize_text,
)
from models_ml.inference.engine import FloatArray

# Costs, on the scale of a candidate's score. They are finite because morphological analyzers
# misparse unknown names.
MINIMAL_COST = 1
LOW_COST = 2
MEDIUM_COST = 4
HIGH_COST = 7
SEVERE_COST = 14

_INDIVISIBLE_RUN = regex.compile(r"\p{Latin}{2,}|\d+(?:[.,]\d+)*")
_PUNCTUATION = regex.compile(r"(?!%|(?<=\p{Lu}\.\p{Lu})\.)\p{P}")
_NAME_DOT = regex.compile(r"(?<=[\p{Han}\p{Katakana}ーA-Z])[·・•‧](?=[\p{Han}\p{Katakana}A-Z])")

_NOUN_TAGS = ("NN", "NR", "SL", "SH", "SN")
_GRAMMAR_TAGS = ("J", "E", "VC", "XSV", "XSA")
_NAME_SUFFIXES = {"씨", "님", "들", "측", "등", "적", "모"}
_NUMERALS = {"한", "두", "세", "네", "몇", "여"}  # Kiwi does not tag these as numerals
_COUNTRY_INITIALS = regex.compile(r"\b[한미중일북남러]{2,3}\b")  # 한미 means Korea and the US
# Translators replace these with the country's name.
_HOME_COUNTRY_REFERENCE = regex.compile(r"\b(?:우리 ?나라|우리\b|국내)")

_FUNCTION_TAGS = ("u", "p", "c", "d", "r", "f")
_LOCATION_SUFFIX = regex.compile(r"运河|山脉|半岛|群岛|[河江湖海山岛湾省州市县区镇村国]")


class BoundaryCosts(NamedTuple):
    """The cost of starting an entity, and of ending one, at each character offset.

    An infinite cost forbids the boundary.
    """

    start_costs: FloatArray
    end_costs: FloatArray


def compute_boundary_costs(text: str, language: str) -> BoundaryCosts:
    """Return the entity boundary costs for `text` in `language`."""
    start_costs, end_costs = costs = BoundaryCosts(*np.full((2, len(text) + 1), np.inf, np.float32))
    unit = get_default_token_unit(language)
    if unit == "morpheme":
        _apply_korean_costs(text, costs)
    else:
        for start, end in tokenize_text(text, unit):
            start_costs[start] = end_costs[end] = 0
    if get_base_language(language) == "zh":
        _apply_chinese_costs(text, costs)
    if unit == "char":
        for dot in _NAME_DOT.finditer(text):
            end_costs[dot.start()] = start_costs[dot.end()] = HIGH_COST
    for punctuation in _PUNCTUATION.finditer(text):
        start_costs[punctuation.start()] += HIGH_COST
        end_costs[punctuation.end()] += HIGH_COST
    for run in _INDIVISIBLE_RUN.finditer(text):
        start_costs[run.start() + 1 : run.end()] = end_costs[run.start() + 1 : run.end()] = np.inf
    intra_grapheme_offsets = list(find_grapheme_interior_offsets(text))
    start_costs[intra_grapheme_offsets] = end_costs[intra_grapheme_offsets] = np.inf
    space_offsets = np.flatnonzero([character.isspace() for character in text])
    start_costs[space_offsets] = end_costs[space_offsets + 1] = np.inf
    return costs


def _apply_korean_costs(text: str, costs: BoundaryCosts) -> None:
    start_costs, end_costs = costs
    start_costs[:] = end_costs[:] = HIGH_COST
    morphemes = next(analyze_morphemes([text]))
    # reversed: the first morpheme of a shared syllable sets its cost
    for start, _, tag in reversed(morphemes):
        start_costs[start] = SEVERE_COST if tag.startswith((*_GRAMMAR_TAGS, "XS")) else 0
    for start, end, tag in morphemes:
        if tag.startswith((*_GRAMMAR_TAGS, "V")) or text[start:end] in _NAME_SUFFIXES:
            end_costs[end] = HIGH_COST
        else:
            end_costs[end] = LOW_COST if tag.startswith(("MA", "XPN")) else 0
    for (start, end, tag), (next_start, next_end, next_tag) in pairwise(morphemes):
        if text[next_start:next_end] in _NAME_SUFFIXES:
            continue
        is_adjacent = end == next_start
        # Do not split a number from its counter.
        if tag in ("SN", "NR") or text[start:end] in _NUMERALS:
            if next_tag == "NNB" or (
                is_adjacent and next_tag.startswith((*_NOUN_TAGS, "SW", "XSN"))
            ):
                end_costs[end] += SEVERE_COST
                start_costs[next_start] += SEVERE_COST
            elif next_tag == "NNG":
                end_costs[end] += MEDIUM_COST
        elif (
            is_adjacent and tag.startswith(_NOUN_TAGS) and next_tag.startswith((*_NOUN_TAGS, "XSN"))
        ):
            end_costs[end] += LOW_COST
            start_costs[next_start] += MINIMAL_COST
        elif is_adjacent and tag == "XPN":
            start_costs[next_start] += MEDIUM_COST
    for run in _COUNTRY_INITIALS.finditer(text):
        start_costs[run.start() : run.end()] = end_costs[run.start() + 1 : run.end() + 1] = 0
    for word in _HOME_COUNTRY_REFERENCE.finditer(text):
        end_costs[word.start() + 1 : word.end() + 1] += SEVERE_COST


def _apply_chinese_costs(text: str, costs: BoundaryCosts) -> None:
    start_costs, end_costs = costs
    intra_word_cost = LOW_COST + MINIMAL_COST
    start_costs += intra_word_cost
    end_costs += intra_word_cost
    simplified_text = to_simplified_chinese(text)
    for start, end, tag in segment_chinese_words(text):
        cost = (
            LOW_COST
            if tag.startswith(_FUNCTION_TAGS)
            else MINIMAL_COST
            if tag.startswith("v")
            else 0
        )
        start_costs[start] += cost - intra_word_cost
        end_costs[end] += cost - intra_word_cost
        if _LOCATION_SUFFIX.fullmatch(simplified_text[start:end]):
            end_costs[start] += MEDIUM_COST
            start_costs[start] += MEDIUM_COST
