"""Adds, changes and removes members. They join through `auth_links` or `join_links`."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from annotation.core.errors import ConflictError, ForbiddenError, NotFoundError
from annotation.models import Member, Project, Role, User
from annotation.workflow.accounts import groups
from annotation.workflow.first_pass import queue
from annotation.workflow.locks import lock_project
from annotation.workflow.projects.validation import validate_choice


def list_members(project: Project) -> QuerySet[Member]:
    """Return the project's members that are not removed, ordered by name."""
    return project.members.filter(removed=False).select_related("user").order_by("name", "pk")


def get_member(project: Project, member_id: int) -> Member:
    """Return the member with `member_id`. Raise NotFoundError if absent or removed."""
    try:
        return list_members(project).get(pk=member_id)
    except Member.DoesNotExist:
        raise NotFoundError(f"Member {member_id} not found in project {project}.") from None


@transaction.atomic
def add_member(project: Project, user: User, role: str, name: str | None = None) -> Member:
    """Add or restore `user` as a member with `role`, and assign the member a group."""
    fields = {"name": name or user.username, "role": role, "removed": False}
    member = Member.objects.update_or_create(project=project, user=user, defaults=fields)[0]
    groups.assign_to_smallest_group(member)
    return member


def reject_prolific_user(user: User) -> None:
    """Raise ForbiddenError if `user` is a Prolific account."""
    if user.prolific_id:
        raise ForbiddenError(_("An account from Prolific is for its studies only."))


@transaction.atomic
def change_role(member: Member, role: str) -> None:
    """Set the role of `member`.

    Raise ConflictError if this would demote a site admin or the project's only admin.
    """
    validate_choice("role", role, dict(Role.choices))
    if member.user and role != Role.WORKER:
        reject_prolific_user(member.user)
    if role != Role.ADMIN:
        _revoke_admin_access(member)
    member.role = Role(role)
    member.save(update_fields=["role"])


@transaction.atomic
def remove_member(member: Member) -> None:
    """Mark `member` as removed and release their leases. Their answers are kept.

    Raise ConflictError if `member` is a site admin or the project's only admin.
    """
    _revoke_admin_access(member)
    member.removed = True
    member.save(update_fields=["removed"])
    queue.release_leases(member)


def _revoke_admin_access(member: Member) -> None:
    project = lock_project(member.project)
    if member.user and member.user.is_superuser:
        raise ConflictError(
            f"Cannot demote or remove {member}: a site admin is an admin of every project."
        )
    admins = list_members(project).filter(role=Role.ADMIN)
    if list(admins[:2]) == [member]:
        raise ConflictError(f"{member} is the only admin. Make someone else an admin first.")
    # Otherwise the member could rejoin through an invitation that they created.
    project.auth_links.filter(user=member.user).delete()
