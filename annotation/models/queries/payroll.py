"""Each worker's totals for a period. The ORM cannot aggregate over a grouped subquery."""

from datetime import datetime
from typing import NamedTuple

from annotation.db.backend import to_sql_timestamp
from annotation.db.sql import SQL_TRUE, execute_sql
from annotation.models import Project

SCREENED = "screened"

_BY_MEMBER = "worker_id IN (SELECT id FROM annotation_member WHERE project_id = %s)"
# Three id lists from indexes, because a join would also read every raw sentence.
_SENTENCE_WHERE = "sentence_id IN (SELECT id FROM annotation_sentence WHERE project_id = %s AND {})"
_ANSWERS = f"""
    SELECT worker_id, CASE
        WHEN is_current = 0 THEN 'sent_back_or_withdrawn'
        WHEN {_SENTENCE_WHERE.format("state = 'approved'")} THEN 'accepted'
        WHEN NOT is_relation_answer AND {_SENTENCE_WHERE.format(f"in_relation_pass = {SQL_TRUE}")}
            THEN 'accepted'
        WHEN {_SENTENCE_WHERE.format("state = 'excluded'")} THEN 'excluded'
        ELSE 'waiting' END, sum(is_in_period), sum(seconds)
    FROM (
        SELECT worker_id, sentence_id, spans IS NULL AS is_relation_answer,
            max(CASE WHEN "current" THEN 1 ELSE 0 END) AS is_current,
            CASE WHEN min(created_at) BETWEEN %s AND %s THEN 1 ELSE 0 END AS is_in_period,
            sum(CASE WHEN created_at BETWEEN %s AND %s THEN seconds END) AS seconds
        FROM annotation_answer WHERE {_BY_MEMBER} GROUP BY sentence_id, worker_id, 3
    ) AS work
    GROUP BY 1, 2
"""
# Gold that was retired before the answer arrived cannot be graded, so the answer is accepted.
_GOLD = f"""
    SELECT worker_id, CASE WHEN NOT passed THEN 'gold_failed' ELSE 'accepted' END,
        count(*), sum(seconds)
    FROM annotation_goldanswer WHERE created_at BETWEEN %s AND %s AND {_BY_MEMBER} GROUP BY 1, 2
"""
_SCREENINGS = f"""
    SELECT worker_id, '{SCREENED}', count(*), sum(seconds)
    FROM annotation_screening WHERE answered_at BETWEEN %s AND %s AND {_BY_MEMBER} GROUP BY 1
"""


class WorkTotal(NamedTuple):
    worker_id: int
    outcome: str  # a column of the pay CSV
    sentence_count: int
    seconds: float | None


def fetch_work_totals(project: Project, start: datetime, end: datetime) -> list[WorkTotal]:
    """Return the totals of answers, gold answers and screenings from `start` to `end` inclusive."""
    period = to_sql_timestamp(start), to_sql_timestamp(end)
    rows = [
        *execute_sql(_ANSWERS, *[project.pk] * 3, *period, *period, project.pk),
        *execute_sql(_GOLD, *period, project.pk),
        *execute_sql(_SCREENINGS, *period, project.pk),
    ]
    return list(map(WorkTotal._make, rows))
