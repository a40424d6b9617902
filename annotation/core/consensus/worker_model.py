"""The worker model: response rates for true entities, and false-positive rates.

This is the Dawid-Skene model (1979), with spans as items and boundary errors as additional
responses.
"""

from typing import NamedTuple

import numpy as np

from annotation.core.consensus.counts import CountTable, estimate_smoothed_proportions, sum_by_group
from annotation.core.consensus.lattice import FloatArray
from annotation.core.consensus.observations import EXACT, MISSED, RESPONSE_TYPES, Observations

# Priors for a crowd without observations.
_PRIOR_RESPONSE_RATES = np.array([0.2, 0.72, 0.035, 0.035, 0.01])
_PRIOR_LABEL_ACCURACY = 0.85
_PRIOR_FALSE_POSITIVE_RATE = 0.02
# Pseudocounts that shrink the crowd toward the priors, and each worker toward the crowd.
_CROWD_PSEUDOCOUNT = 20
_WORKER_PSEUDOCOUNT = 6
_FALSE_POSITIVE_PSEUDOCOUNT = 30
# Multipliers of the false-positive rate for capitalized and other candidates.
_CAPITALIZED_FALSE_POSITIVE_FACTOR, _UNCAPITALIZED_FALSE_POSITIVE_FACTOR = 3, 0.7
# The crowd's relative miss rate reaches 1 when workers miss this fraction of each other's spans.
_MAX_MISS_RATE = 0.3
# Label errors are correlated: a worker repeats another's at this multiple of their error rate.
_LABEL_ERROR_CORRELATION_FACTOR = 4
_PRIOR_LABEL_ERROR_RATE = 0.02


class _WorkerCounts(NamedTuple):
    """The sufficient statistics of the worker model, with one row per worker."""

    responses: FloatArray  # By response type, for true entities.
    label_confusions: FloatArray  # By true label and submitted label.
    false_positives: FloatArray  # By label.
    candidate_count: FloatArray
    # Spans that another worker tagged: the missed count and the total count.
    peer_spans: FloatArray

    @classmethod
    def from_rows(cls, rows: FloatArray, label_count: int) -> _WorkerCounts:
        split_indexes = np.cumsum([len(RESPONSE_TYPES), label_count * label_count, label_count, 1])
        counts = cls(*np.split(rows, split_indexes, axis=1))
        confusions = counts.label_confusions.reshape(-1, label_count, label_count)
        return counts._replace(label_confusions=confusions.swapaxes(1, 2))


def create_empty_worker_counts(label_count: int) -> CountTable:
    """Return a worker count table without rows."""
    return CountTable.create_empty(
        len(RESPONSE_TYPES) + label_count * label_count + label_count + 3
    )


def count_worker_responses(observations: Observations, probabilities: FloatArray) -> CountTable:
    """Return the expected counts for each worker (the M-step's statistics).

    `probabilities` has one value per candidate and label. The only answer to a sentence without a
    truth would confirm itself, so it is not counted.
    """
    label_count = observations.label_count
    worker_ids, answer_worker_index = np.unique(observations.answer_worker, return_inverse=True)
    worker_count = len(worker_ids)
    is_counted = ((observations.answer_count > 1) | observations.has_truth)[
        observations.answer_sentence
    ]
    response_worker_index = answer_worker_index[observations.response_answer]
    label_weights = (
        probabilities[observations.response_candidate]
        * is_counted[observations.response_answer, None]
    )
    entity_weights = label_weights.sum(1)
    is_tagged = observations.response_type != MISSED

    # A cumulative sum distributes a response's weight over all the spans that it overlaps.
    span_count = len(observations.span_answer)
    weight_deltas = np.bincount(observations.response_first_span, entity_weights, span_count + 1)
    weight_deltas -= np.bincount(
        observations.response_first_span + observations.overlap_count,
        entity_weights,
        span_count + 1,
    )
    false_positive_weights = (
        np.clip(1 - np.cumsum(weight_deltas)[:span_count], 0, 1)
        * is_counted[observations.span_answer]
    )
    false_positive_cells = (
        answer_worker_index[observations.span_answer] * label_count + observations.span_label
    )
    is_tagged_by_others = np.where(
        observations.has_truth[observations.candidate_sentence][observations.response_candidate],
        entity_weights > 0,
        observations.vote_count[observations.response_candidate]
        > (observations.response_type == EXACT),
    )
    column_groups = (
        np.bincount(
            response_worker_index * len(RESPONSE_TYPES) + observations.response_type,
            entity_weights,
            worker_count * len(RESPONSE_TYPES),
        ),
        sum_by_group(
            (response_worker_index * label_count + observations.response_label)[is_tagged],
            label_weights[is_tagged],
            worker_count * label_count,
        ),
        np.bincount(false_positive_cells, false_positive_weights, worker_count * label_count),
        np.bincount(response_worker_index, is_counted[observations.response_answer], worker_count),
        np.bincount(response_worker_index, is_tagged_by_others & ~is_tagged, worker_count),
        np.bincount(response_worker_index, is_tagged_by_others, worker_count),
    )
    return CountTable(
        worker_ids,
        np.hstack(
            [columns.reshape(worker_count, -1) for columns in column_groups], dtype=np.float64
        ),
    )


