"""Cross-validation: predicts each text with a CRF that was not trained on it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from annotation.core.errors import ConflictError
from annotation.core.records import hash_text
from models_ml.training import crf
from models_ml.training.types import Example, Prediction, ProgressCallback
from models_ml.training.usage import UsageStatistics

FOLD_COUNT = 4


class CrossValidator:
    """One CRF for each fold, trained on the examples of the other folds."""

    def __init__(
        self, examples: Sequence[Example], output_directory: Path, on_progress: ProgressCallback
    ) -> None:
        """Train the models in `output_directory`, which must exist while they are in use.

        Raise ConflictError if `examples` fall into fewer than two folds.
        """

        def report_progress(fold: int, fraction: float) -> None:
            on_progress((fold + fraction) / FOLD_COUNT)

        if len(set(map(_compute_fold_index, examples))) < 2:
            raise ConflictError(
                "The audit has too few different sentences for cross-validation: "
                f"at least 2 of its {FOLD_COUNT} folds must be non-empty."
            )
        self._models, self._usage_statistics = [], []
        for fold in range(FOLD_COUNT):
            fold_directory = output_directory / str(fold)
            fold_directory.mkdir()
            training_examples = [
                example for example in examples if _compute_fold_index(example) != fold
            ]
            crf.train_crf(training_examples, fold_directory, partial(report_progress, fold))
            # The audit compares very small probabilities.
            self._models.append(crf.CrfTagger(fold_directory, exact=True))
            self._usage_statistics.append(UsageStatistics(training_examples))

    def predict(self, examples: Sequence[Example]) -> list[tuple[Prediction, UsageStatistics]]:
        """Return each example's out-of-fold prediction and that model's usage statistics."""
        predictions_by_fold = [
            iter(
                model.predict(
                    [example for example in examples if _compute_fold_index(example) == fold]
                )
            )
            for fold, model in enumerate(self._models)
        ]
        return [
            (next(predictions_by_fold[fold]), self._usage_statistics[fold])
            for fold in map(_compute_fold_index, examples)
        ]


def _compute_fold_index(example: Example) -> int:
    """Assign the fold by text hash, so that duplicates of a sentence share a fold."""
    return hash_text(example.text) % FOLD_COUNT
