"""Metrics of a project's trained models. Every score is from 0 to 1."""

from datetime import datetime
from math import log

import msgspec
from django.db.models import Q, QuerySet

from annotation.core.evaluation.metrics import MetricCounts
from annotation.models import Job, ModelType, ModelVersion, Project
from annotation.workflow.pretagging.payloads import IS_RETAGGING_JOB
from annotation.workflow.projects.model_versions import (
    filter_entity_versions,
    list_active_entity_versions,
)
from annotation.workflow.reports.agreement import ConfusionCell
from annotation.workflow.training import datasets, scheduling

_POINTS_PER_DOUBLING = 4


class ModelVersionSummary(msgspec.Struct):
    """The training statistics and overall scores of a model version."""

    number: int
    model_type: str
    base_model: str | None
    approved_count: int
    train_count: int
    holdout_count: int
    seconds: float
    f1_before: float
    f1: float  # Of the combined suggestions, including this model.
    f1_alone: float
    in_use: bool
    was_used: bool
    has_files: bool
    created_at: datetime


class LabelScore(msgspec.Struct):
    """The span counts and holdout scores of one label."""

    label: str
    train_span_count: int
    holdout_span_count: int
    precision: float
    recall: float
    f1: float


class ModelVersionDetail(ModelVersionSummary):
    """A version summary with per-label scores and confusion counts.

    A relation label is an arrow and a type: → if the head precedes the tail, otherwise ←.
    """

    macro_f1: float
    labels: list[LabelScore]
    confusions: list[ConfusionCell]  # Row: approved label. Column: suggested label.


class Measurement(msgspec.Struct):
    """An F1 score on a holdout set."""

    f1: float
    holdout_count: int
    version_number: int  # The version whose training measured it.


class TrainingStatus(msgspec.Struct):
    """A project's training settings, active models and scores."""

    auto_train: bool
    encoder: str  # Empty for the default.
    effective_encoder: str
    missing_sentence_count: int  # Further approvals required for training.
    active_versions: list[ModelVersionSummary]
    baseline: Measurement | None
    current: Measurement | None
    is_manually_changed: bool  # `current` was measured with different active models.


class CurvePoint(msgspec.Struct):
    """The F1 of a version and the number of approved sentences at its training."""

    version_number: int
    approved_count: int
    f1: float


class LearningCurves(msgspec.Struct):
    """The learning curves of the combined suggestions and of each model type."""

    combined: list[CurvePoint]  # The combined suggestions, at each model activation.
    crf: list[CurvePoint]
    bert: list[CurvePoint]


def list_model_versions(project: Project) -> QuerySet[ModelVersion]:
    """Return the project's model versions, newest first."""
    return project.versions.order_by("-number")


def summarize_version(version: ModelVersion) -> ModelVersionSummary:
    """Return the summary of `version`."""
    return ModelVersionSummary(
        number=version.number,
        model_type=version.model_type,
        base_model=version.base_model or None,
        approved_count=version.approved_count,
        train_count=version.train_count,
        holdout_count=version.holdout_count,
        seconds=version.seconds,
        f1_before=version.f1_before,
        f1=version.total_counts.f1,
        f1_alone=version.f1_alone,
        in_use=version.in_use,
        was_used=version.was_used,
        has_files=bool(version.archive),
        created_at=version.created_at,
    )


def build_version_detail(version: ModelVersion) -> ModelVersionDetail:
    """Return the detail of `version`.

    Labels are in ascending order of F1, and those without holdout spans come last.
    """
    scores, train_span_counts = version.counts_by_label, version.train_span_counts
    labels = []
    for label in sorted({*scores, *train_span_counts}):
        counts = scores.get(label, MetricCounts())
        metrics = counts.gold, counts.precision, counts.recall, counts.f1
        labels.append(LabelScore(label, train_span_counts.get(label, 0), *metrics))
    return ModelVersionDetail(
        **msgspec.structs.asdict(summarize_version(version)),
        macro_f1=version.macro_f1,
        labels=sorted(
            labels, key=lambda label_score: (not label_score.holdout_span_count, label_score.f1)
        ),
        confusions=[ConfusionCell(*confusion) for confusion in version.confusions],
    )


def build_training_status(project: Project) -> TrainingStatus:
    """Return the training status of `project`."""
    active_versions = list_active_entity_versions(project)
    activated_versions = filter_entity_versions(project).filter(was_used=True)
    latest_version = (
        active_versions[-1] if active_versions else filter_entity_versions(project).last()
    )
    baseline, current, is_manually_changed = None, None, False
    if latest_version:
        baseline = Measurement(
            latest_version.f1_untrained, latest_version.holdout_count, latest_version.number
        )
    if active_versions:
        *other_versions, newest_version = active_versions
        current = Measurement(
            newest_version.total_counts.f1, newest_version.holdout_count, newest_version.number
        )
        measured_with = (
            activated_versions.filter(number__lt=newest_version.number)
            .exclude(model_type=newest_version.model_type)
            .last()
        )
        is_manually_changed = measured_with != next(iter(other_versions), None)
    return TrainingStatus(
        auto_train=project.auto_train,
        encoder=project.encoder,
        effective_encoder=scheduling.select_entity_encoder(project),
        missing_sentence_count=datasets.count_missing_sentences(project),
        active_versions=[summarize_version(version) for version in active_versions],
        baseline=baseline,
        current=current,
        is_manually_changed=is_manually_changed,
    )


def compute_learning_curves(project: Project) -> LearningCurves:
    """Return the learning curves of `project`.

    Of versions with nearly the same `approved_count`, only the newest is included.
    """
    versions = filter_entity_versions(project)
    combined = [
        CurvePoint(version.number, version.approved_count, version.total_counts.f1)
        for version in _downsample_versions(versions.filter(was_used=True))
    ]
    crf, bert = (
        [
            CurvePoint(version.number, version.approved_count, version.f1_alone)
            for version in _downsample_versions(versions.filter(model_type=model_type))
        ]
        for model_type in (ModelType.CRF, ModelType.BERT)
    )
    return LearningCurves(combined, crf, bert)


def _downsample_versions(versions: QuerySet[ModelVersion]) -> list[ModelVersion]:
    """Return the last of `versions` in each logarithmic bin of `approved_count`, in bin order."""
    id_by_bin = {
        round(_POINTS_PER_DOUBLING * log(approved_count, 2)): pk
        for pk, approved_count in versions.values_list("pk", "approved_count")
    }
    return list(versions.filter(pk__in=id_by_bin.values()).order_by("approved_count"))


def list_training_jobs(project: Project) -> list[Job]:
    """Return the active training and re-tagging jobs.

    The last training job is appended if it failed or was cancelled.
    """
    is_training = Q(kind__in=scheduling.TRAINING_JOB_KINDS)
    jobs = project.jobs.select_related("started_by").order_by("-pk")
    active_jobs = list(jobs.filter(is_training | IS_RETAGGING_JOB, status__in=Job.ACTIVE_STATUSES))
    last_job = jobs.filter(is_training).first()
    unsuccessful_jobs = (
        [last_job]
        if last_job and last_job.status in (Job.Status.FAILED, Job.Status.CANCELLED)
        else []
    )
    return active_jobs + unsuccessful_jobs
