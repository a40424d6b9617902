"""Schemas of the second pass: sentences, batches, DIFFs, bulk edits and the audit."""

from datetime import datetime
from typing import Annotated, Self

from msgspec import Meta, Struct, field

from annotation.api.schemas.common import EditKind, Offsets
from annotation.api.schemas.corpus import (
    BatchStatisticsResponse,
    RulingResponse,
    TranslationComparisonResponse,
)
from annotation.core.records import Translation, WorkerAnswer
from annotation.core.relations import Relation
from annotation.core.spans import Span
from annotation.models import Batch, BulkEdit, Inconsistency
from annotation.workflow.second_pass import (
    audit_findings,
    batches,
    bulk_edits,
    consistency,
    diff_queue,
    history,
    occurrences,
    sentence_details,
)

_NonNegativeInt64 = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class SpanProposalResponse(Struct):
    """A span from the suggestions or from a worker's answer."""

    span: Span
    suggestion: Span | None  # with its source and confidence, if it was suggested
    worker_names: list[str] = field(name="workers")

    @classmethod
    def from_result(cls, result: sentence_details.SpanProposal) -> Self:
        return cls(span=result.span, suggestion=result.suggestion, worker_names=result.workers)


class RelationProposalResponse(Struct):
    """A suggested or submitted relation. `head` and `tail` index the sentence's `spans`."""

    relation: Relation
    suggestion: Relation | None
    worker_names: list[str] = field(name="workers")

    @classmethod
    def from_result(cls, result: sentence_details.RelationProposal) -> Self:
        return cls(
            relation=result.relation, suggestion=result.suggestion, worker_names=result.workers
        )


class SentenceDetailResponse(Struct):
    """A sentence with its current annotation, answers and review status."""

    id: int
    version: int
    state: str
    batch_number: int | None = field(name="batch")
    text: str
    language: str
    tokens: list[Offsets]
    translation: Translation | None
    comparison: TranslationComparisonResponse | None
    spans: list[Span]
    relations: list[Relation] | None  # None if they are not requested
    is_corrected: bool = field(name="corrected")  # a manager has changed the workers' annotation
    is_verified: bool = field(name="checked")  # a manager has verified the current version
    is_reviewed: bool | None = field(name="seen")  # None unless approved in a review
    is_gold: bool = field(name="gold")
    risk: float | None
    risk_reasons: list[str]
    answers: list[WorkerAnswer]
    proposals: list[SpanProposalResponse]
    relation_proposals: list[RelationProposalResponse]

    @classmethod
    def from_result(cls, result: sentence_details.SentenceDetail) -> Self:
        return cls(
            id=result.id,
            version=result.version,
            state=result.state,
            batch_number=result.batch,
            text=result.text,
            language=result.language,
            tokens=result.tokens,
            translation=result.translation,
            comparison=TranslationComparisonResponse.from_result(result.comparison)
            if result.comparison
            else None,
            spans=result.spans,
            relations=result.relations,
            is_corrected=result.is_corrected,
            is_verified=result.is_verified,
            is_reviewed=result.is_reviewed,
            is_gold=result.gold,
            risk=result.risk,
            risk_reasons=result.risk_reasons,
            answers=result.answers,
            proposals=[SpanProposalResponse.from_result(proposal) for proposal in result.proposals],
            relation_proposals=[
                RelationProposalResponse.from_result(proposal)
                for proposal in result.relation_proposals
            ],
        )


class HistoryEntryResponse(Struct):
    """An event in the history of a sentence."""

    action: str = field(name="what")
    actor_name: str | None = field(name="who")
    created_at: datetime | None = field(name="when")
    spans: list[Span] | None = None
    comment: str = ""
    relations: list[Relation] | None = None

    @classmethod
    def from_result(cls, result: history.HistoryEntry) -> Self:
        return cls(
            action=result.action,
            actor_name=result.actor,
            created_at=result.timestamp,
            spans=result.spans,
            comment=result.comment,
            relations=result.relations,
        )


class BatchResponse(Struct):
    """A batch with its sentences and statistics."""

    number: int
    status: str
    manager: str
    sentences: list[SentenceDetailResponse]  # by section, then by descending risk
    # Sentence ids under "risky", "sample" and "others".
    section_ids: dict[str, list[int]] = field(name="parts")
    statistics: BatchStatisticsResponse = field(name="standing")

    @classmethod
    def from_result(cls, result: batches.BatchContents) -> Self:
        return cls(
            number=result.number,
            status=result.status,
            manager=result.manager,
            sentences=[
                SentenceDetailResponse.from_result(sentence) for sentence in result.sentences
            ],
            section_ids=result.parts,
            statistics=BatchStatisticsResponse.from_result(result.statistics),
        )


