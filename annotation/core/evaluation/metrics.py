"""Exact-match precision, recall and F1 for spans and relations."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from statistics import fmean

from annotation.core.relations import Annotation


@dataclass
class MetricCounts:
    """The counts from which precision, recall and F1 are computed."""

    correct: int = 0
    predicted: int = 0
    gold: int = 0

    def __add__(self, other: MetricCounts) -> MetricCounts:
        return MetricCounts(
            self.correct + other.correct, self.predicted + other.predicted, self.gold + other.gold
        )

    @property
    def precision(self) -> float:
        return self.correct / self.predicted if self.predicted else 0.0

    @property
    def recall(self) -> float:
        return self.correct / self.gold if self.gold else 0.0

    @property
    def f1(self) -> float:
        return 2 * self.correct / (self.predicted + self.gold) if self.correct else 0.0

    def to_dict(self) -> dict[str, float]:
        """Return the metrics and the counts by name."""
        return {"precision": self.precision, "recall": self.recall, "f1": self.f1, **asdict(self)}


@dataclass
class Score:
    """Metric counts by label. A DIFF without a label is not counted."""

    by_label: defaultdict[str, MetricCounts] = field(
        default_factory=lambda: defaultdict(MetricCounts)
    )

    def add_sentence(self, gold: Iterable[Annotation], predicted: Iterable[Annotation]) -> None:
        """Add the `gold` and `predicted` annotations of one sentence."""
        gold_keys, predicted_keys = _collect_labelled_keys(gold), _collect_labelled_keys(predicted)
        for *_, label in gold_keys:
            self.by_label[label].gold += 1
        for *_, label in predicted_keys:
            self.by_label[label].predicted += 1
        for *_, label in gold_keys & predicted_keys:
            self.by_label[label].correct += 1

    @property
    def total(self) -> MetricCounts:
        """The counts summed over all labels, for micro-averaged metrics."""
        return sum(self.by_label.values(), MetricCounts())

    @property
    def macro_f1(self) -> float:
        """The mean F1 of the labels that occur in the gold or the predictions."""
        return fmean([counts.f1 for counts in self.by_label.values()] or [0])


def score_sentences(
    sentences: Iterable[tuple[Iterable[Annotation], Iterable[Annotation]]],
) -> Score:
    """Score `sentences`, each given as `(gold annotations, predicted annotations)`."""
    result = Score()
    for gold, predicted in sentences:
        result.add_sentence(gold, predicted)
    return result


def _collect_labelled_keys(annotations: Iterable[Annotation]) -> set[tuple[object, str]]:
    return {
        (annotation.offsets, annotation.label)
        for annotation in annotations
        if annotation.label is not None
    }
