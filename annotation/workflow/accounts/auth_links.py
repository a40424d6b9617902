"""Authentication links for setup, invitation, sign-in and password reset.

A lookup never consumes a link, because mail and chat clients fetch links to preview them.
"""

import secrets
from datetime import timedelta

from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX, make_password
from django.db import IntegrityError, transaction
from django.db.models import F, QuerySet
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext

from annotation.core.errors import ConflictError, ForbiddenError, NotFoundError
from annotation.models import AuthLink, Member, Project, Role, User
from annotation.workflow.accounts import members, rate_limits
from annotation.workflow.accounts.api_tokens import hash_secret
from annotation.workflow.projects.validation import validate_range

ONE_TIME_LINK_LIFETIME = timedelta(days=1)
MAX_INVITATION_USES = 100_000
MAX_INVITATION_DAYS = 365


def needs_setup() -> bool:
    """Return whether no active site admin has a usable password."""
    admins = User.objects.filter(is_superuser=True, is_active=True).exclude(password="")
    return not admins.exclude(password__startswith=UNUSABLE_PASSWORD_PREFIX).exists()


def issue_setup_link() -> str | None:
    """Return the path of a new link that creates a site admin, or None if one exists."""
    return _issue_link(AuthLink.Kind.SETUP, ONE_TIME_LINK_LIFETIME)[1] if needs_setup() else None


def get_active_user(username: str | None) -> User:
    """Return the active user called `username`, by default the first site admin.

    Raise NotFoundError if there is none.
    """
    users = User.objects.filter(is_active=True).order_by("pk")
    candidates = users.filter(username=username) if username else users.filter(is_superuser=True)
    if (user := candidates.first()) is None:
        raise NotFoundError(f"There is no user named {username}.")
    return user


def issue_sign_in_link(user: User) -> str:
    """Return the path of a new one-time sign-in link for `user`.

    The link grants access to all of the user's projects, so never give it to a project admin.
    """
    return _issue_link(AuthLink.Kind.SIGN_IN, ONE_TIME_LINK_LIFETIME, user=user)[1]


def issue_reset_link(user: User | None, *, actor: User | None = None) -> str:
    """Return the path of a new password reset link, and revoke earlier ones.

    `actor` is None for a management command. Raise ConflictError if `user` has no password, and
    ForbiddenError if `actor` may not reset it.
    """
    if user is None or user.prolific_id:
        raise ConflictError("Cannot reset the password: Prolific and imported workers have none.")
    if denial_reason := actor and _find_reset_denial_reason(user, actor):
        raise ForbiddenError(denial_reason)
    user.auth_links.filter(kind=AuthLink.Kind.RESET).delete()
    return _issue_link(AuthLink.Kind.RESET, ONE_TIME_LINK_LIFETIME, user=user, issuer=actor)[1]


def create_invitation(
    actor: Member, *, role: str, uses: int = 1, days: int = 7
) -> tuple[AuthLink, str]:
    """Create an invitation and return it with its path, which cannot be retrieved later.

    It admits `uses` members within `days` days. Raise InputError if either is out of range.
    """
    validate_range("uses", uses, 1, MAX_INVITATION_USES)
    validate_range("days", days, 1, MAX_INVITATION_DAYS)
    fields = {
        "project": actor.project,
        "user": actor.user,
        "role": Role(role),
        "remaining_use_count": uses,
    }
    return _issue_link(AuthLink.Kind.INVITE, timedelta(days=days), **fields)


def list_invitations(project: Project) -> QuerySet[AuthLink]:
    """Return the project's valid invitations, newest first."""
    return _filter_valid_links().filter(project=project).order_by("-pk")


def revoke_invitation(project: Project, link_id: int) -> None:
    """Delete an invitation. Raise NotFoundError if the project has no `link_id`."""
    deleted_count, _ = project.auth_links.filter(pk=link_id).delete()
    if not deleted_count:
        raise NotFoundError(f"Invitation {link_id} not found in project {project}.")


