"""Converts exceptions to responses of the form `{"detail": MESSAGE}`."""

from collections.abc import Iterator
from typing import Any

from rest_framework.exceptions import ValidationError
from rest_framework.response import Response
from rest_framework.views import exception_handler

from annotation.core.errors import SpanmillError


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    """Return the response for `error`, or None if it is unexpected. DRF's exception handler."""
    if isinstance(error, SpanmillError):
        return Response({"detail": str(error)}, status=error.status_code)
    if isinstance(error, ValidationError):
        return Response({"detail": " ".join(_iter_messages(error.detail, ""))}, status=400)
    return exception_handler(error, context)


def _iter_messages(detail: Any, field_path: str) -> Iterator[str]:
    """Flatten DRF's nested error `detail`, prefixing each message with its field path."""
    if isinstance(detail, dict):
        for name, child in detail.items():
            child_path = field_path if name == "non_field_errors" else f"{field_path}.{name}"
            yield from _iter_messages(child, child_path)
    elif isinstance(detail, list):
        for index, child in enumerate(detail):
            yield from _iter_messages(
                child, field_path if isinstance(child, str) else f"{field_path}[{index}]"
            )
    else:
        yield f"{field_path.lstrip('.')}: {detail}" if field_path else str(detail)
