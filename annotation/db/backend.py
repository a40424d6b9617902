"""The database backend in use, and its connection settings."""

from datetime import datetime
from typing import Any

from django.db import connection

IS_POSTGRESQL = connection.vendor == "postgresql"


def configure_connection(connection: Any, **signal_kwargs: Any) -> None:
    """Tune a new PostgreSQL connection for short, indexed queries.

    The defaults assume analytical queries on a spinning disk, and choose sequential scans for
    paginated ones.
    """
    if IS_POSTGRESQL:
        with connection.cursor() as cursor:
            cursor.execute(
                "SET random_page_cost = 1.1; SET jit = off; "
                "SET max_parallel_workers_per_gather = 0; SET work_mem = '32MB'"
            )


def to_sql_timestamp(value: datetime) -> object:
    """Convert `value` to a parameter for raw SQL."""
    return connection.ops.adapt_datetimefield_value(value)