def get_link(secret: str) -> AuthLink:
    """Return the valid link with `secret`. Raise NotFoundError if there is none."""
    link = (
        _filter_valid_links()
        .select_related("project", "user")
        .filter(digest=hash_secret(secret))
        .first()
    )
    if link is None or (link.kind == AuthLink.Kind.SETUP and not needs_setup()):
        raise _build_invalid_link_error()
    # The permissions of the user or the issuer may have changed since the link was issued.
    if link.user and link.issuer and _find_reset_denial_reason(link.user, link.issuer):
        raise _build_invalid_link_error()
    return link


@transaction.atomic
def create_site_admin(link: AuthLink, new_user: User) -> None:
    """Consume the setup `link`, save `new_user` as a site admin and delete setup links."""
    _consume_link(link)
    new_user.is_superuser = True
    register_user(new_user)
    AuthLink.objects.filter(kind=AuthLink.Kind.SETUP).delete()


def consume_sign_in_link(link: AuthLink) -> User:
    """Consume `link` and return its user. Raise NotFoundError if either is invalid."""
    if link.user is None or not link.user.is_active:
        raise _build_invalid_link_error()
    _consume_link(link)
    return link.user


def reset_password(link: AuthLink, password: str) -> User:
    """Consume `link` and set the password of its user.

    This invalidates the user's sessions, API tokens and links other than invitations.
    """
    password_hash = make_password(password)  # Slow, so it runs outside the transaction.
    with transaction.atomic():
        user = consume_sign_in_link(link)
        user.password = password_hash
        user.save(update_fields=["password"])
        user.tokens.all().delete()
        user.auth_links.exclude(kind=AuthLink.Kind.INVITE).delete()
    return user


def check_join_limit(link: AuthLink) -> None:
    """Raise RateLimitError if `link` has reached its join rate limit."""
    rate_limits.JOIN_LIMIT.check((link.kind, link.pk))


@transaction.atomic
def accept_invitation(link: AuthLink, user: User) -> Member:
    """Add `user` to the project of `link` and return the member.

    `user` may be unsaved. A link never lowers an existing member's role.
    """
    members.reject_prolific_user(user)
    if link.project is None:
        raise _build_invalid_link_error()
    if user.pk is None:
        register_user(user)
    member = Member.objects.filter(project=link.project, user=user, removed=False).first()
    if member and member.has_role(link.role):
        return member
    rate_limits.JOIN_LIMIT.consume((link.kind, link.pk))
    _consume_link(link)
    return members.add_member(link.project, user, link.role)


def register_user(new_user: User) -> None:
    """Save `new_user`. Raise ConflictError if the username is taken."""
    try:
        new_user.save()
    except IntegrityError:
        raise ConflictError(gettext("That name has just been taken.")) from None


def _find_reset_denial_reason(user: User, actor: User) -> str | None:
    """Return why `actor` may not reset the password of `user`, or None.

    A reset link grants all permissions of `user`, so `actor` must already have them.
    """
    if user == actor:
        return "Change your own password from the menu under your name."
    if actor.is_superuser:
        return None
    administered_projects = actor.memberships.filter(role=Role.ADMIN, removed=False).values(
        "project"
    )
    memberships = user.memberships.filter(removed=False)
    if (
        user.is_superuser
        or not memberships.exists()
        or memberships.exclude(project__in=administered_projects).exists()
    ):
        return (
            f"{user.username} has permissions outside the projects that you administer. "
            "Ask a site admin to reset their password."
        )
    return None


def _issue_link(kind: AuthLink.Kind, lifetime: timedelta, **fields: object) -> tuple[AuthLink, str]:
    secret, now = secrets.token_urlsafe(24), timezone.now()
    AuthLink.objects.filter(expires_at__lt=now).delete()
    link = AuthLink.objects.create(
        kind=kind, digest=hash_secret(secret), expires_at=now + lifetime, **fields
    )
    return link, reverse("link", args=[secret])


def _filter_valid_links() -> QuerySet[AuthLink]:
    return AuthLink.objects.filter(remaining_use_count__gt=0, expires_at__gt=timezone.now())


def _consume_link(link: AuthLink) -> None:
    valid_link = _filter_valid_links().filter(pk=link.pk)
    if not valid_link.update(remaining_use_count=F("remaining_use_count") - 1):
        raise _build_invalid_link_error()


def _build_invalid_link_error() -> NotFoundError:
    return NotFoundError(
        gettext("This link has been used up, has expired or was revoked. Ask for a new one.")
    )
