"""Result types of a project replay."""

from collections.abc import Sequence
from typing import NamedTuple


class EditCounts(NamedTuple):
    """The edit and entity counts of one or more sentences."""

    edit_count: int
    entity_count: int  # Equals the edit count without pre-tags.


class Checkpoint(NamedTuple):
    """Cumulative counts and the holdout F1 after a batch and its training run."""

    sentence_count: int
    edit_count: int
    f1: float | None


class ReplayResult(NamedTuple):
    """The per-sentence and per-batch measurements of a replay."""

    edit_counts: list[EditCounts]
    checkpoints: list[Checkpoint]
    missed_entity_counts: list[int]  # Entity count of each sentence that remained set aside.


def sum_edit_counts(edit_counts: Sequence[EditCounts], missed_count: int = 0) -> EditCounts:
    """Sum `edit_counts`. Each missed entity adds one edit, with or without pre-tags."""
    return EditCounts(
        missed_count + sum(counts.edit_count for counts in edit_counts),
        missed_count + sum(counts.entity_count for counts in edit_counts),
    )
