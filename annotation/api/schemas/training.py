"""Response schemas of training: model versions, their scores and learning curves."""

from datetime import datetime
from typing import Self

from msgspec import Struct, field
from msgspec.structs import asdict

from annotation.api.schemas.reports import ConfusionResponse
from annotation.workflow.reports import model_metrics


class ModelVersionResponse(Struct):
    """A trained model version and its scores on the holdout set."""

    number: int
    model_type: str = field(name="learner")
    base_model: str | None = field(name="base")
    approved_count: int = field(name="corpus")
    train_count: int = field(name="learned")
    holdout_count: int = field(name="held")
    training_seconds: float = field(name="seconds")
    f1_before: float
    f1: float  # of the suggestions that include this model
    standalone_f1: float = field(name="f1_alone")
    is_active: bool = field(name="in_use")
    was_active: bool = field(name="was_used")
    has_files: bool
    created_at: datetime

    @classmethod
    def from_result(cls, result: model_metrics.ModelVersionSummary) -> Self:
        return cls(
            number=result.number,
            model_type=result.model_type,
            base_model=result.base_model,
            approved_count=result.approved_count,
            train_count=result.train_count,
            holdout_count=result.holdout_count,
            training_seconds=result.seconds,
            f1_before=result.f1_before,
            f1=result.f1,
            standalone_f1=result.f1_alone,
            is_active=result.in_use,
            was_active=result.was_used,
            has_files=result.has_files,
            created_at=result.created_at,
        )


class LabelScoreResponse(Struct):
    """A model version's scores for one label."""

    label: str
    train_span_count: int = field(name="spans_learned")
    holdout_span_count: int = field(name="spans_held")
    precision: float
    recall: float
    f1: float

    @classmethod
    def from_result(cls, result: model_metrics.LabelScore) -> Self:
        return cls(
            label=result.label,
            train_span_count=result.train_span_count,
            holdout_span_count=result.holdout_span_count,
            precision=result.precision,
            recall=result.recall,
            f1=result.f1,
        )


class ModelVersionDetailResponse(ModelVersionResponse):
    """A model version with its scores by label and its confusion matrix.

    A relation's label is its type after → if the head comes first in the text, else after ←.
    """

    macro_f1: float
    label_scores: list[LabelScoreResponse] = field(name="labels")
    confusions: list[ConfusionResponse]  # rows are approved labels, columns suggested labels

    @classmethod
    def from_detail(cls, result: model_metrics.ModelVersionDetail) -> Self:
        return cls(
            **asdict(ModelVersionResponse.from_result(result)),
            macro_f1=result.macro_f1,
            label_scores=[LabelScoreResponse.from_result(score) for score in result.labels],
            confusions=[
                ConfusionResponse.from_result(confusion) for confusion in result.confusions
            ],
        )


class MeasurementResponse(Struct):
    """The F1 of the suggestions on the holdout set."""

    f1: float
    holdout_count: int = field(name="held")
    version_number: int = field(name="version")  # the version whose training run measured it

    @classmethod
    def from_result(cls, result: model_metrics.Measurement) -> Self:
        return cls(
            f1=result.f1, holdout_count=result.holdout_count, version_number=result.version_number
        )


class TrainingStatusResponse(Struct):
    """The training settings, the active models and the F1 of the suggestions."""

    auto_train: bool = field(name="learns")
    encoder: str  # blank for the default
    effective_encoder: str = field(name="encoder_used")
    # Approvals still required for training.
    missing_sentence_count: int = field(name="sentences_wanted")
    active_versions: list[ModelVersionResponse] = field(name="in_use")
    baseline_measurement: MeasurementResponse | None = field(name="before_learning")
    latest_measurement: MeasurementResponse | None = field(name="now")
    # The active models differ from the measured ones.
    is_manually_changed: bool = field(name="changed_by_hand")

    @classmethod
    def from_result(cls, result: model_metrics.TrainingStatus) -> Self:
        return cls(
            auto_train=result.auto_train,
            encoder=result.encoder,
            effective_encoder=result.effective_encoder,
            missing_sentence_count=result.missing_sentence_count,
            active_versions=[
                ModelVersionResponse.from_result(version) for version in result.active_versions
            ],
            baseline_measurement=MeasurementResponse.from_result(result.baseline)
            if result.baseline
            else None,
            latest_measurement=MeasurementResponse.from_result(result.current)
            if result.current
            else None,
            is_manually_changed=result.is_manually_changed,
        )


class CurvePointResponse(Struct):
    """A point of a learning curve."""

    version_number: int = field(name="version")
    approved_count: int = field(name="corpus")
    f1: float

    @classmethod
    def from_result(cls, result: model_metrics.CurvePoint) -> Self:
        return cls(
            version_number=result.version_number, approved_count=result.approved_count, f1=result.f1
        )


class LearningCurvesResponse(Struct):
    """F1 by the number of approved sentences."""

    # Of the suggestions, at each activation of a model.
    combined: list[CurvePointResponse] = field(name="together")
    crf: list[CurvePointResponse] = field(name="quick")
    bert: list[CurvePointResponse]

    @classmethod
    def from_result(cls, result: model_metrics.LearningCurves) -> Self:
        return cls(
            combined=[CurvePointResponse.from_result(point) for point in result.combined],
            crf=[CurvePointResponse.from_result(point) for point in result.crf],
            bert=[CurvePointResponse.from_result(point) for point in result.bert],
        )


class ModelVersionPageResponse(Struct):
    """A page of model versions."""

    count: int  # on all pages
    versions: list[ModelVersionResponse]
