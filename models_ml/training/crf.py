"""A CRF tagger (Lafferty et al., 2001) that uses other sources' spans as features."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pycrfsuite

from annotation.core.spans import snapped
from annotation.core.text import bio
from annotation.core.text.tokenization import Token
from models_ml.training.features import Features, iter_features
from models_ml.training.types import (
    OUTSIDE,
    Example,
    Prediction,
    ProgressCallback,
    encode_iob2_tags,
)

MODEL_FILENAME = "quick.crfsuite"
_REGULARIZATION = {"c1": 0.1, "c2": 0.1}
# The cost of an iteration is quadratic in the label count, so large schemes get fewer.
_LABEL_COUNT_THRESHOLD, _MAX_ITERATIONS, _MIN_ITERATIONS = 8, 90, 40
_OUTSIDE_PROBABILITY_THRESHOLD = 0.995


class _Trainer(pycrfsuite.Trainer):  # type: ignore[misc]
    on_progress: ProgressCallback
    iteration_count: int

    def on_iteration(self, log: str, info: dict[str, Any]) -> None:
        self.on_progress(info["num"] / self.iteration_count)

    def message(self, message: str) -> None:
        if self.logparser.feed(message) == "iteration":
            self.on_iteration(message, self.logparser.last_iteration)


def train_crf(
    examples: Sequence[Example], output_directory: Path, on_progress: ProgressCallback
) -> None:
    """Train a CRF on `examples` and write it to `output_directory`."""
    labels = {span.label for example in examples for span in example.spans}
    iteration_count = _MAX_ITERATIONS if len(labels) <= _LABEL_COUNT_THRESHOLD else _MIN_ITERATIONS
    trainer = _Trainer(params={**_REGULARIZATION, "max_iterations": iteration_count})
    trainer.on_progress, trainer.iteration_count = on_progress, iteration_count
    for example, (units, features) in zip(examples, iter_features(examples), strict=True):
        trainer.append(features, encode_iob2_tags(units, example.spans))
    trainer.train(str(output_directory / MODEL_FILENAME))


class CrfTagger:
    """A trained CRF, loaded from `model_directory`."""

    weight_factor = 1.0

    def __init__(self, model_directory: Path, *, exact: bool = False) -> None:
        """Unless `exact`, units that are almost certainly O get zero probabilities, for speed."""
        self._is_exact = exact
        self._tagger = pycrfsuite.Tagger()
        self._tagger.open(str(model_directory / MODEL_FILENAME))
        self._tag_columns = {tag: column for column, tag in enumerate(self._tagger.labels())}

    def predict(self, examples: Sequence[Example]) -> list[Prediction]:
        """Return a prediction for each of `examples`."""
        pairs = zip(examples, iter_features(examples), strict=True)
        return [
            self._predict_text(example.text, *units_and_features)
            for example, units_and_features in pairs
        ]

    def _predict_text(self, text: str, units: list[Token], features: Features) -> Prediction:
        best_tags, marginal = self._tagger.tag(features), self._tagger.marginal
        probabilities = np.zeros((len(units), len(self._tag_columns)), np.float32)
        should_compute_all = self._is_exact or OUTSIDE not in self._tag_columns
        for index in range(len(units)):
            if should_compute_all or marginal(OUTSIDE, index) < _OUTSIDE_PROBABILITY_THRESHOLD:
                probabilities[index] = [marginal(tag, index) for tag in self._tag_columns]
        return Prediction(
            snapped(text, bio.decode_tags(units, best_tags)[0]),
            units,
            self._tag_columns,
            probabilities,
        )
