"""Scores source substrings as alignment candidates for an entity of the translation."""

from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray

from annotation.core.spans import Span
from models_ml.alignment.boundary_costs import BoundaryCosts
from models_ml.alignment.similarity import compute_numeric_similarity, compute_phonetic_similarity
from models_ml.inference.engine import FloatArray, IntArray, compute_softmax

INVERSE_TEMPERATURE = 30  # of the softmax over cosine similarities

# Terms of a score, which is the log odds relative to leaving the entity unaligned.
COVERAGE_WEIGHT = 18
RECALL_EXPONENT = 2 / 3  # omitting part of the entity is worse than including an extra token
BACKWARD_WEIGHT = 1
PHONETIC_WEIGHT = 3
PERSON_PHONETIC_WEIGHT = 12  # person names are transliterated; other names are often translated
NUMERIC_WEIGHT = 1
QUOTE_BONUS = 1
SPACE_PENALTY = 1
DELIMITER_PENALTY = 3
LENGTH_PENALTY = 1
UNALIGNED_SCORE = 4

MAX_CANDIDATE_LENGTH = 60  # characters
RERANK_COUNT = 40  # candidates that are rescored by string similarity
MAX_CANDIDATE_COUNT = 10

_PERSON_LABELS = {"PER", "PERSON", "PS"}
_ARTICLE = regex.compile(r"(?:[Tt]he|an?) (?=\S)")
_DELIMITER = regex.compile(r"[\p{Ps}\p{Pe}\p{Pi}\p{Pf}\"、，;；。]|,\s")
_OPENING_PUNCTUATION = regex.compile(r"[\p{Ps}\p{Pi}\"'<]")
_CLOSING_PUNCTUATION = regex.compile(r"[\p{Pe}\p{Pf}\"'>]")
_SPACE = regex.compile(r"\s")


class EncodedText(NamedTuple):
    """A text, with the `(start, end)` and the unit vector of each token in the window."""

    text: str
    offsets: IntArray
    vectors: FloatArray


class Candidate(NamedTuple):
    """A source substring and its alignment score."""

    score: float
    start: int
    end: int


class CandidateScorer:
    """Scores every substring of the source window that `boundary_costs` allows.

    Both `source` and `translation` must have at least one token.
    """

    def __init__(
        self, source: EncodedText, translation: EncodedText, boundary_costs: BoundaryCosts
    ) -> None:
        self._source, self._translation = source, translation
        similarities = INVERSE_TEMPERATURE * translation.vectors @ source.vectors.T
        # P(source token | translation token)
        self._forward_alignment = compute_softmax(similarities)
        # P(translation token | source token)
        self._backward_alignment = compute_softmax(similarities.T).T

        # Offsets below are relative to the start of the window.
        self._window_start, window_end = int(source.offsets.min()), int(source.offsets.max())
        self._text = text = source.text[self._window_start : window_end]
        start_costs, end_costs = (
            costs[self._window_start : window_end + 1] for costs in boundary_costs
        )
        is_allowed = np.isfinite(start_costs)[:, None] & np.isfinite(end_costs)
        self._starts, self._ends = starts, ends = np.nonzero(
            np.tril(np.triu(is_allowed, 1), MAX_CANDIDATE_LENGTH)
        )

        # A token's weight is divided among its characters, since an entity can end inside it.
        self._token_indexes = np.zeros(len(text), np.int64)
        self._token_fractions = np.zeros(len(text))
        for token_index, (start, end) in enumerate((source.offsets - self._window_start).tolist()):
            self._token_indexes[start:end] = token_index
            self._token_fractions[start:end] = 1 / max(1, end - start)
        self._token_counts = self._sum_by_candidate(self._token_fractions).clip(min=1e-6)
        self._delimiter_counts = self._sum_by_candidate(_build_match_mask(_DELIMITER, text))
        padded_text = f" {source.text} "[self._window_start : window_end + 2]
        self._priors = (
            QUOTE_BONUS
            * _build_match_mask(_OPENING_PUNCTUATION, padded_text)[starts]
            * _build_match_mask(_CLOSING_PUNCTUATION, padded_text)[ends + 1]
            - SPACE_PENALTY * self._sum_by_candidate(_build_match_mask(_SPACE, text))
            - start_costs[starts]
            - end_costs[ends]
            - UNALIGNED_SCORE
        )

    def rank_candidates(self, span: Span) -> list[Candidate]:
        """Return the best candidates for `span`, an entity of the translation, best first."""
        translation, offsets, _ = self._translation
        article = _ARTICLE.match(translation, span.start, span.end)
        start = article.end() if article else span.start
        name = translation[start : span.end]
        token_indexes = np.flatnonzero((offsets[:, 0] < span.end) & (offsets[:, 1] > start))
        if not token_indexes.size:
            return []
        expected_length = len(name) * len(self._source.text) / len(translation)
        scores = (
            self._priors
            + self._compute_coverage(token_indexes)
            - DELIMITER_PENALTY
            * (self._delimiter_counts - len(_DELIMITER.findall(name))).clip(min=0)
            - LENGTH_PENALTY
            * np.log((self._ends - self._starts) / (2 * expected_length)).clip(min=0)
        )
        phonetic_weight = (
            PERSON_PHONETIC_WEIGHT if span.label in _PERSON_LABELS else PHONETIC_WEIGHT
        )
        candidates = []
        for index in np.argsort(-scores)[:RERANK_COUNT]:
            start, end = int(self._starts[index]), int(self._ends[index])
            substring = self._text[start:end]
            if any(map(str.isdigit, name)):
                similarity_score = NUMERIC_WEIGHT * compute_numeric_similarity(name, substring)
            else:
                similarity_score = phonetic_weight * compute_phonetic_similarity(name, substring)
            score = float(scores[index]) + similarity_score
            candidates.append(
                Candidate(score, self._window_start + start, self._window_start + end)
            )
        return sorted(candidates, reverse=True)[:MAX_CANDIDATE_COUNT]

    def _compute_coverage(self, token_indexes: IntArray) -> NDArray[np.float64]:
        """Score how well each candidate and the entity's tokens align in both directions."""
        forward_mass = self._sum_by_candidate(
            self._forward_alignment[token_indexes].mean(axis=0)[self._token_indexes]
            * self._token_fractions
        )
        backward_mass = self._sum_by_candidate(
            self._backward_alignment[token_indexes].sum(axis=0)[self._token_indexes]
            * self._token_fractions
        )
        geometric_mean = forward_mass**RECALL_EXPONENT * (backward_mass / self._token_counts) ** (
            1 - RECALL_EXPONENT
        )
        # The second term rewards each token that aligns to the entity with probability above 0.4.
        scores: NDArray[np.float64] = COVERAGE_WEIGHT * geometric_mean + BACKWARD_WEIGHT * (
            backward_mass - 0.4 * self._token_counts
        )
        return scores

    def _sum_by_candidate(self, character_values: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the sum of `character_values` over each candidate's range."""
        prefix_sums = np.concatenate([[0], character_values.cumsum()])
        sums: NDArray[np.float64] = prefix_sums[self._ends] - prefix_sums[self._starts]
        return sums


def _build_match_mask(pattern: regex.Pattern[str], text: str) -> NDArray[np.float64]:
    mask = np.zeros(len(text))
    mask[[match.start() for match in pattern.finditer(text)]] = 1
    return mask
