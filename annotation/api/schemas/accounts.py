"""Response schemas of accounts and groups."""

from typing import Self

from msgspec import Struct, field

from annotation.workflow.accounts import groups


class GroupUsageResponse(Struct):
    """A group of workers and its quota usage."""

    id: int
    name: str
    quota: int | None
    assigned_count: int = field(name="taken")
    worker_count: int = field(name="workers")  # excludes paused workers
    is_understaffed: bool = field(name="too_few")  # fewer workers than required answers

    @classmethod
    def from_result(cls, result: groups.GroupUsage) -> Self:
        return cls(
            id=result.id,
            name=result.name,
            quota=result.quota,
            assigned_count=result.assigned_count,
            worker_count=result.worker_count,
            is_understaffed=result.has_too_few_workers,
        )
