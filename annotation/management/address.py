"""The web server's listen address and public URL."""

import os
import socket
from argparse import ArgumentParser, ArgumentTypeError
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from ipaddress import ip_address

from django.urls import reverse

from annotation.core.errors import InputError


def add_address_arguments(parser: ArgumentParser) -> None:
    """Add --host and --port to `parser`."""
    parser.add_argument(
        "--host", default="127.0.0.1", help="default 127.0.0.1; 0.0.0.0 listens on all interfaces"
    )
    parser.add_argument("--port", type=_parse_port, default=8000, help="default 8000")


def _parse_port(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65536:
        raise ArgumentTypeError(f"expected a port number from 1 to 65535, found {text!r}")
    return int(text)


@dataclass(frozen=True)
class ListenAddress:
    """A host, the IP address that it resolves to, and a port."""

    host: str
    ip: str
    port: int

    @classmethod
    def resolve_available(cls, host: str, port: int) -> ListenAddress:
        """Return the address of `host` and `port`. Raise InputError if it cannot be bound.

        Without this check, granian would silently share a port that is in use.
        """
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            with socket.create_server((host, port), family=family) as probe:
                return cls(host, probe.getsockname()[0], port)
        except OSError as error:
            reason = str(error.strerror).partition(" (")[0].lower()
            raise InputError(
                f"Cannot listen on {host} port {port}: {reason}. Choose another --port or --host."
            ) from None

    @property
    def is_wildcard(self) -> bool:
        """Whether the server listens on all interfaces."""
        return ip_address(self.ip).is_unspecified

    def export_public_url(self) -> str:
        """Return the public URL, and set SPANMILL_URL for the server processes if it is unset."""
        if not os.environ.get("SPANMILL_URL"):
            hostname = socket.gethostname() if self.is_wildcard else self.host
            hostname = f"[{hostname}]" if ":" in hostname else hostname
            os.environ["SPANMILL_URL"] = f"http://{hostname}:{self.port}"
            if self.is_wildcard:  # clients may use any host name or IP address
                os.environ.setdefault("SPANMILL_ALLOWED_HOSTS", "*")
        return os.environ["SPANMILL_URL"].rstrip("/")

    def is_healthy(self) -> bool:
        """Return whether the health endpoint at this address responds with status 200."""
        ip = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.ip, self.ip)
        try:
            with closing(HTTPConnection(ip, self.port, timeout=1)) as connection:
                connection.request("GET", reverse("health"), headers={"Host": "localhost"})
                return connection.getresponse().status == 200
        except OSError, HTTPException:
            return False
