"""Locks that are not tied to a row."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings
from filelock import FileLock

from annotation.db.backend import IS_POSTGRESQL
from annotation.db.sql import execute_sql

_ADVISORY_LOCK_KEY = 0x5350414E


def acquire_advisory_lock(key: int) -> None:
    """Acquire the advisory lock `key` until the transaction ends. No row is locked."""
    if IS_POSTGRESQL:
        execute_sql("SELECT pg_advisory_xact_lock(%s, %s)", _ADVISORY_LOCK_KEY, key)


@contextmanager
def acquire_migration_lock() -> Iterator[None]:
    """Hold a cross-process lock, so that only one process migrates at a time."""
    if IS_POSTGRESQL:
        execute_sql("SELECT pg_advisory_lock(%s)", _ADVISORY_LOCK_KEY)
        try:
            yield
        finally:
            execute_sql("SELECT pg_advisory_unlock(%s)", _ADVISORY_LOCK_KEY)
    else:
        with FileLock(settings.HOME / "migration.lock"):
            yield
