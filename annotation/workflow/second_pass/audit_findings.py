"""Audit findings and a manager's decision on each: fix the sentence or keep it.

Each decision takes the sentence `version` that the manager saw. It raises ConflictError if the
finding or its sentence has changed since.
"""

from collections.abc import Sequence

import msgspec
from django.db import transaction
from django.db.models import F, Q, QuerySet

from annotation.core.errors import ConflictError
from annotation.core.evaluation.span_diff import EditKind, SpanEdit, diff_spans
from annotation.core.spans import Span
from annotation.models import AuditFinding, Member, Project, Sentence, State
from annotation.workflow.locks import lock_rows
from annotation.workflow.second_pass.actions import correct_sentence, lock_sentences

PAGE_SIZE = 25


class ProposedEdit(msgspec.Struct):
    """A difference between an approved span and a proposed span, with an explanation."""

    kind: EditKind
    approved_span: Span | None
    proposed_span: Span | None
    explanation: str


class FindingDetail(msgspec.Struct):
    """An audit finding with its sentence and proposed edits."""

    id: int
    sentence_id: int
    version: int  # Of the sentence.
    status: str
    score: float
    text: str
    language: str
    translation: str | None
    approved_spans: list[Span]
    proposed_spans: list[Span]
    edits: list[ProposedEdit]


class FindingPage(msgspec.Struct):
    """A page of open findings. `next_after` is the cursor of the next page, if any."""

    count: int  # Of all open findings.
    findings: list[FindingDetail]
    next_after: int | None


def list_open_findings(project: Project) -> QuerySet[AuditFinding]:
    """Return the open findings whose sentence is unchanged, highest score first."""
    findings = project.audit_findings.filter(
        status=AuditFinding.Status.OPEN,
        sentence__state=State.APPROVED,
        sentence__spans=F("approved_spans"),
    )
    return findings.select_related("sentence").order_by("-score", "pk")


def paginate_findings(project: Project, *, after: int = 0, size: int = PAGE_SIZE) -> FindingPage:
    """Return up to `size` open findings that follow the finding with id `after`.

    If a later audit has replaced that finding, return the first page.
    """
    remaining = list_open_findings(project)
    if cursor_finding := project.audit_findings.filter(pk=after).first():
        remaining = remaining.filter(
            Q(score__lt=cursor_finding.score)
            | Q(score=cursor_finding.score, pk__gt=cursor_finding.pk)
        )
    details = [_build_finding_detail(project, finding) for finding in remaining[: size + 1]]
    next_after = details[size - 1].id if len(details) > size > 0 else None
    return FindingPage(list_open_findings(project).count(), details[:size], next_after)


@transaction.atomic
def store_findings(
    project: Project, sentences: Sequence[Sentence], findings: Sequence[AuditFinding]
) -> None:
    """Replace the findings of `sentences`, except kept ones whose spans are unchanged."""
    spans_by_id = {sentence.pk: sentence.spans for sentence in sentences}
    existing_findings = lock_rows(
        project.audit_findings.filter(sentence__in=spans_by_id), exclusive=True
    )
    kept_ids = {
        finding.sentence_id
        for finding in existing_findings
        if finding.status == AuditFinding.Status.KEPT
        and finding.approved_spans == spans_by_id[finding.sentence_id]
    }
    project.audit_findings.filter(sentence__in=spans_by_id.keys() - kept_ids).delete()
    AuditFinding.objects.bulk_create(
        finding for finding in findings if finding.sentence_id not in kept_ids
    )


@transaction.atomic
def fix_finding(manager: Member, finding_id: int, version: int) -> FindingDetail:
    """Apply the proposed spans to the sentence as a correction by `manager`."""
    finding = _lock_finding(manager, finding_id, version, is_decided=False)
    correct_sentence(manager, finding.sentence_id, version, finding.proposed_spans)
    return _set_status(manager, finding, AuditFinding.Status.FIXED)


@transaction.atomic
def keep_finding(manager: Member, finding_id: int, version: int) -> FindingDetail:
    """Confirm the approved spans. Audits skip the sentence until its spans change."""
    finding = _lock_finding(manager, finding_id, version, is_decided=False)
    return _set_status(manager, finding, AuditFinding.Status.KEPT)


@transaction.atomic
def undo_finding_decision(manager: Member, finding_id: int, version: int) -> FindingDetail:
    """Reopen a fixed or kept finding, and revert its correction if it was fixed."""
    finding = _lock_finding(manager, finding_id, version, is_decided=True)
    if finding.status == AuditFinding.Status.FIXED:
        correct_sentence(manager, finding.sentence_id, version, finding.approved_spans)
    return _set_status(manager, finding, AuditFinding.Status.OPEN)


def _lock_finding(
    manager: Member, finding_id: int, version: int, *, is_decided: bool
) -> AuditFinding:
    finding = lock_rows(
        manager.project.audit_findings.filter(pk=finding_id), exclusive=True
    ).first()
    if finding is None:
        raise ConflictError(
            f"Finding {finding_id} is not in the latest audit. Reload the list and retry."
        )
    [sentence] = lock_sentences(manager, {finding.sentence_id: version})
    expected_spans = (
        finding.proposed_spans
        if finding.status == AuditFinding.Status.FIXED
        else finding.approved_spans
    )
    if sentence.state != State.APPROVED or sentence.spans != expected_spans:
        raise ConflictError(
            f"Finding {finding_id} is stale: sentence {sentence.pk} is no longer approved with "
            "the audited spans. Reload the list and retry."
        )
    if (finding.status != AuditFinding.Status.OPEN) != is_decided:
        raise ConflictError(f"The finding on sentence {sentence.pk} is already {finding.status}.")
    return finding


def _set_status(
    manager: Member, finding: AuditFinding, status: AuditFinding.Status
) -> FindingDetail:
    finding.status = status
    finding.save(update_fields=["status"])
    return _build_finding_detail(manager.project, finding)


def _build_finding_detail(project: Project, finding: AuditFinding) -> FindingDetail:
    sentence = finding.sentence
    return FindingDetail(
        id=finding.pk,
        sentence_id=sentence.pk,
        version=sentence.version,
        status=finding.status,
        score=finding.score,
        text=sentence.text,
        language=sentence.language or project.language,
        translation=sentence.translation.text if sentence.translation else None,
        approved_spans=finding.approved_spans,
        proposed_spans=finding.proposed_spans,
        edits=[
            ProposedEdit(*edit, _describe_edit(sentence.text, edit))
            for edit in diff_spans(finding.approved_spans, finding.proposed_spans)
        ],
    )


def _describe_edit(text: str, edit: SpanEdit) -> str:
    approved_text, proposed_text = (
        span and f"“{text[span.start : span.end]}”" for span in edit[1:]
    )
    approved_label, proposed_label = (span and span.label for span in edit[1:])
    return {
        "missing": f"{proposed_text} is not tagged, but looks like {proposed_label}.",
        "spurious": f"{approved_text} is tagged {approved_label}, but looks like no entity.",
        "label": f"{approved_text} is tagged {approved_label}, but looks like {proposed_label}.",
        "boundary": (
            f"{approved_text} is tagged {approved_label}, "
            f"but the entity looks like {proposed_text}."
        ),
    }[edit.kind]
