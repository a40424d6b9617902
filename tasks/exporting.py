"""The task that exports a corpus."""

from annotation.config.celery import app
from annotation.workflow.exporting import job as exporting_job
from annotation.workflow.jobs import runner


@app.task(name="export")
def run_export_job(job_id: int) -> None:
    """Run the export job `job_id`."""
    runner.run_job(job_id, exporting_job.run_export_job)
