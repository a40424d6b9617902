"""Secrets in the settings: the generated secret key and passwords in URLs."""

import os
import re
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from urllib.parse import unquote

from django.core.exceptions import ImproperlyConfigured

_PASSWORD_PATTERN = re.compile(r"://[^:/]*:(.*)@")


def load_or_create_secret(path: Path) -> str:
    """Return the secret in `path`, generating it first if the file does not exist."""
    if not path.exists():
        # os.link is atomic, so processes that start concurrently use the same key.
        with NamedTemporaryFile("w", dir=path.parent) as temporary_file, suppress(FileExistsError):
            temporary_file.write(secrets.token_urlsafe(48))
            temporary_file.flush()
            os.fsync(temporary_file.fileno())
            os.link(temporary_file.name, path)
    return path.read_text()


def read_url_variable(variable_name: str, *schemes: str) -> str:
    """Return the URL in the environment variable `variable_name`, or "" if it is unset.

    Raise ImproperlyConfigured if its scheme is not in `schemes` or its password is not
    percent-encoded. A library's own error message would include the password.
    """
    url = os.environ.get(variable_name, "")
    if url and not url.startswith(tuple(f"{scheme}://" for scheme in schemes)):
        raise ImproperlyConfigured(f"{variable_name} must begin with {schemes[0]}://.")
    if (match := _PASSWORD_PATTERN.search(url)) and re.search(r"[/?#\[\]]|[^!-~]", match[1]):
        raise ImproperlyConfigured(
            f"The password in {variable_name} contains a character that is invalid in a URL. "
            "Write it percent-encoded, such as %2F for /."
        )
    return url


def extract_passwords(url: str) -> list[str]:
    """Return the passwords in `url`, both percent-encoded and decoded."""
    encoded_passwords = _PASSWORD_PATTERN.findall(url) + re.findall(r"[?&]password=([^&]+)", url)
    return [*encoded_passwords, *map(unquote, encoded_passwords)]
