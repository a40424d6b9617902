"""Review batches. Each is created on request, so no two managers get the same one."""

from collections.abc import Sequence
from random import SystemRandom

import msgspec
from django.db import transaction
from django.db.models import Count, Max, OuterRef, QuerySet, Subquery
from django.db.models.functions import Coalesce

from annotation.core.consensus import RISK_THRESHOLD
from annotation.core.counters import format_count
from annotation.core.errors import ConflictError, NotFoundError
from annotation.models import Batch, BatchEntry, Member, Project, Sentence, State
from annotation.workflow.consensus.job import fill_missing_consensus
from annotation.workflow.corpus import batch_statistics
from annotation.workflow.corpus.batch_statistics import BatchStatistics, update_batch_statuses
from annotation.workflow.locks import lock_project_copy, lock_rows
from annotation.workflow.second_pass import sentence_details
from annotation.workflow.second_pass.actions import (
    SentenceVersions,
    approve_sentences,
    mark_as_gold,
    reopen_sentences,
    require_current_versions,
    send_back_sentences,
)

Part = BatchEntry.Part


class BatchContents(msgspec.Struct):
    """The sentences and statistics of a batch."""

    number: int
    status: str
    manager: str
    sentences: list[sentence_details.SentenceDetail]  # ordered by part, then by descending risk
    parts: dict[str, list[int]]  # sentence ids under the keys "risky", "sample" and "others"
    statistics: BatchStatistics


def list_unbatched_sentences(project: Project) -> QuerySet[Sentence]:
    """Return the answered sentences that are in no batch."""
    return project.sentences.filter_answered().filter(batch=None)


def list_batches(project: Project) -> QuerySet[Batch]:
    """Return the non-empty batches, newest first, each annotated with its `sentence_count`."""
    batches = project.batches.exclude(status=Batch.Status.EMPTIED).select_related("manager")
    batch_sentences = Sentence.objects.filter(batch=OuterRef("pk")).values("batch")
    count = Subquery(batch_sentences.annotate(count=Count("*")).values("count"))
    return batches.annotate(sentence_count=Coalesce(count, 0)).order_by("-number")


def get_batch(project: Project, number: int) -> Batch:
    """Return batch `number` of `project`, or raise NotFoundError."""
    try:
        return project.batches.select_related("manager").get(number=number)
    except Batch.DoesNotExist:
        raise NotFoundError(f"{project} has no batch {number}.") from None


@transaction.atomic
def build_batch_contents(batch: Batch) -> BatchContents:
    """Return the sentences and statistics of `batch`, computing any missing consensus."""
    fill_missing_consensus(batch.project, _lock_sentences(batch, State.ANSWERED))
    entries = list(filter(batch_statistics.is_in_batch, batch_statistics.list_batch_entries(batch)))
    for entry in entries:
        entry.sentence.batch = batch
        if entry.part == Part.OTHERS and batch_statistics.has_consensus_changed(entry):
            entry.part = Part.RISKY  # not saved: displayed as risky because it must be checked
    entries.sort(key=_get_sort_key)
    details = sentence_details.build_sentence_details(
        batch.project, [entry.sentence for entry in entries]
    )
    for entry, detail in zip(entries, details, strict=True):
        if entry.returned:
            detail.risk_reasons.append("Back from an earlier batch")
        if batch_statistics.has_consensus_changed(entry):
            detail.risk_reasons.append("Changed since the batch was formed")
    parts = {
        part: [entry.sentence_id for entry in entries if entry.part == part] for part in Part.values
    }
    return BatchContents(
        batch.number,
        batch.status,
        batch.manager.name,
        details,
        parts,
        batch_statistics.compute_batch_statistics(batch),
    )


def _get_sort_key(entry: BatchEntry) -> tuple[int, float, int]:
    return Part.values.index(entry.part), -(entry.sentence.risk or 0), entry.sentence_id


@transaction.atomic
def create_batch(manager: Member) -> Batch:
    """Create a batch for `manager` from the oldest unbatched sentences.

    Raise ConflictError if there are none.
    """
    project = manager.project
    available = lock_rows(list_unbatched_sentences(project), skip_locked=True)
    sentences = list(available[: project.batch_size])
    if not sentences:
        raise ConflictError("No answered sentence is waiting for a batch.")
    fill_missing_consensus(project, sentences)
    lock_project_copy(project)  # serializes batch numbering
    last_number = project.batches.aggregate(last=Max("number"))["last"] or 0
    batch = project.batches.create(number=last_number + 1, manager=manager)
    Sentence.objects.filter(pk__in=[sentence.pk for sentence in sentences]).update(batch=batch)
    _create_entries(batch, sentences, project.sample_size)
    return batch


