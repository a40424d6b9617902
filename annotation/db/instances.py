"""Builds model instances from raw SQL, for the lookups that every request makes.

The ORM takes longer to compile such a query than the database takes to execute it.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, models

from annotation.db.sql import execute_prepared


def fetch_first_instances(
    model_classes: tuple[type[models.Model], ...], from_sql: str, *params: Any
) -> list[Any] | None:
    """Return an instance of each of `model_classes` from the first row of `from_sql`, or None."""
    for row in execute_prepared(
        f"SELECT {_build_select_list(model_classes)} FROM {from_sql}", *params
    ):
        values = iter(row)
        return [_build_instance(model, values) for model in model_classes]
    return None


@cache
def _build_select_list(model_classes: tuple[type[models.Model], ...]) -> str:
    fields = (field for model in model_classes for field in model._meta.concrete_fields)
    return ", ".join(f'{field.model._meta.db_table}."{field.column}"' for field in fields)


@cache
def _list_converters(model: type[models.Model]) -> list[tuple[Any, list[Any]]]:
    columns = [field.cached_col for field in model._meta.concrete_fields]
    return [
        (column, connection.ops.get_db_converters(column) + column.get_db_converters(connection))
        for column in columns
    ]


def _build_instance(model: type[models.Model], values: Iterator[Any]) -> models.Model:
    converted_values = []
    for column, converters in _list_converters(model):
        value = next(values)
        for convert in converters:
            value = convert(value, column, connection)
        converted_values.append(value)
    return model.from_db(DEFAULT_DB_ALIAS, (), converted_values)
