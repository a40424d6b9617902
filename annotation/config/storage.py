"""File storage with atomic, durable writes."""

import os
from pathlib import Path
from typing import Any

from django.core.files import File
from django.core.files.storage import FileSystemStorage

TEMPORARY_SUFFIX = ".part"


class AtomicFileStorage(FileSystemStorage):
    """Writes each file to a temporary path, then renames it. Temporary files are not listed."""

    def _save(self, name: str, content: File[Any]) -> str:
        temporary_path, path = Path(self.path(name + TEMPORARY_SUFFIX)), Path(self.path(name))
        temporary_path.unlink(missing_ok=True)
        try:
            super()._save(name + TEMPORARY_SUFFIX, content)  # type: ignore[misc]
            sync_to_disk(temporary_path)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
        sync_to_disk(path.parent)
        return name

    def delete(self, name: str) -> None:
        super().delete(name)
        super().delete(name + TEMPORARY_SUFFIX)  # A killed process may have left a temporary file.

    def listdir(self, path: str) -> tuple[list[str], list[str]]:
        directories, files = super().listdir(path)
        return directories, [name for name in files if not name.endswith(TEMPORARY_SUFFIX)]


def sync_to_disk(path: Path) -> None:
    """Call fsync on the file or directory at `path`."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
