"""Storing an answer. These run with every answer, so they are prepared statements."""

from typing import NamedTuple

from django.utils import timezone

from annotation.core.relations import OffsetRelation
from annotation.core.spans import Span
from annotation.db.backend import to_sql_timestamp
from annotation.db.sql import build_lock_clause, execute_prepared
from annotation.models import Answer, Member
from annotation.models.fields import encode_column

_LOCK_SENTENCE = f"""
    SELECT sentence.id, text, state, pending_answer_count, perturbed_spans IS NOT NULL,
        lease.in_relation_pass OR sentence.in_relation_pass
    FROM annotation_assignment lease JOIN annotation_sentence sentence ON sentence.id = sentence_id
    WHERE worker_id = %s AND token = %s {build_lock_clause("sentence")}
"""
_INSERT_ANSWER = """
    INSERT INTO annotation_answer
        (sentence_id, worker_id, spans, relations, "key", seconds, "current", created_at)
    VALUES (%s, %s, %s, %s, %s, %s, %s, %s)
"""
_UPDATE_SENTENCE = """
    UPDATE annotation_sentence
    SET state = %s, pending_answer_count = %s, consensus = NULL, version = version + 1
    WHERE id = %s
"""


class AssignedSentence(NamedTuple):
    """The columns of an assignment's sentence that storing an answer needs."""

    pk: int
    text: str
    state: str
    pending_answer_count: int
    is_gold: bool
    in_relation_pass: bool


class Submission(NamedTuple):
    """A validated answer that is not stored yet."""

    spans: list[Span] | None  # None in the relation pass
    relations: list[OffsetRelation] | None
    key: str | None
    seconds: float | None

    def matches_answer(self, answer: Answer) -> bool:
        """Return whether `answer` has the same spans and relations."""
        return (self.spans, self.relations) == (answer.spans, answer.relations)


def select_assigned_sentence_for_update(worker: Member, token: str) -> AssignedSentence | None:
    """Lock and return the sentence of the assignment `token`, if `worker` has that assignment."""
    return next(
        map(AssignedSentence._make, execute_prepared(_LOCK_SENTENCE, worker.pk, token)), None
    )


def insert_answer(
    worker: Member, sentence: AssignedSentence, submission: Submission, *, current: bool
) -> None:
    """Store `submission`. It counts towards the consensus only if `current`."""
    execute_prepared(
        _INSERT_ANSWER,
        sentence.pk,
        worker.pk,
        encode_column(submission.spans),
        encode_column(submission.relations),
        submission.key,
        submission.seconds,
        current,
        to_sql_timestamp(timezone.now()),
    )


def update_answered_sentence(sentence_id: int, state: str, pending_answer_count: int) -> None:
    """Set both columns, clear the consensus and increment the version. For `transitions` only."""
    execute_prepared(_UPDATE_SENTENCE, state, pending_answer_count, sentence_id)
