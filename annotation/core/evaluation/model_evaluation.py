"""The result of evaluating a trained model on a holdout set."""

from typing import NamedTuple

from annotation.core.evaluation.agreement import ConfusionCounts
from annotation.core.evaluation.metrics import Score


class ModelEvaluation(NamedTuple):
    """The scores of a new model and of its baselines, all on the same holdout set."""

    score: Score  # Of the combined suggestions that include the new model.
    confusions: ConfusionCounts  # By (expected label, predicted label).
    f1_alone: float
    f1_before: float  # With the models that are active now.
    f1_untrained: float  # With no trained model.
