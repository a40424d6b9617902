"""The training tasks."""

from functools import partial

from annotation.config.celery import app
from annotation.models import Job
from annotation.workflow.jobs import runner
from annotation.workflow.jobs.runner import JobResult, Run
from annotation.workflow.training import entity_job, relation_job
from annotation.workflow.training.payloads import is_relation_training_job
from tasks.training.entities import TaggerTrainer
from tasks.training.relations import ClassifierTrainer


@app.task(name=Job.Kind.TRAIN_CRF.value)
def run_crf_training_job(job_id: int) -> None:
    """Run the job `job_id`, which trains only the CRF."""
    runner.run_job(job_id, partial(entity_job.run_crf_training_job, create_trainer=TaggerTrainer))


@app.task(name=Job.Kind.TRAIN.value)
def run_training_job(job_id: int) -> None:
    """Run the job `job_id`, which trains the CRF and BERT, or the relation classifier."""
    runner.run_job(job_id, _dispatch_job)


def _dispatch_job(run: Run) -> JobResult:
    if is_relation_training_job(run.job):
        return relation_job.run_relation_training_job(run, ClassifierTrainer)
    return entity_job.run_fine_tuning_job(run, TaggerTrainer)
