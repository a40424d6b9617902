"""Creates and schedules training jobs, and selects their encoder."""

import secrets
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation.core.errors import ConflictError, InputError, format_parameter
from annotation.core.languages import get_base_language
from annotation.models import Batch, Job, Member, Project
from annotation.workflow.jobs import lifecycle
from annotation.workflow.jobs.payloads import decode_params
from annotation.workflow.locks import lock_project
from annotation.workflow.pretagging.relations import require_relation_types
from annotation.workflow.projects.model_names import MULTILINGUAL_MODEL, validate_model_name
from annotation.workflow.projects.validation import validate_choice
from annotation.workflow.training import datasets
from annotation.workflow.training.payloads import (
    IS_RELATION_TRAINING_JOB,
    FineTuningParams,
    RelationTrainingParams,
    TrainingParams,
    is_relation_training_job,
)

DEFAULT_TRAINING_MINUTES, MAX_TRAINING_MINUTES = 20, 7 * 24 * 60
MIN_FINE_TUNING_SENTENCES = 500  # With fewer approved sentences, the CRF is as accurate.
MULTILINGUAL_ENCODER = "google-bert/bert-base-multilingual-cased"
ENCODERS = {
    "ko": "FacebookAI/xlm-roberta-base",
    "en": "google-bert/bert-base-cased",
    **dict.fromkeys(["lzh", "zh"], "google-bert/bert-base-chinese"),
}
DEFAULT_RELATION_TRAINING_MINUTES = 40
RELATION_CLASSIFIER_COMPONENTS = ("entity", "types", "cnn", "positions")
TRAINING_JOB_KINDS = (Job.Kind.TRAIN_CRF, Job.Kind.TRAIN)
_IS_APPROVED_LOAD_JOB = Q(kind=Job.Kind.LOAD, params__load_as__in=["approved", "gold"])


def create_training_job(
    project: Project,
    *,
    quick_only: bool = False,
    encoder: str | None = None,
    minutes: float | None = None,
    actor: Member | None = None,
) -> Job:
    """Create a job that trains entity models; only the CRF if `quick_only` is set.

    `encoder` overrides the project's encoder for this job only. `minutes` is the time limit, by
    default DEFAULT_TRAINING_MINUTES. Raise InputError if either is combined with `quick_only`, and
    ConflictError if too few sentences are approved or a fine-tuning job is active.
    """
    if quick_only:
        for name, value in ("encoder", encoder), ("minutes", minutes):
            if value is not None:
                raise InputError(
                    f"Cannot use {format_parameter(name)} when training only the CRF: "
                    "it applies to fine-tuning."
                )
        crf_params = TrainingParams(_generate_training_id(), _require_approved_sentences(project))
        return lifecycle.create_job(project, Job.Kind.TRAIN_CRF, crf_params, actor=actor)
    params = FineTuningParams(
        training_id=_generate_training_id(),
        minutes=_validate_minutes(DEFAULT_TRAINING_MINUTES if minutes is None else minutes),
        approved_count=_require_approved_sentences(project),
        base_model=_validate_encoder(encoder, actor) or select_entity_encoder(project),
    )
    return _create_fine_tuning_job(project, params, actor)


def create_relation_training_job(
    project: Project,
    *,
    encoder: str | None = None,
    minutes: float = DEFAULT_RELATION_TRAINING_MINUTES,
    without: Sequence[str] = (),
    actor: Member | None = None,
) -> Job:
    """Create a job that trains the relation classifier.

    `without` lists the RELATION_CLASSIFIER_COMPONENTS to disable. Raise InputError for an invalid
    argument, and ConflictError if too few sentences have approved relations or a fine-tuning job is
    active.
    """
    require_relation_types(project)
    for component in without:
        validate_choice("classifier component", component, RELATION_CLASSIFIER_COMPONENTS)
    params = RelationTrainingParams(
        training_id=_generate_training_id(),
        minutes=_validate_minutes(minutes),
        approved_count=_require_approved_sentences(project, relations=True),
        base_model=_validate_encoder(encoder, actor) or select_relation_encoder(project),
        is_for_relations=True,
        disabled_components=list(without),
    )
    return _create_fine_tuning_job(project, params, actor)


def _generate_training_id() -> str:
    return secrets.token_hex(12)


def _validate_minutes(minutes: float) -> float:
    if not 0 < minutes <= MAX_TRAINING_MINUTES:
        raise InputError(
            f"Invalid {format_parameter('minutes')}: expected more than 0 and at most "
            f"{MAX_TRAINING_MINUTES:,}, found {minutes:g}."
        )
    return minutes


def _validate_encoder(encoder: str | None, actor: Member | None) -> str:
    return validate_model_name(encoder or "", actor.user if actor else None)


