"""The steps that entity training and relation training have in common."""

from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path
from typing import NamedTuple

from annotation.core.evaluation.model_evaluation import ModelEvaluation
from annotation.models import ModelVersion
from annotation.workflow.jobs.payloads import decode_params
from annotation.workflow.jobs.runner import Run
from annotation.workflow.training import model_storage
from annotation.workflow.training.payloads import (
    FineTuningParams,
    TrainingCheckpoint,
    TrainingParams,
)

type ProgressCallback = Callable[[float], None]  # Takes the completed fraction.


class FineTuningPlan(NamedTuple):
    """The encoder, deadline and checkpoint directory of one fine-tuning run."""

    base_model: str
    deadline: float  # A Unix timestamp.
    checkpoint_directory: Path


def plan_fine_tuning(run: Run, start_time: float, time_fraction: float) -> FineTuningPlan:
    """Return a plan that ends `time_fraction` of the job's time limit after `start_time`."""
    params = decode_params(run.job, FineTuningParams)
    deadline = start_time + 60 * params.minutes * time_fraction
    checkpoint_directory = model_storage.ensure_checkpoint_directory(run.job)
    return FineTuningPlan(params.base_model, deadline, checkpoint_directory)


def reserve_model_directory(
    run: Run, checkpoint: TrainingCheckpoint, version: ModelVersion
) -> Path:
    """Set `version.archive` and return its empty directory, which cleanup will not delete."""
    training_id = decode_params(run.job, TrainingParams).training_id
    version.archive = f"{training_id}-{run.job.pk}-{version.model_type}"
    with run.commit():
        checkpoint.archive = version.archive
    return model_storage.create_model_directory(version.archive)


def apply_evaluation(version: ModelVersion, evaluation: ModelEvaluation) -> None:
    """Copy the scores of `evaluation` to `version`, in memory."""
    version.f1_alone = evaluation.f1_alone
    version.f1_before = evaluation.f1_before
    version.f1_untrained = evaluation.f1_untrained
    version.counts = {label: astuple(counts) for label, counts in evaluation.score.by_label.items()}
    version.confusions = [[*labels, count] for labels, count in evaluation.confusions.most_common()]


def format_version_summary(version: ModelVersion) -> str:
    """Return a message with the F1 of `version` and whether it was activated."""
    activation_message = "It is now in use." if version.in_use else "It is not used."
    return (
        f"{version.get_model_type_display()}, {version}: "
        f"learned from {version.train_count:,} sentences. "
        f"F1 on {version.holdout_count:,} others is {100 * version.total_counts.f1:.1f} with it, "
        f"and was {100 * version.f1_before:.1f}. {activation_message}"
    )
