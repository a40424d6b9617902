"""Project visibility and role checks."""

from django.db.models import QuerySet
from django.utils.translation import gettext

from annotation.core.errors import ForbiddenError, NotFoundError
from annotation.models import Member, Project, Role, User
from annotation.models.queries.accounts import fetch_membership


def list_visible_projects(user: User) -> QuerySet[Project]:
    """Return the projects that `user` is a member of, or all projects for a superuser."""
    if user.is_superuser:
        return Project.objects.all()
    return Project.objects.filter(members__user=user, members__removed=False)


def require_member(user: User, project_name: str, role: Role) -> Member:
    """Return the membership of `user` in the project, which must have at least `role`.

    A superuser is made a project admin. Raise ForbiddenError if the role is insufficient. Raise
    NotFoundError for a non-member, so that the project's existence is not disclosed.
    """
    member = fetch_membership(user, project_name)
    if user.is_superuser and not (member and member.is_admin):
        member, _ = Member.objects.update_or_create(
            project=get_project(project_name),
            user=user,
            defaults={"name": user.username, "role": Role.ADMIN, "removed": False},
        )
    if member is None:
        raise _build_not_found_error(project_name)
    if not member.has_role(role):
        message = gettext("This needs the %(role)s role in %(project)s.")
        raise ForbiddenError(message % {"role": gettext(role.value), "project": project_name})
    return member


def get_project(name: str) -> Project:
    """Return the project called `name`, or raise NotFoundError.

    No role is checked: this is for management commands, whose user controls the machine.
    """
    try:
        return Project.objects.get(name=name)
    except Project.DoesNotExist:
        raise _build_not_found_error(name) from None


def require_site_admin(user: User) -> None:
    """Raise ForbiddenError unless `user` is a superuser."""
    if not user.is_superuser:
        raise ForbiddenError(gettext("Only a site admin can do this."))


def _build_not_found_error(name: str) -> NotFoundError:
    return NotFoundError(gettext("There is no project named %(name)s.") % {"name": name})
