"""Rates of workers' edits to the suggestions over the lifetime of a project.

A large project is measured on a systematic sample of its answers, selected by an index-only scan.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from typing import get_args

import msgspec
from django.db.models import F

from annotation.core.evaluation.span_diff import EditKind, diff_spans
from annotation.models import Answer, Project
from annotation.models.queries.answers import EditedAnswer, fetch_edited_answers

MAX_PERIODS, MIN_ANSWERS_PER_PERIOD = 12, 100
SAMPLE_SIZE = 3_000


class EditRatePeriod(msgspec.Struct):
    """Edit rates, per 100 sentences, for a consecutive range of answers."""

    cumulative_answer_count: int  # at the end of the period; an estimate if sampled
    last_day: date
    sentence_count: int  # measured in this period
    edit_rate: float
    edit_rate_by_kind: dict[str, float]
    baseline_edit_rate: float  # without pre-tags: one edit per span of the answer


class EditRateReport(msgspec.Struct):
    """The edit rates of a project, in chronological order."""

    answer_count: int
    is_sampled: bool
    periods: list[EditRatePeriod]


def compute_edit_rates(project: Project) -> EditRateReport:
    """Compute the edit rates of `project` for up to MAX_PERIODS periods.

    Gold answers are excluded, and so are imported answers, whose authors saw no suggestions.
    """
    member_ids = list(project.members.filter(user__isnull=False).values_list("pk", flat=True))
    answers = Answer.objects.filter(worker__in=member_ids)
    answer_count = answers.count()
    # The stride is odd: an even one could skip one of two workers who alternate.
    stride = (answer_count // SAMPLE_SIZE) | 1
    sample = answers.alias(remainder=F("pk") % stride).filter(remainder=0)
    rows = fetch_edited_answers(list(sample.values_list("pk", flat=True)))
    if not rows:
        return EditRateReport(answer_count, False, [])
    period_count = max(1, min(MAX_PERIODS, len(rows) // MIN_ANSWERS_PER_PERIOD))
    boundaries = [len(rows) * index // period_count for index in range(period_count + 1)]
    last_answers = Answer.objects.in_bulk([rows[end - 1].id for end in boundaries[1:]])
    periods = [
        _compute_period(
            rows[start:end],
            answer_count * end // len(rows),
            last_answers[rows[end - 1].id].created_at.date(),
        )
        for start, end in pairwise(boundaries)
    ]
    return EditRateReport(answer_count, stride > 1, periods)


def _compute_period(
    rows: Sequence[EditedAnswer], cumulative_answer_count: int, last_day: date
) -> EditRatePeriod:
    edit_counts, span_count = Counter[str](), 0
    for row in rows:
        edit_counts.update(edit.kind for edit in diff_spans(row.suggestions, row.spans))
        span_count += sum(span.label is not None for span in row.spans)
    return EditRatePeriod(
        cumulative_answer_count=cumulative_answer_count,
        last_day=last_day,
        sentence_count=len(rows),
        edit_rate=100 * edit_counts.total() / len(rows),
        edit_rate_by_kind={
            kind: 100 * edit_counts[kind] / len(rows) for kind in get_args(EditKind)
        },
        baseline_edit_rate=100 * span_count / len(rows),
    )
