"""Assignment of documents to the train, valid and test splits."""

import re
from collections.abc import Mapping

from annotation.core.errors import InputError

SPLITS = TRAIN, VALID, TEST = "train", "valid", "test"
_RATIO_PATTERN = re.compile(r"([0-9]{1,6}):([0-9]{1,6}):([0-9]{1,6})")


def parse_ratio(ratio: str) -> dict[str, int]:
    """Parse a `ratio` such as `8:1:1` into a weight per split. Raise InputError if invalid."""
    match = _RATIO_PATTERN.fullmatch(ratio.replace(" ", ""))
    if not match or not any(map(int, match.groups())):
        raise InputError(
            f"Invalid split ratio {ratio!r}. Expected three integers for train, valid and test, "
            "such as 8:1:1, or none."
        )
    return dict(zip(SPLITS, map(int, match.groups()), strict=True))


class Splitter:
    """Assigns each document to the split that is furthest below its target sentence count."""

    def __init__(self, weights: Mapping[str, int], sentence_counts: Mapping[str, int]) -> None:
        self._splits = [split for split in SPLITS if weights[split]]
        self._weights = [weights[split] for split in self._splits]
        self._total_weight = sum(self._weights)
        total_sentence_count = sum(sentence_counts.get(split, 0) for split in self._splits)
        # In sentences multiplied by `_total_weight`, which keeps the arithmetic exact.
        self._deficits = [
            weights[split] * total_sentence_count
            - self._total_weight * sentence_counts.get(split, 0)
            for split in self._splits
        ]

    def assign_split(self, sentence_count: int = 1, *, is_training_data: bool = False) -> str:
        """Return the split for a document of `sentence_count` sentences.

        If `is_training_data`, a model was trained on the document, so it is never assigned to test.
        """
        deficits = self._deficits
        for index, weight in enumerate(self._weights):
            deficits[index] += weight * sentence_count
        eligible_deficits = (
            deficits[:-1] if is_training_data and self._splits[-1] == TEST else deficits
        )
        if not eligible_deficits:
            return TRAIN
        split_index = deficits.index(max(eligible_deficits))
        deficits[split_index] -= self._total_weight * sentence_count
        return self._splits[split_index]
