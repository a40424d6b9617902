"""The local cache of extracted trained models. The archives are in the file storage."""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from zipfile import ZipFile

from django.conf import settings
from django.core.files import File
from django.core.files.storage import default_storage
from django.db.models import Max, Q

from annotation.core.errors import NotFoundError
from annotation.models import Job, ModelVersion
from annotation.workflow.jobs.payloads import decode_checkpoint, decode_params
from annotation.workflow.training.activation import format_archive_path
from annotation.workflow.training.payloads import TrainingCheckpoint, TrainingParams

_GRACE_SECONDS = 600  # Another process may still be reading a model that was just replaced.


def create_model_directory(archive: str) -> Path:
    """Create and return an empty output directory for the model `archive`."""
    directory: Path = settings.TRAINED_MODELS / archive
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    return directory


def ensure_checkpoint_directory(job: Job) -> Path:
    """Return the directory for the training checkpoints of `job`, creating it if needed."""
    directory: Path = settings.TRAINED_MODELS / decode_params(job, TrainingParams).training_id
    directory.mkdir(parents=True, exist_ok=True)
    return directory


def upload_model(directory: Path) -> None:
    """Zip the files in `directory` and save the archive in the file storage."""
    # A crashed attempt may have left a file.
    default_storage.delete(format_archive_path(directory.name))
    with TemporaryFile(dir=directory.parent) as file:
        with ZipFile(file, "w") as archive:  # Uncompressed: weights do not compress.
            for path in sorted(filter(Path.is_file, directory.iterdir())):
                archive.write(path, path.name)
        default_storage.save(format_archive_path(directory.name), File(file))


def ensure_model_directory(version: ModelVersion) -> Path:
    """Return the local directory of `version`, extracting its archive if necessary.

    Raise NotFoundError if the archive is missing from the file storage.
    """
    directory: Path = settings.TRAINED_MODELS / version.archive
    if not directory.is_dir():
        if not default_storage.exists(format_archive_path(version.archive)):
            raise NotFoundError(
                f"The files of model {version} are missing from the file storage. "
                "On the models page, use another version or stop using this one."
            )
        directory.parent.mkdir(parents=True, exist_ok=True)
        temporary_directory = Path(mkdtemp(dir=directory.parent))
        with (
            default_storage.open(format_archive_path(version.archive)) as file,
            ZipFile(file) as archive,
        ):
            archive.extractall(temporary_directory)
        try:
            temporary_directory.rename(directory)
        except OSError:  # Another process extracted it first.
            shutil.rmtree(temporary_directory)
    directory.touch()
    return directory


def delete_unused_directories() -> None:
    """Delete the directories that no active model or resumable training job needs."""
    training_jobs = Job.objects.filter(kind__in=[Job.Kind.TRAIN_CRF, Job.Kind.TRAIN])
    last_job_ids = (
        training_jobs.filter(kind=Job.Kind.TRAIN).values("project").annotate(last=Max("pk"))
    )
    resumable_jobs = training_jobs.filter(
        Q(status__in=Job.ACTIVE_STATUSES) | Q(pk__in=last_job_ids.values("last"))
    )
    required_names = set(ModelVersion.objects.filter(in_use=True).values_list("archive", flat=True))
    for job in resumable_jobs.exclude(status=Job.Status.DONE):
        required_names.add(decode_params(job, TrainingParams).training_id)
        required_names.add(decode_checkpoint(job, TrainingCheckpoint).archive)
    for directory in settings.TRAINED_MODELS.glob("*/"):
        if (
            directory.name not in required_names
            and directory.stat().st_mtime < time.time() - _GRACE_SECONDS
        ):
            shutil.rmtree(directory, ignore_errors=True)