def _require_approved_sentences(project: Project, *, relations: bool = False) -> int:
    """Return the number of trainable sentences. Raise ConflictError if it is too low."""
    approved_count = datasets.filter_trainable_sentences(project, relations=relations).count()
    if approved_count < datasets.MIN_APPROVED_SENTENCES:
        condition = "annotated relations and no open DIFF" if relations else "no open DIFF"
        raise ConflictError(
            f"Training requires {datasets.MIN_APPROVED_SENTENCES} approved sentences with "
            f"{condition}; project {project} has {approved_count}."
        )
    return approved_count


@transaction.atomic
def _create_fine_tuning_job(
    project: Project, params: FineTuningParams, actor: Member | None
) -> Job:
    lock_project(project)
    for active_job in project.jobs.filter(kind=Job.Kind.TRAIN, status__in=Job.ACTIVE_STATUSES):
        if not active_job.is_stalled:
            raise ConflictError(
                f"Training job {active_job.pk} of project {project} is still active. "
                "Wait for it to finish, or cancel it."
            )
        lifecycle.finish_job(
            active_job, Job.Status.CANCELLED, "The lease expired, and a new job replaced this one."
        )
    return lifecycle.create_job(project, Job.Kind.TRAIN, params, actor=actor)


def find_resumable_job(project: Project) -> Job | None:
    """Return the last fine-tuning job if it was cancelled, failed or has stalled."""
    last_job = project.jobs.filter(kind=Job.Kind.TRAIN).order_by("pk").last()
    stopped_statuses = Job.Status.CANCELLED, Job.Status.FAILED
    return (
        last_job
        if last_job and (last_job.status in stopped_statuses or last_job.is_stalled)
        else None
    )


def resume_training(project: Project, *, actor: Member | None = None) -> Job:
    """Create a job that resumes the last fine-tuning job.

    Raise ConflictError if there is no resumable job.
    """
    if (stopped_job := find_resumable_job(project)) is None:
        raise ConflictError(
            f"Project {project} has no cancelled, failed or stalled training job to resume."
        )
    params_type = (
        RelationTrainingParams if is_relation_training_job(stopped_job) else FineTuningParams
    )
    return _create_fine_tuning_job(project, decode_params(stopped_job, params_type), actor)


def select_entity_encoder(project: Project) -> str:
    """Return the name of the encoder to fine-tune for entities.

    The precedence is `project.encoder`, then the project's tagger unless it is the multilingual
    default (it presumably suits the corpus), then the default for the language.
    """
    tagger_model = "" if project.model == MULTILINGUAL_MODEL else project.model
    return project.encoder or tagger_model or select_relation_encoder(project)


def select_relation_encoder(project: Project) -> str:
    """Return `project.encoder`, or the default encoder for the project's language."""
    default_encoder = ENCODERS.get(get_base_language(project.language), MULTILINGUAL_ENCODER)
    return project.encoder or default_encoder


def schedule_training_jobs() -> None:
    """Start a job for each auto-training project with approvals since `trained_at`."""
    since = Coalesce(OuterRef("trained_at"), OuterRef("created_at"))
    batches = Batch.objects.filter(status=Batch.Status.APPROVED, closed_at__gt=since)
    loads = Job.objects.filter(_IS_APPROVED_LOAD_JOB, status=Job.Status.DONE, finished_at__gt=since)
    active_jobs = Job.objects.filter(kind__in=TRAINING_JOB_KINDS, status__in=Job.ACTIVE_STATUSES)
    has_approved_batch, has_approved_load, is_training = (
        Q(Exists(rows.filter(project=OuterRef("pk")))) for rows in (batches, loads, active_jobs)
    )
    for project in Project.objects.filter(
        has_approved_batch | has_approved_load, ~is_training, auto_train=True
    ):
        _start_auto_training(project)


def record_training_start(project: Project) -> None:
    """Set the project's `trained_at` to the current time."""
    Project.objects.filter(pk=project.pk).update(trained_at=timezone.now())


@transaction.atomic
def _start_auto_training(project: Project) -> None:
    unclaimed_project = Project.objects.filter(pk=project.pk, trained_at=project.trained_at)
    if not unclaimed_project.update(trained_at=timezone.now()):
        return  # Another Celery worker's sweep claimed the project.
    approved_count = datasets.filter_trainable_sentences(project).count()
    if approved_count < datasets.MIN_APPROVED_SENTENCES:
        return
    # Include failed and cancelled jobs; otherwise every batch would restart fine-tuning.
    entity_jobs = project.jobs.filter(kind=Job.Kind.TRAIN).exclude(IS_RELATION_TRAINING_JOB)
    last_job = entity_jobs.order_by("pk").last()
    previous_count = decode_params(last_job, TrainingParams).approved_count if last_job else 0
    should_fine_tune = approved_count >= max(MIN_FINE_TUNING_SENTENCES, 2 * previous_count)
    # Each result is kept in a ModelVersion.
    project.jobs.filter(kind=Job.Kind.TRAIN_CRF, started_by=None).delete()
    lifecycle.enqueue_job(create_training_job(project, quick_only=not should_fine_tune))
