"""The tasks that pre-tag sentences: the job's leader, and its helpers."""

from annotation.config.celery import app
from annotation.models import Job
from annotation.workflow.jobs import runner
from annotation.workflow.jobs.runner import JobResult, Run
from annotation.workflow.pretagging import job as pretag_job
from annotation.workflow.pretagging import sharding
from annotation.workflow.pretagging.payloads import is_retagging_job
from tasks.pretagging.inference import load_project_tagger
from tasks.pretagging.relations import load_relation_version


@app.task(name=Job.Kind.PRETAG.value)
def run_pretag_job(job_id: int) -> None:
    """Run the pre-tag or re-tagging job `job_id`."""
    runner.run_job(job_id, _dispatch_job)


@app.task(name=f"help_{Job.Kind.PRETAG.value}")
def run_pretag_helper(job_id: int) -> None:
    """Tag shards of the running job `job_id`."""
    sharding.run_helper(job_id, load_project_tagger)


def _dispatch_job(run: Run) -> JobResult:
    if is_retagging_job(run.job):
        return pretag_job.run_retagging_job(run, load_project_tagger, load_relation_version)
    return pretag_job.run_pretag_job(run, load_project_tagger, load_relation_version)
