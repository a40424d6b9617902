"""Pauses and resumes workers. Pausing requeues the worker's unapproved sentences."""

from django.db import transaction
from django.utils import timezone

from annotation.core.errors import ConflictError
from annotation.models import Answer, Assignment, Member, Role, Sentence
from annotation.models.assignments import CURRENT_PASS_ANSWERS
from annotation.workflow.first_pass import queue, redundancy
from annotation.workflow.locks import lock_rows, lock_worker


@transaction.atomic
def pause_worker(worker: Member) -> None:
    """Lock and pause `worker`. Raise ConflictError if the member has another role."""
    if worker.role != Role.WORKER:
        raise ConflictError(f"Cannot pause {worker}: expected role worker, found {worker.role}.")
    lock_worker(worker)
    if not worker.paused_at:
        pause_locked_worker(worker)


def pause_locked_worker(worker: Member) -> None:
    """Pause `worker`, invalidate their unapproved answers and request replacements.

    The answers remain stored, and those to corrected sentences remain current. The caller must hold
    the Member row lock.
    """
    worker.paused_at = timezone.now()
    worker.save(update_fields=["paused_at"])
    answered_sentence_ids = worker.answers.filter(CURRENT_PASS_ANSWERS).values("sentence")
    answered_sentences = Sentence.objects.filter(pk__in=answered_sentence_ids)
    sentences = list(lock_rows(answered_sentences.filter_undecided().filter_uncorrected()))
    Answer.objects.filter(CURRENT_PASS_ANSWERS, sentence__in=sentences, worker=worker).update(
        current=False
    )
    answered_assignments = Assignment.objects.filter(
        sentence__in=sentences, status=Assignment.Status.ANSWERED
    )
    answered_assignments.filter(worker=worker).update(status=Assignment.Status.LAPSED)
    queue.requeue_assignments(worker.project, worker.assignments.all(), Assignment.Status.LAPSED)
    redundancy.request_extra_answers(worker.project, sentences)


@transaction.atomic
def resume_worker(worker: Member) -> None:
    """Unpause `worker`, set `resumed_at` and reset their queue position."""
    lock_worker(worker)
    if worker.paused_at:
        worker.paused_at, worker.resumed_at, worker.queue_position = None, timezone.now(), 0
        worker.save(update_fields=["paused_at", "resumed_at", "queue_position"])
