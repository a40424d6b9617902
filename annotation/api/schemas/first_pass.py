"""Response schemas of the first pass: assignments, answers and screening."""

from typing import Literal, Self

from msgspec import Struct, field

from annotation.api.schemas.common import Offsets
from annotation.api.schemas.corpus import RulingHintResponse, TranslationComparisonResponse
from annotation.core.records import Translation
from annotation.core.relations import Relation
from annotation.core.spans import Span
from annotation.workflow.first_pass import answers, screening
from annotation.workflow.first_pass.assignments import (
    AssignmentDetail,
    LeasedAssignments,
    SentenceContext,
)

type WaitingReason = Literal[
    "onboarding", "paused", "finished", "quota", "pretagging", "empty", "done"
]
type BlockedReason = Literal["onboarding", "paused", "finished"]


class AssignmentResponse(Struct):
    """An assignment as displayed to its worker."""

    token: str = field(name="ticket")
    text: str
    language: str
    tokens: list[Offsets]
    spans: list[Span]
    comment: str | None
    translation: Translation | None
    rulings: list[RulingHintResponse]
    relations: list[Relation] | None  # None if only entities are requested
    has_fixed_spans: bool = field(name="spans_fixed", default=False)  # true in the relation pass
    comparison: TranslationComparisonResponse | None = None

    @classmethod
    def from_result(cls, result: AssignmentDetail) -> Self:
        return cls(
            token=result.token,
            text=result.text,
            language=result.language,
            tokens=result.tokens,
            spans=result.spans,
            comment=result.comment,
            translation=result.translation,
            rulings=[RulingHintResponse.from_result(ruling) for ruling in result.rulings],
            relations=result.relations,
            has_fixed_spans=result.has_fixed_spans,
            comparison=TranslationComparisonResponse.from_result(result.comparison)
            if result.comparison
            else None,
        )


class LeasedAssignmentsResponse(Struct):
    """The assignments that are leased to a worker, and the worker's progress."""

    assignments: list[AssignmentResponse]
    answer_count: int = field(name="answered")
    answer_limit: int | None = field(name="allowance")
    skipped_count: int = field(name="skipped")
    waiting_reason: WaitingReason | None = field(name="waiting")  # set if there are no assignments

    @classmethod
    def from_result(cls, result: LeasedAssignments) -> Self:
        return cls(
            assignments=[
                AssignmentResponse.from_result(assignment) for assignment in result.assignments
            ],
            answer_count=result.answer_count,
            answer_limit=result.answer_limit,
            skipped_count=result.skipped_count,
            waiting_reason=result.waiting_reason,
        )


class SubmissionResponse(Struct):
    """The result of submitting an answer, with the assignments that are leased afterwards."""

    assignments: list[AssignmentResponse]
    answer_count: int = field(name="answered")
    answer_limit: int | None = field(name="allowance")
    skipped_count: int = field(name="skipped")
    waiting_reason: WaitingReason | None = field(name="waiting")
    is_accepted: bool = field(name="counted")
    # Set if the answer was stored but not accepted.
    rejection_reason: str | None = field(name="detail")

    @classmethod
    def from_result(cls, result: answers.SubmissionResult) -> Self:
        return cls(
            assignments=[
                AssignmentResponse.from_result(assignment) for assignment in result.assignments
            ],
            answer_count=result.answer_count,
            answer_limit=result.answer_limit,
            skipped_count=result.skipped_count,
            waiting_reason=result.waiting_reason,
            is_accepted=result.is_accepted,
            rejection_reason=result.rejection_reason,
        )


class NeighboursResponse(Struct):
    """The texts of the sentences before and after a sentence."""

    preceding_texts: list[str] = field(name="before")
    following_texts: list[str] = field(name="after")

    @classmethod
    def from_result(cls, result: SentenceContext) -> Self:
        return cls(preceding_texts=result.preceding_texts, following_texts=result.following_texts)


class ScreeningSentenceResponse(Struct):
    """An uncertain sentence that is leased to a worker for screening."""

    id: int
    text: str
    language: str
    translation: str | None
    translation_language: str | None

    @classmethod
    def from_result(cls, result: screening.ScreeningSentence) -> Self:
        return cls(
            id=result.id,
            text=result.text,
            language=result.language,
            translation=result.translation,
            translation_language=result.translation_language,
        )


class ScreeningResponse(Struct):
    """The sentences that are leased to a worker for screening."""

    sentences: list[ScreeningSentenceResponse]
    blocked_reason: BlockedReason | None = field(name="barred")

    @classmethod
    def from_result(cls, result: screening.ScreeningBatch) -> Self:
        return cls(
            sentences=[
                ScreeningSentenceResponse.from_result(sentence) for sentence in result.sentences
            ],
            blocked_reason=result.blocked_reason,
        )