class CommentResponse(Struct):
    """A comment on a DIFF. `worker` is null if it was imported or written by a manager."""

    worker_name: str | None = field(name="worker")
    text: str

    @classmethod
    def from_result(cls, result: occurrences.Comment) -> Self:
        return cls(worker_name=result.worker, text=result.text)


class OccurrenceResponse(Struct):
    """An occurrence of a string in a sentence, with its context and current annotation."""

    sentence_id: int = field(name="sentence")
    version: int
    start: int
    end: int
    state: str
    is_gold: bool = field(name="gold")
    language: str
    left_context: str = field(name="before")
    text: str
    right_context: str = field(name="after")
    label: str | None
    diff: str | None
    is_kept: bool = field(name="kept")
    nested_spans: list[Span] = field(name="holds")  # a bulk edit does not change these
    comments: list[CommentResponse]

    @classmethod
    def from_result(cls, result: occurrences.Occurrence) -> Self:
        return cls(
            sentence_id=result.sentence_id,
            version=result.version,
            start=result.start,
            end=result.end,
            state=result.state,
            is_gold=result.gold,
            language=result.language,
            left_context=result.left_context,
            text=result.text,
            right_context=result.right_context,
            label=result.label,
            diff=result.diff,
            is_kept=result.kept,
            nested_spans=result.nested_spans,
            comments=[CommentResponse.from_result(comment) for comment in result.comments],
        )


class OccurrenceGroupResponse(Struct):
    """The occurrences of a string that have the same annotation."""

    name: str  # a label, "flagged DIFF" or "not tagged"
    count: int | None  # None if the search stopped before the last occurrence
    occurrences: list[OccurrenceResponse]
    next_cursor: int | None = field(name="next_after")

    @classmethod
    def from_result(cls, result: consistency.OccurrenceGroup) -> Self:
        return cls(
            name=result.name,
            count=result.count,
            occurrences=[
                OccurrenceResponse.from_result(occurrence) for occurrence in result.occurrences
            ],
            next_cursor=result.next_after,
        )


class ConcordanceResponse(Struct):
    """The occurrences of a string, grouped by annotation."""

    text: str
    groups: list[OccurrenceGroupResponse]

    @classmethod
    def from_result(cls, result: consistency.Concordance) -> Self:
        return cls(
            text=result.text,
            groups=[OccurrenceGroupResponse.from_result(group) for group in result.groups],
        )


class DiffGroupResponse(Struct):
    """The DIFFs that have the same text and reason."""

    text: str
    reason: str
    count: int
    ruling: RulingResponse | None
    examples: list[OccurrenceResponse]

    @classmethod
    def from_result(cls, result: diff_queue.DiffGroup) -> Self:
        return cls(
            text=result.text,
            reason=result.reason,
            count=result.count,
            ruling=RulingResponse.from_result(result.ruling) if result.ruling else None,
            examples=[OccurrenceResponse.from_result(occurrence) for occurrence in result.examples],
        )


class DiffQueueResponse(Struct):
    """A page of the DIFF queue."""

    open_count: int = field(name="open")
    kept_count: int = field(name="kept")
    groups: list[DiffGroupResponse]
    next_page: int | None

    @classmethod
    def from_result(cls, result: diff_queue.DiffQueue) -> Self:
        return cls(
            open_count=result.open_count,
            kept_count=result.kept_count,
            groups=[DiffGroupResponse.from_result(group) for group in result.groups],
            next_page=result.next_page,
        )


class RulingPreviewResponse(Struct):
    """The occurrences that a ruling on `text` can change."""

    text: str
    ruling: RulingResponse | None
    open_occurrences: list[OccurrenceResponse] = field(name="open")
    kept_occurrences: list[OccurrenceResponse] = field(name="kept")
    # By the active ruling, and unchanged since.
    resolved_occurrences: list[OccurrenceResponse] = field(name="settled")
    next_cursor: int | None = field(name="next_after")

    @classmethod
    def from_result(cls, result: diff_queue.RulingPreview) -> Self:
        return cls(
            text=result.text,
            ruling=RulingResponse.from_result(result.ruling) if result.ruling else None,
            open_occurrences=[
                OccurrenceResponse.from_result(occurrence) for occurrence in result.open_occurrences
            ],
            kept_occurrences=[
                OccurrenceResponse.from_result(occurrence) for occurrence in result.kept_occurrences
            ],
            resolved_occurrences=[
                OccurrenceResponse.from_result(occurrence)
                for occurrence in result.resolved_occurrences
            ],
            next_cursor=result.next_after,
        )


class BulkEditResultResponse(Struct):
    """The result of applying or undoing a bulk edit."""

    bulk_edit_id: int | None = field(name="fix")  # None if nothing changed
    changed_count: int = field(name="changed")  # occurrences
    skipped_ids: list[int] = field(name="skipped")  # sentences with a version conflict

    @classmethod
    def from_result(cls, result: bulk_edits.BulkEditResult) -> Self:
        return cls(
            bulk_edit_id=result.bulk_edit_id,
            changed_count=result.changed_count,
            skipped_ids=result.skipped_ids,
        )


