"""Counts how a string is annotated in a model's training examples."""

from collections import Counter
from collections.abc import Sequence

from models_ml.training.types import Example


class UsageStatistics:
    """The tagged and untagged occurrence counts of strings in `examples`."""

    def __init__(self, examples: Sequence[Example]) -> None:
        mentions = [
            (example.text[span.start : span.end], span.label)
            for example in examples
            for span in example.spans
        ]
        self._counts_by_label = Counter(mentions)
        self._tagged_counts = Counter(string for string, _ in mentions)
        self._text = "\n".join(example.text for example in examples)

    def count_tagged(self, string: str, label: str | None) -> int:
        """Return the number of spans with the text `string` and the given `label`."""
        return self._counts_by_label[string, label]

    def count_untagged(self, string: str) -> int:
        """Return the number of occurrences of `string` that are not exactly an entity."""
        return max(0, self._text.count(string) - self._tagged_counts[string])
