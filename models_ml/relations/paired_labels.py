"""Relation labels that co-occur, such as 弟 in one direction and 兄 in the other.

As separate classes they would split the probability mass, and a model would memorize which of the
two each example has. They are therefore merged into one class and suggested together.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import combinations

from models_ml.relations.pairs import NO_RELATION, RelationExample

_MIN_COOCCURRENCE_COUNT = 3  # pairs that have both labels
# Of the pairs with either label; low, since a corpus may annotate pairs incompletely.
_MIN_COOCCURRENCE_FRACTION = 0.25
_LABEL_SEPARATOR = "\t"


def merge_paired_labels(examples: Sequence[RelationExample]) -> list[RelationExample]:
    """Return `examples` with each directed label replaced by its class name."""
    labels_by_pair: defaultdict[object, set[str]] = defaultdict(set)
    for pair, label in examples:
        if label != NO_RELATION:
            labels_by_pair[pair.text, pair.endpoints].add(label)
    label_counts = Counter(label for labels in labels_by_pair.values() for label in labels)
    cooccurrence_counts = Counter(
        label_pair
        for labels in labels_by_pair.values()
        for label_pair in combinations(sorted(labels), 2)
    )
    class_by_label: dict[str, str] = {}
    for label_pair, count in cooccurrence_counts.most_common():
        min_count = max(
            _MIN_COOCCURRENCE_COUNT,
            *(_MIN_COOCCURRENCE_FRACTION * label_counts[label] for label in label_pair),
        )
        if count >= min_count and class_by_label.keys().isdisjoint(label_pair):
            class_by_label |= dict.fromkeys(label_pair, _LABEL_SEPARATOR.join(label_pair))
    return [(pair, class_by_label.get(label, label)) for pair, label in examples]


def split_class_name(class_name: str) -> list[str]:
    """Return the one or two directed labels that `class_name` consists of."""
    return class_name.split(_LABEL_SEPARATOR)
