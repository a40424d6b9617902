"""Creates a backup without blocking other users."""

import shutil
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import msgspec
from django.apps import apps
from django.core.files.storage import default_storage
from django.db.migrations.loader import MigrationLoader
from django.utils import timezone

from annotation.config.storage import sync_to_disk
from annotation.core.errors import InputError, SpanmillError
from annotation.db import dump
from annotation.db.errors import describe_disk_full_error
from annotation.workflow.backup import archive, files
from annotation.workflow.backup.archive import Manifest, ProgressCallback, TableMetadata

_MAX_COPY_PASSES = 5


def create_backup(path: Path, report_progress: ProgressCallback = lambda _: None) -> Manifest:
    """Write a backup to `path` atomically, with mode 0600, and return its manifest.

    Raise InputError if `path` exists and is not a backup, and SpanmillError if writing fails.
    """
    files.validate_backup_path(path)
    if path.exists() and not (path.is_file() and archive.is_backup(path)):
        raise InputError(f"{path} exists and is not a backup, so it will not be replaced.")
    target_path = path.resolve()
    try:
        target_path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".spanmill-", dir=target_path.parent) as staging_directory:
            temporary_path = Path(staging_directory, target_path.name)
            temporary_path.touch(mode=0o600)
            with ZipFile(temporary_path, "w", ZIP_DEFLATED, compresslevel=1) as zip_file:
                manifest = _BackupWriter(zip_file, report_progress).write()
            sync_to_disk(temporary_path)
            temporary_path.replace(target_path)
    except OSError as error:
        cause = describe_disk_full_error(error) or f"{error}."
        raise SpanmillError(f"No backup was written to {path}. {cause}") from error
    sync_to_disk(target_path.parent)
    return manifest


class _BackupWriter:
    def __init__(self, zip_file: ZipFile, report_progress: ProgressCallback) -> None:
        self._zip_file, self._report_progress = zip_file, report_progress
        self._copied_files: set[str] = set()

    def write(self) -> Manifest:
        """Write the stored files, a snapshot of the tables and the manifest.

        A file is stored before the row that references it, and deleted after that row. Copying
        files just before and just after the snapshot starts therefore captures every file in it.
        """
        for _ in range(_MAX_COPY_PASSES):
            files_before = set(files.iter_stored_files())
            if not self._copy_new_files(files_before):
                break
        with dump.open_snapshot():
            created_at, files_after = timezone.now(), set(files.iter_stored_files())
            self._copy_new_files(files_after)
            table_metadata = {
                name: self._write_table(name, model)
                for name, model in dump.get_models_by_table(apps).items()
                if not dump.is_derived(model)
            }
        manifest = Manifest(
            format=archive.FORMAT_VERSION,
            spanmill_version=version("spanmill"),
            created_at=created_at,
            migrations=dict(MigrationLoader(None).graph.leaf_nodes()),
            tables=table_metadata,
            files=sorted(self._copied_files & (files_before | files_after)),
        )
        self._zip_file.writestr(
            archive.MANIFEST_FILE_NAME, msgspec.json.format(msgspec.json.encode(manifest))
        )
        return manifest

    def _copy_new_files(self, names: set[str]) -> bool:
        """Copy the files in `names` that are not copied yet. Return whether there were any."""
        new_names = sorted(names - self._copied_files)
        for name in new_names:
            self._report_progress(f"Copying {name}")
            try:
                source = default_storage.open(name)
            except FileNotFoundError:
                continue
            member = archive.get_file_member_name(name)
            # Releases and models are already compressed.
            entry = ZipInfo(member) if name.endswith(".zip") else member
            with source, self._zip_file.open(entry, "w", force_zip64=True) as target:
                shutil.copyfileobj(source, target, archive.BUFFER_SIZE)
            self._copied_files.add(name)
        return bool(new_names)

    def _write_table(self, table_name: str, model: dump.ModelClass) -> TableMetadata:
        row_count, encoder = 0, msgspec.json.Encoder()
        with self._zip_file.open(
            archive.get_table_member_name(table_name), "w", force_zip64=True
        ) as target:
            for rows in dump.iter_table_chunks(model):
                target.write(encoder.encode_lines(rows))
                row_count += len(rows)
                self._report_progress(f"Writing {table_name}: {row_count:,} rows")
        return TableMetadata(
            list(dump.get_column_types(model)), row_count, dump.get_last_sequence_value(model)
        )
