"""Redacts secrets from log output, including that of third-party libraries."""

import logging
import re
import sys
import traceback
from types import TracebackType

from django.conf import settings

_REDACTED = "[hidden]"
_MIN_SECRET_LENGTH = 8  # A shorter secret would match inside ordinary words.
_TOKEN_PATTERN = re.compile(
    r"""
      (?:(?<=/link/)|(?<=/join/)|(?<=%2Flink%2F)|(?<=%2Fjoin%2F)) [\w-]+
    | (?<=spanmill_) [\w-]{43}
    """,
    re.VERBOSE,
)
_URL_PASSWORD_PATTERN = re.compile(r"(://[^\s:/@]*:)[^\s/]+(?=@)")


def redact_secrets(text: str) -> str:
    """Redact link secrets, API tokens, URL passwords and `settings.SECRETS` from `text`."""
    for secret in settings.SECRETS:
        if len(secret) >= _MIN_SECRET_LENGTH:
            text = text.replace(secret, _REDACTED)
    return _TOKEN_PATTERN.sub(_REDACTED, _URL_PASSWORD_PATTERN.sub(rf"\1{_REDACTED}", text))


class RedactingFormatter(logging.Formatter):
    """A log formatter that redacts secrets."""

    def format(self, record: logging.LogRecord) -> str:
        return redact_secrets(super().format(record))


def report_crash(
    error_type: type[BaseException], error: BaseException, error_traceback: TracebackType | None
) -> None:
    """Write a redacted traceback to stderr. Use as `sys.excepthook`."""
    sys.stderr.write(
        redact_secrets("".join(traceback.format_exception(error_type, error, error_traceback)))
    )
