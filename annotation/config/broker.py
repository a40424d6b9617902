"""The embedded broker: kombu's SQLAlchemy transport, with fast polling and cleanup."""

import time
from typing import Any

from django.conf import settings
from filelock import FileLock
from kombu.transport import sqlalchemy
from sqlalchemy.exc import IntegrityError

POLL_INTERVAL_SECONDS = 0.2


class Channel(sqlalchemy.Channel):
    """A channel that tolerates concurrent startup and deletes delivered messages."""

    def _open(self) -> Any:
        # Processes start concurrently, and each one creates the tables.
        with FileLock(settings.HOME / "broker.lock"):
            return super()._open()

    def _get_or_create(self, queue: str) -> Any:
        try:
            return super()._get_or_create(queue)  # type: ignore[misc]
        except IntegrityError:  # Another process has just created the queue.
            self.session.rollback()
            return super()._get_or_create(queue)  # type: ignore[misc]

    def _get(self, queue: str, timeout: float | None = None, **_: Any) -> Any:
        message = super()._get(queue)
        # kombu only hides a delivered message, so the table would grow without limit.
        self.session.query(self.message_cls).filter_by(visible=False).delete()
        self.session.commit()
        return message


class Transport(sqlalchemy.Transport):
    """A transport that returns to Celery's event loop after each poll."""

    Channel = Channel

    def drain_events(self, connection: Any, timeout: float | None = None, **_: Any) -> None:
        """Poll once, ignoring `timeout`, so that Celery can acknowledge or stop promptly."""
        try:
            super().drain_events(connection, timeout=0)
        except TimeoutError:
            time.sleep(POLL_INTERVAL_SECONDS)
            raise
