"""Splits approved sentences into the training set and the holdout set.

An assignment is permanent, so any two models can be compared on sentences that neither was trained
on. Whole documents are held out while the holdout fraction stays within bounds, which leaves
documents for an export's test split.
"""

from collections.abc import Sequence
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, F, OuterRef, QuerySet

from annotation.core.errors import ConflictError
from annotation.core.records import hash_text
from annotation.core.splits import TEST
from annotation.db.bulk import insert_rows, update_rows
from annotation.models import Mention, Project, Sentence, State, TrainingSplitAssignment
from annotation.models.queries.exports import fetch_export_splits
from annotation.workflow.corpus import splits
from annotation.workflow.corpus.queries import filter_approved_sentences
from annotation.workflow.locks import lock_rows
from annotation.workflow.pretagging import suggestions

MIN_APPROVED_SENTENCES = 50
HOLDOUT_PERCENT, _MIN_HOLDOUT_FRACTION, _MAX_HOLDOUT_FRACTION = 15, 0.10, 0.25


class TrainingDataset(NamedTuple):
    """Approved sentences, split into a training set and a holdout set."""

    train: list[Sentence]
    holdout: list[Sentence]


def filter_trainable_sentences(project: Project, *, relations: bool = False) -> QuerySet[Sentence]:
    """Return the approved sentences that have no DIFF mention.

    With `relations`, return only those whose relations are also approved.
    """
    diff_mentions = Mention.objects.filter(
        project=project, sentence=OuterRef("pk"), diff__isnull=False
    )
    sentences = filter_approved_sentences(project).filter(~Exists(diff_mentions))
    return (
        sentences.filter(state=State.APPROVED, relations__isnull=False) if relations else sentences
    )


def count_missing_sentences(project: Project) -> int:
    """Return how many more trainable sentences are required to reach MIN_APPROVED_SENTENCES."""
    usable_count = filter_trainable_sentences(project)[:MIN_APPROVED_SENTENCES].count()
    return MIN_APPROVED_SENTENCES - usable_count


def sample_dataset(project: Project, max_count: int, *, relations: bool = False) -> TrainingDataset:
    """Sample up to `max_count` trainable sentences and split them.

    Half are the most recently approved, because upcoming sentences will resemble them. Raise
    ConflictError if no training sentence has an entity.
    """
    approved = filter_trainable_sentences(project, relations=relations)
    newest_first = F("batch_id").desc(nulls_last=True), "-pk"
    sentence_ids = set(
        approved.order_by(*newest_first).values_list("pk", flat=True)[: max_count // 2]
    )
    for pk in approved.order_by("text_hash", "pk").values_list("pk", flat=True)[:max_count]:
        if len(sentence_ids) < max_count:
            sentence_ids.add(pk)
    sentences = [sentence for _, sentence in sorted(approved.in_bulk(sentence_ids).items())]
    dataset = _split_sentences(project, sentences)
    if not any(sentence.spans for sentence in dataset.train):
        raise ConflictError(
            "Cannot train: no approved sentence outside the holdout set and the export's "
            "test split has an entity."
        )
    return dataset


@transaction.atomic
def cache_source_predictions(project: Project, sentences: Sequence[Sentence]) -> None:
    """Save the slow sources' `links` and `model_spans` for reuse in the next training."""
    if suggestions.has_current_models(project):
        rows = project.sentences.filter(pk__in=[sentence.pk for sentence in sentences])
        locked_rows = set(lock_rows(rows, skip_locked=True).values_list("pk"))
        update_rows(
            Sentence,
            ["links", "model_spans"],
            (sentence for sentence in sentences if (sentence.pk,) in locked_rows),
        )


@transaction.atomic
def _split_sentences(project: Project, sentences: list[Sentence]) -> TrainingDataset:
    units = {sentence.pk: splits.list_units(sentence) for sentence in sentences}
    unit_keys = sorted({unit for sentence_units in units.values() for unit in sentence_units})
    is_training_by_unit = splits.fetch_training_splits(project, unit_keys)
    test_units = {
        unit for unit, split in fetch_export_splits(project, unit_keys).items() if split == TEST
    }
    training_flags = [
        is_training_by_unit[text_key]
        for text_key, *_ in units.values()
        if text_key in is_training_by_unit
    ]
    holdout_count, total_count = training_flags.count(False), len(training_flags)

    dataset, new_assignments = TrainingDataset([], []), {}
    for sentence in sentences:
        text_key, *document_keys = units[sentence.pk]
        is_in_test_split = not test_units.isdisjoint(units[sentence.pk])
        if text_key not in is_training_by_unit:
            holdout_fraction = holdout_count / total_count if total_count else HOLDOUT_PERCENT / 100
            is_selected = hash_text(f"held {units[sentence.pk][-1]}") % 100 < HOLDOUT_PERCENT
            is_holdout = (
                is_in_test_split
                or holdout_fraction < _MIN_HOLDOUT_FRACTION
                or (is_selected and holdout_fraction < _MAX_HOLDOUT_FRACTION)
            )
            is_training_by_unit[text_key] = new_assignments[text_key] = not is_holdout
            holdout_count, total_count = holdout_count + is_holdout, total_count + 1
        if not is_training_by_unit[text_key]:
            dataset.holdout.append(sentence)
        elif not is_in_test_split:
            dataset.train.append(sentence)
            new_assignments.update(
                {unit: True for unit in document_keys if unit not in is_training_by_unit}
            )
    rows = [(project.pk, unit, is_training) for unit, is_training in new_assignments.items()]
    insert_rows(TrainingSplitAssignment, ["project_id", "unit", "is_training"], rows)
    return dataset
