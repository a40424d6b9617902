"""Simulates a full disk without root privileges."""

import resource
from contextlib import contextmanager

from django.db import connection

from annotation.db.sql import execute_sql


@contextmanager
def limit_file_size(max_bytes):
    """Make the kernel reject this process's writes beyond `max_bytes` into any file."""
    previous_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limits)


@contextmanager
def simulate_full_database(table):
    """Stop SQLite's file from growing, or make PostgreSQL inserts into `table` fail."""
    if connection.vendor == "sqlite":
        execute_sql("VACUUM")  # removes the free pages
        execute_sql("PRAGMA max_page_count = 1")  # clamped to the current page count
        cleanup_sql = "PRAGMA max_page_count = 1000000000"
    else:
        execute_sql(
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN RAISE disk_full; END'"
        )
        execute_sql(f"CREATE TRIGGER no_room BEFORE INSERT ON {table} EXECUTE FUNCTION no_room()")
        cleanup_sql = "DROP FUNCTION no_room CASCADE"
    try:
        yield
    finally:
        execute_sql(cleanup_sql)
