"""Distinguishes a full disk or an unavailable database from a bug, for any driver."""

import errno
import sqlite3
from collections.abc import Iterator

import psycopg2

_DISK_FULL_ERRNOS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG}
# SQLite reports an exceeded quota, and a full disk under its shared-memory file, as I/O errors.
_SQLITE_DISK_FULL_CODES = (
    "SQLITE_FULL",
    "SQLITE_IOERR_WRITE",
    "SQLITE_IOERR_SHMSIZE",
    "SQLITE_IOERR_FSYNC",
)
_SQLITE_UNAVAILABLE_CODES = ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_IOERR", "SQLITE_READONLY")
_POSTGRESQL_DISK_FULL_CODE = "53100"


def describe_disk_full_error(error: BaseException) -> str | None:
    """Return a message for the user if a full disk caused `error`, or else None."""
    for cause in _iter_causes(error):
        if isinstance(cause, OSError) and cause.errno in _DISK_FULL_ERRNOS:
            return f"The disk is full, or a limit on it is reached ({cause.strerror})."
        if _get_error_code(cause) in (*_SQLITE_DISK_FULL_CODES, _POSTGRESQL_DISK_FULL_CODE):
            return "The database's disk is full, or cannot be written to."
    return None


def is_database_unavailable(error: BaseException) -> bool:
    """Return whether `error` means that the database is down or busy, so a retry may succeed."""
    return any(
        isinstance(cause, psycopg2.OperationalError | psycopg2.InterfaceError)
        or type(cause) is psycopg2.DatabaseError  # the connection was lost during a response
        or (
            isinstance(cause, sqlite3.Error)
            and _get_error_code(cause).startswith(_SQLITE_UNAVAILABLE_CODES)
        )
        for cause in _iter_causes(error)
    )


def _get_error_code(error: BaseException) -> str:
    return getattr(error, "sqlite_errorname", None) or getattr(error, "pgcode", None) or ""


def _iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield `error` and its chain of causes: cleanup after one error often raises another."""
    while error:
        yield error
        error = error.__cause__ or error.__context__
