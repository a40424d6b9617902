"""Response schemas that several stages share: translation checks, rulings and batch statistics."""

from datetime import datetime
from typing import Self

from msgspec import Struct, field

from annotation.api.schemas.common import Offsets
from annotation.core.spans import Span
from annotation.core.translation_checks import AlignmentLink, TranslationCheck
from annotation.workflow.corpus import batch_statistics, rulings
from annotation.workflow.corpus.translation_checks import TranslationComparison


class AlignmentLinkResponse(Struct, omit_defaults=True):
    """An entity in the translation and its aligned position in the sentence."""

    translation_span: Span = field(name="there")  # labelled with the project's scheme
    # None if the entity is not aligned.
    source_offsets: Offsets | None = field(name="here", default=None)
    confidence: float = 0

    @classmethod
    def from_result(cls, result: AlignmentLink) -> Self:
        return cls(
            translation_span=result.translation_span,
            source_offsets=result.source_offsets,
            confidence=result.confidence,
        )


class TranslationCheckResponse(Struct):
    """A discrepancy between the spans of a sentence and the entities of its translation."""

    kind: str
    key: str  # identifies the check in a dismissal
    link: AlignmentLinkResponse | None = None
    span: Span | None = None

    @classmethod
    def from_result(cls, result: TranslationCheck) -> Self:
        return cls(
            kind=result.kind,
            key=result.key,
            link=AlignmentLinkResponse.from_result(result.link) if result.link else None,
            span=result.span,
        )


class TranslationComparisonResponse(Struct):
    """The alignment of a sentence with its translation, and the checks that are not dismissed."""

    links: list[AlignmentLinkResponse]
    confidence_threshold: float = field(name="sure")  # minimum confidence of a reliable link
    checks: list[TranslationCheckResponse]
    dismissed_keys: list[str] = field(name="dismissed")

    @classmethod
    def from_result(cls, result: TranslationComparison) -> Self:
        return cls(
            links=[AlignmentLinkResponse.from_result(link) for link in result.links],
            confidence_threshold=result.confidence_threshold,
            checks=[TranslationCheckResponse.from_result(check) for check in result.checks],
            dismissed_keys=result.dismissed_keys,
        )


class RulingHintResponse(Struct):
    """A ruling as displayed to a worker. `label` is null for no entity, DIFF for a kept DIFF."""

    text: str
    label: str | None
    note: str

    @classmethod
    def from_result(cls, result: rulings.WorkerRuling) -> Self:
        return cls(text=result.text, label=result.label, note=result.note)


class RulingResponse(Struct):
    """A ruling as displayed to a manager."""

    id: int
    text: str
    decision: str = field(name="verdict")
    label: str | None
    note: str
    manager: str
    created_at: datetime
    withdrawn_at: datetime | None

    @classmethod
    def from_result(cls, result: rulings.RulingSummary) -> Self:
        return cls(
            id=result.id,
            text=result.text,
            decision=result.decision,
            label=result.label,
            note=result.note,
            manager=result.manager,
            created_at=result.created_at,
            withdrawn_at=result.withdrawn_at,
        )


class BatchStatisticsResponse(Struct):
    """A batch's review progress. The bound assumes that the sentences in `due` have no error."""

    sentence_count: int = field(name="size")
    pending_ids: list[int] = field(name="due")  # sentences that must still be verified
    unverified_count: int = field(name="unchecked")  # includes pending_ids
    sample_size: int = field(name="sampled")
    sample_error_count: int = field(name="faulty")
    # In sentences that are neither risky nor sampled.
    other_error_count: int = field(name="found_elsewhere")
    max_error_count: int = field(name="most_errors")
    error_bound: float = field(name="bound")  # max_error_count / sentence_count
    error_bound_percent: str = field(name="percent")

    @classmethod
    def from_result(cls, result: batch_statistics.BatchStatistics) -> Self:
        return cls(
            sentence_count=result.size,
            pending_ids=result.pending_ids,
            unverified_count=result.unverified_count,
            sample_size=result.sample_size,
            sample_error_count=result.error_count,
            other_error_count=result.unsampled_error_count,
            max_error_count=result.max_error_count,
            error_bound=result.error_bound,
            error_bound_percent=result.percent,
        )
