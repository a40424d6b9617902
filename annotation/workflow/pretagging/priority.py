"""The queue priority of sentences: by rank, then by load order.

In document order no sentence has a rank. Otherwise pre-tagging ranks each ready sentence.
"""

from collections.abc import Sequence

from django.db import transaction
from django.db.models import QuerySet

from annotation.core.ranking import priority
from annotation.core.text import minhash
from annotation.db.bulk import update_rows
from annotation.models import Project, QueueOrder, Screened, Sentence, Signature, State
from annotation.models.queries.sentences import fetch_signature_owners
from annotation.models.sentences import ANNOTATED_STATES
from annotation.workflow.locks import lock_rows

UNRANKED = 0


def is_ranking_enabled(project: Project) -> bool:
    """Return whether the project orders its queue by usefulness.

    This queries the database, because a job's copy of `project` may be hours old.
    """
    return Project.objects.filter(pk=project.pk, queue_order=QueueOrder.USEFUL).exists()


def filter_upcoming_sentences(project: Project) -> QuerySet[Sentence]:
    """Return the ready sentences that are not queued yet."""
    return project.sentences.filter(state=State.READY, queued=False)


def clear_ranks(project: Project) -> None:
    """Reset the rank of every upcoming sentence to UNRANKED."""
    filter_upcoming_sentences(project).filter(rank__gt=UNRANKED).update(rank=UNRANKED)


def filter_unindexed_sentences(project: Project) -> QuerySet[Sentence]:
    """Return the annotated sentences that have no stored signatures.

    They were loaded with annotations or annotated in document order.
    """
    return project.sentences.filter(state__in=ANNOTATED_STATES, rank=UNRANKED)


def filter_unranked_sentences(project: Project) -> QuerySet[Sentence]:
    """Return the upcoming sentences that have no rank."""
    return filter_upcoming_sentences(project).filter(rank=UNRANKED)


@transaction.atomic
def assign_missing_ranks(project: Project, sentences: Sequence[Sentence]) -> None:
    """Rank and save unindexed or unranked `sentences` from their stored data.

    Rows that another transaction has locked are skipped.
    """
    rows = project.sentences.filter(pk__in=[sentence.pk for sentence in sentences])
    locked_sentences = list(lock_rows(rows, skip_locked=True))
    assign_ranks(project, locked_sentences)
    update_rows(Sentence, ["rank"], locked_sentences)


def assign_ranks(project: Project, sentences: Sequence[Sentence]) -> None:
    """Set the rank of `sentences` in memory. The caller must hold their row locks.

    A sentence that is not ready remains UNRANKED, so it comes first if it is requeued later.
    """
    if not is_ranking_enabled(project):
        for sentence in sentences:
            sentence.rank = UNRANKED
        return
    annotated: list[Sentence] = []
    unsampled: list[Sentence] = []
    sampled: list[Sentence] = []
    for sentence in sentences:
        if sentence.state in ANNOTATED_STATES:
            sentence.rank = priority.MAX_UNIQUE_RANK  # Only marks it as indexed.
            annotated.append(sentence)
        elif sentence.state != State.READY:
            sentence.rank = UNRANKED
        else:
            (sampled if sentence.sampled_one_in else unsampled).append(sentence)
    _claim_signatures(project, annotated, overwrite=True)
    duplicate_ids = _find_near_duplicates(project, unsampled)
    label_counts = _get_approved_label_counts(project)
    for sentence in unsampled:
        is_false_negative = sentence.screened == Screened.ENTITY and not sentence.suggestions

        sentence.rank = priority.compute_priority_rank(
            sentence.text,
            sentence.suggestions or [],
            1 if is_false_negative else sentence.uncertainty,
            label_counts,
            is_near_duplicate=sentence.pk in duplicate_ids,
        )
    if unsampled:
        # Copying a random sentence's rank keeps the sample random and evenly spread in the queue.
        for sentence in sampled:
            sentence.rank = unsampled[sentence.text_hash // 1000 % len(unsampled)].rank


def _get_approved_label_counts(project: Project) -> dict[str, int]:
    """Return the last training's span counts, to avoid recounting for every chunk."""
    return (
        project.versions.order_by("number").values_list("train_span_counts", flat=True).last() or {}
    )


def _find_near_duplicates(project: Project, sentences: Sequence[Sentence]) -> set[int]:
    """Return the ids of near-duplicates of annotated or previously ranked sentences."""
    signatures_by_id = _claim_signatures(project, sentences)
    unique_signatures = sorted(
        {
            signature
            for sentence_signatures in signatures_by_id.values()
            for signature in sentence_signatures
        }
    )
    owners = fetch_signature_owners(project, unique_signatures)
    return {
        pk
        for pk, sentence_signatures in signatures_by_id.items()
        if any(owners[signature] != pk for signature in sentence_signatures)
    }


def _claim_signatures(
    project: Project, sentences: Sequence[Sentence], *, overwrite: bool = False
) -> dict[int, list[int]]:
    signatures_by_id = {
        sentence.pk: minhash.compute_minhash_signatures(sentence.text) for sentence in sentences
    }
    owner_by_signature = {
        signature: pk
        for pk, sentence_signatures in reversed(signatures_by_id.items())
        for signature in sentence_signatures
    }
    Signature.objects.bulk_create(
        (
            Signature(project_id=project.pk, signature=signature, sentence_id=pk)
            # A fixed order prevents deadlocks.
            for signature, pk in sorted(owner_by_signature.items())
        ),
        ignore_conflicts=not overwrite,
        update_conflicts=overwrite,
        update_fields=["sentence_id"],
        unique_fields=["project", "signature"],
    )
    return signatures_by_id
