"""Every lock that the workflow takes. Each is held until the caller's transaction ends.

A transaction takes the locks that it needs in one of these orders:

- First pass and pausing: member, sentence, assignment, project. The project lock serializes
  appends to the queue. Its holder locks further sentences and assignments only with SKIP LOCKED.
- Screening: member, then sentence or project, then screening.
- Second pass: audit finding, sentence, then batch and project.
- Bulk edits, rulings and changes to the scheme or settings: project, sentence, batch.
- Jobs: project, job.

The orders are not globally consistent. A bulk edit locks the project before its sentences, and an
answer or a send-back locks it after them, so PostgreSQL can abort one of the two as a deadlock.

`lock_rows` locks the rows of one query in primary-key order. SQLite has no row locks: it serializes
write transactions.
"""

from collections.abc import Sequence

from django.db.models import Model, QuerySet

from annotation.db.locks import acquire_advisory_lock
from annotation.models import Member, Project
from annotation.models.queries import leases, submissions
from annotation.models.queries.submissions import AssignedSentence


def lock_rows[M: Model](
    rows: QuerySet[M], *, skip_locked: bool = False, exclusive: bool = False
) -> QuerySet[M]:
    """Return `rows` in primary-key order, to be locked when they are read.

    `skip_locked` omits rows that another transaction has locked. `exclusive` also blocks
    the insertion of rows that reference them, which a deletion needs.
    """
    return rows.select_for_update(no_key=not exclusive, skip_locked=skip_locked).order_by("pk")


def lock_and_refresh[M: Model](instance: M, fields: Sequence[str] | None = None) -> M:
    """Lock the row of `instance` and reload `fields`, by default all of them."""
    rows = lock_rows(type(instance)._default_manager.all())
    instance.refresh_from_db(fields=fields, from_queryset=rows)
    return instance


def lock_project(project: Project) -> Project:
    """Lock `project` and reload it."""
    return lock_and_refresh(project)


def lock_project_copy(project: Project) -> Project:
    """Lock `project` and return a current copy, leaving the caller's instance unchanged."""
    return lock_rows(Project.objects.all()).get(pk=project.pk)


def lock_worker(worker: Member) -> None:
    """Serialize the first-pass requests of `worker`, and reload their queue progress."""
    leases.select_worker_for_update(worker)


def lock_assigned_sentence(worker: Member, token: str) -> AssignedSentence | None:
    """Lock and return the sentence of the assignment `token`, if `worker` has that assignment."""
    return submissions.select_assigned_sentence_for_update(worker, token)


def lock_splits(project: Project) -> None:
    """Serialize the assignment of export and training splits. It locks no row."""
    acquire_advisory_lock(project.pk)
