"""Reading answers in bulk, with index probes that keep their cost independent of table size."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from annotation.core.relations import OffsetRelation
from annotation.core.spans import Span
from annotation.db.sql import execute_sql, select_by_values
from annotation.models import Answer, GoldAnswer, Project
from annotation.models.fields import RelationsField, SpansField

_BY_SENTENCE = "annotation_answer WHERE sentence_id = input.value"
_LATEST_BY_WORKER = """
    WITH cutoff AS MATERIALIZED (
        SELECT id AS member_id, coalesce((
            SELECT id FROM {table} WHERE worker_id = member.id ORDER BY id DESC LIMIT 1 OFFSET %s
        ), 0) AS first_id
        FROM annotation_member member WHERE {member_column} = %s
    )
    SELECT worker_id, {columns} FROM cutoff CROSS JOIN {table}
    WHERE worker_id = cutoff.member_id AND id >= cutoff.first_id
"""


class CurrentAnswer(NamedTuple):
    sentence_id: int
    worker_id: int
    spans: list[Span] | None
    relations: list[OffsetRelation] | None


class EncodedAnswer(NamedTuple):
    """An answer with its annotation as JSON text, which is hashable."""

    sentence_id: int
    worker_name: str
    spans: str | None
    relations: str | None


class EditedAnswer(NamedTuple):
    id: int
    suggestions: list[Span]
    spans: list[Span]


class TimedAnswer(NamedTuple):
    sentence_id: int
    worker_id: int
    seconds: float


class AnswerDuration(NamedTuple):
    seconds: float | None
    is_current: bool


class GoldResult(NamedTuple):
    """A graded gold answer, with its spans as JSON text, which is hashable."""

    passed: bool | None
    expected_spans: str
    spans: str | None


def iter_span_answers(sentence_ids: Sequence[int]) -> Iterator[CurrentAnswer]:
    """Yield the current answers with spans, oldest first. Their relations are not read."""
    return _iter_current_answers(sentence_ids, "spans, NULL", "spans IS NOT NULL")


def iter_relation_answers(sentence_ids: Sequence[int]) -> Iterator[CurrentAnswer]:
    """Yield the current answers with relations, oldest first."""
    return _iter_current_answers(sentence_ids, "spans, relations", "relations IS NOT NULL")


def _iter_current_answers(
    sentence_ids: Sequence[int], columns: str, condition: str
) -> Iterator[CurrentAnswer]:
    source = f'{_BY_SENTENCE} AND "current" AND {condition}'
    rows = select_by_values(f"id, sentence_id, worker_id, {columns}", source, sentence_ids)
    for _, sentence_id, worker_id, spans, relations in sorted(rows):
        yield CurrentAnswer(
            sentence_id,
            worker_id,
            SpansField.decode_column(spans),
            RelationsField.decode_column(relations),
        )


def fetch_encoded_answers(sentence_ids: Sequence[int]) -> set[EncodedAnswer]:
    """Return every answer to the sentences, current or not."""
    source = """
        annotation_answer JOIN annotation_member worker ON worker.id = worker_id
        WHERE sentence_id = input.value
    """
    rows = select_by_values("sentence_id, name, spans, relations", source, sentence_ids)
    return set(map(EncodedAnswer._make, rows))


def fetch_edited_answers(answer_ids: Sequence[int]) -> list[EditedAnswer]:
    """Return the current span answers among `answer_ids` with their suggestions, oldest first."""
    source = """
        annotation_answer answer CROSS JOIN annotation_sentence sentence
        WHERE answer.id = input.value AND "current" AND sentence.id = sentence_id
            AND answer.spans IS NOT NULL
    """
    rows = select_by_values("answer.id, suggestions, answer.spans", source, answer_ids)
    return [
        EditedAnswer(
            pk, SpansField.decode_column(suggestions) or [], SpansField.decode_column(spans)
        )
        for pk, suggestions, spans in sorted(rows)
    ]


def fetch_timed_answers(sentence_ids: Sequence[int]) -> list[TimedAnswer]:
    """Return the answers to the sentences that have a duration."""
    source = f"{_BY_SENTENCE} AND seconds IS NOT NULL"
    rows = select_by_values("sentence_id, worker_id, seconds", source, sentence_ids)
    return list(map(TimedAnswer._make, rows))


def fetch_latest_durations(
    project: Project, limit: int, worker_id: int | None
) -> defaultdict[int, list[AnswerDuration]]:
    """Return the last `limit` answers of each member, or of `worker_id` only, by member id."""
    return _fetch_latest(Answer, 'seconds, "current"', AnswerDuration, project, limit, worker_id)


def fetch_latest_gold_results(
    project: Project, limit: int, worker_id: int | None
) -> defaultdict[int, list[GoldResult]]:
    """Return the last `limit` gold answers of each member, or of `worker_id` only, by member id."""
    columns = "passed, expected_spans, spans"
    return _fetch_latest(GoldAnswer, columns, GoldResult, project, limit, worker_id)


def _fetch_latest(
    model: type[Answer | GoldAnswer],
    columns: str,
    row_type: type[AnswerDuration | GoldResult],
    project: Project,
    limit: int,
    worker_id: int | None,
) -> defaultdict[int, list[Any]]:
    sql = _LATEST_BY_WORKER.format(
        table=model._meta.db_table,
        columns=columns,
        member_column="id" if worker_id else "project_id",
    )
    rows_by_worker = defaultdict(list)
    for member_id, *values in execute_sql(sql, limit - 1, worker_id or project.pk):
        rows_by_worker[member_id].append(row_type._make(values))
    return rows_by_worker
