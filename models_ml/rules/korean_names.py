"""Rule-based Korean NER: joins Kiwi's proper nouns into names and classifies them.

The word lists are in korean_names.toml. A confidence approximates the precision of its rule. Below
0.5, the span is probably a name but its label is uncertain.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import regex

from annotation.core.spans import Span, snapped, sort_spans
from annotation.core.text.tokenization import analyze_morphemes

_Morpheme = tuple[int, int, str]
_Prediction = tuple[str, float]
_TitleMatch = regex.Match[str] | None

_PROPER_NOUN_TAG, _COMMON_NOUN_TAG, _LATIN_TAG = "NNP", "NNG", "SL"
_NOUN_TAGS = {_PROPER_NOUN_TAG, _COMMON_NOUN_TAG, _LATIN_TAG, "NNB", "NR", "XPN", "XSN", "SH"}
_MAX_NAME_MORPHEMES = 8
_NAME_SYLLABLE_COUNT = 3  # Exact for a personal name; the minimum for a name with a suffix.
_CONFIDENCE_THRESHOLD = 0.5
_LOCATION_LABELS = {"GPE", "LOC"}
_NON_NAME_SUFFIXES = {"씨", "님", "들", "측"}
_PARTY_SUFFIX = "당"  # 민주당 의원 would otherwise match a personal name followed by a title.


class _SuffixRule(msgspec.Struct, forbid_unknown_fields=True):
    words: str
    label: str | None = None
    confidence: float = 0
    allows_common_noun: bool = False


class _Lexicon(msgspec.Struct, forbid_unknown_fields=True):
    surnames: str
    rare_surnames: str
    titles: str
    title_prefixes: str
    country_abbreviations: str
    nationality_suffixes: str
    nationality_nouns: str
    gazetteer: dict[str, str]
    suffix_rules: list[_SuffixRule]


_LEXICON = msgspec.toml.decode(Path(__file__).with_suffix(".toml").read_bytes(), type=_Lexicon)
_LABEL_BY_NAME = {
    word: label for label, words in _LEXICON.gazetteer.items() for word in words.split()
}
_SUFFIX_RULES = [(tuple(rule.words.split()), rule) for rule in _LEXICON.suffix_rules]
_SURNAMES = set(_LEXICON.surnames.split())
_ALL_SURNAMES = _SURNAMES | set(_LEXICON.rare_surnames.split())
_COUNTRY_ABBREVIATIONS = set(_LEXICON.country_abbreviations.split())
_NATIONALITY_SUFFIXES = set(_LEXICON.nationality_suffixes.split())

_WORD_END = "(?![가-힣--[은는이가을를의에과와도만로으께들였]])"
_TITLE_PATTERN = regex.compile(
    r"""(?:\([^()]{1,20}\))?
    (?: 모?씨 | \ 모\ ?씨
      | \ (?:\L<prefixes>\ )? (?<office>\w{1,12}\ ){0,2}? \w{0,6}? \L<titles> )"""
    + _WORD_END,
    regex.VERBOSE | regex.VERSION1,
    prefixes=_LEXICON.title_prefixes.split(),
    titles=_LEXICON.titles.split(),
)
_NATIONALITY_NOUN_PATTERN = regex.compile(
    r" ?\L<nouns>" + _WORD_END, regex.VERSION1, nouns=_LEXICON.nationality_nouns.split()
)
_COUNTRY_SEQUENCE_PATTERN = regex.compile(
    r"(?<!\w)(?<country>\L<short>)(?:[·ㆍ-]?(?<country>\L<short>)){1,3}" + _WORD_END,
    regex.VERSION1,
    short=_COUNTRY_ABBREVIATIONS,
)


def find_korean_names(texts: Sequence[str]) -> list[list[Span]]:
    """Return the name spans of each of `texts`, with OntoNotes labels."""
    return [
        snapped(text, sort_spans(_iter_names(text, morphemes)))
        for text, morphemes in zip(texts, analyze_morphemes(texts), strict=True)
    ]


def _iter_names(text: str, morphemes: list[_Morpheme]) -> Iterator[Span]:
    """Yield the longest name that starts at each noun outside an earlier name."""
    previous_span = Span(0, 0, None)
    for index, (start, _, tag) in enumerate(morphemes):
        if start < previous_span.end or tag not in _NOUN_TAGS:
            continue
        if country_spans := _match_country_abbreviations(text, start, tag):
            yield from country_spans
            previous_span = country_spans[-1]
            continue
        nouns = _take_noun_sequence(text, morphemes[index : index + _MAX_NAME_MORPHEMES])
        for noun_count in range(len(nouns), 0, -1):
            if prediction := _classify_nouns(text, nouns[:noun_count]):
                end, (label, confidence) = nouns[noun_count - 1][1], prediction
                if (
                    previous_span.label
                    and tag == _LATIN_TAG
                    and text[previous_span.end : start] == "("
                ):
                    # An abbreviation takes the label of its name, as in 국제노동기구(ILO).
                    label, confidence = previous_span.label, previous_span.confidence or 0
                previous_span = Span(start, end, label, confidence=confidence)
                yield previous_span
                break


def _match_country_abbreviations(text: str, start: int, tag: str) -> list[Span]:
    """Match a sequence of one-syllable country abbreviations, as in 미·중 and 한미일."""
    match = _COUNTRY_SEQUENCE_PATTERN.match(text, start)
    if not match or match[0] in _LABEL_BY_NAME or (tag != _PROPER_NOUN_TAG and match[0].isalpha()):
        return []
    return [Span(*offsets, "GPE", confidence=0.85) for offsets in match.spans("country")]


def _take_noun_sequence(text: str, morphemes: list[_Morpheme]) -> list[_Morpheme]:
    """Return the leading nouns that are adjacent, or are space-separated proper nouns."""
    nouns: list[_Morpheme] = []
    for start, end, tag in morphemes:
        if tag not in _NOUN_TAGS or start == end:
            break
        if nouns:
            gap = text[nouns[-1][1] : start]
            if gap and not (gap == " " and tag == nouns[-1][2] == _PROPER_NOUN_TAG):
                break
        nouns.append((start, end, tag))
    return nouns


def _classify_nouns(text: str, nouns: list[_Morpheme]) -> _Prediction | None:
    start, end = nouns[0][0], nouns[-1][1]
    name, tags = text[start:end], {tag for _, _, tag in nouns}
    title = _TITLE_PATTERN.match(text, end)
    if " " in name:
        return (
            _classify_multiword_name(name.split(), has_title=bool(title))
            if tags == {_PROPER_NOUN_TAG}
            else None
        )
    if len(name) == 1:
        return (
            None
            if text[start - 1 : start].isalnum()
            else _classify_single_character(name, tags, title)
        )
    if len(nouns) > 1 and text[nouns[-1][0] : end] in _NON_NAME_SUFFIXES:
        return None
    return (
        _classify_by_gazetteer(
            name, tags, has_nationality_noun=bool(_NATIONALITY_NOUN_PATTERN.match(text, end))
        )
        or _classify_by_title(name, tags, title)
        or _classify_by_shape(name, tags, first_noun=text[start : nouns[0][1]], title=title)
    )


def _classify_multiword_name(words: list[str], *, has_title: bool) -> _Prediction | None:
    """Classify proper nouns as a foreign personal name, unless one is a name by itself."""
    if _is_korean_name(words[0], _SURNAMES) or any(
        word in _LABEL_BY_NAME
        or word in _COUNTRY_ABBREVIATIONS
        or (len(word) > _NAME_SYLLABLE_COUNT and _find_suffix_rule(word))
        for word in words
    ):
        return None
    return "PERSON", 0.85 if has_title else 0.55


def _classify_single_character(
    character: str, tags: set[str], title: _TitleMatch
) -> _Prediction | None:
    """Classify a surname or initial before a title (김 씨, A씨), or a country abbreviation."""
    if title and not title["office"] and (character in _ALL_SURNAMES or character.isupper()):
        return "PERSON", 0.95 if tags <= {_PROPER_NOUN_TAG, _LATIN_TAG} else 0.3
    if character in _COUNTRY_ABBREVIATIONS and tags == {_PROPER_NOUN_TAG}:
        return "GPE", 0.7
    return None


def _classify_by_gazetteer(
    name: str, tags: set[str], *, has_nationality_noun: bool
) -> _Prediction | None:
    label = _LABEL_BY_NAME.get(name)
    # 경기 is both a province and the noun "match".
    if label == "GPE" and tags == {_COMMON_NOUN_TAG}:
        return None
    if label in _LOCATION_LABELS and has_nationality_noun:
        return "NORP", 0.65
    if label:
        return label, 0.8 if label in {"GPE", "ORG", "LANGUAGE"} else 0.6
    if _LABEL_BY_NAME.get(name[:-1]) in _LOCATION_LABELS and name[-1] in _NATIONALITY_SUFFIXES:
        return "NORP", 0.6
    return None


def _classify_by_title(name: str, tags: set[str], title: _TitleMatch) -> _Prediction | None:
    is_name = _PROPER_NOUN_TAG in tags and _is_korean_name(name, _ALL_SURNAMES)
    return ("PERSON", 0.95) if title and is_name and not name.endswith(_PARTY_SUFFIX) else None


def _classify_by_shape(
    name: str, tags: set[str], first_noun: str, title: _TitleMatch
) -> _Prediction | None:
    suffix_rule = _find_suffix_rule(
        name, is_proper_noun=_PROPER_NOUN_TAG in tags or (_LATIN_TAG in tags and first_noun != name)
    )
    # Kiwi often splits an unknown given name, so that the surname is a separate morpheme.
    is_personal_name = tags == {_PROPER_NOUN_TAG} or (
        _PROPER_NOUN_TAG in tags and first_noun in _SURNAMES
    )
    is_personal_name = is_personal_name and _is_korean_name(name, _SURNAMES)
    if suffix_rule and not (
        is_personal_name and 0 < suffix_rule.confidence < _CONFIDENCE_THRESHOLD
    ):
        return (suffix_rule.label, suffix_rule.confidence) if suffix_rule.label else None
    if is_personal_name:
        return "PERSON", 0.7
    is_noun_compound = tags <= {_PROPER_NOUN_TAG, _COMMON_NOUN_TAG, _LATIN_TAG}
    if is_noun_compound and _LABEL_BY_NAME.get(first_noun) == "ORG":  # 삼성바이오
        return "ORG", 0.55
    if tags == {_PROPER_NOUN_TAG}:
        return "PERSON", 0.85 if title and not title["office"] else 0.25
    return ("ORG", 0.2) if tags == {_LATIN_TAG} and name.isupper() else None


def _is_korean_name(word: str, surnames: set[str]) -> bool:
    return len(word) == _NAME_SYLLABLE_COUNT and word[0] in surnames


def _find_suffix_rule(name: str, *, is_proper_noun: bool = True) -> _SuffixRule | None:
    if len(name) < _NAME_SYLLABLE_COUNT:
        return None
    matching_rules = (
        rule
        for suffixes, rule in _SUFFIX_RULES
        if (is_proper_noun or rule.allows_common_noun) and name[1:].endswith(suffixes)
    )
    return next(matching_rules, None)
