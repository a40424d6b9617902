"""Rate limits. Counters are in the database, so all processes and hosts share them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from django.db import transaction
from django.db.models import F
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from annotation.core.errors import NotFoundError, RateLimitError
from annotation.models import RateLimitCounter
from annotation.models.queries.accounts import increment_rate_limit_counter


@dataclass
class RateLimit:
    """A fixed-window limit of `max_count` events per `window_seconds` for each client."""

    name: str
    max_count: int
    window_seconds: int
    message: str = gettext_noop("Too many attempts. Try again in a few minutes.")

    def check(self, client_key: object) -> None:
        """Raise RateLimitError if `client_key` has reached the limit. Count nothing."""
        key, ends_at = self._compute_window(client_key)
        if RateLimitCounter.objects.filter(key=key, count__gte=self.max_count).exists():
            raise self._build_error(ends_at)

    def consume(self, client_key: object) -> str:
        """Count one event for `client_key` and return the counter's key.

        Raise RateLimitError if the event exceeds the limit.
        """
        key, ends_at = self._compute_window(client_key)
        if increment_rate_limit_counter(key, ends_at) > self.max_count:
            raise self._build_error(ends_at)
        return key

    def _compute_window(self, client_key: object) -> tuple[str, datetime]:
        window_index = int(timezone.now().timestamp()) // self.window_seconds
        end_timestamp = (window_index + 1) * self.window_seconds
        # Use an HMAC, because users sometimes type their password in the username field.
        key = salted_hmac(
            self.name, ascii((client_key, end_timestamp)), algorithm="sha256"
        ).hexdigest()
        return key, datetime.fromtimestamp(end_timestamp, UTC)

    def _build_error(self, ends_at: datetime) -> RateLimitError:
        retry_seconds = int((ends_at - timezone.now()).total_seconds()) + 1
        return RateLimitError(_(self.message), max(retry_seconds, 1))


# Limits on failed logins. Many workers may share one IP address, so its limit is high.
CLIENT_LOGIN_LIMIT = RateLimit("guesser", 10, 300)
USERNAME_LOGIN_LIMIT = RateLimit("name", 50, 300)
ADDRESS_LOGIN_LIMIT = RateLimit("address", 1000, 300)

UNKNOWN_LINK_LIMIT = RateLimit("unknown links", 600, 60)
JOIN_LIMIT = RateLimit(  # Per link; a study fills within minutes.
    "newcomers", 600, 60, gettext_noop("Many people are joining just now. Try again in a minute.")
)


@contextmanager
def throttle_login_attempts(name: str, *, address: str = "", browser: str = "") -> Iterator[None]:
    """Rate-limit the password check in the block, which must raise on a wrong password.

    `browser` identifies a browser that has already authenticated as this user. It has a separate
    counter, which other clients cannot exhaust.
    """
    shared_limits = [
        (CLIENT_LOGIN_LIMIT, (name, address)),
        (USERNAME_LOGIN_LIMIT, name),
        (ADDRESS_LOGIN_LIMIT, address),
    ]
    # Count before the check, or concurrent attempts would all pass.
    # The transaction rolls back the counts of a rejected attempt.
    with transaction.atomic():
        keys = (
            [CLIENT_LOGIN_LIMIT.consume(browser)]
            if browser
            else [limit.consume(client_key) for limit, client_key in shared_limits]
        )
    yield
    for key in keys:  # One row per statement, so that no lock is held while waiting for another.
        RateLimitCounter.objects.filter(key=key).update(count=F("count") - 1)


@contextmanager
def throttle_link_lookups(address: str) -> Iterator[None]:
    """Rate-limit the link lookup in the block. Only a NotFoundError is counted."""
    UNKNOWN_LINK_LIMIT.check(address)
    try:
        yield
    except NotFoundError:
        UNKNOWN_LINK_LIMIT.consume(address)
        raise


def delete_expired_counters() -> None:
    """Delete the counters whose window has ended."""
    expired_counters = RateLimitCounter.objects.filter(ends_at__lt=timezone.now())
    if expired_counters.exists():  # On SQLite, even a DELETE of no rows waits for the write lock.
        expired_counters.delete()
