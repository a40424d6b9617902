"""Dumps and loads whole tables as values that are portable between the two databases."""

from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from math import isfinite
from typing import Any

from django.apps.registry import Apps
from django.core.management.color import no_style
from django.db import connection, models, transaction

from annotation.db.backend import IS_POSTGRESQL, to_sql_timestamp
from annotation.db.bulk import insert_rows
from annotation.db.sql import execute_sql

ModelClass = type[models.Model]
Row = Sequence[Any]

_FETCH_BATCH_SIZE = 2_000

# Field type -> functions that encode a value for JSON and decode it.
_ENCODE, _DECODE = 0, 1
_CODECS: dict[str, tuple[Callable[[Any], object], Callable[[Any], object]]] = {
    "BinaryField": (
        lambda data: b64encode(data).decode(),
        lambda text: rf"\x{b64decode(text).hex()}" if IS_POSTGRESQL else b64decode(text),
    ),
    "DateTimeField": (
        lambda value: value.replace(tzinfo=value.tzinfo or UTC).isoformat(),
        lambda text: to_sql_timestamp(datetime.fromisoformat(text)),
    ),
    "FloatField": (lambda number: number if isfinite(number) else str(number), float),
}


def get_models_by_table(registry: Apps) -> dict[str, ModelClass]:
    """Return the managed, concrete models of `registry` by table name."""
    model_classes = registry.get_models(include_auto_created=True)
    return {
        model._meta.db_table: model
        for model in model_classes
        if model._meta.managed and not model._meta.proxy
    }


def is_derived(model: ModelClass) -> bool:
    """Return whether `model` sets `derived = True`: its rows can be rebuilt from other tables."""
    return getattr(model, "derived", False)


def get_column_types(model: ModelClass) -> dict[str, str]:
    """Return the internal field type of each column of `model`, by column name."""
    fields = model._meta.local_concrete_fields
    return {str(field.column): field.get_internal_type() for field in fields}


@contextmanager
def open_snapshot() -> Iterator[None]:
    """Open a read transaction with a consistent snapshot, which blocks no writer."""
    if IS_POSTGRESQL:
        with transaction.atomic():
            execute_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
            execute_sql("SELECT 1")  # the first read establishes the snapshot
            yield
    else:
        execute_sql("BEGIN DEFERRED")  # transaction.atomic() would acquire the write lock
        try:
            execute_sql("SELECT count(*) FROM sqlite_master")
            yield
        finally:
            connection.connection.rollback()


@contextmanager
def open_schema_transaction() -> Iterator[None]:
    """Open a transaction in which migrations can run. Foreign keys are checked at its end."""
    with connection.constraint_checks_disabled(), transaction.atomic():
        yield
        connection.check_constraints()


def iter_table_chunks(model: ModelClass) -> Iterator[Sequence[Row]]:
    """Yield the encoded rows of `model` in chunks, in the column order of `get_column_types`."""
    quote_name, column_names = connection.ops.quote_name, list(get_column_types(model))
    columns = ", ".join(map(quote_name, column_names))
    primary_key = ", ".join(quote_name(str(field.column)) for field in model._meta.pk_fields)
    table = quote_name(model._meta.db_table)
    with connection.chunked_cursor() as cursor:
        cursor.execute(f"SELECT {columns} FROM {table} ORDER BY {primary_key}")
        while rows := cursor.fetchmany(_FETCH_BATCH_SIZE):
            yield _convert_rows(model, column_names, list(map(list, rows)), _ENCODE)


def load_rows(model: ModelClass, column_names: Sequence[str], rows: list[list[Any]]) -> None:
    """Insert `rows` that `iter_table_chunks` produced on either database."""
    insert_rows(model, column_names, _convert_rows(model, column_names, rows, _DECODE))


def _convert_rows(
    model: ModelClass, column_names: Sequence[str], rows: list[list[Any]], direction: int
) -> list[Any]:
    column_types = get_column_types(model)
    for index, name in enumerate(column_names):
        if codec := _CODECS.get(column_types[name]):
            for row in rows:
                if row[index] is not None:
                    row[index] = codec[direction](row[index])
    return rows


def truncate_tables(models_by_table: dict[str, ModelClass]) -> None:
    """Delete every row of the tables, and reset their sequences."""
    # Derived tables go last, because deleting from the others fires triggers that write to them.
    table_names = sorted(models_by_table, key=lambda name: is_derived(models_by_table[name]))
    for statement in connection.ops.sql_flush(no_style(), table_names, reset_sequences=True):
        execute_sql(statement)


def get_last_sequence_value(model: ModelClass) -> int | None:
    """Return the highest id ever allocated for `model`, or None.

    Its row may be deleted while other rows still use the id as a position.
    """
    if not (auto_field := model._meta.auto_field):
        return None
    if IS_POSTGRESQL:
        sql = "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s)::regclass)"
        [(last_value,)] = execute_sql(sql, model._meta.db_table, auto_field.column)
    else:
        sql = "SELECT max(seq) FROM sqlite_sequence WHERE name = %s"
        [(last_value,)] = execute_sql(sql, model._meta.db_table)
    return last_value or None


def finalize_table(model: ModelClass, last_id: int | None) -> None:
    """Advance the id sequence past `last_id` and every row, and update planner statistics."""
    table = model._meta.db_table
    if auto_field := model._meta.auto_field:
        [(max_id,)] = execute_sql(f'SELECT max("{auto_field.column}") FROM "{table}"')
        if (last_id := max(last_id or 0, max_id or 0)) and IS_POSTGRESQL:
            execute_sql(
                "SELECT setval(pg_get_serial_sequence(%s, %s), %s)",
                table,
                auto_field.column,
                last_id,
            )
        elif last_id:
            execute_sql("DELETE FROM sqlite_sequence WHERE name = %s", table)
            execute_sql("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", table, last_id)
    if IS_POSTGRESQL:
        execute_sql(f'ANALYZE "{table}"')
