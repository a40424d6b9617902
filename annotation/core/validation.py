"""Detects values that a database can neither store nor accept in a query."""

from collections.abc import Iterator

_INT64_RANGE = range(-(2**63), 2**63)


def iter_unstorable_value_errors(value: object, field_path: str = "") -> Iterator[str]:
    """Yield a message with the field path for each NUL string or oversized integer in `value`."""
    if isinstance(value, dict):
        for key, child in value.items():
            yield from iter_unstorable_value_errors(key, field_path)
            yield from iter_unstorable_value_errors(
                child, f"{field_path}.{key}" if field_path else key
            )
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from iter_unstorable_value_errors(child, f"{field_path}[{index}]")
    elif isinstance(value, str) and "\0" in value:
        yield f"{field_path or 'The body'} contains a NUL character."
    elif isinstance(value, int) and value not in _INT64_RANGE:
        yield f"{field_path or 'The body'} is outside the 64-bit integer range."
