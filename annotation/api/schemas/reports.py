"""Response schemas of reports: purification, agreement, worker metrics and edit rates."""

from datetime import date
from typing import Literal, Self

from msgspec import Struct, field

from annotation.api.schemas.common import EditKind
from annotation.core.evaluation import proportions
from annotation.core.spans import Span
from annotation.workflow.reports import (
    agreement,
    edit_rates,
    feedback,
    purification,
    worker_metrics,
)

type WorkerStatus = Literal["active", "paused", "removed", "loaded"]


class EstimateResponse(Struct):
    """A point estimate with its 95% confidence interval."""

    value: float
    lower_bound: float = field(name="low")
    upper_bound: float = field(name="high")

    @classmethod
    def from_result(cls, result: proportions.Estimate) -> Self:
        return cls(value=result.value, lower_bound=result.low, upper_bound=result.high)


class PurificationLossResponse(Struct):
    """The estimated set-aside sentences with an entity, excluding those confirmed empty."""

    # Of the unconfirmed set-aside sentences.
    set_aside_fraction: EstimateResponse = field(name="share")
    sentence_count: EstimateResponse = field(name="sentences")
    # Of all sentences with an entity; None until some are annotated.
    corpus_fraction: EstimateResponse | None = field(name="share_of_all")

    @classmethod
    def from_result(cls, result: purification.LossEstimate) -> Self:
        return cls(
            set_aside_fraction=EstimateResponse.from_result(result.entity_rate),
            sentence_count=EstimateResponse.from_result(result.lost_count),
            corpus_fraction=EstimateResponse.from_result(result.lost_fraction)
            if result.lost_fraction
            else None,
        )


class PurificationResponse(Struct):
    """The purification settings, sentence counts and estimated loss."""

    purify: bool
    screen_uncertain: bool = field(name="screen_doubtful")
    set_aside_count: int = field(name="set_aside")
    confirmed_empty_count: int = field(name="confirmed_empty")  # included in set_aside_count
    screening_count: int = field(name="screening")
    sample_size: int = field(name="sampled")
    verified_count: int = field(name="checked")  # in the sample
    with_entity_count: int = field(name="with_entity")  # among the verified sentences
    min_verified_count: int = field(name="fewest_checked")
    # None while verified_count is too low.
    estimated_loss: PurificationLossResponse | None = field(name="loss")

    @classmethod
    def from_result(cls, result: purification.PurificationSummary) -> Self:
        return cls(
            purify=result.purify,
            screen_uncertain=result.screen_uncertain,
            set_aside_count=result.set_aside_count,
            confirmed_empty_count=result.confirmed_empty_count,
            screening_count=result.screening_count,
            sample_size=result.sampled_count,
            verified_count=result.checked_count,
            with_entity_count=result.with_entity_count,
            min_verified_count=result.min_checked_count,
            estimated_loss=PurificationLossResponse.from_result(result.loss)
            if result.loss
            else None,
        )


class AgreementScoreResponse(Struct):
    """Pairwise F1 from 0 to 1, or null if there is no span to compare."""

    f1: float | None
    # A span counts once for each answer that it is compared with.
    span_count: int = field(name="spans")

    @classmethod
    def from_result(cls, result: agreement.AgreementScore) -> Self:
        return cls(f1=result.f1, span_count=result.span_count)


class GroupAgreementResponse(Struct):
    """Pairwise F1 between the workers of two groups."""

    f1: float | None
    span_count: int = field(name="spans")
    group_names: tuple[str, str] = field(name="groups")

    @classmethod
    def from_result(cls, result: agreement.GroupPairScore) -> Self:
        return cls(f1=result.f1, span_count=result.span_count, group_names=result.groups)


class ConfusionResponse(Struct):
    """A cell of a confusion matrix. A null label means that there is no span."""

    row_label: str | None = field(name="row")
    column_label: str | None = field(name="column")
    count: int

    @classmethod
    def from_result(cls, result: agreement.ConfusionCell) -> Self:
        return cls(row_label=result.row, column_label=result.column, count=result.count)