def _create_entries(batch: Batch, sentences: Sequence[Sentence], sample_size: int) -> None:
    """Partition `sentences` into risky, sample and others. The sample is drawn only once.

    A sentence that returns from an earlier batch is risky, so that undoing or excluding cannot be
    used to redraw the sample. It is sampled again only if it was sent back with its batch's
    unchecked sentences, or for relations.
    """
    previous_entries = BatchEntry.objects.filter(sentence__in=sentences)
    exempt_reasons = BatchEntry.SentBack.WITH_THE_REST, BatchEntry.SentBack.FOR_RELATIONS
    non_exempt_entries = previous_entries.exclude(sent_back__in=exempt_reasons)
    returned_ids = set(non_exempt_entries.values_list("sentence_id", flat=True))
    low_risk_ids = [
        sentence.pk
        for sentence in sentences
        if sentence.pk not in returned_ids and not _is_risky(sentence)
    ]
    part_by_sentence = dict.fromkeys(low_risk_ids, Part.OTHERS)
    part_by_sentence |= dict.fromkeys(
        SystemRandom().sample(low_risk_ids, min(sample_size, len(low_risk_ids))), Part.SAMPLE
    )
    BatchEntry.objects.bulk_create(
        BatchEntry(
            batch=batch,
            sentence=sentence,
            part=part_by_sentence.get(sentence.pk, Part.RISKY),
            consensus=sentence.consensus or [],
            consensus_relations=sentence.consensus_relations,
            returned=sentence.pk in returned_ids,
        )
        for sentence in sentences
    )


def _is_risky(sentence: Sentence) -> bool:
    return sentence.risk is None or sentence.risk >= RISK_THRESHOLD


@transaction.atomic
def approve_batch(
    manager: Member, batch: Batch, versions: SentenceVersions, *, by_sample: bool = False
) -> None:
    """Approve every undecided sentence in `batch`.

    The sentences are marked as reviewed; with `by_sample`, only those with a stored check are.
    Raise ConflictError if `versions` lacks the current version of an undecided sentence, or if
    `by_sample` is set and checks are pending.
    """
    undecided_sentences = _lock_undecided_sentences(batch, versions)
    if by_sample and (pending_ids := batch_statistics.compute_batch_statistics(batch).pending_ids):
        raise ConflictError(
            f"{format_count(len(pending_ids), 'sentence')} must still be checked "
            f"before batch {batch.number} can be approved."
        )
    approve_sentences(manager, _get_versions(undecided_sentences), all_reviewed=not by_sample)


@transaction.atomic
def send_back_unchecked(
    manager: Member, batch: Batch, versions: SentenceVersions, comment: str
) -> None:
    """Send back the unchecked sentences of `batch`. Checked sentences stay in the batch.

    Raise ConflictError if `versions` is stale or every sentence is checked.
    """
    unchecked_sentences = [
        sentence
        for sentence in _lock_undecided_sentences(batch, versions)
        if not sentence.is_checked
    ]
    if not unchecked_sentences:
        raise ConflictError(f"Every sentence of batch {batch.number} has been checked.")
    send_back_sentences(manager, _get_versions(unchecked_sentences), comment)
    batch.entries.filter(sentence__in=unchecked_sentences).update(
        sent_back=BatchEntry.SentBack.WITH_THE_REST
    )
    update_batch_statuses({batch.pk})


@transaction.atomic
def reopen_batch(manager: Member, batch: Batch) -> None:
    """Undo the approval of `batch`, keeping its sample and checks.

    Raise ConflictError if it has no approved sentence.
    """
    approved_sentences = _lock_sentences(batch, State.APPROVED)
    if not approved_sentences:
        raise ConflictError(f"Batch {batch.number} has no approval to undo.")
    reopen_sentences(manager, _get_versions(approved_sentences), keep_batch=True)


def list_gold_candidates(batch: Batch) -> list[Sentence]:
    """Return the approved, reviewed sentences of `batch` that have no DIFF and are not gold."""
    reviewed_sentences = batch.sentences.filter(state=State.APPROVED, is_reviewed=True, gold=False)
    return [sentence for sentence in reviewed_sentences if not sentence.has_diff]


@transaction.atomic
def promote_batch_to_gold(manager: Member, batch: Batch) -> None:
    """Mark the gold candidates of `batch` as gold. Raise ConflictError if there are none."""
    candidates = list_gold_candidates(batch)
    if not candidates:
        raise ConflictError(
            f"Batch {batch.number} has no gold candidate: expected a sentence that is approved, "
            "was reviewed by a manager, has no DIFF and is not gold yet."
        )
    mark_as_gold(manager, _get_versions(candidates))


def _lock_undecided_sentences(batch: Batch, versions: SentenceVersions) -> list[Sentence]:
    sentences = _lock_sentences(batch, State.ANSWERED)
    if not sentences:
        raise ConflictError(f"Batch {batch.number} has no undecided sentence.")
    require_current_versions(sentences, versions)
    return sentences


def _lock_sentences(batch: Batch, state: State) -> list[Sentence]:
    return list(lock_rows(batch.sentences.filter(state=state)))


def _get_versions(sentences: Sequence[Sentence]) -> dict[int, int]:
    return {sentence.pk: sentence.version for sentence in sentences}
