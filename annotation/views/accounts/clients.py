"""Identification of unauthenticated clients for rate limiting."""

import secrets
from datetime import timedelta
from ipaddress import IPv6Address, IPv6Network, ip_address

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase

_BROWSER_COOKIE_NAME = "browser"
_BROWSER_COOKIE_MAX_AGE = timedelta(days=365)


def get_client_address(request: HttpRequest) -> str:
    """Return the client's IP address or IPv6 /64 network, or "" if it is invalid.

    Each proxy appends its client to X-Forwarded-For. Only the last `settings.PROXIES` entries are
    trusted, because the client can forge earlier ones.
    """
    forwarded_hops = request.headers.get("X-Forwarded-For", "").split(",")
    hops = [*filter(None, map(str.strip, forwarded_hops)), request.META.get("REMOTE_ADDR", "")]
    hop = hops[max(len(hops) - 1 - settings.PROXIES, 0)]
    if hop.startswith("[") or hop.count(":") == 1:  # Some proxies append the port.
        hop = hop[1:].partition("]")[0] if hop.startswith("[") else hop.partition(":")[0]
    try:
        address = ip_address(hop)
    except ValueError:
        return ""
    if isinstance(address, IPv6Address):  # One subscriber controls an entire /64.
        return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))
    return str(address)


def get_browser_id(request: HttpRequest, username: str) -> str:
    """Return the browser's id if `username` has signed in with it, otherwise ""."""
    return (
        request.get_signed_cookie(
            _BROWSER_COOKIE_NAME, "", salt=username, max_age=_BROWSER_COOKIE_MAX_AGE
        )
        or ""
    )


def set_browser_cookie(response: HttpResponseBase, username: str) -> None:
    """Set a cookie with a random browser id, signed with `username` as the salt."""
    response.set_signed_cookie(
        _BROWSER_COOKIE_NAME,
        secrets.token_hex(16),
        salt=username,
        max_age=_BROWSER_COOKIE_MAX_AGE,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
