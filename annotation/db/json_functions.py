"""The databases' JSON functions, for columns that store JSON as text."""

from typing import Any

from django.db.models import Case, F, Func, IntegerField, TextField, Value, When
from django.db.models.functions import Cast
from django.db.models.lookups import Contains
from msgspec import json


class ArrayLength(Func):
    """The length of a JSON array, or NULL for NULL."""

    function = "json_array_length"
    output_field = IntegerField()

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        template = "%(function)s((%(expressions)s)::json)"
        return self.as_sql(compiler, connection, template=template, **context)


class _LabelCount(Func):
    """Takes a JSON value and a label. `arg_joiner` is the SQL between those two arguments."""

    output_field = IntegerField()
    arg_joiner = ") WHERE key = 'label' AND type = 'text' AND atom = "
    template = "(SELECT count(*) FROM json_tree(%(expressions)s)"

    def as_postgresql(self, compiler: Any, connection: Any, **context: Any) -> Any:
        return self.as_sql(
            compiler,
            connection,
            template="jsonb_array_length(jsonb_path_query_array((%(expressions)s::text)))",
            arg_joiner=")::jsonb, 'strict $.**.label ? (@ == $name)', jsonb_build_object('name', ",
            **context,
        )


def count_label(column: str, label: str) -> Case:
    """Return an expression for the number of objects in `column`, at any depth, with `label`."""
    # Parsing is far slower than scanning, so values that lack the string are not parsed.
    may_match = Contains(Cast(column, TextField()), json.encode(label).decode())
    return Case(When(may_match, then=_LabelCount(F(column), Value(label))), default=0)