class AuditEditResponse(Struct):
    """A difference between the approved and the proposed spans."""

    kind: EditKind
    approved_span: Span | None = field(name="approved")
    proposed_span: Span | None = field(name="proposed")
    explanation: str = field(name="why")

    @classmethod
    def from_result(cls, result: audit_findings.ProposedEdit) -> Self:
        return cls(
            kind=result.kind,
            approved_span=result.approved_span,
            proposed_span=result.proposed_span,
            explanation=result.explanation,
        )


class AuditFindingResponse(Struct):
    """An approved sentence that probably has an annotation error."""

    id: int
    sentence_id: int = field(name="sentence")
    sentence_version: int = field(name="version")
    status: str
    score: float
    text: str
    language: str
    translation: str | None
    approved_spans: list[Span] = field(name="approved")
    proposed_spans: list[Span] = field(name="proposed")
    edits: list[AuditEditResponse]

    @classmethod
    def from_result(cls, result: audit_findings.FindingDetail) -> Self:
        return cls(
            id=result.id,
            sentence_id=result.sentence_id,
            sentence_version=result.version,
            status=result.status,
            score=result.score,
            text=result.text,
            language=result.language,
            translation=result.translation,
            approved_spans=result.approved_spans,
            proposed_spans=result.proposed_spans,
            edits=[AuditEditResponse.from_result(edit) for edit in result.edits],
        )


class AuditPageResponse(Struct):
    """A page of open audit findings."""

    open_count: int = field(name="count")  # on all pages
    findings: list[AuditFindingResponse] = field(name="suspects")
    next_cursor: int | None = field(name="next_after")

    @classmethod
    def from_result(cls, result: audit_findings.FindingPage) -> Self:
        return cls(
            open_count=result.count,
            findings=[AuditFindingResponse.from_result(finding) for finding in result.findings],
            next_cursor=result.next_after,
        )


class SentencePageResponse(Struct):
    """A page of search results."""

    sentences: list[SentenceDetailResponse]
    next_cursor: int | None = field(name="next_after")


class BatchSummaryResponse(Struct):
    """A batch without its sentences."""

    number: int
    status: str
    manager_name: str = field(name="manager")
    sentence_count: int = field(name="size")
    created_at: datetime
    error_bound: float | None = field(name="bound")  # on the sentence error rate, once approved

    @classmethod
    def from_model(cls, batch: Batch) -> Self:
        """`batch` must have the `sentence_count` annotation of `batches.list_batches`."""
        return cls(
            number=batch.number,
            status=batch.status,
            manager_name=batch.manager.name,
            sentence_count=batch.sentence_count,  # type: ignore[attr-defined]
            created_at=batch.created_at,
            error_bound=batch.error_bound,
        )


class InconsistencyResponse(Struct):
    """A string that is annotated in more than one way."""

    text: str
    label_counts: dict[str, int] = field(name="labels")
    untagged_count: int = field(name="untagged")
    affected_count: int = field(name="affected")

    @classmethod
    def from_model(cls, inconsistency: Inconsistency) -> Self:
        return cls(
            text=inconsistency.text,
            label_counts=inconsistency.label_counts,
            untagged_count=inconsistency.untagged_count,
            affected_count=inconsistency.affected_count,
        )


class BulkEditResponse(Struct):
    """A bulk edit that a manager applied, directly or through a ruling."""

    id: int
    ruling_id: int | None = field(name="ruling")
    text: str
    decision: str = field(name="verdict")
    label: str | None
    occurrence_count: int = field(name="size")
    manager_name: str = field(name="manager")
    created_at: datetime
    undone_at: datetime | None

    @classmethod
    def from_model(cls, bulk_edit: BulkEdit) -> Self:
        return cls(
            id=bulk_edit.pk,
            ruling_id=bulk_edit.ruling_id,
            text=bulk_edit.text,
            decision=bulk_edit.decision,
            label=bulk_edit.label,
            occurrence_count=bulk_edit.occurrence_count,
            manager_name=bulk_edit.manager.name,
            created_at=bulk_edit.created_at,
            undone_at=bulk_edit.undone_at,
        )


class OccurrenceRequest(Struct):
    """An occurrence to change, with the sentence version that the change is based on."""

    sentence_id: _NonNegativeInt64 = field(name="sentence")
    version: _NonNegativeInt64
    start: _NonNegativeInt64
    end: _NonNegativeInt64

    def to_reference(self) -> bulk_edits.OccurrenceReference:
        return bulk_edits.OccurrenceReference(
            sentence_id=self.sentence_id, version=self.version, start=self.start, end=self.end
        )
