"""The task that loads files, and starts the pre-tagging that follows."""

from annotation.config.celery import app
from annotation.workflow.jobs import runner
from annotation.workflow.jobs.payloads import decode_params
from annotation.workflow.jobs.runner import JobResult, Run
from annotation.workflow.loading import job as loading_job
from annotation.workflow.loading.parameters import LoadParams
from annotation.workflow.pretagging import relations, suggestions


@app.task(name="load")
def run_load_job(job_id: int) -> None:
    """Run the load job `job_id`."""
    runner.run_job(job_id, load_and_start_next_job)


def load_and_start_next_job(run: Run) -> JobResult:
    """Load the job's files. With `then_pretag`, start the job that their sentences need next."""
    result = loading_job.run_load_job(run)
    if not decode_params(run.job, LoadParams).then_pretag:
        return result
    if loading_job.needs_pretagging(run.job):
        line = loading_job.start_next_job(run, "Pre-tagging", suggestions.create_pretag_job)
    elif relations.needs_relation_suggestions(run.project):
        line = loading_job.start_next_job(
            run, "Suggesting relations", relations.create_relation_job
        )
    else:
        return result
    return result._replace(message=f"{result.message}\n{line}")