class RelationAgreementResponse(Struct):
    """Agreement on the relations between entities that every worker of a sentence tagged."""

    sentence_count: int = field(name="sentences")
    overall: AgreementScoreResponse
    by_type: dict[str, AgreementScoreResponse] = field(name="types")
    worker_confusions: list[ConfusionResponse] = field(name="between_workers")

    @classmethod
    def from_result(cls, result: agreement.RelationAgreementReport) -> Self:
        return cls(
            sentence_count=result.sentence_count,
            overall=AgreementScoreResponse.from_result(result.overall),
            by_type={
                name: AgreementScoreResponse.from_result(score)
                for name, score in result.types.items()
            },
            worker_confusions=[
                ConfusionResponse.from_result(confusion) for confusion in result.between_workers
            ],
        )


class AgreementResponse(Struct):
    """Inter-annotator agreement. In `against_approved`, `row` is the approved label."""

    sentence_count: int = field(name="sentences")
    overall: AgreementScoreResponse
    by_label: dict[str, AgreementScoreResponse] = field(name="labels")
    within_groups: AgreementScoreResponse
    between_groups: AgreementScoreResponse
    group_pairs: list[GroupAgreementResponse] = field(name="groups")
    worker_confusions: list[ConfusionResponse] = field(name="between_workers")
    reviewed_answer_count: int = field(name="reviewed_answers")
    approved_confusions: list[ConfusionResponse] = field(name="against_approved")
    relations: RelationAgreementResponse | None

    @classmethod
    def from_result(cls, result: agreement.AgreementReport) -> Self:
        return cls(
            sentence_count=result.sentence_count,
            overall=AgreementScoreResponse.from_result(result.overall),
            by_label={
                name: AgreementScoreResponse.from_result(score)
                for name, score in result.labels.items()
            },
            within_groups=AgreementScoreResponse.from_result(result.within_groups),
            between_groups=AgreementScoreResponse.from_result(result.between_groups),
            group_pairs=[GroupAgreementResponse.from_result(pair) for pair in result.groups],
            worker_confusions=[
                ConfusionResponse.from_result(confusion) for confusion in result.between_workers
            ],
            reviewed_answer_count=result.reviewed_answer_count,
            approved_confusions=[
                ConfusionResponse.from_result(confusion) for confusion in result.against_approved
            ],
            relations=RelationAgreementResponse.from_result(result.relations)
            if result.relations
            else None,
        )


class WorkerMetricsResponse(Struct):
    """A worker's metrics. A metric is null while there is no data for it."""

    id: int
    name: str
    group_name: str | None = field(name="group")
    status: WorkerStatus = field(name="standing")
    answer_count: int = field(name="answered")
    gold_answer_count: int = field(name="gold")
    gold_f1: float | None  # from 0 to 1
    gold_pass_rate: float | None = field(name="gold_passed")  # from 0 to 1
    median_seconds: float | None
    reviewed_count: int = field(name="reviewed")
    edits_per_100: float | None
    edits_by_kind: dict[str, float]  # per 100 reviewed sentences

    @classmethod
    def from_result(cls, result: worker_metrics.WorkerMetrics) -> Self:
        return cls(
            id=result.id,
            name=result.name,
            group_name=result.group,
            status=result.status,
            answer_count=result.answer_count,
            gold_answer_count=result.gold_count,
            gold_f1=result.gold_f1,
            gold_pass_rate=result.gold_pass_rate,
            median_seconds=result.median_seconds,
            reviewed_count=result.reviewed_count,
            edits_per_100=result.edits_per_100,
            edits_by_kind=result.edits_by_kind,
        )


class AnswerEditResponse(Struct):
    """An edit that turns a worker's answer into the expected one."""

    kind: EditKind
    text: str

    @classmethod
    def from_result(cls, result: feedback.Edit) -> Self:
        return cls(kind=result.kind, text=result.text)


