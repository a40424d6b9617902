"""Leases assignments to workers, and builds the data that the annotation page displays."""

from datetime import datetime
from operator import itemgetter
from typing import Literal

import msgspec
from django.db import transaction

from annotation.core.errors import NotFoundError
from annotation.core.evaluation.gold import SentenceAnnotations
from annotation.core.records import Translation
from annotation.core.relations import Relation, index_relations
from annotation.core.spans import Span
from annotation.core.text.tokenization import Token, tokenize_cached
from annotation.models import Answer, Assignment, GoldAnswer, Member, Project, Sentence, State
from annotation.models.queries.leases import fetch_leases, save_worker_progress
from annotation.workflow.corpus import rulings, translation_checks
from annotation.workflow.corpus.rulings import WorkerRuling
from annotation.workflow.first_pass import gold, queue
from annotation.workflow.first_pass.quotas import GroupAllocator
from annotation.workflow.locks import lock_worker
from annotation.workflow.onboarding import steps

MAX_PREFETCH_COUNT = 10
MAX_RECENT_ANSWERS = 20
CONTEXT_WINDOW_SIZE = 2

Status = Assignment.Status
WaitingReason = Literal["onboarding", "paused", "finished", "quota", "pretagging", "empty", "done"]


class AssignmentDetail(msgspec.Struct):
    """An assignment as it is displayed to its worker."""

    token: str
    text: str
    language: str
    tokens: list[Token]
    spans: list[Span]
    comment: str | None
    translation: Translation | None
    rulings: list[WorkerRuling]
    relations: list[Relation] | None  # None if the assignment asks only for entities
    has_fixed_spans: bool = False  # True in the relation pass
    comparison: translation_checks.TranslationComparison | None = None


class LeasedAssignments(msgspec.Struct):
    """The assignments that are leased to a worker, and the worker's progress."""

    assignments: list[AssignmentDetail]
    answer_count: int
    answer_limit: int | None  # maximum total number of answers; None if unlimited
    skipped_count: int
    waiting_reason: WaitingReason | None  # set if there are no assignments


class SentenceContext(msgspec.Struct):
    """The texts before and after a sentence in its document."""

    preceding_texts: list[str]
    following_texts: list[str]


@transaction.atomic
def lock_and_lease_assignments(worker: Member, prefetch_count: int) -> LeasedAssignments:
    """Lock `worker`, and call `lease_assignments` in the same transaction."""
    lock_worker(worker)
    return lease_assignments(worker, prefetch_count)


@transaction.atomic
def skip_assignment(worker: Member, token: str, prefetch_count: int) -> LeasedAssignments:
    """Release assignment `token` to other workers, and lease up to `prefetch_count`.

    Raise NotFoundError if `worker` has no such assignment.
    """
    lock_worker(worker)
    assignment = worker.assignments.filter(pk=get_assignment(worker, token).pk)
    queue.requeue_assignments(worker.project, assignment, Status.SKIPPED)
    return lease_assignments(worker, prefetch_count)


@transaction.atomic
def unskip_assignments(worker: Member, prefetch_count: int) -> LeasedAssignments:
    """Make skipped sentences available to `worker` again, and lease up to `prefetch_count`."""
    lock_worker(worker)
    worker.assignments.filter(status=Status.SKIPPED).update(status=Status.LAPSED)
    worker.queue_position = 0
    return lease_assignments(worker, prefetch_count)


def lease_assignments(worker: Member, prefetch_count: int) -> LeasedAssignments:
    """Renew the leases of `worker` and lease more, up to `prefetch_count`.

    The worker's progress counters are saved. The caller must hold the Member row lock.
    """
    blocked_reason = _get_blocked_reason(worker)
    details = [] if blocked_reason else _renew_and_lease(worker, prefetch_count)
    skipped_count = save_worker_progress(worker)
    waiting_reason = blocked_reason or (
        _get_waiting_reason(worker) if prefetch_count and not details else None
    )
    return LeasedAssignments(
        details, worker.answer_count, worker.answer_limit, skipped_count, waiting_reason
    )


def list_recent_assignments(worker: Member) -> list[AssignmentDetail]:
    """Return the worker's latest answered assignments, gold included, newest first."""
    ordinary_answers = (
        worker.answers.filter(current=True).select_related("sentence").order_by("-pk")
    )
    gold_answers = worker.gold_answers.select_related("sentence").order_by("-answered_at")
    timestamped_answers: list[tuple[datetime, Answer | GoldAnswer]] = [
        *((answer.created_at, answer) for answer in ordinary_answers[:MAX_RECENT_ANSWERS]),
        *((answer.answered_at, answer) for answer in gold_answers[:MAX_RECENT_ANSWERS]),
    ]
    timestamped_answers.sort(key=itemgetter(0), reverse=True)
    latest_answers = [answer for _, answer in timestamped_answers[:MAX_RECENT_ANSWERS]]
    answered_assignments = Assignment.objects.filter(
        sentence__in=[answer.sentence_id for answer in latest_answers], status=Status.ANSWERED
    )
    assignments_by_sentence = {
        assignment.sentence_id: assignment
        for assignment in answered_assignments.filter(worker=worker)
    }
    return [
        _build_answered_detail(worker.project, assignment, answer)
        for answer in latest_answers
        if (assignment := assignments_by_sentence.pop(answer.sentence_id, None))
    ]


