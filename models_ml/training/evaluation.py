"""Evaluates a new tagger on the holdout set, alone and in the ensemble."""

from collections.abc import Mapping, Sequence

from annotation.core.evaluation.metrics import score_sentences
from annotation.core.evaluation.model_evaluation import ModelEvaluation
from annotation.core.evaluation.span_diff import count_edits_by_label
from annotation.core.spans import Span
from models_ml.training.ensemble import EnsembleMember, predict_ensemble
from models_ml.training.types import MERGED_SOURCE, Example, Prediction, TrainedModel

type _SpanLists = Sequence[Sequence[Span]]


class TaggerEvaluator:
    """Scores taggers on `holdout_examples`. Each model predicts them only once."""

    def __init__(self, holdout_examples: Sequence[Example]) -> None:
        self._examples = holdout_examples
        self._expected_spans = [example.spans for example in holdout_examples]
        self._predictions: dict[TrainedModel, list[Prediction]] = {}

    def evaluate_model(
        self,
        model_type: str,
        model: TrainedModel,
        train_span_counts: Mapping[str, int],
        active_members: Mapping[str, EnsembleMember],
    ) -> ModelEvaluation:
        """Evaluate `model` as the replacement for `active_members[model_type]`, if that exists."""
        f1_alone = self._compute_f1([prediction.spans for prediction in self._predict(model)])
        member = EnsembleMember(model_type, model, f1_alone, train_span_counts, model.weight_factor)
        predicted_spans = self._predict_spans({**active_members, model_type: member})
        pairs = list(zip(self._expected_spans, predicted_spans, strict=True))
        return ModelEvaluation(
            score=score_sentences(pairs),
            confusions=count_edits_by_label(pairs),
            f1_alone=f1_alone,
            f1_before=self._compute_f1(self._predict_spans(active_members)),
            f1_untrained=self._compute_f1(self._predict_spans({})),
        )

    def _predict(self, model: TrainedModel) -> list[Prediction]:
        if model not in self._predictions:
            self._predictions[model] = model.predict(self._examples)
        return self._predictions[model]

    def _predict_spans(self, members_by_type: Mapping[str, EnsembleMember]) -> _SpanLists:
        if not (members := list(members_by_type.values())):
            return [example.evidence[MERGED_SOURCE] for example in self._examples]
        member_predictions = [self._predict(member.model) for member in members]
        predictions = predict_ensemble(members, self._examples, member_predictions)
        return [prediction.spans for prediction in predictions]

    def _compute_f1(self, predicted_spans: _SpanLists) -> float:
        return score_sentences(zip(self._expected_spans, predicted_spans, strict=True)).total.f1
