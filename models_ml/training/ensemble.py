"""Combines the trained models and the untrained sources in an ensemble.

Every member scores every proposed span, and the probabilities are averaged. A model's weight
increases with its F1. The untrained sources have more weight for a label with few approved
examples, so rules and translations cover a label until the models have enough training data.
"""

from collections.abc import Mapping, Sequence
from math import prod
from typing import NamedTuple

from annotation.core.spans import Span, filter_overlapping_spans
from models_ml.training.types import MERGED_SOURCE, Example, Prediction, TrainedModel

# About half the expected F1, the F1-optimal threshold (Lipton et al., 2014).
CONFIDENCE_THRESHOLD = 0.4
# At this count for a label, models and untrained sources have equal weight.
_EQUAL_WEIGHT_SPAN_COUNT = 15
_MIN_UNTRAINED_WEIGHT = 0.1  # a higher value would double-count them, since they are CRF features


class EnsembleMember(NamedTuple):
    """A trained model with the statistics that determine its weight."""

    name: str  # used as a suggestion's `source`
    model: TrainedModel
    f1: float  # of this model alone, on the holdout set
    train_span_counts: Mapping[str, int]  # by label
    weight_factor: float = 1

    @property
    def weight(self) -> float:
        return self.weight_factor * (self.f1**2 + 0.01)


class EnsemblePrediction(NamedTuple):
    """The ensemble's spans for one text, with its uncertainty."""

    spans: list[Span]
    max_rejected_probability: float  # among the candidates that overlap none of `spans`
    uncertainty: float  # the probability that `spans` need an edit


def predict_ensemble(
    members: Sequence[EnsembleMember],
    examples: Sequence[Example],
    predictions: Sequence[Sequence[Prediction]] | None = None,
) -> list[EnsemblePrediction]:
    """Return the ensemble's prediction for each of `examples`.

    `predictions` are each member's predictions for `examples`, if already computed.
    """
    if predictions is None:
        predictions = [member.model.predict(examples) for member in members]
    return [
        _combine_predictions(members, example, example_predictions)
        for example, *example_predictions in zip(examples, *predictions, strict=True)
    ]


def _combine_predictions(
    members: Sequence[EnsembleMember], example: Example, predictions: list[Prediction]
) -> EnsemblePrediction:
    untrained_spans = {span.key: span for span in example.evidence[MERGED_SOURCE]}
    sources = {key: [span.source or ""] for key, span in untrained_spans.items()}
    for member, prediction in zip(members, predictions, strict=True):
        for span in prediction.spans:
            sources.setdefault(span.key, []).append(member.name)

    total_weight = sum(member.weight for member in members)
    candidates = []
    for key, source_names in sources.items():
        span = Span(*key)
        member_predictions = zip(members, predictions, strict=True)
        trained_probability = sum(
            member.weight / total_weight * prediction.compute_span_probability(span)
            for member, prediction in member_predictions
        )
        untrained_weight = _compute_untrained_weight(members, span.label or "")
        untrained_probability = (
            (untrained_spans[key].confidence or 0) if key in untrained_spans else 0
        )
        probability = (
            untrained_weight * untrained_probability + (1 - untrained_weight) * trained_probability
        )
        candidates.append(
            Span(*key, confidence=round(probability, 3), source=" + ".join(source_names))
        )

    candidates.sort(key=lambda span: -_get_confidence(span))
    spans = filter_overlapping_spans(
        span for span in candidates if _get_confidence(span) >= CONFIDENCE_THRESHOLD
    )
    rejected_probabilities = [
        _get_confidence(candidate)
        for candidate in candidates
        if not any(map(candidate.overlaps, spans))
    ]
    correct_probability = prod(map(_get_confidence, spans)) * prod(
        1 - probability for probability in rejected_probabilities
    )
    return EnsemblePrediction(
        spans, max(rejected_probabilities, default=0), 1 - correct_probability
    )


def _compute_untrained_weight(members: Sequence[EnsembleMember], label: str) -> float:
    span_count = max(member.train_span_counts.get(label, 0) for member in members)
    return max(
        _MIN_UNTRAINED_WEIGHT, _EQUAL_WEIGHT_SPAN_COUNT / (_EQUAL_WEIGHT_SPAN_COUNT + span_count)
    )


def _get_confidence(span: Span) -> float:
    return span.confidence or 0
