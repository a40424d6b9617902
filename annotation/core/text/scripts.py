"""Detects language mismatches by script. Languages with the same script are not told apart."""

from collections.abc import Iterable

import regex

from annotation.core.languages import get_base_language

_LATIN_LANGUAGES = (
    "ca cs da de en es et eu fi fr hr hu id is it lt lv ms nl no pl pt ro sk sl sv sw tl tr vi"
)
_SCRIPTS_BY_LANGUAGE = {
    **dict.fromkeys(_LATIN_LANGUAGES.split(), r"\p{Latin}"),
    **dict.fromkeys(["be", "bg", "mk", "ru", "uk"], r"\p{Cyrillic}"),
    **dict.fromkeys(["ar", "fa", "ur"], r"\p{Arabic}"),
    **dict.fromkeys(["hi", "mr", "ne"], r"\p{Devanagari}"),
    "el": r"\p{Greek}",
    "he": r"\p{Hebrew}",
    "ja": r"\p{Han}\p{Hiragana}\p{Katakana}",
    "ko": r"\p{Hangul}",
    "th": r"\p{Thai}",
    **dict.fromkeys(["lzh", "zh"], r"\p{Han}"),
}
_LETTER_PATTERN = regex.compile(r"\p{L}")
_SYLLABLE_PATTERN = regex.compile(r"[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}]")
_SYLLABLE_WEIGHT = 3  # A syllabic character carries about as much information as three letters.
_MIN_LETTER_COUNT = 20
_MAX_SAMPLE_LENGTH = 20_000
_MIN_SCRIPT_FRACTION = 0.2


def has_script_mismatch(texts: Iterable[str], language: str) -> bool:
    """Return whether few letters of `texts` are in the script of `language`.

    Return False if the script is unknown or there are too few letters.
    """
    is_romanized = "latn" in language.lower().split("-")[1:]
    scripts = (
        r"\p{Latin}" if is_romanized else _SCRIPTS_BY_LANGUAGE.get(get_base_language(language))
    )
    if scripts is None:
        return False
    all_letters = "".join(_LETTER_PATTERN.findall("".join(texts)[:_MAX_SAMPLE_LENGTH]))
    matching_letters = "".join(regex.findall(f"[{scripts}]", all_letters))
    letter_count = _count_weighted_letters(all_letters)
    matching_count = _count_weighted_letters(matching_letters)
    return (
        letter_count >= _MIN_LETTER_COUNT and matching_count < _MIN_SCRIPT_FRACTION * letter_count
    )


def _count_weighted_letters(letters: str) -> int:
    return len(letters) + (_SYLLABLE_WEIGHT - 1) * len(_SYLLABLE_PATTERN.findall(letters))