class WorkerModel:
    """The rates of the workers in `observations`, each shrunk toward the crowd's rates."""

    def __init__(self, counts: CountTable, observations: Observations) -> None:
        self.observations = observations
        label_count = observations.label_count
        worker_ids, self.answer_worker_index = np.unique(
            observations.answer_worker, return_inverse=True
        )
        worker_counts = _WorkerCounts.from_rows(counts.get_rows(worker_ids), label_count)
        crowd_counts = _WorkerCounts.from_rows(counts.sums.sum(0, keepdims=True), label_count)

        prior = estimate_smoothed_proportions(
            crowd_counts.responses, _PRIOR_RESPONSE_RATES, _CROWD_PSEUDOCOUNT
        )
        self.response_rates = estimate_smoothed_proportions(
            worker_counts.responses, prior, _WORKER_PSEUDOCOUNT
        )
        prior = (
            _PRIOR_LABEL_ACCURACY * np.eye(label_count) + (1 - _PRIOR_LABEL_ACCURACY) / label_count
        )
        self.confusion_rates = estimate_smoothed_proportions(
            worker_counts.label_confusions,
            estimate_smoothed_proportions(crowd_counts.label_confusions, prior, _CROWD_PSEUDOCOUNT),
            _WORKER_PSEUDOCOUNT,
        )
        prior = (
            crowd_counts.false_positives
            + _FALSE_POSITIVE_PSEUDOCOUNT * _PRIOR_FALSE_POSITIVE_RATE / label_count
        ) / (crowd_counts.candidate_count + _FALSE_POSITIVE_PSEUDOCOUNT)
        self.false_positive_rates = (
            worker_counts.false_positives + _FALSE_POSITIVE_PSEUDOCOUNT * prior
        ) / (worker_counts.candidate_count + _FALSE_POSITIVE_PSEUDOCOUNT)

        prior = _estimate_label_error_rates(
            crowd_counts.label_confusions, np.array(_PRIOR_LABEL_ERROR_RATE), _CROWD_PSEUDOCOUNT
        )
        self.label_error_rates = _estimate_label_error_rates(
            worker_counts.label_confusions, prior, _WORKER_PSEUDOCOUNT
        )

        missed_count, peer_span_count = crowd_counts.peer_spans[0]
        self.relative_miss_rate: float = min(
            1, (missed_count + 0.5) / (peer_span_count + 10) / _MAX_MISS_RATE
        )
        # One value per answer, for its worker.
        self.observed_entity_count = worker_counts.responses.sum(1)[self.answer_worker_index]

    def compute_log_odds(self) -> FloatArray:
        """Return the log likelihood ratio of the answers for each candidate and label."""
        observations = self.observations
        response_worker_index = self.answer_worker_index[observations.response_answer]
        log_odds = np.log(self.response_rates)[response_worker_index, observations.response_type]
        false_positive_factors = np.where(
            observations.features["capitals"],
            _CAPITALIZED_FALSE_POSITIVE_FACTOR,
            _UNCAPITALIZED_FALSE_POSITIVE_FACTOR,
        )
        false_positive_rates = (
            self.false_positive_rates[response_worker_index, observations.response_label]
            * false_positive_factors[observations.response_candidate]
        )
        log_odds -= observations.explained_span_count * np.log(false_positive_rates)
        is_tagged = observations.overlap_count > 0
        label_log_rates = np.log(self.confusion_rates)[
            response_worker_index[is_tagged], :, observations.response_label[is_tagged]
        ]
        label_log_odds = sum_by_group(
            observations.response_candidate[is_tagged], label_log_rates, len(observations)
        )
        return np.asarray(
            label_log_odds
            + np.bincount(observations.response_candidate, log_odds, len(observations))[:, None]
        )

    def compute_unanimous_mislabel_probabilities(self) -> FloatArray:
        """Return, per candidate, the probability that all workers gave the same wrong label."""
        observations = self.observations
        is_exact = observations.response_type == EXACT
        rates = self.label_error_rates[
            self.answer_worker_index[observations.response_answer[is_exact]],
            observations.response_label[is_exact],
        ]
        log_repeat_rates = np.log(np.minimum(_LABEL_ERROR_CORRELATION_FACTOR * rates, 1))
        return (
            np.exp(
                np.bincount(
                    observations.response_candidate[is_exact], log_repeat_rates, len(observations)
                )
            )
            / _LABEL_ERROR_CORRELATION_FACTOR
        )

    def compute_unanimous_miss_probabilities(self) -> FloatArray:
        """Return, per sentence, the probability that all its workers miss a given entity."""
        log_miss_rates = np.log(self.response_rates[self.answer_worker_index, MISSED])
        return np.exp(np.bincount(self.observations.answer_sentence, log_miss_rates))


def _estimate_label_error_rates(
    label_confusions: FloatArray, prior: FloatArray, pseudocount: float
) -> FloatArray:
    """Return, per worker and label, the probability that the label is wrong when submitted."""
    total = label_confusions.sum(1)
    rates: FloatArray = (total - label_confusions.diagonal(0, 1, 2) + pseudocount * prior) / (
        total + pseudocount
    )
    return rates
