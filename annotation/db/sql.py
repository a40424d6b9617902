"""Executes plain SQL. Only `annotation.db` and `annotation.models` may use it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
from django.db import connection

from annotation.db.backend import IS_POSTGRESQL

_REPLAN_INTERVAL = 500

# SQLite allows one writer at a time, so a transaction needs no row locks.
LOCK_CLAUSE = "FOR NO KEY UPDATE" if IS_POSTGRESQL else ""
SKIP_LOCKED_CLAUSE = "FOR NO KEY UPDATE SKIP LOCKED" if IS_POSTGRESQL else ""
# SQLite uses a partial index only if the condition has the same literals as the index's.
SQL_TRUE, SQL_FALSE = ("true", "false") if IS_POSTGRESQL else ("1", "0")


@dataclass
class _PreparedStatements:
    """The prepared statements of one connection."""

    names_by_sql: dict[str, str]
    execution_count: int = 0


_statements_by_connection: WeakKeyDictionary[Any, _PreparedStatements] = WeakKeyDictionary()


def build_lock_clause(table: str) -> str:
    """Return LOCK_CLAUSE restricted to `table`, for a join."""
    return LOCK_CLAUSE and f"{LOCK_CLAUSE} OF {table}"


def execute_sql(sql: str, *params: Any) -> list[tuple[Any, ...]]:
    """Execute one statement, and return its rows, or [] if it has no result set."""
    with connection.cursor() as cursor:
        cursor.execute(sql, params)
        return cursor.fetchall() if cursor.description else []


def execute_prepared(sql: str, *params: Any) -> list[tuple[Any, ...]]:
    """Execute a frequent statement like `execute_sql`, but reuse its query plan.

    On PostgreSQL this uses a prepared statement, replanned periodically. SQLite caches plans
    itself.
    """
    if not IS_POSTGRESQL:
        return execute_sql(sql, *params)
    with connection.cursor() as cursor:
        statements = _statements_by_connection.setdefault(
            connection.connection, _PreparedStatements({})
        )
        if sql not in statements.names_by_sql:
            name = f"statement_{len(statements.names_by_sql)}"
            cursor.execute(
                f"PREPARE {name} AS " + sql % tuple(f"${index + 1}" for index in range(len(params)))
            )
            statements.names_by_sql[sql] = name
        statements.execution_count += 1
        # A plan for a small table is slow once the table has grown.
        if statements.execution_count % _REPLAN_INTERVAL == 0:
            cursor.execute("DISCARD PLANS")
        cursor.execute(
            f"EXECUTE {statements.names_by_sql[sql]}({', '.join(['%s'] * len(params))})", params
        )
        return cursor.fetchall() if cursor.description else []


def select_by_values(
    select_sql: str, from_sql: str, values: Sequence[int] | Sequence[str], *params: Any
) -> list[tuple[Any, ...]]:
    """Run `SELECT select_sql FROM from_sql` for each of `values`, and return all rows.

    `from_sql` refers to the value as `input.value`. Each value costs one index probe. With
    `IN (...)`, PostgreSQL would scan the table while its statistics are stale after a bulk insert.
    """
    if not values:
        return []
    values_json = msgspec.json.encode(values).decode()
    if not IS_POSTGRESQL:
        values_sql = "(SELECT value FROM json_each(%s)) AS input"
        return execute_sql(
            f"SELECT {select_sql} FROM {values_sql} CROSS JOIN {from_sql}", values_json, *params
        )
    value_sql = "value::bigint" if isinstance(values[0], int) else "value"
    return execute_sql(
        f"SELECT result.* FROM (SELECT {value_sql} FROM json_array_elements_text(%s)) AS input, "
        f"LATERAL (SELECT {select_sql} FROM {from_sql} OFFSET 0) AS result",
        values_json,
        *params,
    )
