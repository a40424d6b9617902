"""Restores a backup atomically.

One transaction truncates the tables, migrates back to the backup's migrations, inserts the rows,
and migrates forward. New files are stored before the commit, and old files are deleted after it.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from hashlib import file_digest
from pathlib import Path

import msgspec
from django.apps import apps
from django.core.files import File
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.db import DataError, Error, IntegrityError, connection
from django.db.migrations.executor import MigrationExecutor
from django.utils import timezone

from annotation.core.errors import ConflictError, SpanmillError
from annotation.db import dump
from annotation.db.errors import describe_disk_full_error
from annotation.models import Job, Project, User
from annotation.workflow.backup import files
from annotation.workflow.backup.archive import (
    BackupArchive,
    Manifest,
    ProgressCallback,
    open_archive,
)

_REPLACE_HINT = "Add --replace to delete the existing data and restore the backup."


def restore_backup(
    path: Path, *, replace: bool = False, report_progress: ProgressCallback = lambda _: None
) -> Manifest:
    """Restore the backup at `path`, and return its manifest.

    Unless `replace` is set, raise ConflictError if the installation has users, projects or a
    conflicting file. Raise InputError if the backup is corrupt or too new, and SpanmillError if it
    cannot be stored.
    """
    files.validate_backup_path(path)
    with open_archive(path) as archive:
        executor = MigrationExecutor(connection)
        models = _load_historical_models(archive, executor)
        if not replace and (Project.objects.exists() or User.objects.exists()):
            raise ConflictError(f"The database already has users or projects. {_REPLACE_HINT}")
        report_progress("Checking the backup")
        archive.verify()
        existing_files, backup_files = set(files.iter_stored_files()), set(archive.manifest.files)
        changed_files = sorted(
            name for name in existing_files & backup_files if not _is_file_identical(archive, name)
        )
        if changed_files and not replace:
            raise ConflictError(
                f"Stored file {changed_files[0]} differs from the backup's copy. {_REPLACE_HINT}"
            )

        try:
            with ExitStack() as rollback_stack:
                for name in backup_files - existing_files:
                    rollback_stack.callback(default_storage.delete, name)
                _restore_files(archive, backup_files - existing_files, report_progress)
                _restore_tables(archive, executor, models, report_progress)
                rollback_stack.pop_all()
        except (OSError, Error) as error:
            cause = describe_disk_full_error(error) or " ".join(str(error).split())
            raise SpanmillError(f"Nothing was restored. {cause}") from error

        if replace:
            for name in (*(existing_files - backup_files), *changed_files):
                default_storage.delete(name)
            _restore_files(archive, changed_files, report_progress)
        return archive.manifest


def _load_historical_models(
    archive: BackupArchive, executor: MigrationExecutor
) -> dict[str, dump.ModelClass]:
    """Return the model of each table in `archive`, as of the archive's migrations."""
    manifest = archive.manifest
    migrations = list(manifest.migrations.items())
    if not all(migration in executor.loader.graph.nodes for migration in migrations):
        raise archive.build_version_error(manifest.spanmill_version)
    models_by_table = dump.get_models_by_table(executor.loader.project_state(migrations).apps)
    if not {User._meta.db_table, Project._meta.db_table} <= set(manifest.tables):
        raise archive.build_corruption_error("the user or project table is missing")
    for name, table in manifest.tables.items():
        model = models_by_table.get(name)
        if model is None or sorted(table.columns) != sorted(dump.get_column_types(model)):
            raise archive.build_corruption_error(
                f"table {name} does not match the schema of the backup's migrations"
            )
    return {name: models_by_table[name] for name in manifest.tables}


def _is_file_identical(archive: BackupArchive, name: str) -> bool:
    with archive.open_file(name) as archived_file, default_storage.open(name) as stored_file:
        archived_hash = file_digest(archived_file, "sha256")  # type: ignore[call-overload]
        return bool(archived_hash.digest() == file_digest(stored_file, "sha256").digest())


def _restore_files(
    archive: BackupArchive, names: Iterable[str], report_progress: ProgressCallback
) -> None:
    for name in sorted(names):
        report_progress(f"Storing {name}")
        with archive.open_file(name) as file:
            default_storage.save(name, File(file))


def _restore_tables(
    archive: BackupArchive,
    executor: MigrationExecutor,
    models: dict[str, dump.ModelClass],
    report_progress: ProgressCallback,
) -> None:
    migrations = list(archive.manifest.migrations.items())
    with dump.open_schema_transaction():
        dump.truncate_tables(dump.get_models_by_table(apps))
        if is_older := bool(executor.migration_plan(migrations)):
            executor.migrate(migrations)
        for name, model in models.items():
            _restore_table(archive, name, model, report_progress)
        if is_older:
            report_progress("Migrating")
            # PostgreSQL cannot alter a table with pending constraint checks
            connection.check_constraints()
            call_command("migrate", verbosity=0, skip_checks=True)
        # Revoke the leases: a process that holds one has advanced past the restored checkpoint.
        Job.objects.filter(status__in=Job.ACTIVE_STATUSES).update(
            status=Job.Status.QUEUED, lease="", attempt_count=0, lease_expires_at=timezone.now()
        )
        report_progress("Checking the references between tables")


def _restore_table(
    archive: BackupArchive,
    table_name: str,
    model: dump.ModelClass,
    report_progress: ProgressCallback,
) -> None:
    table, row_count = archive.manifest.tables[table_name], 0
    try:
        for rows in archive.iter_row_chunks(table_name):
            dump.load_rows(model, table.columns, rows)
            row_count += len(rows)
            report_progress(f"Filling {table_name}: {row_count:,} of {table.row_count:,} rows")
    except (
        DataError,
        IntegrityError,
        OverflowError,
        TypeError,
        ValueError,
        msgspec.DecodeError,
    ) as error:
        cause = " ".join(str(error).split())
        raise SpanmillError(
            f"Nothing was restored. A row of {table_name} in {archive.path} "
            f"cannot be inserted: {cause}"
        ) from error
    dump.finalize_table(model, table.last_id)
