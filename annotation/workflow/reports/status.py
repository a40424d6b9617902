"""Reports a project's progress and its next step."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from django.db.models import Count, Q, QuerySet

from annotation.models import Job, Project, Role, State
from annotation.workflow.corpus.queries import count_sentences_by_state
from annotation.workflow.pretagging import suggestions
from annotation.workflow.pretagging.payloads import IS_RETAGGING_JOB
from annotation.workflow.projects.model_versions import list_active_entity_versions
from annotation.workflow.reports import forecast

SAMPLE_SIZE = 1000
MIN_CROWD_SIZE = 3  # From this many workers, a manager cannot monitor each one.
MIN_REPRESENTATIVE_COUNT = 200  # Fewer approved sentences do not represent the corpus.


def compute_funnel(counts_by_state: Mapping[str, int]) -> dict[str, int]:
    """Return how many sentences have reached or passed each stage."""
    answered_count = counts_by_state[State.ANSWERED] + counts_by_state[State.APPROVED]
    return {
        "loaded": sum(counts_by_state.values()),
        "ready": counts_by_state[State.READY] + answered_count,
        "answered": answered_count,
        "approved": counts_by_state[State.APPROVED],
    }


def build_project_status(project: Project) -> dict[str, Any]:
    """Return the status reported by the project page, the API and the `status` command."""
    counts_by_state = count_sentences_by_state([project])[project.pk]
    mention_counts = dict(
        project.mentions.filter(approved=True).values_list("label").annotate(count=Count("*"))
    )
    return {
        "project": project.name,
        "language": project.language,
        "scheme": project.scheme.name,
        "model": project.model or None,
        "trained": [
            {
                "number": version.number,
                "learner": version.model_type,
                "f1": version.total_counts.f1,
                "f1_alone": version.f1_alone,
            }
            for version in list_active_entity_versions(project)
        ],
        "sentences": sum(counts_by_state.values()),
        "states": counts_by_state,
        "funnel": compute_funnel(counts_by_state),
        "labels": {name: mention_counts.get(name, 0) for name in project.scheme.label_names},
        "next_step": _select_next_step(project, counts_by_state),
        "needs": _collect_alerts(project, counts_by_state),
        "plan": forecast.compute_forecast(project, counts_by_state),
    }


def find_failed_consensus_job(project: Project) -> Job | None:
    """Return the last finished consensus job of `project` if it failed, otherwise None."""
    consensus_jobs = project.jobs.filter(kind=Job.Kind.CONSENSUS).order_by("pk")
    last_job = consensus_jobs.exclude(status__in=Job.ACTIVE_STATUSES).last()
    return last_job if last_job and last_job.status == Job.Status.FAILED else None


def list_visible_jobs(project: Project) -> QuerySet[Job]:
    """Return the project's jobs, newest first. Automatic jobs appear only if they failed."""
    is_automatic = (
        Q(kind=Job.Kind.CONSENSUS) | Q(kind=Job.Kind.TRAIN_CRF, started_by=None) | IS_RETAGGING_JOB
    )
    started_jobs = project.jobs.exclude(status=Job.Status.DRAFT)
    return started_jobs.filter(~is_automatic | Q(status=Job.Status.FAILED)).order_by("-pk")


def can_start_pretagging(project: Project, sentence_count: int) -> bool:
    """Return whether some of the project's `sentence_count` sentences await a new pre-tag job."""
    active_jobs = project.jobs.filter(kind=Job.Kind.PRETAG, status__in=Job.ACTIVE_STATUSES)
    return not active_jobs.exists() and suggestions.has_pending_sentences(project, sentence_count)


def sample_suggestions(project: Project) -> tuple[int, Counter[str | None]]:
    """Sample the oldest unapproved sentences; return the sample size and label counts."""
    sample: list[Any] = []
    for state in (State.ANSWERED, State.READY):
        pending = project.sentences.filter(state=state).order_by("pk")
        sample += pending.values_list("suggestions", flat=True)[: SAMPLE_SIZE - len(sample)]
    return len(sample), Counter(span.label for spans in sample for span in spans or ())


def _collect_alerts(project: Project, counts_by_state: Mapping[str, int]) -> dict[str, int]:
    """Return the conditions that need a manager's attention, besides the next step."""
    workers = project.members.filter(role=Role.WORKER, removed=False, user__isnull=False)
    has_active_crowd = (
        counts_by_state[State.READY]
        and workers.filter(answer_count__gt=0).count() >= MIN_CROWD_SIZE
    )
    needs_gold = bool(has_active_crowd and project.gold_percent)
    return {
        "paused_workers": workers.filter(paused_at__isnull=False).count(),
        "open_diffs": project.mentions.filter(diff__isnull=False, kept=False).count(),
        "no_gold": needs_gold and not project.sentences.filter_gold().exists(),
    }


def _select_next_step(project: Project, counts_by_state: Mapping[str, int]) -> str:
    preparation_jobs = list_visible_jobs(project).filter(kind__in=[Job.Kind.LOAD, Job.Kind.PRETAG])
    has_active_job = preparation_jobs.filter(status__in=Job.ACTIVE_STATUSES).exists()
    if counts_by_state[State.ANSWERED]:
        return "review"
    if counts_by_state[State.NEW] and not has_active_job:
        return "pretag"
    if counts_by_state[State.READY]:
        members = project.members.filter(removed=False, user__isnull=False)
        has_required_members = members.count() >= project.required_answer_count
        return (
            "tag"
            if has_required_members and members.exclude(role=Role.ADMIN).exists()
            else "invite"
        )
    if has_active_job:
        return "wait"
    if counts_by_state[State.SCREENING]:
        return "screen"
    return "export" if counts_by_state[State.APPROVED] else "load"
