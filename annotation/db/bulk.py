"""Bulk inserts and updates that bypass the ORM's cost for each row."""

from collections.abc import Iterable, Sequence
from io import StringIO
from itertools import batched, chain

from django.db import connection, models

from annotation.db.backend import IS_POSTGRESQL
from annotation.db.sql import execute_sql

_UPDATE_BATCH_SIZE = 500
_COPY_ESCAPES = str.maketrans({"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"})


def insert_rows(
    model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[object]]
) -> None:
    """Bulk-insert `rows` of text, numbers, booleans and None, with COPY on PostgreSQL."""
    target = f"{model._meta.db_table} ({', '.join(map(connection.ops.quote_name, columns))})"
    with connection.cursor() as cursor:
        if IS_POSTGRESQL:
            lines = "".join(["\t".join(map(_format_copy_value, row)) + "\n" for row in rows])
            if not lines:
                return
            with connection.wrap_database_errors:
                cursor.copy_expert(f"COPY {target} FROM STDIN", StringIO(lines), size=1 << 20)
        else:
            placeholders = ", ".join(["%s"] * len(columns))
            cursor.executemany(f"INSERT INTO {target} VALUES ({placeholders})", list(rows))  # type: ignore[arg-type]


def update_rows(
    model: type[models.Model], fields: Sequence[str], instances: Iterable[models.Model]
) -> None:
    """Bulk-update `fields` of `instances`, without the ORM's per-instance overhead."""
    table = model._meta.db_table
    columns = [field for field in model._meta.fields if field.name in fields]
    set_clause = ", ".join(
        f'"{field.column}" = CAST(input.column{column_number} AS {field.cast_db_type(connection)})'
        for column_number, field in enumerate(columns, start=2)
    )
    row_placeholders = f"({', '.join(['%s'] * (1 + len(columns)))})"
    rows = (
        [
            instance.pk,
            *(field.get_prep_value(getattr(instance, field.attname)) for field in columns),
        ]
        for instance in instances
    )
    for chunk in batched(rows, _UPDATE_BATCH_SIZE, strict=False):
        execute_sql(
            f"UPDATE {table} SET {set_clause} "
            f"FROM (VALUES {', '.join([row_placeholders] * len(chunk))}) AS input "
            f"WHERE {table}.id = input.column1",
            *chain.from_iterable(chunk),
        )


def _format_copy_value(value: object) -> str:
    if value is None:
        return r"\N"
    text = str(value)
    return text if "\\" not in text and text.isprintable() else text.translate(_COPY_ESCAPES)
