"""Fits the consensus model to a project's answers, and predicts spans with it."""

import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from annotation.core.consensus.candidates import NAME_CAPITALIZATIONS, Gazetteer, build_gazetteer
from annotation.core.consensus.counts import CountTable
from annotation.core.consensus.decoding import Posteriors, decode_results
from annotation.core.consensus.lattice import FloatArray
from annotation.core.consensus.observations import Observations
from annotation.core.consensus.text_model import TextModel
from annotation.core.consensus.types import Case, ConsensusResult
from annotation.core.consensus.worker_model import (
    WorkerModel,
    count_worker_responses,
    create_empty_worker_counts,
)

# The text model is trained on this many characters. Later text updates only the worker model.
MAX_TRAINING_CHARACTERS = 1_000_000
_CHUNK_CHARACTERS = 150_000
_MAX_LABEL_COUNT = 40
_EM_ITERATION_COUNT = 9
_UPDATE_ITERATION_COUNT = 3
# Workers' errors are correlated, so each answer weighs less than an independent observation.
_WORKER_LOG_ODDS_WEIGHT = 0.6
# With a high miss rate, all workers can miss the same name, which their answers cannot reveal.
_CAPITALIZED_LOG_ODDS_BONUS = 2.0
_IMPOSSIBLE_LOG_ODDS = -60.0
# Per token, entities that are candidates only if a worker tags them.
_PRIOR_NOVEL_ENTITY_RATE = 0.02
# Cross-checked entities needed before a worker's single answer is trusted.
_MIN_OBSERVED_ENTITY_COUNT = 20

_PackedCountTable = tuple[bytes, bytes, int]


class _SerializedModel(msgspec.Struct):
    """The msgpack layout of a stored model. Its serialized keys must not change."""

    labels: list[str]
    names: list[str]
    lowercase_words: list[str] = msgspec.field(name="plain")
    worker_counts: _PackedCountTable = msgspec.field(name="habits")
    outcome_counts: list[_PackedCountTable] = msgspec.field(name="outcomes")
    self_counts: _PackedCountTable = msgspec.field(name="own")
    entity_weights: list[float]
    label_weights: list[float]
    novel_entity_rate: float = msgspec.field(name="surprises")


@dataclass
class ConsensusModel:
    """The fitted worker counts and text model of a project. Create it with `fit`."""

    labels: list[str]
    gazetteer: Gazetteer
    worker_counts: CountTable
    text_model: TextModel
    novel_entity_rate: float = _PRIOR_NOVEL_ENTITY_RATE

    def judge(self, cases: Sequence[Case]) -> list[ConsensusResult]:
        """Return the consensus for each of `cases`.

        Sentences that the model was not trained on also serve as evidence for one another.
        """
        return [result for chunk in _iter_chunks(cases) for result in self._predict_chunk(chunk)]

    def _predict_chunk(self, cases: Sequence[Case]) -> list[ConsensusResult]:
        observations = self._build_observations(cases)
        worker_model = WorkerModel(self.worker_counts, observations)
        probabilities = _infer_probabilities(
            worker_model, self.text_model.compute_log_odds(observations)
        )
        is_unseen = self.text_model.compute_unseen_mask(observations)
        if is_unseen.any():
            chunk_outcomes = _compute_outcomes(observations, probabilities) * is_unseen[:, None]
            probabilities = _infer_probabilities(
                worker_model, self.text_model.compute_log_odds(observations, chunk_outcomes)
            )
        posteriors = Posteriors(
            probabilities,
            other_occurrence_counts=self.text_model.count_other_occurrences(observations),
            mislabel_probabilities=worker_model.compute_unanimous_mislabel_probabilities(),
            expected_missed_counts=self.novel_entity_rate
            * observations.token_count
            * worker_model.compute_unanimous_miss_probabilities(),
            has_experienced_worker=np.bincount(
                observations.answer_sentence,
                worker_model.observed_entity_count >= _MIN_OBSERVED_ENTITY_COUNT,
            )
            > 0,
        )
        return decode_results(cases, observations, posteriors, self.labels)

    def _build_observations(self, cases: Sequence[Case]) -> Observations:
        return Observations(
            cases, {label: index for index, label in enumerate(self.labels)}, self.gazetteer
        )

    def _fit_all_parameters(self, cases: Sequence[Case]) -> None:
        """Fit the worker counts and the text model by expectation-maximization."""
        observations = self._build_observations(cases)
        for iteration in range(_EM_ITERATION_COUNT):
            worker_model = WorkerModel(self.worker_counts, observations)
            probabilities = _clamp_to_truth(
                observations,
                _infer_probabilities(worker_model, self.text_model.compute_log_odds(observations)),
            )
            self.worker_counts = count_worker_responses(observations, probabilities)
            if iteration:  # The first iteration has no worker counts yet.
                self.text_model = TextModel.train(
                    observations, _compute_outcomes(observations, probabilities)
                )
        is_known_entity = self.text_model.count_other_occurrences(observations)[:, :-2].sum(1) > 0.5
        is_novel = ~is_known_entity & (observations.features["capitals"] == 0)
        self.novel_entity_rate = float(
            (probabilities[is_novel].sum() + 100 * _PRIOR_NOVEL_ENTITY_RATE)
            / (observations.token_count.sum() + 100)
        )

    def _update_worker_counts(self, cases: Sequence[Case]) -> None:
        """Add `cases` to the worker counts, without changing the text model."""
        observations = self._build_observations(cases)
        text_log_odds = self.text_model.compute_log_odds(observations)
        previous_counts = self.worker_counts
        for _ in range(_UPDATE_ITERATION_COUNT):
            probabilities = _clamp_to_truth(
                observations,
                _infer_probabilities(WorkerModel(self.worker_counts, observations), text_log_odds),
            )
            self.worker_counts = previous_counts.merge(
                count_worker_responses(observations, probabilities)
            )

    def to_bytes(self) -> bytes:
        """Serialize the model as zlib-compressed msgpack."""
        serialized = _SerializedModel(
            self.labels,
            sorted(self.gazetteer.names),
            sorted(self.gazetteer.lowercase_words),
            self.worker_counts.pack(),
            [count_table.pack() for count_table in self.text_model.outcome_counts],
            self.text_model.self_counts.pack(),
            self.text_model.entity_weights.tolist(),
            self.text_model.label_weights.tolist(),
            self.novel_entity_rate,
        )
        return zlib.compress(msgspec.msgpack.encode(serialized), 3)

    @classmethod
    def from_bytes(cls, data: bytes) -> ConsensusModel:
        """Deserialize the output of `to_bytes`."""
        serialized = msgspec.msgpack.decode(zlib.decompress(data), type=_SerializedModel)
        text_model = TextModel(
            [CountTable.unpack(*packed) for packed in serialized.outcome_counts],
            CountTable.unpack(*serialized.self_counts),
            np.array(serialized.entity_weights),
            np.array(serialized.label_weights),
        )
        gazetteer = Gazetteer(serialized.names, serialized.lowercase_words)
        return cls(
            serialized.labels,
            gazetteer,
            CountTable.unpack(*serialized.worker_counts),
            text_model,
            serialized.novel_entity_rate,
        )


