"""Releases: finished exports, each an immutable numbered zip file with a checksum."""

from hashlib import file_digest
from typing import IO

from django.core.files.storage import default_storage
from django.db.models import Max, QuerySet

from annotation.core.errors import ConflictError, NotFoundError
from annotation.models import Job, Project, Release


def list_releases(project: Project) -> QuerySet[Release]:
    """Return the project's releases, newest first."""
    return project.releases.order_by("-number")


def compute_next_release_number(project: Project) -> int:
    """Return the number for the running export. A project's exports run serially."""
    last_number: int = project.releases.aggregate(last=Max("number", default=0))["last"]
    return last_number + 1


def get_release(project: Project, number: int) -> Release:
    """Return the project's release `number`, or raise NotFoundError."""
    try:
        return project.releases.get(number=number)
    except Release.DoesNotExist:
        raise NotFoundError(f"Project {project} has no release {number}.") from None


def get_job_release(job: Job) -> Release:
    """Return the release that `job` created. Raise NotFoundError unless it is a finished export."""
    try:
        return Release.objects.get(job=job)
    except Release.DoesNotExist:
        raise NotFoundError(f"Job {job.pk} is not a finished export.") from None


def compute_checksum(file: IO[bytes]) -> str:
    """Return the SHA-256 hex digest of `file`, and rewind it."""
    file.seek(0)
    digest: str = file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
    file.seek(0)
    return digest


def open_release_zip(release: Release) -> tuple[str, IO[bytes]]:
    """Return the download filename and the open zip file of `release`.

    Raise NotFoundError if the file is missing, and ConflictError if its checksum differs.
    """
    try:
        file = default_storage.open(release.path)
    except FileNotFoundError:
        raise NotFoundError(
            f"The archive of release {release.number} is not in the file storage. Export again."
        ) from None
    if (checksum := compute_checksum(file)) != release.sha256:
        file.close()
        raise ConflictError(
            f"Checksum mismatch in release {release.number}: expected SHA-256 {release.sha256}, "
            f"found {checksum}. Restore {release.path} from a backup, or export again."
        )
    return f"{release.project.name}-release-{release.number}-{release.format}.zip", file
