"""Per-worker metrics: gold accuracy, speed and the rate of manager edits."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from statistics import median
from typing import Literal, get_args

import msgspec
from django.db.models import Q, QuerySet

from annotation.core.errors import NotFoundError
from annotation.core.evaluation.metrics import MetricCounts, score_sentences
from annotation.core.evaluation.span_diff import EditKind, diff_spans
from annotation.models import Member, Project, Role
from annotation.models.fields import SpansField
from annotation.models.queries.answers import fetch_latest_durations, fetch_latest_gold_results
from annotation.workflow.reports import answer_samples, feedback
from annotation.workflow.reports.answer_samples import ReviewedAnswer

GOLD_SAMPLE_SIZE = 100  # Answers per worker.
TIMING_SAMPLE_SIZE = 50  # Answers per worker.
REVIEW_SAMPLE_SIZE = 2000  # Sentences per project.

WorkerStatus = Literal["active", "paused", "removed", "loaded"]


class WorkerMetrics(msgspec.Struct):
    """The metrics of one worker. A metric is None if there is no data for it."""

    id: int
    name: str
    group: str | None
    status: WorkerStatus
    answer_count: int
    gold_count: int
    gold_f1: float | None  # From 0 to 1, as is `gold_pass_rate`.
    gold_pass_rate: float | None
    median_seconds: float | None
    reviewed_count: int
    edits_per_100: float | None
    edits_by_kind: dict[str, float]  # Also per 100 reviewed sentences.


def list_workers(project: Project) -> QuerySet[Member]:
    """Return the project's workers and every other member who has answered."""
    is_current_worker = Q(role=Role.WORKER, removed=False)
    return project.members.filter(is_current_worker | Q(answer_count__gt=0) | Q(user=None))


def get_worker(project: Project, member_id: int) -> Member:
    """Return the member with `member_id`, even if removed, or raise NotFoundError."""
    try:
        return project.members.select_related("group").get(pk=member_id)
    except Member.DoesNotExist:
        raise NotFoundError(f"Member {member_id} not found in project {project}.") from None


def compute_all_worker_metrics(project: Project) -> list[WorkerMetrics]:
    """Return the metrics of every worker in `project`, ordered by name."""
    members = list_workers(project).select_related("group").order_by("name", "pk")
    return _compute_metrics(
        project, members, answer_samples.sample_reviewed_answers(project, REVIEW_SAMPLE_SIZE)
    )


def compute_worker_metrics(worker: Member) -> WorkerMetrics:
    """Return the metrics of `worker`, with edits counted in their latest reviewed answers."""
    span_answers = feedback.list_reviewed_answers(worker).filter(spans__isnull=False)
    rows = span_answers.values_list("worker", "spans", "sentence__spans")
    reviewed_answers = [ReviewedAnswer(*row) for row in rows[:REVIEW_SAMPLE_SIZE]]
    return _compute_metrics(worker.project, [worker], reviewed_answers, member_id=worker.pk)[0]


def _compute_metrics(
    project: Project,
    members: Iterable[Member],
    reviewed_answers: list[ReviewedAnswer],
    member_id: int | None = None,
) -> list[WorkerMetrics]:
    gold_rows = fetch_latest_gold_results(project, GOLD_SAMPLE_SIZE, member_id)
    timing_rows = fetch_latest_durations(project, TIMING_SAMPLE_SIZE, member_id)
    reviewed_counts = Counter(answer.worker_id for answer in reviewed_answers)
    edit_counts_by_worker: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for worker_id, submitted_spans, approved_spans in reviewed_answers:
        if submitted_spans != approved_spans:
            for difference in diff_spans(submitted_spans, approved_spans):
                edit_counts_by_worker[worker_id][difference.kind] += 1

    def build_metrics(worker: Member) -> WorkerMetrics:
        graded_rows = [row for row in gold_rows[worker.pk] if row.passed is not None]
        counts = sum(
            (
                _score_gold_answer(expected_json, submitted_json)
                for _, expected_json, submitted_json in graded_rows
                if submitted_json
            ),
            MetricCounts(),
        )
        durations = [
            duration
            for duration, is_current in timing_rows[worker.pk]
            if is_current and duration is not None
        ]
        edit_counts, reviewed_count = edit_counts_by_worker[worker.pk], reviewed_counts[worker.pk]
        return WorkerMetrics(
            id=worker.pk,
            name=worker.name,
            group=worker.group.name if worker.group else None,
            status=_get_worker_status(worker),
            answer_count=worker.answer_count,
            gold_count=len(graded_rows),
            gold_f1=counts.f1 if counts.gold or counts.predicted else None,
            gold_pass_rate=sum(bool(row.passed) for row in graded_rows) / len(graded_rows)
            if graded_rows
            else None,
            median_seconds=median(durations) if durations else None,
            reviewed_count=reviewed_count,
            edits_per_100=100 * edit_counts.total() / reviewed_count if reviewed_count else None,
            edits_by_kind={
                edit_kind: 100 * edit_counts[edit_kind] / reviewed_count
                for edit_kind in get_args(EditKind)
                if reviewed_count
            },
        )

    return [build_metrics(worker) for worker in members]


@lru_cache(maxsize=8192)  # There are few gold sentences and few distinct answers to each.
def _score_gold_answer(expected_json: str, submitted_json: str) -> MetricCounts:
    return score_sentences(
        [(SpansField.decode_column(expected_json), SpansField.decode_column(submitted_json))]
    ).total


def _get_worker_status(worker: Member) -> WorkerStatus:
    if worker.removed:
        return "removed"
    if worker.paused_at:
        return "paused"
    return "active" if worker.user_id else "loaded"
