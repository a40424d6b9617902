"""Assigns sentences to export splits. Assignments are stored, so they are stable.

Each document and each text is assigned once. A text takes the split of its document when it is
first exported, or is assigned independently if it has none, so no text appears in two splits.
Training data is never assigned to the test split.
"""

from collections.abc import Sequence
from itertools import batched

from django.db.models import Count, Min, QuerySet

from annotation.core.splits import TEST, Splitter
from annotation.core.spool import Spool
from annotation.db.bulk import insert_rows
from annotation.models import ExportSplitAssignment, Project, Sentence
from annotation.models.queries.exports import fetch_export_splits, fetch_training_flags
from annotation.workflow.jobs.runner import Run
from annotation.workflow.locks import lock_splits

_DOCUMENT_BATCH_SIZE = 5_000


def format_document_unit(document: str | int) -> str:
    """Return the unit key of `document`."""
    return f"d{document}"


def format_text_unit(text_hash: int) -> str:
    """Return the unit key of the text with `text_hash`."""
    return f"t{text_hash:x}"


def list_units(sentence: Sentence) -> list[str]:
    """Return the unit keys of the text of `sentence` and of its document, if any."""
    text_key = format_text_unit(sentence.text_hash)
    if sentence.document is None:
        return [text_key]
    return [text_key, format_document_unit(sentence.document)]


def fetch_training_splits(project: Project, units: Sequence[str]) -> dict[str, bool]:
    """Return `is_training` for each of `units` that has a training split assignment.

    This takes the project's split lock, so no other job assigns export or training splits until the
    transaction ends.
    """
    lock_splits(project)
    return fetch_training_flags(project, units) if project.training_splits.exists() else {}


class SplitAssigner:
    """Assigns documents and texts to export splits in the given proportions."""

    def __init__(self, project: Project, proportions: dict[str, int]) -> None:
        self._project, self._proportions = project, proportions
        text_assignments = project.export_splits.filter(unit__startswith="t")
        sizes = dict(text_assignments.values_list("split").annotate(Count("pk")))
        self._splitter = Splitter(proportions, sizes)
        self._is_training_by_unit: dict[str, bool] = {}  # For the current chunk only.

    def assign_documents(self, run: Run, sentences: QuerySet[Sentence]) -> None:
        """Assign the documents of `sentences`, largest first so small ones balance the splits."""
        documents = (
            sentences.filter(document__isnull=False)
            .values("document")
            .annotate(size=Count("pk"), first_id=Min("pk"))
            .order_by("-size", "first_id")
            .values_list("document", "size")
        )
        # Spool all rows first: SQLite cannot write while an older snapshot is being read.
        with Spool(list[tuple[str | None, int]]) as spool:
            for rows in batched(
                documents.iterator(_DOCUMENT_BATCH_SIZE), _DOCUMENT_BATCH_SIZE, strict=False
            ):
                spool.add(list(rows))
            for chunk in spool:
                sizes = {format_document_unit(name or ""): size for name, size in chunk}
                with run.commit():
                    self._is_training_by_unit = fetch_training_splits(self._project, list(sizes))
                    for unit in fetch_export_splits(self._project, list(sizes)):
                        del sizes[unit]
                    self._save_assignments(
                        {unit: self._assign_unit(unit, size) for unit, size in sizes.items()}
                    )
                run.advance(0)

    def assign_splits(self, sentences: Sequence[tuple[str | int | None, int]]) -> list[str | None]:
        """Return the split of each (document, text hash) pair, assigning it if necessary.

        The result is None for a text that is in a different split from its document.
        """
        documents = {format_document_unit(name) for name, _ in sentences if name is not None}
        texts = [format_text_unit(text_hash) for _, text_hash in sentences]
        self._is_training_by_unit = fetch_training_splits(self._project, [*documents, *texts])
        split_by_unit = fetch_export_splits(self._project, [*documents, *texts])
        new_assignments = {}
        # The first sentence of these documents was approved after the export started.
        for unit in sorted(documents - split_by_unit.keys()):
            split_by_unit[unit] = new_assignments[unit] = self._assign_unit(unit)
        splits: list[str | None] = []
        for (document, _), text_key in zip(sentences, texts, strict=True):
            document_split = (
                None if document is None else split_by_unit[format_document_unit(document)]
            )
            split = split_by_unit.get(text_key)
            if split is None:
                is_training_data = self._is_training_by_unit.get(text_key)
                is_excluded_from_test = document_split == TEST and is_training_data
                split = (
                    self._assign_unit(text_key)
                    if document_split is None or is_excluded_from_test
                    else document_split
                )
                split_by_unit[text_key] = new_assignments[text_key] = split
            splits.append(split if document_split in (None, split) else None)
        self._save_assignments(new_assignments)
        return splits

    def compute_test_shortfall(self, sizes: dict[str, int]) -> int:
        """Return how many sentences the test split is below its expected size.

        Return 0 unless the shortfall exceeds 10% and training assignments may have caused it.
        """
        expected_size = (
            sum(sizes.values()) * self._proportions[TEST] // sum(self._proportions.values())
        )
        shortfall = expected_size - sizes.get(TEST, 0)
        return (
            shortfall
            if shortfall > expected_size // 10 and self._project.training_splits.exists()
            else 0
        )

    def _assign_unit(self, unit: str, size: int = 1) -> str:
        return self._splitter.assign_split(
            size, is_training_data=self._is_training_by_unit.get(unit, False)
        )

    def _save_assignments(self, splits: dict[str, str]) -> None:
        project_id = self._project.pk
        rows = [(project_id, unit, split) for unit, split in splits.items()]
        insert_rows(ExportSplitAssignment, ["project_id", "unit", "split"], rows)
