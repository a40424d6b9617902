"""The task that updates the consensus."""

from annotation.config.celery import app
from annotation.models import Job
from annotation.workflow.consensus import job as consensus_job
from annotation.workflow.jobs import runner


@app.task(name=Job.Kind.CONSENSUS.value)
def run_consensus_job(job_id: int) -> None:
    """Run the consensus job `job_id`."""
    runner.run_job(job_id, consensus_job.run_consensus_job)
