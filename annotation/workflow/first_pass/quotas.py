"""Allocates newly queued sentences to groups, by quota and overlap percentage."""

from django.db.models import Exists, OuterRef

from annotation.models import Group, Member


class GroupAllocator:
    """Tracks group counts while sentences are queued for one worker.

    To allocate sentences, the caller must hold the Project row lock.
    """

    def __init__(self, worker: Member) -> None:
        self._project, self._worker_group_id = worker.project, worker.group_id
        self._groups: dict[int | None, Group] = {}
        if self._worker_group_id or self._project.overlap_percent:
            # An assignment for a group without active members would never be answered.
            active_members = Member.objects.filter(
                group=OuterRef("pk"), removed=False, paused_at=None
            )
            active_groups = self._project.groups.filter(Exists(active_members)).order_by("pk")
            self._groups = {group.pk: group for group in active_groups}

    def compute_capacity(self, max_count: int, group: Group | None = None) -> int:
        """Return the remaining quota of `group` (default: the worker's), up to `max_count`."""
        group = group or self._groups.get(self._worker_group_id)
        if group is None or group.quota is None:
            return max_count
        return max(0, min(max_count, group.quota - group.assigned_count))

    def allocate_sentence(self, sentence_id: int) -> list[int | None]:
        """Return a group id for each required answer to a sentence. None means any worker."""
        group_ids = [self._worker_group_id] * self._project.required_answer_count
        percent = self._project.overlap_percent
        if sentence_id * percent % 100 < percent:  # Spreads the overlap evenly over the ids.
            other_groups = {
                pk: group for pk, group in self._groups.items() if pk != self._worker_group_id
            }
            # Without another group, one extra answer measures agreement.
            group_ids += (
                [pk for pk in other_groups if self.compute_capacity(1, other_groups[pk])]
                if other_groups
                else [self._worker_group_id]
            )
        for pk in set(group_ids) & set(self._groups):
            self._groups[pk].assigned_count += 1
        return group_ids

    def save(self) -> None:
        """Save the `assigned_count` of each group."""
        Group.objects.bulk_update(self._groups.values(), ["assigned_count"])
