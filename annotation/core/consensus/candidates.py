"""Candidate entity spans, and the features that relate similar candidates."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from zlib import crc32

from annotation.core.consensus.types import Case

Offsets = tuple[int, int]

# Hangul, kana, Han and Thai: a name can end at any character of these scripts.
_UNSPACED_SCRIPTS = (
    "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
_TOKEN_PATTERN = re.compile(rf"(?:[A-Z]\.){{2,}}|[^\W{_UNSPACED_SCRIPTS}]+|\S")
_MAX_NAME_TOKENS = 12
_TEXT_BOUNDARY_HASHES = (0, 0)
# "capitals" values: both end tokens are capitalized, and one never occurs in lower case.
NAME_CAPITALIZATIONS = (4, 5, 7)

FEATURE_NAMES = (
    "string",
    "first",
    "last",
    "before",
    "after",
    "shape",
    "shape before",
    "shape after",
    "far before",
    "far after",
    "capitals",
)


def compute_fingerprint(text: str) -> int:
    """Return a 32-bit hash of `text` that is stable across processes."""
    return crc32(text.encode(errors="surrogatepass"))


class Gazetteer:
    """Lower-cased strings that workers have tagged, for lookup in other sentences."""

    def __init__(self, names: Iterable[str], lowercase_words: Iterable[str]) -> None:
        self.lowercase_words = frozenset(lowercase_words)
        self.names = frozenset(names)
        self.lengths_by_first_token: dict[str, set[int]] = {}  # Name lengths are in tokens.
        for name in self.names:
            tokens = _TOKEN_PATTERN.findall(name)
            if len(name) > 1 and 0 < len(tokens) <= _MAX_NAME_TOKENS:
                self.lengths_by_first_token.setdefault(tokens[0], set()).add(len(tokens))

    def classify_capitalization(self, word: str) -> int:
        """Return 0 if `word` is not capitalized, 2 if it also occurs in lower case, else 1."""
        return 1 + (word.lower() in self.lowercase_words) if word[0].isupper() else 0


class TokenizedText:
    """A text split into words, or into characters for scripts that do not delimit names."""

    def __init__(self, text: str) -> None:
        matches = list(_TOKEN_PATTERN.finditer(text))
        self.text = text
        self.words = [match[0] for match in matches]
        self.starts = [match.start() for match in matches]
        self.ends = [match.end() for match in matches]

    def iter_capitalized_runs(self) -> Iterator[Offsets]:
        """Yield the offsets of each run of capitalized words.

        A run at the start of the text is also yielded without its first word, which may be
        capitalized only by position.
        """
        run_start = None
        for index, word in enumerate([*self.words, " "]):
            if word[0].isupper():
                run_start = index if run_start is None else run_start
            elif run_start is not None:
                yield self.starts[run_start], self.ends[index - 1]
                if run_start == 0 and index > 1:
                    yield self.starts[1], self.ends[index - 1]
                run_start = None

    def iter_gazetteer_matches(self, gazetteer: Gazetteer) -> Iterator[Offsets]:
        """Yield the offsets of each occurrence of a name in `gazetteer`."""
        for index, word in enumerate(self.words):
            for length in gazetteer.lengths_by_first_token.get(word.lower(), ()):
                if index + length <= len(self.ends):
                    start, end = self.starts[index], self.ends[index + length - 1]
                    if self.text[start:end].lower() in gazetteer.names:
                        yield start, end

    def extract_features(self, start: int, end: int, gazetteer: Gazetteer) -> tuple[int, ...]:
        """Return one integer for each of FEATURE_NAMES, for the candidate `[start, end)`."""
        text, words = self.text, self.words
        first_index = min(bisect_right(self.ends, start), len(words) - 1)
        last_index = bisect_left(self.starts, end) - 1
        first_start, last_end = self.starts[first_index], self.ends[last_index]
        first_word = text[start : min(end, self.ends[first_index])]
        last_word = text[max(start, self.starts[last_index]) : end]
        first_hash, first_shape = _hash_word_and_shape(first_word)
        last_hash, last_shape = _hash_word_and_shape(last_word)
        if first_start < start:
            previous_hash, previous_shape = _hash_word_and_shape(text[first_start:start])
        elif first_index:
            previous_hash, previous_shape = _hash_word_and_shape(words[first_index - 1])
        else:
            previous_hash, previous_shape = _TEXT_BOUNDARY_HASHES
        if last_end > end:
            next_hash, next_shape = _hash_word_and_shape(text[end:last_end])
        elif last_index + 1 < len(words):
            next_hash, next_shape = _hash_word_and_shape(words[last_index + 1])
        else:
            next_hash, next_shape = _TEXT_BOUNDARY_HASHES
        return (
            first_hash
            if first_index == last_index
            else compute_fingerprint(text[start:end].lower()),
            first_hash,
            last_hash,
            previous_hash,
            next_hash,
            (first_shape * 31 + last_shape) * 7 + min(last_index - first_index, 3),
            2 * previous_shape + text[start - 1 : start].isspace(),
            2 * next_shape + text[end : end + 1].isspace(),
            _hash_word_and_shape(words[first_index - 2])[1] if first_index > 1 else 0,
            _hash_word_and_shape(words[last_index + 2])[1] if last_index + 2 < len(words) else 0,
            3 * gazetteer.classify_capitalization(words[first_index])
            + gazetteer.classify_capitalization(words[last_index]),
        )


def build_gazetteer(cases: Iterable[Case]) -> Gazetteer:
    """Collect the true spans, and the spans in at least a third of a sentence's answers."""
    names: set[str] = set()
    words: set[str] = set()
    for case in cases:
        words.update(_TOKEN_PATTERN.findall(case.text))
        votes = Counter(span.offsets for _, spans in case.answers for span in spans)
        name_offsets = [
            offsets for offsets, count in votes.items() if 3 * count >= len(case.answers)
        ]
        name_offsets += [span.offsets for span in case.truth or ()]
        names.update(case.text[start:end].lower() for start, end in name_offsets)
    return Gazetteer(names, filter(str.islower, words))


@lru_cache(maxsize=1 << 15)
def _hash_word_and_shape(word: str) -> tuple[int, int]:
    """Return the fingerprints of the lower-cased `word` and of its shape."""
    if word.isupper():
        shape = "AA"
    elif word[:1].isupper():
        shape = "Aa"
    elif word.islower():
        shape = "aa"
    elif word[:1].isdigit():
        shape = "00"
    else:
        shape = "letter" if word.isalpha() else word
    return compute_fingerprint(word.lower()), compute_fingerprint(shape)
