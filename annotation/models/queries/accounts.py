"""Authorizing a request. The ORM takes longer to compile these than the database to run them."""

from datetime import datetime
from typing import cast

from annotation.db.backend import to_sql_timestamp
from annotation.db.instances import fetch_first_instances
from annotation.db.sql import execute_sql
from annotation.models import Member, Project, User

_MEMBERSHIP = """
    annotation_member JOIN annotation_project ON annotation_project.id = project_id
    WHERE annotation_project.name = %s AND user_id = %s AND NOT removed
"""
_TOKEN_OWNER = """
    annotation_user JOIN annotation_apitoken ON annotation_user.id = user_id
    WHERE digest = %s AND is_active
"""
# The ORM's upsert can neither increment a column nor return the result.
_INCREMENT_COUNTER = """
    INSERT INTO annotation_ratelimitcounter (key, count, ends_at) VALUES (%s, 1, %s)
    ON CONFLICT (key) DO UPDATE SET count = annotation_ratelimitcounter.count + 1 RETURNING count
"""


def fetch_membership(user: User, project_name: str) -> Member | None:
    """Return the current membership of `user` in the project, with the project loaded."""
    instances = fetch_first_instances((Member, Project), _MEMBERSHIP, project_name, user.pk)
    if instances is None:
        return None
    member, project = instances
    member.project = project
    return cast(Member, member)


def fetch_token_owner(digest: str) -> User | None:
    """Return the active user whose API token has `digest`."""
    [user] = fetch_first_instances((User,), _TOKEN_OWNER, digest) or [None]
    return cast(User | None, user)


def increment_rate_limit_counter(key: str, ends_at: datetime) -> int:
    """Add one to the counter `key`, creating it if necessary, and return its new value."""
    [(count,)] = execute_sql(_INCREMENT_COUNTER, key, to_sql_timestamp(ends_at))
    return int(count)
