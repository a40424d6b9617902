"""Worker groups, each with a sentence quota that the queue enforces."""

import unicodedata
from collections.abc import Collection, Sequence
from itertools import count, filterfalse, islice
from typing import NamedTuple

from django.db import transaction
from django.db.models import Count, Q, QuerySet

from annotation.core.counters import format_count
from annotation.core.errors import ConflictError, InputError, NotFoundError
from annotation.models import Group, Member, Project, Role
from annotation.workflow.locks import lock_project
from annotation.workflow.projects.validation import build_invalid_value_error, validate_range

MAX_GROUPS = 100
MAX_QUOTA = 1_000_000_000
MAX_NAME_LENGTH = 100


class GroupUsage(NamedTuple):
    """The quota usage and the size of a group."""

    id: int
    name: str
    quota: int | None
    assigned_count: int
    worker_count: int  # excludes paused workers
    has_too_few_workers: bool  # fewer than the project's required_answer_count

    @property
    def is_full(self) -> bool:
        """Whether the group has reached its quota."""
        return self.quota is not None and self.assigned_count >= self.quota


def list_group_usage(project: Project) -> list[GroupUsage]:
    """Return the usage of each group of `project`, in creation order."""
    is_active = Q(members__removed=False, members__paused_at=None)
    groups = project.groups.annotate(worker_count=Count("members", filter=is_active)).order_by("pk")
    rows = groups.values_list("pk", "name", "quota", "assigned_count", "worker_count")
    return [
        GroupUsage(*row, has_too_few_workers=row[-1] < project.required_answer_count)
        for row in rows
    ]


def get_group(project: Project, group_id: int) -> Group:
    """Return the project's group `group_id`, or raise NotFoundError."""
    try:
        return project.groups.get(pk=group_id)
    except Group.DoesNotExist:
        raise NotFoundError(f"Group {group_id} not found in project {project}.") from None


def list_assignable_members(project: Project) -> QuerySet[Member]:
    """Return the members who can join a group. Imported workers have no account, so cannot."""
    return project.members.filter(removed=False, user__isnull=False).order_by("name", "pk")


def list_ungrouped_workers(project: Project) -> QuerySet[Member]:
    """Return the workers who are in no group."""
    return list_assignable_members(project).filter(role=Role.WORKER, group=None)


@transaction.atomic
def create_groups(
    project: Project, *, number: int = 1, name: str = "", quota: int | None = None
) -> list[Group]:
    """Create `number` groups with the same `quota`.

    Several groups, or one without a name, are numbered: Group 1, Group 2. Raise InputError if a
    value is out of range, and ConflictError if the name is in use.
    """
    existing_names = set(lock_project(project).groups.values_list("name", flat=True))
    validate_range("number", number, 1, MAX_GROUPS)
    if len(existing_names) + number > MAX_GROUPS:
        raise InputError(
            f"Cannot add {format_count(number, 'group')}: project {project} has "
            f"{len(existing_names)}, and the limit is {MAX_GROUPS}."
        )
    names = [name]
    if number > 1 or not name.strip():
        numbered_names = (f"{_normalize_name(name) or 'Group'} {index}" for index in count(1))
        names = list(islice(filterfalse(existing_names.__contains__, numbered_names), number))
    quota = _validate_quota(quota)
    return [
        project.groups.create(name=_validate_new_name(project, group_name), quota=quota)
        for group_name in names
    ]


@transaction.atomic
def update_group(group: Group, *, name: str, quota: int | None) -> None:
    """Set the name and quota of `group`.

    A quota below `assigned_count` only prevents further assignments. Raise InputError if a value
    is invalid, and ConflictError if `name` is in use.
    """
    lock_project(group.project)
    if _normalize_name(name) != group.name:
        group.name = _validate_new_name(group.project, name)
    group.quota = _validate_quota(quota)
    group.save(update_fields=["name", "quota"])


def delete_group(group: Group) -> None:
    """Delete `group`. Its workers become ungrouped, and any worker can lease its sentences."""
    group.delete()


@transaction.atomic
def move_members(project: Project, member_ids: Collection[int], group: Group | None) -> None:
    """Move the members to `group`, or out of any group if it is None. They keep their leases.

    Raise NotFoundError if an id is not that of an assignable member.
    """
    selected_members = list_assignable_members(project).filter(pk__in=member_ids)
    if unknown_ids := set(member_ids) - set(selected_members.values_list("pk", flat=True)):
        raise NotFoundError(f"Member {min(unknown_ids)} not found in project {project}.")
    # The new group may have open assignments before the members' queue positions.
    selected_members.update(group=group, queue_position=0)


@transaction.atomic
def distribute_workers(project: Project) -> int:
    """Assign every ungrouped worker to a group, balancing the sizes. Return their number.

    Raise ConflictError if `project` has no groups.
    """
    groups = _select_available_groups(list_group_usage(project))
    if not groups:
        raise ConflictError(f"Project {project} has no groups. Add a group first.")
    ungrouped_ids = list(list_ungrouped_workers(project).values_list("pk", flat=True))
    added_ids_by_group: dict[int, list[int]] = {group.id: [] for group in groups}
    for member_id in ungrouped_ids:
        smallest_group = min(
            groups, key=lambda group: group.worker_count + len(added_ids_by_group[group.id])
        )
        added_ids_by_group[smallest_group.id].append(member_id)
    for group_id, member_ids in added_ids_by_group.items():
        move_members(project, member_ids, get_group(project, group_id))
    return len(ungrouped_ids)


def assign_to_smallest_group(member: Member) -> None:
    """Assign an ungrouped worker to the smallest group, preferring those below their quota.

    The caller must be in a transaction.
    """
    if member.role != Role.WORKER or member.group_id:
        return
    if groups := _select_available_groups(list_group_usage(lock_project(member.project))):
        member.group_id = min(groups, key=lambda group: group.worker_count).id
        member.save(update_fields=["group"])


def _select_available_groups(groups: Sequence[GroupUsage]) -> Sequence[GroupUsage]:
    # If every group is full, workers still join one, because no quota limits ungrouped workers.
    return [group for group in groups if not group.is_full] or groups


def _normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def _validate_new_name(project: Project, name: str) -> str:
    name = _normalize_name(name)
    if not 1 <= len(name) <= MAX_NAME_LENGTH or not name.isprintable():
        expected = f"one line of 1 to {MAX_NAME_LENGTH} characters"
        raise build_invalid_value_error("name", expected, repr(name[: 2 * MAX_NAME_LENGTH]))
    if project.groups.filter(name=name).exists():
        raise ConflictError(f"There is already a group named {name}.")
    return name


def _validate_quota(quota: int | None) -> int | None:
    return None if quota is None else validate_range("quota", quota, 1, MAX_QUOTA)
