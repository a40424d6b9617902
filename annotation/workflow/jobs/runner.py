"""Runs a job under a lease, so one process runs it at a time and it survives a crash."""

import logging
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any, NamedTuple

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.core.errors import SpanmillError
from annotation.db.errors import describe_disk_full_error, is_database_unavailable
from annotation.models import Job, Project
from annotation.workflow.jobs import lifecycle
from annotation.workflow.jobs.payloads import Payload, decode_checkpoint, encode_payload
from annotation.workflow.locks import lock_rows

MAX_ATTEMPTS = 3
HEARTBEAT_SECONDS = 0.5
_PROGRESS_RESOLUTION = 1_000

logger = logging.getLogger(__name__)

# Set when this process is asked to stop. Its jobs are requeued at their next progress report.
shutdown_event = threading.Event()


class JobResult(NamedTuple):
    """The message and result data of a successful job."""

    message: str
    result: dict[str, Any]


class CancelledError(Exception):
    """The user cancelled the job. A handler may clean up and re-raise with a message."""


class _JobInterruptedError(Exception):
    """This process lost the lease or is shutting down, and must release the job."""


class Run:
    """The context of a job handler: the job, progress reporting and lease-checked commits."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.project = job.project
        # Set by the handler. Called with the finish time, in the transaction that marks the job as
        # done, to store rows that must exist if and only if the job is done.
        self.on_success: Callable[[datetime], object] | None = None
        self._checkpoint: Payload | None = None
        self._is_lease_lost = False
        self._phase_name = job.phase
        self._total_count = job.total_count
        self._done_count = job.done_count
        self._phase_start = time.monotonic(), job.done_count

    def load_checkpoint[C: Payload](self, checkpoint_type: type[C]) -> C:
        """Return the job's checkpoint. Every `commit` saves this same object, as it then is."""
        if not isinstance(self._checkpoint, checkpoint_type):
            self._checkpoint = decode_checkpoint(self.job, checkpoint_type)
        return self._checkpoint

    def start_phase(self, name: str, total_count: int = 0, done_count: int = 0) -> None:
        """Start the phase `name`, with a progress bar at `done_count` of `total_count`."""
        self._phase_name, self._total_count, self._done_count = name, total_count, done_count
        self._phase_start = time.monotonic(), done_count
        self.advance(0)

    def start_fractional_phase(self, name: str) -> Callable[[float], None]:
        """Start the phase `name` and return a callback that takes the completed fraction."""
        self.start_phase(name, _PROGRESS_RESOLUTION)
        return lambda fraction: self.advance(
            round(fraction * _PROGRESS_RESOLUTION) - self._done_count
        )

    def advance(self, step_count: int) -> None:
        """Add `step_count` to the progress.

        Raise CancelledError if the job was cancelled. This call also interrupts the job on shutdown
        or a lost lease.
        """
        self._done_count += step_count
        if self._is_lease_lost or shutdown_event.is_set():
            raise _JobInterruptedError
        if self.job.cancelling:
            raise CancelledError

    @contextmanager
    def commit(self) -> Iterator[None]:
        """Open a transaction that commits only if this process still holds the lease.

        The object that `load_checkpoint` returned is saved in the same transaction.
        """
        with transaction.atomic():
            yield
            if self._checkpoint is not None:
                self.job.checkpoint = encode_payload(self._checkpoint)
            if not self._renew_lease(checkpoint=self.job.checkpoint):
                raise _JobInterruptedError

    def _filter_leased_job(self) -> QuerySet[Job]:
        return Job.objects.filter(
            pk=self.job.pk, lease=self.job.lease, status__in=Job.ACTIVE_STATUSES
        )

    def _renew_lease(self, **fields: object) -> bool:
        start_time, initial_done_count = self._phase_start
        step_count = self._done_count - initial_done_count
        remaining_count = max(0, self._total_count - self._done_count)
        elapsed_seconds = time.monotonic() - start_time
        return bool(
            self._filter_leased_job().update(
                status=Job.Status.RUNNING,
                lease_expires_at=timezone.now() + lifecycle.LEASE_DURATION,
                phase=self._phase_name,
                done_count=self._done_count,
                total_count=self._total_count,
                remaining_seconds=round(remaining_count * elapsed_seconds / step_count)
                if self._total_count and step_count > 0
                else None,
                **fields,
            )
        )

    def _send_heartbeats(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(HEARTBEAT_SECONDS):
            try:
                self.job.cancelling = self._filter_leased_job().filter(cancelling=True).exists()
                self._is_lease_lost = not self._renew_lease()
            except OperationalError, InterfaceError:
                connection.close()  # The next heartbeat reconnects.
        connection.close()

    @contextmanager
    def _run_heartbeat_thread(self) -> Iterator[None]:
        stop_event = threading.Event()
        thread = threading.Thread(target=self._send_heartbeats, args=[stop_event], daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join()


def run_job(job_id: int, handler: Callable[[Run], JobResult]) -> None:
    """Claim the job with `job_id`, call `handler` and store its result or error.

    Do nothing if the job is finished, or if it or another job of its kind in the project is
    running.
    """
    job = None if shutdown_event.is_set() else _claim_job(job_id)
    if job is None:
        return
    run = Run(job)
    try:
        with run._run_heartbeat_thread():
            result = handler(run)
    except _JobInterruptedError:
        run._filter_leased_job().update(
            status=Job.Status.QUEUED,
            attempt_count=job.attempt_count - 1,
            lease_expires_at=timezone.now(),
        )
    except CancelledError as cancellation:
        lifecycle.finish_job(job, Job.Status.CANCELLED, str(cancellation) or "Cancelled.")
    except SpanmillError as error:
        lifecycle.finish_job(job, Job.Status.FAILED, str(error))
    except Exception as error:
        _handle_job_error(error, job)
    else:
        run._renew_lease()
        lifecycle.finish_job(job, Job.Status.DONE, *result, on_finish=run.on_success)


def _handle_job_error(error: Exception, job: Job) -> None:
    """Mark `job` as failed, or leave it to be resumed after a database outage.

    If a full disk also prevents storing the failure, the job resumes once there is space.
    """
    if cause := describe_disk_full_error(error):
        logger.warning("Job %s failed. %s", job.pk, cause)
        lifecycle.finish_job(
            job, Job.Status.FAILED, f"{cause} Free disk space, then restart the job."
        )
    elif isinstance(error, OperationalError | InterfaceError) or is_database_unavailable(error):
        logger.warning("Job %s lost its database connection and will resume: %s", job.pk, error)
        connection.close()
    elif isinstance(error, OSError):
        lifecycle.finish_job(
            job, Job.Status.FAILED, f"A file could not be read or written: {error}"
        )
    else:
        logger.error("Job %s failed", job.pk, exc_info=error)
        lifecycle.finish_job(
            job, Job.Status.FAILED, f"An unexpected error stopped the job: {error!r}"
        )


@transaction.atomic
def _claim_job(job_id: int) -> Job | None:
    # Jobs of one kind in one project would race for the same sentences, so serialize them.
    project = lock_rows(
        Project.objects.filter(pk__in=Job.objects.filter(pk=job_id).values("project"))
    ).first()
    if project is None:
        return None
    job = lock_rows(project.jobs.all(), exclusive=True).get(pk=job_id)
    now = timezone.now()
    # Lock these jobs, so that none renews its lease between the check and the takeover.
    same_kind_jobs = project.jobs.filter(kind=job.kind, status__in=Job.ACTIVE_STATUSES)
    running_jobs = [
        other_job
        for other_job in lock_rows(same_kind_jobs, exclusive=True)
        if other_job.status == Job.Status.RUNNING and other_job.lease_expires_at >= now
    ]
    if not job.is_active or running_jobs:
        return None
    if job.attempt_count >= MAX_ATTEMPTS:
        message = f"Retry limit reached: the job's process died {MAX_ATTEMPTS} times."
        lifecycle.finish_job(job, Job.Status.FAILED, message)
        return None
    same_kind_jobs.update(lease="")  # A stalled job must not continue concurrently.
    job.status = Job.Status.RUNNING
    job.lease = secrets.token_hex(16)
    job.lease_expires_at = now + lifecycle.LEASE_DURATION
    job.attempt_count += 1
    job.phase = job.phase or "Starting"
    job.save()
    return job