def fit(cases: Iterable[Case], language: str) -> ConsensusModel:
    """Fit a model to `cases` in one pass, with bounded memory.

    Pass the most informative cases first. `language` is unused: scripts are detected from the
    characters.
    """
    remaining_cases = iter(cases)
    training_cases = next(_iter_chunks(remaining_cases, MAX_TRAINING_CHARACTERS), [])
    label_counts = Counter(
        span.label
        for case in training_cases
        for spans in (*(spans for _, spans in case.answers), case.truth or ())
        for span in spans
        if span.label is not None
    )
    labels = sorted(label for label, _ in label_counts.most_common(_MAX_LABEL_COUNT))
    label_count = len(labels) + 1
    model = ConsensusModel(
        labels,
        build_gazetteer(training_cases),
        create_empty_worker_counts(label_count),
        TextModel.create_untrained(label_count),
    )
    if training_cases:
        model._fit_all_parameters(training_cases)
    for chunk in _iter_chunks(remaining_cases):
        model._update_worker_counts(chunk)
    # Round to the stored precision, so that a stored model gives the same results.
    model.worker_counts = CountTable.unpack(*model.worker_counts.pack())
    return model


def _iter_chunks(
    cases: Iterable[Case], chunk_characters: int = _CHUNK_CHARACTERS
) -> Iterator[list[Case]]:
    chunk, character_count = [], 0
    for case in cases:
        chunk.append(case)
        character_count += len(case.text) + 10
        if character_count >= chunk_characters:
            yield chunk
            chunk, character_count = [], 0
    if chunk:
        yield chunk


def _infer_probabilities(worker_model: WorkerModel, text_log_odds: FloatArray) -> FloatArray:
    """Return the probability that each candidate is an entity with each label."""
    observations = worker_model.observations
    worker_log_odds = worker_model.compute_log_odds()
    is_tagged = observations.has_label_vote.any(1)
    has_name_capitalization = np.isin(observations.features["capitals"], NAME_CAPITALIZATIONS)
    bias = _CAPITALIZED_LOG_ODDS_BONUS * worker_model.relative_miss_rate * has_name_capitalization
    bias += np.where(is_tagged, 0, np.log(worker_model.relative_miss_rate))
    log_odds = _WORKER_LOG_ODDS_WEIGHT * worker_log_odds + text_log_odds + bias[:, None]
    is_possible = observations.has_label_vote.copy()
    is_possible[~is_tagged, :-1] = True
    log_odds = np.where(is_possible, log_odds, _IMPOSSIBLE_LOG_ODDS + np.minimum(log_odds, 0))
    entity_log_odds = np.logaddexp.reduce(log_odds, 1)
    marginals = observations.lattice.compute_marginals(entity_log_odds)
    probabilities: FloatArray = marginals[:, None] * np.exp(log_odds - entity_log_odds[:, None])
    return probabilities


def _clamp_to_truth(observations: Observations, probabilities: FloatArray) -> FloatArray:
    """Replace `probabilities` with the true labels in sentences that have a truth."""
    truth = observations.true_label[:, None] == np.arange(observations.label_count)
    return np.where(
        observations.has_truth[observations.candidate_sentence, None], truth, probabilities
    )


def _compute_outcomes(observations: Observations, probabilities: FloatArray) -> FloatArray:
    entity_probabilities = np.minimum(probabilities.sum(1), 1)
    overlap_probabilities = observations.lattice.compute_overlap_probabilities(entity_probabilities)
    return np.column_stack(
        [probabilities, overlap_probabilities, 1 - entity_probabilities - overlap_probabilities]
    )
