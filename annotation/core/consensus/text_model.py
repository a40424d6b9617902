"""The text model, which predicts a candidate from the outcomes of similar candidates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotation.core.consensus.counts import CountTable, estimate_smoothed_proportions
from annotation.core.consensus.lattice import FloatArray, IntArray
from annotation.core.consensus.observations import Observations

# Two candidates match on a template if all of its features are equal.
FEATURE_TEMPLATES = (
    ("string",),
    ("string", "document"),
    ("string", "shape"),
    ("first",),
    ("last",),
    ("first", "document"),
    ("last", "document"),
    ("before",),
    ("after",),
    ("shape",),
    ("shape", "capitals"),
    ("shape", "capitals", "shape before", "shape after"),
    ("shape", "before"),
    ("shape", "after"),
    ("shape before", "shape after", "far before", "far after"),
    ("document", "shape"),
    ("document", "shape before", "shape after"),
)
_IDENTITY_TEMPLATE = ("text", "document", "string", "before", "after")
_SAMPLE_SIZE = 20_000  # Enough candidates to fit a few dozen weights.
_L2_PENALTY = 200  # High, because self-training makes the model overconfident.
_PSEUDOCOUNT = 2


class TextModel(NamedTuple):
    """Outcome counts for each feature template, and the weights that combine them.

    An outcome is a row of probabilities: one per label, then "overlapped by an entity", then "no
    entity".
    """

    outcome_counts: list[CountTable]  # One table per feature template.
    # Each candidate's contribution, subtracted so that it is not evidence for itself.
    self_counts: CountTable
    entity_weights: FloatArray
    label_weights: FloatArray

    @classmethod
    def create_untrained(cls, label_count: int) -> TextModel:
        """Return a model with no counts and zero weights."""
        empty_table = CountTable.create_empty(label_count + 2)
        template_count = len(FEATURE_TEMPLATES)
        return cls(
            [empty_table] * template_count,
            empty_table,
            np.zeros(3 * template_count + 1),
            np.zeros(template_count + 1),
        )

    @classmethod
    def train(cls, observations: Observations, outcomes: FloatArray) -> TextModel:
        """Count the `outcomes` of the candidates in `observations`, and fit the weights."""
        model = cls._count_outcomes(observations, outcomes)
        sample = slice(None, None, 1 + len(observations) // _SAMPLE_SIZE)
        entity_features, label_features = model._extract_features(observations, sample, [model])
        label_targets = outcomes[sample, :-2]
        entity_targets = label_targets.sum(1)
        binary_features = np.stack([entity_features, np.zeros_like(entity_features)], 1)
        return model._replace(
            entity_weights=_fit_logistic_regression(
                binary_features, np.stack([entity_targets, 1 - entity_targets], 1)
            ),
            label_weights=_fit_logistic_regression(label_features, label_targets),
        )

    @classmethod
    def _count_outcomes(cls, observations: Observations, outcomes: FloatArray) -> TextModel:
        # Quantize, so that sums are exact and compress well.
        outcomes = np.round(outcomes * 64) / 64
        return cls.create_untrained(observations.label_count)._replace(
            outcome_counts=[
                CountTable.from_rows(_compute_keys(observations, template), outcomes)
                for template in FEATURE_TEMPLATES
            ],
            self_counts=CountTable.from_rows(
                _compute_keys(observations, _IDENTITY_TEMPLATE), outcomes
            ),
        )

    def compute_unseen_mask(self, observations: Observations) -> NDArray[np.bool_]:
        """Return, per candidate, whether it is absent from the training data."""
        is_unseen: NDArray[np.bool_] = (
            self.self_counts.get_rows(_compute_keys(observations, _IDENTITY_TEMPLATE)).sum(1) == 0
        )
        return is_unseen

    def compute_log_odds(
        self, observations: Observations, extra_outcomes: FloatArray | None = None
    ) -> FloatArray:
        """Return the log odds of each candidate and label, from the text only.

        `extra_outcomes` are outcomes of these same candidates, which then serve as evidence for one
        another.
        """
        models = (
            [self]
            if extra_outcomes is None
            else [self, self._count_outcomes(observations, extra_outcomes)]
        )
        entity_features, label_features = self._extract_features(observations, slice(None), models)
        label_log_probabilities = _compute_log_softmax(label_features @ self.label_weights)
        # Do not penalize a label that the model was not trained on.
        label_log_probabilities[:, -1] = 0
        return np.asarray(
            label_log_probabilities + (entity_features @ self.entity_weights)[:, None]
        )

    def count_other_occurrences(self, observations: Observations) -> FloatArray:
        """Return the outcome counts of the other occurrences of each candidate's string."""
        string_counts = self.outcome_counts[FEATURE_TEMPLATES.index(("string",))].get_rows(
            _compute_keys(observations, ("string",))
        )
        return string_counts - self.self_counts.get_rows(
            _compute_keys(observations, _IDENTITY_TEMPLATE)
        )

    def _extract_features(
        self, observations: Observations, rows: slice, models: Sequence[TextModel]
    ) -> tuple[FloatArray, FloatArray]:
        identity_keys = _compute_keys(observations, _IDENTITY_TEMPLATE)[rows]
        self_counts = np.sum([model.self_counts.get_rows(identity_keys) for model in models], 0)
        total_counts = self.outcome_counts[FEATURE_TEMPLATES.index(("shape",))].sums.sum(0) + 1
        label_prior = total_counts[:-2] / total_counts[:-2].sum()
        outcome_prior = _collapse_labels(total_counts) / total_counts.sum()
        entity_features = [np.ones((len(self_counts), 1))]
        label_features = [np.broadcast_to(np.log(label_prior), self_counts[:, :-2].shape)]
        for template_index, template in enumerate(FEATURE_TEMPLATES):
            keys = _compute_keys(observations, template)[rows]
            template_counts = np.sum(
                [model.outcome_counts[template_index].get_rows(keys) for model in models], 0
            )
            other_counts = np.maximum(template_counts - self_counts, 0)
            entity_features.append(
                np.log(
                    estimate_smoothed_proportions(
                        _collapse_labels(other_counts), outcome_prior, _PSEUDOCOUNT
                    )
                    / outcome_prior
                )
            )
            label_features.append(
                np.log(
                    estimate_smoothed_proportions(other_counts[:, :-2], label_prior, _PSEUDOCOUNT)
                    / label_prior
                )
            )
        return np.hstack(entity_features), np.stack(label_features, 2)


