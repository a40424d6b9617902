"""Batch statistics: the sentences left to verify and the bound on remaining errors.

The sample measures the consensus at batch creation. A sampled sentence is therefore an error if it
now differs from that consensus or has left the batch. A sentence whose consensus has changed since
must be verified, because the sample does not cover it.
"""

from collections.abc import Iterable

import msgspec
from django.utils import timezone

from annotation.core.evaluation import bounds
from annotation.core.relations import Annotation
from annotation.models import Batch, BatchEntry, State
from annotation.workflow.locks import lock_rows

Part = BatchEntry.Part


class BatchStatistics(msgspec.Struct):
    """The verification progress and error bound of a batch.

    The bound assumes that the sentences in `pending_ids` are correct.
    """

    size: int
    pending_ids: list[int]  # The sentences that must still be verified.
    unverified_count: int  # Includes `pending_ids`.
    sample_size: int
    error_count: int  # In the sample.
    unsampled_error_count: int  # In sentences that were neither risky nor sampled.
    max_error_count: int
    error_bound: float  # `max_error_count` / `size`.
    percent: str


def list_batch_entries(batch: Batch) -> list[BatchEntry]:
    """Return the entries of `batch` with their sentences."""
    return list(batch.entries.select_related("sentence"))


def compute_batch_statistics(batch: Batch) -> BatchStatistics:
    """Return the current statistics of `batch`."""
    all_entries = list_batch_entries(batch)
    present_entries = [entry for entry in all_entries if is_in_batch(entry)]
    unverified_entries = [entry for entry in present_entries if not entry.sentence.is_checked]
    pending_ids = [entry.sentence_id for entry in unverified_entries if _needs_verification(entry)]
    sample_entries = [entry for entry in all_entries if entry.part == Part.SAMPLE]
    unsampled_entries = [entry for entry in all_entries if entry.part == Part.OTHERS]
    error_count = sum(_has_left_batch(entry) or _has_error(entry) for entry in sample_entries)
    unsampled_error_count = sum(map(_has_error, unsampled_entries))
    max_error_count = bounds.compute_remaining_error_bound(
        population_size=len(sample_entries) + len(unsampled_entries),
        sample_size=len(sample_entries),
        error_count=error_count,
        unchecked_count=len(unverified_entries) - len(pending_ids),
        unsampled_error_count=unsampled_error_count,
    )
    error_bound = max_error_count / len(present_entries) if present_entries else 0.0
    return BatchStatistics(
        size=len(present_entries),
        pending_ids=pending_ids,
        unverified_count=len(unverified_entries),
        sample_size=len(sample_entries),
        error_count=error_count,
        unsampled_error_count=unsampled_error_count,
        max_error_count=max_error_count,
        error_bound=error_bound,
        percent=bounds.format_bound_percent(error_bound),
    )


def is_in_batch(entry: BatchEntry) -> bool:
    """Return whether the sentence of `entry` is still in the entry's batch."""
    return entry.sentence.batch_id == entry.batch_id


def has_consensus_changed(entry: BatchEntry) -> bool:
    """Return whether an answered sentence's consensus differs from the one in `entry`."""
    sentence = entry.sentence
    if sentence.state != State.ANSWERED:
        return False
    return (
        sentence.consensus is None
        or _has_difference(sentence.consensus, entry.consensus)
        or _has_difference(sentence.consensus_relations, entry.consensus_relations)
    )


def _has_left_batch(entry: BatchEntry) -> bool:
    return not is_in_batch(entry) and entry.sent_back != BatchEntry.SentBack.FOR_RELATIONS


def _needs_verification(entry: BatchEntry) -> bool:
    return entry.part != Part.OTHERS or has_consensus_changed(entry)


def _has_error(entry: BatchEntry) -> bool:
    sentence = entry.sentence
    if _has_left_batch(entry):
        return entry.sent_back == BatchEntry.SentBack.ALONE
    if not sentence.is_corrected and is_in_batch(entry):
        return has_consensus_changed(entry)
    has_relations = sentence.relations is not None and entry.consensus_relations is not None
    return _has_difference(sentence.spans, entry.consensus) or (
        has_relations and _has_difference(sentence.relations, entry.consensus_relations)
    )


def _has_difference(left: Iterable[Annotation] | None, right: Iterable[Annotation] | None) -> bool:
    return {annotation.key for annotation in left or ()} != {
        annotation.key for annotation in right or ()
    }


def update_batch_statuses(batch_ids: set[int]) -> None:
    """Lock the batches, and recompute their `status`, `closed_at` and `error_bound`.

    A batch is open while it has an undecided sentence. Only an approved batch has an error bound.
    """
    for batch in lock_rows(Batch.objects.filter(pk__in=batch_ids)):
        states = set(batch.sentences.values_list("state", flat=True))
        if State.ANSWERED in states:
            batch.status, batch.closed_at = Batch.Status.OPEN, None
        else:
            batch.status = Batch.Status.APPROVED if states else Batch.Status.EMPTIED
            batch.closed_at = batch.closed_at or timezone.now()
        batch.error_bound = (
            compute_batch_statistics(batch).error_bound
            if batch.status == Batch.Status.APPROVED
            else None
        )
        batch.save(update_fields=["status", "closed_at", "error_bound"])
