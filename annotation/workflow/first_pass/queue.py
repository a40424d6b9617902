"""The assignment queue: one row per required answer, leased to one worker at a time.

Rows are created a few sentences ahead of demand and are always appended. Each worker has a position
in the queue, so the cost of a claim depends neither on the project's size nor on the other workers'
positions. The SQL is in `annotation.models.queries.leases`.
"""

import secrets
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.db.bulk import insert_rows, update_rows
from annotation.models import Assignment, Member, Project, Sentence
from annotation.models.queries.leases import (
    claim_open_assignment,
    extend_leases,
    mark_next_sentences_queued,
)
from annotation.workflow.first_pass.quotas import GroupAllocator
from annotation.workflow.locks import lock_project_copy, lock_rows, lock_worker

REFILL_BATCH_SIZE = 32

Status = Assignment.Status


class AssignmentRequest(NamedTuple):
    """The column values of an open assignment to create."""

    sentence_id: int
    comment: str | None = None  # From the manager who sent the sentence back.
    group_id: int | None = None


def claim_assignment(worker: Member) -> bool:
    """Lease the next eligible assignment to `worker`, and return whether there was one.

    The caller must hold the Member row lock.
    """
    if _claim_after_position(worker, worker.queue_position):
        return True
    _lock_queue(worker.project)  # Also waits for a concurrent refill.
    while not _claim_after_position(worker, worker.queue_position):
        if not _fill_queue(worker):
            # Retry rows skipped while another worker had them locked.
            return _claim_after_position(worker, 0)
    return True


def renew_leases(worker: Member) -> int:
    """Extend the leases of `worker` and return their count."""
    return extend_leases(worker, compute_lease_expiry(worker.project))


def enqueue_assignments(project: Project, requests: Iterable[AssignmentRequest]) -> None:
    """Append an open assignment to the queue for each of `requests`. This locks `project`."""
    _lock_queue(project)
    insert_rows(
        Assignment,
        ["project_id", "status", *AssignmentRequest._fields],
        ((project.pk, Status.OPEN.value, *request) for request in requests),
    )


def requeue_assignments(project: Project, assignments: QuerySet[Assignment], status: Status) -> int:
    """Set the leased rows of `assignments` to `status` and return their count.

    An open assignment replaces each of them, except for gold.
    """
    leased = assignments.filter(status=Status.LEASED)
    ended_assignments = list(lock_rows(leased, skip_locked=True, exclusive=True))
    if ended_assignments:
        ended_ids = [assignment.pk for assignment in ended_assignments]
        Assignment.objects.filter(pk__in=ended_ids).update(status=status)
        replacements = [
            AssignmentRequest(assignment.sentence_id, assignment.comment, assignment.group_id)
            for assignment in ended_assignments
            if assignment.perturbed_spans is None
        ]
        enqueue_assignments(project, replacements)
    return len(ended_assignments)


def fetch_original_groups(sentence_ids: Iterable[int]) -> dict[int, int | None]:
    """Return the group id of each sentence's first assignment, to reuse for later ones."""
    assignments = Assignment.objects.filter(sentence_id__in=sentence_ids, perturbed_spans=None)
    return dict(assignments.order_by("-pk").values_list("sentence_id", "group_id"))


@transaction.atomic
def release_leases(worker: Member) -> None:
    """Requeue every assignment that is leased to `worker`."""
    lock_worker(worker)
    requeue_assignments(worker.project, worker.assignments.all(), Status.LAPSED)


def cancel_assignments(sentence_ids: Iterable[int]) -> None:
    """Delete the open assignments of `sentence_ids` and lapse the leased ones."""
    assignments = Assignment.objects.filter(sentence_id__in=sentence_ids)
    assignments.filter(status=Status.OPEN).delete()
    assignments.filter(status=Status.LEASED).update(status=Status.LAPSED)


def generate_assignment_token() -> str:
    """Return a random token that identifies a lease."""
    return secrets.token_hex(12)


def compute_lease_expiry(project: Project) -> datetime:
    """Return the expiry time of a lease that starts now."""
    return timezone.now() + timedelta(minutes=project.lease_minutes)


def _lock_queue(project: Project) -> None:
    # Under this lock rows commit in id order, so none appears before a worker's position.
    lock_project_copy(project)


def _claim_after_position(worker: Member, position: int) -> bool:
    assignment_id = claim_open_assignment(
        worker,
        after_id=position,
        token=generate_assignment_token(),
        expires_at=compute_lease_expiry(worker.project),
    )
    if assignment_id is None:
        return False
    worker.queue_position = max(worker.queue_position, assignment_id)
    worker.lease_count += 1
    return True


def _fill_queue(worker: Member) -> bool:
    project = worker.project
    expired_assignments = project.assignments.filter(expires_at__lt=timezone.now())
    if requeue_assignments(project, expired_assignments, Status.LAPSED):
        return True
    allocator = GroupAllocator(worker)
    limit = allocator.compute_capacity(REFILL_BATCH_SIZE)
    queued_ids = mark_next_sentences_queued(project, limit)
    if not queued_ids:
        return False
    group_ids_by_sentence = {pk: allocator.allocate_sentence(pk) for pk in queued_ids}
    allocator.save()
    overlap_sentences = [
        Sentence(pk=pk, pending_answer_count=len(group_ids))
        for pk, group_ids in group_ids_by_sentence.items()
        if len(group_ids) > project.required_answer_count
    ]
    update_rows(Sentence, ["pending_answer_count"], overlap_sentences)
    enqueue_assignments(
        project,
        [
            AssignmentRequest(pk, None, group_id)
            for pk, group_ids in group_ids_by_sentence.items()
            for group_id in group_ids
        ],
    )
    return True
