"""Replay of a project with a simulated worker who submits the gold spans.

Django must be set up before this module is imported.
"""

import sys
from collections.abc import Collection, Mapping, Sequence

from annotation.config.celery import app
from annotation.core.evaluation.metrics import score_sentences
from annotation.core.evaluation.span_diff import diff_spans
from annotation.core.spans import Span
from annotation.models import Job, Member, Project, Role, Sentence, State
from annotation.workflow.administration import projects
from annotation.workflow.first_pass import answers, assignments
from annotation.workflow.second_pass import batches
from annotation.workflow.second_pass.actions import exclude_sentences
from annotation.workflow.training import scheduling
from benchmarks.support.replay_metrics import Checkpoint, EditCounts, ReplayResult
from tasks.pretagging.inference import load_project_tagger

GoldSpansById = Mapping[str, list[Span]]  # Keyed by record id.


def run_replay(
    gold: GoldSpansById,
    holdout_ids: Collection[str],
    order: str,
    max_sentence_count: int,
    is_crf_only: bool,
) -> ReplayResult:
    """Answer and approve up to `max_sentence_count` sentences, training after each batch.

    The sentences in `holdout_ids` are excluded and used to score the models.
    """
    app.loader.import_default_modules()
    if is_crf_only:
        scheduling.MIN_FINE_TUNING_SENTENCES = sys.maxsize
    project = Project.objects.get()
    worker, manager = (
        project.members.create(name=role, role=role) for role in (Role.WORKER, Role.MANAGER)
    )
    holdout_sentences = list(project.sentences.filter(key__in=holdout_ids).order_by("pk"))
    exclude_sentences(manager, {sentence.pk: sentence.version for sentence in holdout_sentences})
    projects.update_project(project, queue_order=order)
    _run_jobs(project)

    edit_counts: list[EditCounts] = []
    checkpoints = []
    while batch_edit_counts := _answer_sentences(
        worker, gold, min(project.batch_size, max_sentence_count - len(edit_counts))
    ):
        edit_counts += batch_edit_counts
        batch = batches.create_batch(manager)
        batches.approve_batch(manager, batch, dict(batch.sentences.values_list("pk", "version")))
        scheduling.schedule_training_jobs()
        _run_jobs(project)
        edit_count = sum(counts.edit_count for counts in edit_counts)
        checkpoints.append(
            Checkpoint(len(edit_counts), edit_count, _compute_f1(project, holdout_sentences, gold))
        )
        print(f"  {order}: {checkpoints[-1]}", file=sys.stderr)

    set_aside_keys = list(
        project.sentences.filter(state=State.SET_ASIDE).values_list("key", flat=True)
    )
    if len(edit_counts) < max_sentence_count:
        assert len(edit_counts) + len(set_aside_keys) + len(holdout_sentences) == len(gold)
    return ReplayResult(edit_counts, checkpoints, [len(gold[key]) for key in set_aside_keys])


def _answer_sentences(worker: Member, gold: GoldSpansById, max_count: int) -> list[EditCounts]:
    edit_counts: list[EditCounts] = []
    while len(edit_counts) < max_count and (
        leased := assignments.lock_and_lease_assignments(worker, 1).assignments
    ):
        expected_spans = gold[assignments.get_assignment(worker, leased[0].token).sentence.key]
        answers.submit_answer(worker, leased[0].token, expected_spans)
        edit_counts.append(
            EditCounts(len(diff_spans(leased[0].spans, expected_spans)), len(expected_spans))
        )
    return edit_counts


def _run_jobs(project: Project) -> None:
    """Run the active jobs of `project` in this process instead of a Celery worker."""
    while job := project.jobs.filter(status__in=Job.ACTIVE_STATUSES).order_by("pk").first():
        app.tasks[job.kind](job.pk)
        job.refresh_from_db()
        if job.status != Job.Status.DONE:
            raise RuntimeError(f"The {job.kind} job has status {job.status}: {job.message}")


def _compute_f1(
    project: Project, sentences: Sequence[Sentence], gold: GoldSpansById
) -> float | None:
    """Return the F1 of the current models on `sentences`, or None if there are none."""
    if not sentences:
        return None
    results = load_project_tagger(project).tag_sentences(sentences).results
    return score_sentences((gold[result.sentence.key], result.spans) for result in results).total.f1