class CorrectionResponse(Struct):
    """A worker's answer that a manager corrected."""

    text: str
    language: str
    submitted_spans: list[Span] = field(name="given")
    expected_spans: list[Span] = field(name="right")
    edits: list[AnswerEditResponse]

    @classmethod
    def from_result(cls, result: feedback.AnswerComparison) -> Self:
        return cls(
            text=result.text,
            language=result.language,
            submitted_spans=result.submitted_spans,
            expected_spans=result.expected_spans,
            edits=[AnswerEditResponse.from_result(edit) for edit in result.edits],
        )


class GoldAnswerResponse(Struct):
    """A worker's answer to a gold sentence."""

    text: str
    language: str
    submitted_spans: list[Span] = field(name="given")
    expected_spans: list[Span] = field(name="right")
    edits: list[AnswerEditResponse]
    has_passed: bool | None = field(name="passed")

    @classmethod
    def from_result(cls, result: feedback.GoldComparison) -> Self:
        return cls(
            text=result.text,
            language=result.language,
            submitted_spans=result.submitted_spans,
            expected_spans=result.expected_spans,
            edits=[AnswerEditResponse.from_result(edit) for edit in result.edits],
            has_passed=result.passed,
        )


class ReturnedAnswerResponse(Struct):
    """An answer that a manager sent back, with the manager's comment."""

    text: str
    language: str
    submitted_spans: list[Span] = field(name="given")
    comment: str

    @classmethod
    def from_result(cls, result: feedback.SendBackComment) -> Self:
        return cls(
            text=result.text,
            language=result.language,
            submitted_spans=result.submitted_spans,
            comment=result.comment,
        )


class WorkerFeedbackResponse(Struct):
    """A worker's progress and the feedback from managers."""

    answer_count: int = field(name="answered")
    answer_limit: int | None = field(name="allowance")
    daily_answer_counts: dict[date, int] = field(name="days")  # new sentences on each recent day
    corrections: list[CorrectionResponse]
    returned_answers: list[ReturnedAnswerResponse] = field(name="sent_back")

    @classmethod
    def from_result(cls, result: feedback.WorkerFeedback) -> Self:
        return cls(
            answer_count=result.answer_count,
            answer_limit=result.answer_limit,
            daily_answer_counts=result.daily_counts,
            corrections=[
                CorrectionResponse.from_result(correction) for correction in result.corrections
            ],
            returned_answers=[
                ReturnedAnswerResponse.from_result(answer) for answer in result.send_back_comments
            ],
        )


class EditRatePeriodResponse(Struct):
    """The edits per 100 sentences in one period."""

    # At the period's end; estimated if answers were sampled.
    cumulative_answer_count: int = field(name="until")
    end_date: date = field(name="last_day")
    sample_size: int = field(name="sentences")
    edit_rate: float = field(name="edits")
    edit_rates_by_kind: dict[str, float] = field(name="by_kind")
    # Without suggestions: one edit per submitted span.
    baseline_edit_rate: float = field(name="without_pretags")

    @classmethod
    def from_result(cls, result: edit_rates.EditRatePeriod) -> Self:
        return cls(
            cumulative_answer_count=result.cumulative_answer_count,
            end_date=result.last_day,
            sample_size=result.sentence_count,
            edit_rate=result.edit_rate,
            edit_rates_by_kind=result.edit_rate_by_kind,
            baseline_edit_rate=result.baseline_edit_rate,
        )


class EditRatesResponse(Struct):
    """The edits that workers made to the suggestions, by period."""

    answer_count: int = field(name="answers")
    is_sampled: bool = field(name="sampled")
    periods: list[EditRatePeriodResponse]

    @classmethod
    def from_result(cls, result: edit_rates.EditRateReport) -> Self:
        return cls(
            answer_count=result.answer_count,
            is_sampled=result.is_sampled,
            periods=[EditRatePeriodResponse.from_result(period) for period in result.periods],
        )


class WorkerDetailResponse(Struct):
    """A worker's metrics, latest gold answers and latest feedback."""

    metrics: WorkerMetricsResponse = field(name="scorecard")
    gold_answers: list[GoldAnswerResponse]
    corrections: list[CorrectionResponse]
    returned_answers: list[ReturnedAnswerResponse] = field(name="sent_back")
