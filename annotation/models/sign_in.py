"""Session and authentication backends that use one raw query, since every request needs both."""

from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.contrib.sessions.backends import db
from django.utils import timezone

from annotation.db import instances
from annotation.db.backend import to_sql_timestamp
from annotation.db.sql import execute_prepared
from annotation.models import User

_SESSION_SQL = "SELECT session_data FROM django_session WHERE session_key = %s AND expire_date > %s"


class SessionStore(db.SessionStore):
    """Database sessions, loaded with a prepared statement."""

    def load(self) -> dict[str, Any]:
        session_rows = execute_prepared(
            _SESSION_SQL, self.session_key, to_sql_timestamp(timezone.now())
        )
        return self.decode(session_rows[0][0]) if session_rows else super().load()


class Backend(ModelBackend):
    """Django's model backend, which loads the user with a prepared statement."""

    def get_user(self, user_id: Any) -> User | None:
        users = instances.fetch_first_instances(
            (User,), "annotation_user WHERE id = %s AND is_active", user_id
        )
        return users[0] if users else None
