"""The job that trains the relation classifier and compares it with the active one."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from annotation.core.errors import ConflictError
from annotation.core.evaluation.model_evaluation import ModelEvaluation
from annotation.models import ModelType, ModelVersion, Project
from annotation.workflow.jobs.payloads import decode_params
from annotation.workflow.jobs.runner import JobResult, Run
from annotation.workflow.projects.model_versions import find_active_relation_version
from annotation.workflow.training import activation, datasets, job_steps, model_storage
from annotation.workflow.training.job_steps import FineTuningPlan, ProgressCallback
from annotation.workflow.training.payloads import RelationTrainingCheckpoint, RelationTrainingParams

MAX_SAMPLE_SIZE = 20_000  # In sentences.
MAX_HOLDOUT_PAIR_COUNT = 3_000
_FINE_TUNING_TIME_FRACTION = 0.88  # Of the time limit.


class RelationTrainer(Protocol):
    """Trains and evaluates a classifier on one dataset. `tasks` implements it with `models_ml`."""

    def count_training_labels(self) -> Counter[str]:
        """Count the relations in the training set by directed label."""

    def train_model(
        self,
        directory: Path,
        on_progress: ProgressCallback,
        plan: FineTuningPlan,
        disabled_components: Sequence[str],
    ) -> None:
        """Train a classifier and write it to `directory`."""

    def evaluate_model(
        self, directory: Path, active_version: ModelVersion | None, max_pair_count: int
    ) -> ModelEvaluation:
        """Evaluate the classifier in `directory` on up to `max_pair_count` holdout pairs."""


type RelationTrainerFactory = Callable[[Project, datasets.TrainingDataset], RelationTrainer]


def run_relation_training_job(run: Run, create_trainer: RelationTrainerFactory) -> JobResult:
    """Train, evaluate and store a relation classifier, unless this job already has.

    Raise ConflictError if no training sentence has a relation.
    """
    checkpoint = run.load_checkpoint(RelationTrainingCheckpoint)
    if not checkpoint.summary:
        _train_version(run, checkpoint, create_trainer)
    return JobResult(checkpoint.summary, {"versions": checkpoint.version_numbers})


def _train_version(
    run: Run, checkpoint: RelationTrainingCheckpoint, create_trainer: RelationTrainerFactory
) -> None:
    start_time, project = time.time(), run.project
    params = decode_params(run.job, RelationTrainingParams)
    dataset = datasets.sample_dataset(project, MAX_SAMPLE_SIZE, relations=True)
    trainer = create_trainer(project, dataset)
    version = ModelVersion(
        model_type=ModelType.RELATIONS.value,
        base_model=params.base_model,
        approved_count=params.approved_count,
        train_count=len(dataset.train),
        holdout_count=len(dataset.holdout),
        train_span_counts=trainer.count_training_labels(),
    )
    if not version.train_span_counts:
        raise ConflictError("Cannot train: no approved training sentence has a relation.")

    directory = job_steps.reserve_model_directory(run, checkpoint, version)
    plan = job_steps.plan_fine_tuning(run, start_time, _FINE_TUNING_TIME_FRACTION)
    on_progress = run.start_fractional_phase("Training: relations")
    trainer.train_model(directory, on_progress, plan, params.disabled_components)
    version.seconds = time.time() - start_time

    run.start_phase("Scoring: relations")
    active_version = find_active_relation_version(project)
    evaluation = trainer.evaluate_model(directory, active_version, MAX_HOLDOUT_PAIR_COUNT)
    job_steps.apply_evaluation(version, evaluation)

    model_storage.upload_model(directory)
    with run.commit():
        activation.add_model_version(project, version)
        checkpoint.version_numbers = [version.number]
        checkpoint.summary = job_steps.format_version_summary(version)
    shutil.rmtree(plan.checkpoint_directory)
