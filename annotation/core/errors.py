"""User-facing exceptions, and references to parameters in their messages."""

import re
from collections.abc import Callable

_PARAMETER_REFERENCE = re.compile(r"parameter `(\w+)(?:=([^`]*))?`")


class SpanmillError(Exception):
    """Base class of the errors that a user can understand and act on."""

    status_code = 400  # The HTTP status code.


class InputError(SpanmillError):
    """The input is invalid. The message names the cause and its location."""


class ConflictError(SpanmillError):
    """The request is valid, but conflicts with the current state."""

    status_code = 409


class NotFoundError(SpanmillError):
    """The object does not exist, or the user is not allowed to know that it exists."""

    status_code = 404


class ForbiddenError(SpanmillError):
    """The user's role does not permit the action."""

    status_code = 403


class RateLimitError(SpanmillError):
    """A rate limit is exceeded. The request can be retried after `retry_after_seconds`."""

    status_code = 429

    def __init__(self, message: str, retry_after_seconds: int) -> None:
        super().__init__(message)
        self.retry_after_seconds = retry_after_seconds


def format_parameter(name: str, value: object = None) -> str:
    """Refer to the API parameter `name` in a message, optionally with the `value` to give it.

    Pages and commands replace the reference with their own name for the parameter.
    """
    return f"parameter `{name}`" if value is None else f"parameter `{name}={value}`"


def replace_parameters(message: str, format_name: Callable[[str, str | None], str]) -> str:
    """Replace each `format_parameter` reference in `message` with `format_name(name, value)`."""
    return _PARAMETER_REFERENCE.sub(lambda match: format_name(match[1], match[2]), message)
