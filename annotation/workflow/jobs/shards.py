"""Shards of a pre-tag job. The leader process creates them and any process tags them.

A shard whose lease expires can be claimed again. Only the first process to finish stores its
results, in the transaction that marks it as finished, so no shard is lost or counted twice.
"""

from collections.abc import Iterable

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.models import Job, Shard
from annotation.workflow.jobs import lifecycle
from annotation.workflow.locks import lock_rows

SHARD_LEASE_DURATION = 3 * lifecycle.LEASE_DURATION


def create_shards(job: Job, chunks: Iterable[list[int]]) -> None:
    """Create a claimable shard of `job` for each list of sentence ids in `chunks`."""
    for sentence_ids in chunks:  # Not in bulk: computing the next chunk may be slow.
        job.shards.create(sentence_ids=sentence_ids, lease_expires_at=timezone.now())


def filter_unfinished_shards(job: Job) -> QuerySet[Shard]:
    """Return the shards of `job` that have no stored result."""
    return job.shards.filter(counts__isnull=True)


def filter_claimable_shards(job: Job) -> QuerySet[Shard]:
    """Return the unfinished shards of `job` that have no valid lease."""
    return filter_unfinished_shards(job).filter(lease_expires_at__lte=timezone.now())


def filter_finished_shards(job: Job) -> QuerySet[Shard]:
    """Return the shards of `job` that have a stored result."""
    return job.shards.filter(counts__isnull=False)


@transaction.atomic
def claim_shard(job: Job) -> Shard | None:
    """Lease the first claimable shard of `job` and return it, or None if there is none."""
    if shard := lock_rows(filter_claimable_shards(job), skip_locked=True, exclusive=True).first():
        shard.lease_expires_at = timezone.now() + SHARD_LEASE_DURATION
        shard.save(update_fields=["lease_expires_at"])
    return shard


def release_shard(shard: Shard) -> None:
    """Expire the lease on `shard`, so that another process can claim it."""
    Shard.objects.filter(pk=shard.pk).update(lease_expires_at=timezone.now())


def lock_shard(shard: Shard) -> bool:
    """Lock the row of `shard`. Return False if it is already finished or deleted."""
    unfinished_shard = filter_unfinished_shards(shard.job).filter(pk=shard.pk)
    return lock_rows(unfinished_shard, exclusive=True).first() is not None
