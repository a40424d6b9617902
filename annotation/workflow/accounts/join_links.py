"""Join links: one open link per project, and one per Prolific study."""

import re
import secrets
from typing import Any

from django.conf import settings
from django.db import transaction
from django.urls import reverse
from django.utils.translation import gettext as _

from annotation.core.errors import ConflictError, InputError, NotFoundError
from annotation.models import JoinLink, Member, Project, Role, User
from annotation.workflow.accounts import auth_links, members, rate_limits
from annotation.workflow.locks import lock_and_refresh, lock_project
from annotation.workflow.projects.validation import (
    build_invalid_value_error,
    format_setting,
    validate_range,
)

Kind = JoinLink.Kind

MAX_CAPACITY = 100_000
MAX_SENTENCE_LIMIT = 100_000
STUDY_SETTINGS = ("name", "sentence_limit", "finished_code", "screened_out_code")
# Prolific substitutes these placeholders for each participant.
_PROLIFIC_QUERY_TEMPLATE = (
    "PROLIFIC_PID={{%PROLIFIC_PID%}}&STUDY_ID={{%STUDY_ID%}}&SESSION_ID={{%SESSION_ID%}}"
)


@transaction.atomic
def create_join_link(project: Project, *, kind: str, **field_values: Any) -> JoinLink:
    """Create a join link of `kind`.

    `field_values` are `enabled`, `capacity` and, for Prolific, the STUDY_SETTINGS. Raise InputError
    if one is invalid, and ConflictError if the project already has an open link.
    """
    if kind == Kind.OPEN and lock_project(project).join_links.filter(kind=kind).exists():
        raise ConflictError(f"Project {project} already has an open link. Change or replace it.")
    link = JoinLink(project=project, kind=Kind(kind), secret=_generate_secret(), **field_values)
    _validate_join_link(link)
    link.save()
    return link


def update_join_link(link: JoinLink, **field_values: Any) -> None:
    """Validate and save `field_values`. A new `sentence_limit` applies only to new members.

    Raise InputError if a value is invalid.
    """
    for field_name, value in field_values.items():
        setattr(link, field_name, value)
    _validate_join_link(link)
    link.save(update_fields=list(field_values))


def rotate_join_secret(link: JoinLink) -> None:
    """Give `link` a new secret, which invalidates its URL. Existing members are unaffected."""
    update_join_link(link, secret=_generate_secret())


def build_join_url(link: JoinLink) -> str:
    """Return the public URL of `link`, with Prolific's placeholders for a study."""
    url = settings.PUBLIC_URL + reverse("join", args=[link.secret])
    return f"{url}?{_PROLIFIC_QUERY_TEMPLATE}" if link.kind == Kind.PROLIFIC else url


def get_join_link(project: Project, link_id: int) -> JoinLink:
    """Return the project's join link `link_id`, or raise NotFoundError."""
    try:
        return project.join_links.get(pk=link_id)
    except JoinLink.DoesNotExist:
        raise NotFoundError(f"Join link {link_id} not found in project {project}.") from None


def get_join_link_by_secret(secret: str) -> JoinLink:
    """Return the join link with `secret`, or raise NotFoundError."""
    matches = JoinLink.objects.select_related("project").filter(secret=secret)
    if not secret.isprintable() or (link := matches.first()) is None:
        raise _build_link_closed_error()
    return link


@transaction.atomic
def join_project(link: JoinLink, user: User) -> Member:
    """Add `user` as a worker through the open `link`, or return the existing membership.

    An unsaved `user` is registered.
    """
    members.reject_prolific_user(user)
    if member := find_membership(link.project, user):
        return member
    reserve_slot(link)
    if user.pk is None:
        auth_links.register_user(user)
    return members.add_member(link.project, user, Role.WORKER)


def find_membership(project: Project, user: User) -> Member | None:
    """Return the membership of `user`, or None.

    Raise ConflictError if the user was removed: a join link does not readmit them.
    """
    member = project.members.filter(user=user).first() if user.pk else None
    if member and member.removed:
        raise ConflictError(_("You were removed from this project, and cannot join it again."))
    return member


def check_capacity(link: JoinLink) -> None:
    """Check that `link` can admit another member.

    Raise NotFoundError if it is disabled, ConflictError if it is full, and RateLimitError if it has
    reached its join rate limit.
    """
    if not link.enabled:
        raise _build_link_closed_error()
    if link.joined_count >= link.capacity:
        raise ConflictError(_("All the places have been taken."))
    rate_limits.JOIN_LIMIT.check((link.kind, link.pk))


def reserve_slot(link: JoinLink) -> None:
    """Lock `link`, check its capacity and increment `joined_count`.

    The caller must be in a transaction.
    """
    lock_and_refresh(link)
    check_capacity(link)
    rate_limits.JOIN_LIMIT.consume((link.kind, link.pk))
    link.joined_count += 1
    link.save(update_fields=["joined_count"])


def _validate_join_link(link: JoinLink) -> None:
    validate_range("capacity", link.capacity, 1, MAX_CAPACITY)
    if link.kind == Kind.PROLIFIC:
        _validate_study_settings(link)
        return
    for setting in STUDY_SETTINGS:
        if getattr(link, setting):
            raise InputError(f"Only a Prolific study's link accepts {format_setting(setting)}.")


def _validate_study_settings(link: JoinLink) -> None:
    if not link.name.strip():
        raise InputError(f"A Prolific study's link requires {format_setting('name')}.")
    if link.sentence_limit is None:
        raise InputError(f"A Prolific study's link requires {format_setting('sentence_limit')}.")
    validate_range("sentence_limit", link.sentence_limit, 1, MAX_SENTENCE_LIMIT)
    for setting in ("finished_code", "screened_out_code"):
        code = getattr(link, setting)
        if not re.fullmatch(r"[\w-]{1,64}", code, re.ASCII):
            expected = "a code of letters and digits, such as C1A2B3C4, without its URL"
            raise build_invalid_value_error(setting, expected, repr(code[:80]))
    if link.finished_code.upper() == link.screened_out_code.upper():
        raise InputError(
            f"The two completion codes are both {link.finished_code!r}. They must differ, "
            "or a screened-out participant could submit the study as finished."
        )


def _generate_secret() -> str:
    return secrets.token_urlsafe(18)


def _build_link_closed_error() -> NotFoundError:
    return NotFoundError(_("This link is closed. Ask whoever gave it to you."))
