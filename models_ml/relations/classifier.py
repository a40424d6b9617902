"""An ensemble of the linear and the neural relation model, stored in one directory."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from annotation.core.relations import OffsetRelation, deduplicate_relations
from annotation.core.scheme import Scheme
from annotation.core.spans import Span
from models_ml import child_process
from models_ml.inference.engine import FloatArray, compute_softmax
from models_ml.loader import resolve_device
from models_ml.relations import linear, paired_labels
from models_ml.relations.encoding import ArchitectureConfig
from models_ml.relations.pairs import (
    NO_RELATION,
    EntityPair,
    RelationExample,
    list_allowed_labels,
    list_candidate_pairs,
)
from models_ml.training.types import ProgressCallback

LINEAR_WEIGHT = 0.4  # in the weighted mean of log probabilities
_LOG_EPSILON = 1e-6
_METADATA_FILENAME = "relations.json"


class _ModelMetadata(msgspec.Struct):
    class_names: list[str] = msgspec.field(name="outcomes")
    architecture: ArchitectureConfig = msgspec.field(name="design")


class RelationPrediction(NamedTuple):
    """The predicted relations of one entity pair."""

    directed_labels: list[str]  # empty for no relation; two for paired labels
    confidence: float


def train_relation_classifier(
    examples: Sequence[RelationExample],
    output_directory: Path,
    on_progress: ProgressCallback,
    architecture: ArchitectureConfig,
    request: child_process.FineTuningRequest,
) -> None:
    """Train both models on `examples` and write them to `output_directory`.

    The neural model is fine-tuned in a child process.
    """
    examples = paired_labels.merge_paired_labels(examples)
    metadata = _ModelMetadata(sorted({class_name for _, class_name in examples}), architecture)
    (output_directory / _METADATA_FILENAME).write_bytes(msgspec.json.encode(metadata))
    linear.train_linear_model(examples, output_directory)
    child_process.run_fine_tuning(
        __name__, (examples, metadata), output_directory, request, on_progress
    )


class RelationClassifier:
    """Predicts the relations that `scheme` allows, with the models in `model_directory`."""

    def __init__(self, model_directory: Path, device: str, scheme: Scheme) -> None:
        from models_ml.relations.network import RelationNetwork  # torch takes seconds to import

        metadata = msgspec.json.decode(
            (model_directory / _METADATA_FILENAME).read_bytes(), type=_ModelMetadata
        )
        self._class_names, self._scheme = metadata.class_names, scheme
        self._linear_model = linear.LinearRelationModel(model_directory, metadata.class_names)
        self._network = RelationNetwork.from_directory(
            model_directory, metadata.class_names, metadata.architecture, resolve_device(device)
        )

    @property
    def has_negative_class(self) -> bool:
        """Whether the training data had a pair without a relation.

        A corpus that annotates one pair in each sentence has none.
        """
        return NO_RELATION in self._class_names

    def suggest_relations(
        self, sentences: Sequence[tuple[str, Sequence[Span]]]
    ) -> list[list[OffsetRelation]]:
        """Return the predicted relations for each `(text, spans)` in `sentences`.

        A model without a negative class classifies only pairs of adjacent entities.
        """
        indexed_pairs = [
            (sentence_index, pair)
            for sentence_index, (text, spans) in enumerate(sentences)
            for pair in list_candidate_pairs(
                text, spans, self._scheme, adjacent_only=not self.has_negative_class
            )
        ]
        relations_by_sentence: list[list[OffsetRelation]] = [[] for _ in sentences]
        predictions, _ = self.predict([pair for _, pair in indexed_pairs])
        for (sentence_index, pair), (directed_labels, confidence) in zip(
            indexed_pairs, predictions, strict=True
        ):
            relations_by_sentence[sentence_index] += [
                replace(pair.to_relation(directed_label), confidence=confidence)
                for directed_label in directed_labels
            ]
        return [
            deduplicate_relations(sentence_relations)
            for sentence_relations in relations_by_sentence
        ]

    def predict(
        self, pairs: Sequence[EntityPair]
    ) -> tuple[list[RelationPrediction], list[RelationPrediction]]:
        """Return the predictions of the ensemble, and those of the neural model alone."""
        network_scores, linear_scores = (
            np.log(model.predict_probabilities(pairs) + _LOG_EPSILON)
            for model in (self._network, self._linear_model)
        )
        ensemble_scores = (1 - LINEAR_WEIGHT) * network_scores + LINEAR_WEIGHT * linear_scores
        ensemble_predictions = self._decode_predictions(pairs, ensemble_scores)
        return ensemble_predictions, self._decode_predictions(pairs, network_scores)

    def _decode_predictions(
        self, pairs: Sequence[EntityPair], scores: FloatArray
    ) -> list[RelationPrediction]:
        labels_by_class = list(map(paired_labels.split_class_name, self._class_names))
        predictions = []
        for pair, row in zip(pairs, scores, strict=True):
            allowed_labels = {NO_RELATION, *list_allowed_labels(pair, self._scheme)}
            columns = [
                index
                for index, class_labels in enumerate(labels_by_class)
                if not allowed_labels.isdisjoint(class_labels)
            ]
            if not columns:
                predictions.append(RelationPrediction([], 1))
                continue
            probabilities = compute_softmax(row[columns])
            best_index = int(probabilities.argmax())
            directed_labels = sorted(
                allowed_labels.intersection(labels_by_class[columns[best_index]]) - {NO_RELATION}
            )
            predictions.append(
                RelationPrediction(directed_labels, round(float(probabilities[best_index]), 3))
            )
        return predictions


def _train_in_child_process() -> None:
    from models_ml.relations.network import RelationNetwork
    from models_ml.training.trainer import open_training_context

    with open_training_context(tuple[list[RelationExample], _ModelMetadata]) as arguments:
        (examples, metadata), base_model, output_directory, context = arguments
        network = RelationNetwork.from_encoder(
            base_model, metadata.class_names, metadata.architecture
        )
        network.fit(examples, context)
        network.save(output_directory)


if __name__ == "__main__":
    _train_in_child_process()
