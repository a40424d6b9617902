"""Script-independent phonetic and numeric similarity of two names."""

import re
from functools import lru_cache

from anyascii import anyascii
from rapidfuzz.distance import Indel

# Romanizations interchange these: Busan and Pusan, Lee and Ri, Jeong and Chung.
_DIGRAPH_REPLACEMENTS = (
    ("eo", "u"),
    ("eu", ""),
    ("oo", "u"),
    ("ee", "i"),
    ("ae", "e"),
    ("ch", "j"),
)
_LETTER_REPLACEMENTS = str.maketrans("gqcdbfvrzjxyw", "kkktppplsssiu", "h")
_BASELINE_SIMILARITY = 0.5  # unrelated words score up to this value
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


def compute_phonetic_similarity(name: str, candidate: str) -> float:
    """Return a similarity from 0 (no higher than for unrelated words) to 1."""
    if not _compute_phonetic_key(name):
        return 0
    similarity = Indel.normalized_similarity(
        _compute_phonetic_key(name), _compute_phonetic_key(candidate)
    )
    return max(0, (similarity - _BASELINE_SIMILARITY) / (1 - _BASELINE_SIMILARITY))


def compute_numeric_similarity(name: str, candidate: str) -> float:
    """Return the overlap of the numbers in two strings, from -1 to 1.

    Return 0 if `name` has no digits.
    """
    expected_numbers = _extract_numbers(name)
    if not expected_numbers:
        return 0
    candidate_numbers = _extract_numbers(candidate)
    return (
        2 * len(expected_numbers & candidate_numbers) / len(expected_numbers | candidate_numbers)
        - 1
    )


@lru_cache(maxsize=4096)
def _compute_phonetic_key(name: str) -> str:
    letters = re.sub(r"[^a-z0-9]", "", anyascii(name).lower())
    for digraph, replacement in _DIGRAPH_REPLACEMENTS:
        letters = letters.replace(digraph, replacement)
    return re.sub(r"([a-z])\1+", r"\1", letters.translate(_LETTER_REPLACEMENTS))


def _extract_numbers(text: str) -> set[str]:
    """Return the significant digits of each number, so that 30만 matches 300,000."""
    return {re.sub(r"\D", "", number).strip("0") for number in _NUMBER.findall(text)}
