"""The task that suggests relations and starts the separate relation pass."""

from functools import partial
from pathlib import Path

from django.conf import settings

from annotation.config.celery import app
from annotation.models import Job, ModelVersion, Project
from annotation.workflow.jobs import runner
from annotation.workflow.pretagging import relation_job
from annotation.workflow.training import model_storage
from models_ml.relations.classifier import RelationClassifier


@app.task(name=Job.Kind.RELATE.value)
def run_relation_job(job_id: int) -> None:
    """Run the relation suggestion job `job_id`."""
    runner.run_job(job_id, partial(relation_job.run_relation_job, load_model=load_relation_version))


def load_relation_version(project: Project, version: ModelVersion) -> RelationClassifier:
    """Load the stored classifier `version`. Raise NotFoundError if its files are missing."""
    return load_relation_classifier(project, model_storage.ensure_model_directory(version))


def load_relation_classifier(project: Project, model_directory: Path) -> RelationClassifier:
    """Load the classifier in `model_directory` for the project's scheme."""
    return RelationClassifier(model_directory, settings.MODEL_DEVICE, project.scheme)
