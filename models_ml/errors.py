"""The exception that callers of this package must handle."""

from annotation.core.errors import SpanmillError


class ModelUnavailableError(SpanmillError):
    """A model cannot be fetched, loaded or run. Manual annotation is still possible."""


def summarize_error(error: BaseException) -> str:
    """Return the first sentence of a library's error message, which can be very long."""
    first_line = str(error).strip().partition("\n")[0]
    return first_line.partition(". ")[0].rstrip(".")[:200] or type(error).__name__
