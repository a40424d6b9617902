"""Evaluates a new relation classifier on the holdout set."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import zip_longest

from annotation.core.evaluation.metrics import Score, score_sentences
from annotation.core.evaluation.model_evaluation import ModelEvaluation
from annotation.core.relations import OffsetRelation
from models_ml.relations.classifier import RelationClassifier, RelationPrediction
from models_ml.relations.pairs import NO_RELATION, EntityPair, RelationExample


def evaluate_classifier(
    holdout_examples: Sequence[RelationExample],
    model: RelationClassifier,
    active_model: RelationClassifier | None,
) -> ModelEvaluation:
    """Score `model`, and `active_model` as the baseline, by relation type and direction."""
    pairs, expected_labels = _group_labels_by_pair(holdout_examples)
    predictions, network_predictions = model.predict(pairs)
    f1_before = 0.0
    if active_model:
        active_predictions, _ = active_model.predict(pairs)
        f1_before = _score_predictions(expected_labels, active_predictions).total.f1
    return ModelEvaluation(
        score=_score_predictions(expected_labels, predictions),
        confusions=Counter(
            cell
            for labels, prediction in zip(expected_labels, predictions, strict=True)
            for cell in _list_confusion_cells(labels, set(prediction.directed_labels))
        ),
        f1_alone=_score_predictions(expected_labels, network_predictions).total.f1,
        f1_before=f1_before,
        f1_untrained=0,
    )


def _group_labels_by_pair(
    examples: Sequence[RelationExample],
) -> tuple[list[EntityPair], list[set[str]]]:
    """Return the distinct pairs, and the directed labels of each."""
    pairs: dict[object, EntityPair] = {}
    labels: dict[object, set[str]] = {}
    for pair, directed_label in examples:
        key = pair.text, pair.endpoints
        pairs[key] = pair
        labels.setdefault(key, set()).update({directed_label} - {NO_RELATION})
    return list(pairs.values()), list(labels.values())


def _score_predictions(
    expected_labels: Sequence[set[str]], predictions: Sequence[RelationPrediction]
) -> Score:
    return score_sentences(
        (_build_placeholders(labels), _build_placeholders(prediction.directed_labels))
        for labels, prediction in zip(expected_labels, predictions, strict=True)
    )


def _build_placeholders(directed_labels: Iterable[str]) -> list[OffsetRelation]:
    """Wrap one pair's labels as relations, so that they are scored by direction and type."""
    return [OffsetRelation((0, 0), (0, 0), directed_label) for directed_label in directed_labels]


def _list_confusion_cells(
    expected: set[str], predicted: set[str]
) -> list[tuple[str | None, str | None]]:
    matches = [(label, label) for label in expected & predicted]
    return [*matches, *zip_longest(sorted(expected - predicted), sorted(predicted - expected))]