def _collapse_labels(outcomes: FloatArray) -> FloatArray:
    """Sum the label columns of `outcomes` into one entity column."""
    return np.concatenate([outcomes[..., :-2].sum(-1, keepdims=True), outcomes[..., -2:]], -1)


def _compute_keys(observations: Observations, template: tuple[str, ...]) -> IntArray:
    keys = np.zeros(len(observations), np.int64)
    for feature_name in template:
        keys = keys * 0x2545F4914F6CDD1D + observations.features[feature_name]
    return keys


def _compute_log_softmax(scores: FloatArray) -> FloatArray:
    shifted_scores = scores - scores.max(1, keepdims=True)
    result: FloatArray = shifted_scores - np.log(np.exp(shifted_scores).sum(1, keepdims=True))
    return result


def _fit_logistic_regression(features: FloatArray, targets: FloatArray) -> FloatArray:
    """Fit a conditional logit by Newton's method. `features` is [row, choice, feature]."""
    feature_count = features.shape[2]
    flat_features = features.reshape(-1, feature_count)
    row_weights = targets.sum(1, keepdims=True)
    weights = np.zeros(feature_count)
    for _ in range(6):
        probabilities = np.exp(
            _compute_log_softmax((flat_features @ weights).reshape(targets.shape))
        )
        mean_features = np.einsum("rc,rcf->rf", probabilities, features)
        expected = (probabilities * row_weights).reshape(-1, 1)
        gradient = flat_features.T @ (targets.ravel() - expected.ravel()) - _L2_PENALTY * weights
        hessian = (
            flat_features.T @ (flat_features * expected)
            - mean_features.T @ (mean_features * row_weights)
            + _L2_PENALTY * np.eye(feature_count)
        )
        step = np.linalg.solve(hessian, gradient)
        weights += step / max(1, np.abs(step).max())
    return weights
