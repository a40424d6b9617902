"""File storage helpers for backup and restore."""

from collections.abc import Iterator
from pathlib import Path

from django.conf import settings
from django.core.files.storage import default_storage

from annotation.core.errors import InputError


def iter_stored_files(directory: str = "") -> Iterator[str]:
    """Yield the name of every file under `directory` in the file storage, recursively."""
    try:
        subdirectories, file_names = default_storage.listdir(directory)
    except FileNotFoundError:
        return
    yield from (directory + name for name in file_names)
    for name in subdirectories:
        yield from iter_stored_files(f"{directory}{name}/")


def validate_backup_path(path: Path) -> None:
    """Raise InputError if `path` is inside the file storage.

    A backup there would be included in the next backup, and deleted by a restore.
    """
    if path.resolve().is_relative_to(Path(settings.MEDIA_ROOT).resolve()):
        raise InputError(
            f"Backup path {path} is inside the file storage ({settings.MEDIA_ROOT}). "
            "Use a directory outside it."
        )
