"""Leasing assignments. These run with every answer, so they are prepared statements."""

from datetime import datetime
from typing import NamedTuple

from annotation.core.records import Translation
from annotation.core.relations import OffsetRelation
from annotation.core.spans import Span
from annotation.core.translation_checks import AlignmentLink
from annotation.db.backend import to_sql_timestamp
from annotation.db.sql import (
    LOCK_CLAUSE,
    SKIP_LOCKED_CLAUSE,
    SQL_FALSE,
    execute_prepared,
    execute_sql,
)
from annotation.models import Member, Project
from annotation.models.fields import (
    LinksField,
    RelationsField,
    SpansField,
    StructField,
    TranslationField,
)

_LOCK_WORKER = f"""
    SELECT queue_position, lease_count, answer_count, next_gold_lease, paused_at
    FROM annotation_member WHERE id = %s {LOCK_CLAUSE}
"""
_SAVE_WORKER = """
    UPDATE annotation_member
    SET queue_position = %s, lease_count = %s, answer_count = %s, next_gold_lease = %s
    WHERE id = %s
    RETURNING (
        SELECT count(*) FROM annotation_assignment WHERE worker_id = %s AND status = 'skipped'
    )
"""
# "+ 0" and "IS NULL" make the planner read the sentence's few rows, not the worker's many.
_CLAIM = f"""
    UPDATE annotation_assignment
    SET status = 'leased', worker_id = %s, token = %s, expires_at = %s, lease_sequence = %s
    WHERE id = (
        SELECT id FROM annotation_assignment candidate
        WHERE project_id = %s AND status = 'open' AND id > %s
        AND (group_id IS NULL OR group_id = %s) AND (
            SELECT 1 FROM annotation_assignment previous
            WHERE previous.sentence_id = candidate.sentence_id AND previous.worker_id + 0 = %s
                AND previous.status != 'lapsed'
            LIMIT 1
        ) IS NULL
        ORDER BY id LIMIT 1 {SKIP_LOCKED_CLAUSE}
    )
    RETURNING id
"""
_RENEW = """
    UPDATE annotation_assignment
    SET expires_at = CASE WHEN expires_at < %s THEN %s ELSE expires_at END
    WHERE project_id = %s AND worker_id = %s AND status = 'leased' RETURNING id
"""
# "|| ''" makes the planner use the index on token, not the index of all leases.
_COMPLETE = """
    UPDATE annotation_assignment SET status = 'answered'
    WHERE worker_id = %s AND token = %s AND status || '' = 'leased' RETURNING id
"""
# Without MATERIALIZED, PostgreSQL may rerun the subquery for each row and exceed the limit.
_QUEUE_SENTENCES = f"""
    WITH next AS MATERIALIZED (
        SELECT id FROM annotation_sentence
        WHERE project_id = %s AND state = 'ready' AND queued = {SQL_FALSE}
        ORDER BY rank, id LIMIT %s {SKIP_LOCKED_CLAUSE}
    )
    UPDATE annotation_sentence SET queued = true, pending_answer_count = %s
    WHERE id IN (SELECT id FROM next) RETURNING rank, id
"""
_LEASES = """
    SELECT token, comment, sentence.id, text, language,
        lease.in_relation_pass OR sentence.in_relation_pass, perturbed_spans IS NOT NULL,
        translation,
        COALESCE(
            perturbed_spans, CASE WHEN sentence.in_relation_pass THEN spans ELSE suggestions END
        ),
        CASE WHEN perturbed_spans IS NULL THEN suggested_relations ELSE perturbed_relations END,
        links, dismissed
    FROM annotation_assignment lease JOIN annotation_sentence sentence ON sentence.id = sentence_id
    WHERE lease.project_id = %s AND worker_id = %s AND status = 'leased'
    ORDER BY comment IS NULL, lease_sequence, lease.id LIMIT {limit}
"""


class LeaseRow(NamedTuple):
    """A leased assignment, with the annotation that its worker starts from."""

    token: str
    comment: str | None
    sentence_id: int
    text: str
    language: str | None
    in_relation_pass: bool
    is_gold: bool
    translation: Translation | None
    spans: list[Span] | None
    relations: list[OffsetRelation] | None
    links: list[AlignmentLink] | None
    dismissed: list[str] | None


def select_worker_for_update(worker: Member) -> None:
    """Lock the row of `worker` and reload its queue progress."""
    [row] = execute_prepared(_LOCK_WORKER, worker.pk)
    (
        worker.queue_position,
        worker.lease_count,
        worker.answer_count,
        worker.next_gold_lease,
        worker.paused_at,
    ) = row


def save_worker_progress(worker: Member) -> int:
    """Store the queue progress of `worker`, and return their number of skipped assignments."""
    progress = worker.queue_position, worker.lease_count, worker.answer_count
    [(skipped_count,)] = execute_prepared(
        _SAVE_WORKER, *progress, worker.next_gold_lease, worker.pk, worker.pk
    )
    return int(skipped_count)


def claim_open_assignment(
    worker: Member, *, after_id: int, token: str, expires_at: datetime
) -> int | None:
    """Lease the first open assignment after `after_id` that `worker` may take; return its id."""
    lease = worker.pk, token, to_sql_timestamp(expires_at), worker.lease_count + 1
    rows = execute_prepared(_CLAIM, *lease, worker.project_id, after_id, worker.group_id, worker.pk)
    return next((assignment_id for (assignment_id,) in rows), None)


def extend_leases(worker: Member, expires_at: datetime) -> int:
    """Extend the leases of `worker` to at least `expires_at`, and return their number."""
    expiry = to_sql_timestamp(expires_at)
    return len(execute_prepared(_RENEW, expiry, expiry, worker.project_id, worker.pk))


def complete_lease(worker: Member, token: str) -> bool:
    """Mark the assignment `token` as answered. Return False if it is not leased to `worker`."""
    return bool(execute_prepared(_COMPLETE, worker.pk, token))


def mark_next_sentences_queued(project: Project, limit: int) -> list[int]:
    """Mark up to `limit` ready sentences as queued, and return their ids in queue order."""
    rows = execute_sql(_QUEUE_SENTENCES, project.pk, limit, project.required_answer_count)
    return [sentence_id for _rank, sentence_id in sorted(rows)]


def fetch_leases(worker: Member, limit: int) -> list[LeaseRow]:
    """Return up to `limit` leases of `worker`: those sent back first, then in lease order."""
    rows = execute_prepared(_LEASES.format(limit=limit), worker.project_id, worker.pk)
    return [
        LeaseRow._make(
            [
                *scalars,
                TranslationField.decode_column(translation),
                SpansField.decode_column(spans),
                RelationsField.decode_column(relations),
                LinksField.decode_column(links),
                StructField.decode_column(dismissed),
            ]
        )
        for *scalars, translation, spans, relations, links, dismissed in rows
    ]
