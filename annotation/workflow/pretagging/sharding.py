"""Distributes one pre-tag job over several Celery workers.

The process that holds the job's lease is the leader. Idle processes tag shards as helpers.
"""

import logging
import math
import time
from collections.abc import Callable, Iterator
from itertools import islice

import msgspec
from django.conf import settings
from django.db import transaction

from annotation.models import Job, Project, Shard
from annotation.workflow.jobs import lifecycle, runner, shards
from annotation.workflow.jobs.payloads import encode_payload
from annotation.workflow.jobs.runner import Run
from annotation.workflow.pretagging import suggestions
from annotation.workflow.pretagging.payloads import PretagCheckpoint, TaggingCounts
from annotation.workflow.pretagging.tagger import EntityTagger, TaggerLoader

_HELPER_REQUEST_INTERVAL_SECONDS = 30
_HELPER_TIME_LIMIT_SECONDS = 300  # A helper then exits, so that other queued jobs can run.
_POLL_INTERVAL_SECONDS = 0.1

logger = logging.getLogger(__name__)


def coordinate_shards(
    run: Run,
    tagger: EntityTagger,
    chunks: Iterator[list[int]],
    on_stored: Callable[[list[int]], None],
) -> bool:
    """Tag `chunks` of sentence ids as the leader. Call `on_stored` with each stored shard's ids.

    Return False if the project's models changed during tagging.
    """
    job, last_request_time, spare_shard_count = run.job, -math.inf, 0
    # A previous leader may have left shards. Their sentences are still pending.
    shards.filter_unfinished_shards(job).delete()
    while True:
        finished_count = _collect_finished_shards(run, on_stored)
        missing_count = 1 + spare_shard_count - shards.filter_claimable_shards(job).count()
        shards.create_shards(job, islice(chunks, max(0, missing_count)))
        if shard := shards.claim_shard(job):
            if not tag_shard(run.project, tagger, shard):
                return False
        elif job.shards.exists():
            time.sleep(_POLL_INTERVAL_SECONDS)
        else:
            return True
        if _can_distribute(tagger):
            spare_shard_count = 2 * finished_count or 1  # Doubled, to allow for more helpers.
            if time.monotonic() - last_request_time > _HELPER_REQUEST_INTERVAL_SECONDS:
                lifecycle.request_shard_worker(job, _HELPER_REQUEST_INTERVAL_SECONDS)
                last_request_time = time.monotonic()


def run_helper(job_id: int, load_tagger: TaggerLoader) -> None:
    """Tag shards of the running job `job_id` until it ends or the time limit expires."""
    if (job := _find_running_job(job_id)) is None:
        return
    project, is_first_shard = job.project, True
    deadline = time.monotonic() + _HELPER_TIME_LIMIT_SECONDS
    tagger = load_tagger(project)
    while time.monotonic() < deadline and not runner.shutdown_event.is_set():
        if (job := _find_running_job(job_id)) is None:
            return
        if (shard := shards.claim_shard(job)) is None:
            time.sleep(_POLL_INTERVAL_SECONDS)
        elif not tag_shard(project, tagger, shard, is_helper=True):
            return
        elif is_first_shard:  # This helper succeeded, so request the next one.
            lifecycle.request_shard_worker(job, _HELPER_REQUEST_INTERVAL_SECONDS)
            is_first_shard = False


def tag_shard(
    project: Project, tagger: EntityTagger, shard: Shard, *, is_helper: bool = False
) -> bool:
    """Tag and store the pending sentences of `shard`.

    Release the shard and return False if the project's models changed, or if a helper cannot load a
    model that the leader may have.
    """
    pending = suggestions.filter_pending_sentences(project).filter(pk__in=shard.sentence_ids)
    sentences = list(pending.order_by("pk"))
    tagged_chunk = tagger.tag_sentences(sentences)
    if is_helper and tagger.load_errors:
        cause = " ".join(tagger.load_errors)
        logger.warning("Cannot tag shards of job %s in this process: %s", shard.job_id, cause)
        shards.release_shard(shard)
        return False
    with transaction.atomic():
        if not shards.lock_shard(shard):
            return True
        if (counts := tagged_chunk.store()) is None:
            shards.release_shard(shard)
            return False
        counts.helper_sentence_count = len(sentences) if is_helper else 0
        shard.counts = encode_payload(counts)
        shard.save(update_fields=["counts"])
    return True


def _find_running_job(job_id: int) -> Job | None:
    """Return None for a stalled job too, because this process may have to take it over."""
    job = Job.objects.filter(pk=job_id, status=Job.Status.RUNNING, cancelling=False).first()
    return None if job is None or job.is_stalled else job


def _can_distribute(tagger: EntityTagger) -> bool:
    """Return False after a model load error, or with the embedded broker.

    The embedded broker serves one machine, and one model already uses all of its cores.
    """
    return not (settings.BROKER_URL.startswith("embedded") or tagger.load_errors)


def _collect_finished_shards(run: Run, on_stored: Callable[[list[int]], None]) -> int:
    """Move the counts of finished shards to the job's checkpoint. Return the shard count."""
    checkpoint = run.load_checkpoint(PretagCheckpoint)
    if finished_shards := list(shards.filter_finished_shards(run.job).order_by("pk")):
        with run.commit():
            for shard in finished_shards:
                checkpoint.add_counts(msgspec.convert(shard.counts, TaggingCounts))
            Shard.objects.filter(pk__in=[shard.pk for shard in finished_shards]).delete()
    run.advance(sum(len(shard.sentence_ids) for shard in finished_shards))
    for shard in finished_shards:
        on_stored(shard.sentence_ids)
    return len(finished_shards)
