"""Exact string matching at word boundaries."""

from collections.abc import Iterable, Iterator, Sequence

import regex
from ahocorasick_rs import AhoCorasick, Implementation

from annotation.core.spans import Span
from annotation.core.text.tokenization import Token

Offsets = tuple[int, int]

# Scripts that separate words with spaces. In other scripts a name can adjoin other letters.
_WORD_CHARACTER = r"[\p{Latin}\p{Greek}\p{Cyrillic}\p{Nd}]"
_WORD_INTERIOR_PATTERN = regex.compile(rf"(?<={_WORD_CHARACTER}\p{{M}}*){_WORD_CHARACTER}|\p{{M}}")


class StringMatcher:
    """Searches for many strings at once, in time nearly independent of their number."""

    def __init__(self, strings: Iterable[str]) -> None:
        """Build the automaton for the non-empty `strings`."""
        # The library's default, a DFA, is slow to build and large for many strings.
        self._automaton = AhoCorasick(
            set(strings), store_patterns=False, implementation=Implementation.ContiguousNFA
        )

    def iter_offsets(self, text: str) -> Iterator[Offsets]:
        """Yield the offsets of every match at word boundaries, by start, the longest first."""
        matches = self._automaton.find_matches_as_indexes(text, overlapping=True)
        for _, start, end in sorted(matches, key=lambda match: (match[1], -match[2])):
            if _is_at_word_boundaries(text, start, end):
                yield start, end

    def iter_longest_matches(self, text: str) -> Iterator[str]:
        """Yield the text of each match that is not contained in a longer match."""
        max_end = 0
        for start, end in self.iter_offsets(text):
            if end > max_end:
                max_end = end
                yield text[start:end]


def find_untagged_occurrences(text: str, string: str, spans: Sequence[Span]) -> list[Offsets]:
    """Return the offsets of `string` in `text` that neither cross nor lie inside a span."""
    occurrences = []
    start = text.find(string)
    while start >= 0:
        candidate = Span(start, start + len(string), None)
        is_untagged = not any(
            span.contains(candidate) or span.is_conflicting(candidate) for span in spans
        )
        if is_untagged and _is_at_word_boundaries(text, *candidate.offsets):
            occurrences.append(candidate.offsets)
            start = text.find(string, candidate.end)
        else:
            start = text.find(string, start + 1)
    return occurrences


def is_whitespace_delimited(text: str, offsets: Offsets) -> bool:
    """Return whether white space or the ends of `text` delimit `offsets`.

    Such offsets are token boundaries for any tokenizer, so the caller can skip tokenization.
    """
    start, end = offsets
    return not text[max(0, start - 1) : start].strip() and not text[end : end + 1].strip()


def filter_token_aligned(
    candidate_offsets: Iterable[Offsets], tokens: Sequence[Token]
) -> list[Offsets]:
    """Return the `candidate_offsets` that start and end at boundaries of `tokens`."""
    starts, ends = {start for start, _ in tokens}, {end for _, end in tokens}
    return [(start, end) for start, end in candidate_offsets if start in starts and end in ends]


def _is_at_word_boundaries(text: str, start: int, end: int) -> bool:
    is_inside_word = _WORD_INTERIOR_PATTERN.match
    return not is_inside_word(text, start) and not is_inside_word(text, end)
