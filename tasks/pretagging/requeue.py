"""The task that requeues all set-aside sentences for the first pass."""

from annotation.config.celery import app
from annotation.models import Job
from annotation.workflow.jobs import runner
from annotation.workflow.pretagging import requeue


@app.task(name=Job.Kind.REQUEUE.value)
def run_requeue_job(job_id: int) -> None:
    """Run the requeue job `job_id`."""
    runner.run_job(job_id, requeue.run_requeue_job)
