"""Creates, enqueues, cancels and recovers jobs. `runner` executes them."""

import logging
import secrets
from collections.abc import Callable, Iterable
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from kombu.exceptions import OperationalError

from annotation.config.celery import app
from annotation.core.errors import ConflictError, NotFoundError
from annotation.models import Job, Member, Project
from annotation.models.jobs import PREVIEWED_KEY
from annotation.workflow.jobs.payloads import (
    OutputCheckpoint,
    Payload,
    Upload,
    decode_checkpoint,
    decode_uploads,
    encode_payload,
)
from annotation.workflow.locks import lock_rows

LEASE_DURATION = timedelta(seconds=settings.LEASE_SECONDS)
UPLOAD_RETENTION = timedelta(days=1)  # for a load that awaits confirmation or a retry

logger = logging.getLogger(__name__)


def create_job(
    project: Project,
    kind: Job.Kind,
    params: Payload | None = None,
    *,
    files: Iterable[File[Any]] = (),
    existing_uploads: Iterable[Upload] = (),
    actor: Member | None = None,
    status: Job.Status = Job.Status.QUEUED,
) -> Job:
    """Create a job without enqueueing it. Pass it to `enqueue_job`, or run it in-process.

    `files` are saved to the file storage. `existing_uploads` are taken over from an earlier job.
    """
    uploads = [*existing_uploads, *map(_save_upload, files)]
    return project.jobs.create(
        kind=kind,
        params=encode_payload(params),
        uploads=[encode_payload(upload) for upload in uploads],
        started_by=actor,
        status=status,
        lease_expires_at=timezone.now() + LEASE_DURATION,
    )


def _save_upload(file: File[Any]) -> Upload:
    path = default_storage.save(f"uploads/{secrets.token_hex(16)}", file)
    return Upload(file.name or "upload", path)


def enqueue_job(job: Job) -> Job:
    """Publish `job` to Celery when the current transaction commits, and return it."""
    transaction.on_commit(partial(_publish_task, job))
    return job


def get_job(project: Project, job_id: int) -> Job:
    """Return the project's job `job_id`, or raise NotFoundError."""
    try:
        return project.jobs.get(pk=job_id)
    except Job.DoesNotExist:
        raise NotFoundError(f"Project {project} has no job {job_id}.") from None


@transaction.atomic
def cancel_job(job: Job) -> None:
    """Cancel `job`. A job that has started stops at its next step and cleans up."""
    locked_job = lock_rows(Job.objects.all(), exclusive=True).get(pk=job.pk)
    if locked_job.status == Job.Status.QUEUED and not locked_job.phase:
        finish_job(locked_job, Job.Status.CANCELLED, "Cancelled before it began.")
    elif locked_job.is_active:
        Job.objects.filter(pk=job.pk).update(cancelling=True)
    job.refresh_from_db()


def finish_job(
    job: Job,
    status: Job.Status,
    message: str,
    result: dict[str, Any] | None = None,
    on_finish: Callable[[datetime], object] | None = None,
) -> None:
    """Store the final `status` of `job`, clean up, and enqueue the next job of its kind.

    `on_finish` is called with the finish time, in the transaction that stores `status`. The uploads
    of a failed, previewed load are kept for a retry. Do nothing if the job is no longer active or
    another process has its lease.
    """
    leased_job = Job.objects.filter(pk=job.pk, lease=job.lease, status__in=Job.ACTIVE_STATUSES)
    with transaction.atomic():
        finished_at = timezone.now()
        updated_count = leased_job.update(
            status=status,
            message=message.replace("\0", "\N{REPLACEMENT CHARACTER}"),
            result=result or {},
            remaining_seconds=None,
            finished_at=finished_at,
        )
        if not updated_count:
            return
        if on_finish:
            on_finish(finished_at)
    job.shards.all().delete()
    if not (status == Job.Status.FAILED and job.is_previewed):
        transaction.on_commit(partial(delete_uploads, job))
    enqueue_next_job(job)


def delete_uploads(job: Job) -> None:
    """Delete the uploads of `job` from the file storage."""
    for upload in decode_uploads(job):
        default_storage.delete(upload.path)


def delete_output(job: Job) -> None:
    """Delete the output file of `job` from the file storage, if it has one."""
    if path := decode_checkpoint(job, OutputCheckpoint).output_path:
        default_storage.delete(path)


def sweep_jobs() -> None:
    """Republish each job whose lease has expired, and delete expired previews.

    A lease expires if the job's message was lost or its process died.
    """
    now = timezone.now()
    _delete_expired_previews(cutoff_time=now - UPLOAD_RETENTION)
    expired_jobs = Job.objects.filter(status__in=Job.ACTIVE_STATUSES, lease_expires_at__lt=now)
    for job in expired_jobs.order_by("pk"):
        # The lease token is kept, so a slow process continues unless another claims the job first.
        if expired_jobs.filter(pk=job.pk).update(
            status=Job.Status.QUEUED, lease_expires_at=now + LEASE_DURATION
        ):
            _publish_task(job)


def detach_uploads(job: Job) -> bool:
    """Make the caller the owner of the uploads of the draft or failed, previewed load `job`.

    Return False if `job` no longer owns them. Only one of several concurrent callers gets True.
    """
    params = job.params | {PREVIEWED_KEY: False}
    return bool(_filter_previewable_jobs().filter(pk=job.pk).update(params=params))


def _filter_previewable_jobs() -> QuerySet[Job]:
    statuses = Job.Status.DRAFT, Job.Status.FAILED
    return Job.objects.filter(status__in=statuses, params__previewed=True)


def _delete_expired_previews(cutoff_time: datetime) -> None:
    for job in _filter_previewable_jobs().filter(lease_expires_at__lt=cutoff_time):
        if detach_uploads(job):
            delete_uploads(job)
            Job.objects.filter(pk=job.pk, status=Job.Status.DRAFT).delete()


def enqueue_next_job(finished_job: Job) -> None:
    """Enqueue the oldest queued job with the same project and kind as `finished_job`."""
    queued_jobs = Job.objects.filter(
        project=finished_job.project_id, kind=finished_job.kind, status=Job.Status.QUEUED
    )
    if job := queued_jobs.exclude(pk=finished_job.pk).order_by("pk").first():
        enqueue_job(job)


def request_shard_worker(job: Job, timeout_seconds: float) -> None:
    """Publish a task that helps with the shards of `job`. It expires after `timeout_seconds`."""
    _publish_task(job, f"help_{job.kind}", expires=timeout_seconds)


def _publish_task(job: Job, task_name: str = "", expires: float | None = None) -> None:
    try:
        # No retries: an HTTP request is waiting.
        with app.connection_for_write(transport_options={"max_retries": 0}) as broker:
            app.send_task(task_name or job.kind, args=[job.pk], expires=expires, connection=broker)
    except OperationalError as error:
        logger.warning(
            "Cannot publish job %s, because the broker is unreachable: %s", job.pk, error
        )


def require_no_running_job(project: Project, *kinds: Job.Kind) -> None:
    """Raise ConflictError if a job of one of `kinds` is running.

    A running job uses the project settings that it read at its start.
    """
    if job := project.jobs.filter(kind__in=kinds, status=Job.Status.RUNNING).first():
        raise ConflictError(
            f"The {job.get_kind_display().lower()} job is still running. "
            "Wait for it to finish or cancel it, then retry."
        )