def get_assignment(worker: Member, token: str) -> Assignment:
    """Return the worker's assignment `token`, or raise NotFoundError."""
    try:
        return worker.assignments.get(token=token)
    except Assignment.DoesNotExist:
        raise build_assignment_not_found_error(token) from None


def build_assignment_not_found_error(token: str) -> NotFoundError:
    """Return the error for an unknown assignment `token`."""
    return NotFoundError(f"You have no assignment {token}.")


def get_sentence_context(sentence: Sentence) -> SentenceContext:
    """Return the texts loaded just before and after `sentence`, within its document."""
    id_range = range(sentence.pk - CONTEXT_WINDOW_SIZE, sentence.pk + CONTEXT_WINDOW_SIZE + 1)
    context_sentences = Sentence.objects.filter(
        pk__in=id_range, project=sentence.project_id, document=sentence.document
    )
    texts = dict(
        context_sentences.exclude(state=State.EXCLUDED).order_by("pk").values_list("pk", "text")
    )
    return SentenceContext(
        preceding_texts=[text for pk, text in texts.items() if pk < sentence.pk],
        following_texts=[text for pk, text in texts.items() if pk > sentence.pk],
    )


def _renew_and_lease(worker: Member, prefetch_count: int) -> list[AssignmentDetail]:
    if worker.answer_limit is not None:
        prefetch_count = min(prefetch_count, worker.answer_limit - worker.answer_count)
    leased_count = queue.renew_leases(worker)
    while leased_count < prefetch_count and (
        gold.lease_gold_if_due(worker) or queue.claim_assignment(worker)
    ):
        leased_count += 1
    return _list_leased_details(worker) if leased_count else []


def _list_leased_details(worker: Member) -> list[AssignmentDetail]:
    project, details = worker.project, []
    for lease in fetch_leases(worker, MAX_PREFETCH_COUNT):
        spans, relations = lease.spans, lease.relations
        if lease.comment is not None and (
            last_answer := _find_last_answer(worker, lease.sentence_id)
        ):
            relations = last_answer.relations
            if not lease.in_relation_pass:
                spans = last_answer.spans
        includes_relations = lease.in_relation_pass or project.has_first_pass_relations
        initial_annotation = SentenceAnnotations(
            spans or [], (relations or []) if includes_relations else None
        )
        detail = _build_detail(
            project,
            lease.token,
            lease.text,
            lease.language,
            initial_annotation,
            lease.comment,
            lease.translation,
        )
        detail.has_fixed_spans = bool(lease.in_relation_pass)
        if not lease.in_relation_pass:
            displayed_links = gold.mask_gold_links(
                lease.links, detail.spans if lease.is_gold else None
            )
            # Dismissals from before the sentence became gold would reveal the expected answer.
            dismissed_keys = None if lease.is_gold else lease.dismissed
            detail.comparison = translation_checks.compare_with_translation(
                project, detail.spans, displayed_links, dismissed_keys
            )
        details.append(detail)
    return details


def _build_answered_detail(
    project: Project, assignment: Assignment, answer: Answer | GoldAnswer
) -> AssignmentDetail:
    """Build the detail of an answered assignment, with every triggered check dismissed.

    Gold stores no dismissals, so displaying the stored ones would reveal it.
    """
    sentence, has_fixed_spans = answer.sentence, answer.spans is None
    text, language, translation = sentence.text, sentence.language, sentence.translation
    submitted = SentenceAnnotations(
        (sentence.spans or []) if has_fixed_spans else answer.spans, answer.relations
    )
    detail = _build_detail(
        project, assignment.token or "", text, language, submitted, None, translation
    )
    detail.has_fixed_spans = has_fixed_spans
    if not has_fixed_spans:
        links = gold.mask_gold_links(sentence.links, assignment.perturbed_spans)
        triggered_keys = translation_checks.list_triggered_check_keys(project, answer.spans, links)
        detail.comparison = translation_checks.compare_with_translation(
            project, answer.spans, links, triggered_keys
        )
    return detail


def _build_detail(
    project: Project,
    token: str,
    text: str,
    language: str | None,
    annotation: SentenceAnnotations,
    comment: str | None,
    translation: Translation | None,
) -> AssignmentDetail:
    language = language or project.language
    spans = [span.strip_provenance() for span in annotation.spans]
    offset_relations = annotation.relations and [
        relation.strip_provenance() for relation in annotation.relations
    ]
    tokens = tokenize_cached(text, language)
    matching_rulings = rulings.find_rulings_in_text(project, text)
    relations = index_relations(offset_relations, spans)
    return AssignmentDetail(
        token, text, language, tokens, spans, comment, translation, matching_rulings, relations
    )


def _find_last_answer(worker: Member, sentence_id: int) -> Answer | None:
    return Answer.objects.filter(sentence=sentence_id, worker=worker).order_by("pk").last()


def _get_blocked_reason(worker: Member) -> WaitingReason | None:
    if worker.paused_at:
        return "paused"
    return "onboarding" if steps.find_next_step(worker) else None


def _get_waiting_reason(worker: Member) -> WaitingReason:
    sentences = worker.project.sentences
    if worker.answer_limit is not None and worker.answer_count >= worker.answer_limit:
        return "finished"
    if not GroupAllocator(worker).compute_capacity(1):
        return "quota"
    if sentences.filter(state=State.NEW).exists():
        return "pretagging"
    return "done" if sentences.exists() else "empty"
