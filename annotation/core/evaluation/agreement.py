"""Inter-annotator agreement: pairwise span F1 and label confusion counts.

F1 replaces kappa, which needs a count of negatives that span annotation lacks. Pairs of answers are
counted, not enumerated, so the time per sentence is linear in its spans. Relations are compared in
the same way, by their endpoints.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import combinations_with_replacement

from annotation.core.relations import Annotation

# Counts by the two labels given to the same offsets. None means no span.
ConfusionCounts = Counter[tuple[str | None, str | None]]


@dataclass
class MatchCounts:
    """Span counts summed over pairs of answers: all spans, and those in both answers."""

    matched_count: int = 0
    span_count: int = 0

    def __add__(self, other: MatchCounts) -> MatchCounts:
        return MatchCounts(
            self.matched_count + other.matched_count, self.span_count + other.span_count
        )

    @property
    def f1(self) -> float | None:
        return self.matched_count / self.span_count if self.span_count else None


@dataclass
class Agreement:
    """Accumulates pairwise agreement by label and by pair of worker groups."""

    by_label: defaultdict[str, MatchCounts] = field(
        default_factory=lambda: defaultdict(MatchCounts)
    )
    by_group_pair: defaultdict[tuple[str, str], MatchCounts] = field(
        default_factory=lambda: defaultdict(MatchCounts)
    )
    # Counts each pair of answers in both orders.
    confusions: ConfusionCounts = field(default_factory=Counter)

    def add_sentence(self, answers: Sequence[tuple[str | None, Sequence[Annotation]]]) -> None:
        """Add the `answers` to one sentence, each as `(worker group, annotations)`."""
        votes: defaultdict[object, dict[str | None, int]] = defaultdict(dict)
        for _, spans in answers:
            for offsets, label in _index_labels_by_offsets(spans).items():
                votes[offsets][label] = votes[offsets].get(label, 0) + 1
        for label_counts in votes.values():
            label_counts[None] = len(answers) - sum(label_counts.values())
            self._add_label_counts(label_counts, other_answer_count=len(answers) - 1)
        self._add_group_counts(answers)

    @property
    def total(self) -> MatchCounts:
        return sum(self.by_label.values(), MatchCounts())

    def _add_label_counts(
        self, label_counts: dict[str | None, int], other_answer_count: int
    ) -> None:
        for label, vote_count in label_counts.items():
            if label:
                self.by_label[label].matched_count += vote_count * (vote_count - 1)
                self.by_label[label].span_count += vote_count * other_answer_count
            for other_label, other_vote_count in label_counts.items():
                if label or other_label:
                    self.confusions[label, other_label] += vote_count * (
                        other_vote_count - (label == other_label)
                    )

    def _add_group_counts(self, answers: Sequence[tuple[str | None, Sequence[Annotation]]]) -> None:
        answer_counts: dict[str, int] = {}
        votes: defaultdict[str, Counter[object]] = defaultdict(Counter)
        for group, spans in answers:
            if group is not None:
                answer_counts[group] = answer_counts.get(group, 0) + 1
                votes[group].update(_index_labels_by_offsets(spans).items())
        for pair in combinations_with_replacement(sorted(answer_counts), 2):
            is_same_group = pair[0] == pair[1]
            for first_group, second_group in {pair, pair[::-1]}:
                for entity, count in votes[first_group].items():
                    self.by_group_pair[pair].matched_count += count * (
                        votes[second_group][entity] - is_same_group
                    )
                    self.by_group_pair[pair].span_count += count * (
                        answer_counts[second_group] - is_same_group
                    )


def count_confusions(
    sentences: Iterable[tuple[Iterable[Annotation], Iterable[Annotation]]],
) -> ConfusionCounts:
    """Count `(expected label, actual label)` pairs for annotations with equal offsets.

    Each item of `sentences` is `(expected annotations, actual annotations)`.
    """
    return Counter(
        (expected.get(offsets), actual.get(offsets))
        for expected, actual in (map(_index_labels_by_offsets, sentence) for sentence in sentences)
        for offsets in expected.keys() | actual.keys()
    )


def _index_labels_by_offsets(annotations: Iterable[Annotation]) -> dict[object, str]:
    return {annotation.offsets: annotation.label for annotation in annotations if annotation.label}
