"""The inputs and outputs of trainable taggers."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from annotation.core.spans import Span
from annotation.core.text.tokenization import Token
from models_ml.inference.engine import FloatArray

OUTSIDE = "O"
MERGED_SOURCE = "merged"  # the `evidence` key for the merged spans of all other sources

# Multiplies a span's probability for each boundary that falls inside one of a model's units.
_MISALIGNED_BOUNDARY_FACTOR = 0.85


class Example(NamedTuple):
    """A text to train on or to tag."""

    text: str
    language: str
    evidence: Mapping[str, Sequence[Span]]  # the spans of each untrained source, by source name
    # approved, non-overlapping spans; only needed for training and evaluation
    spans: Sequence[Span] = ()


@dataclass
class Prediction:
    """One model's output for one text."""

    spans: list[Span]  # the most probable spans
    units: Sequence[Token]
    tag_columns: Mapping[str, int]  # the column in `probabilities` of each IOB2 tag
    probabilities: FloatArray  # [unit, tag]

    def compute_span_probability(self, span: Span) -> float:
        """Estimate the probability of exactly `span`, as the minimum over its required tags."""
        start_index = bisect_right(self.units, span.start, key=lambda unit: unit[1])
        end_index = bisect_left(self.units, span.end, key=lambda unit: unit[0])
        if start_index >= end_index:
            return 0
        begin_probabilities, inside_probabilities = (
            self._get_tag_probabilities(f"{prefix}-{span.label}", start_index, end_index + 1)
            for prefix in "BI"
        )
        unit_count = end_index - start_index
        is_start_misaligned = self.units[start_index][0] < span.start
        is_end_misaligned = self.units[end_index - 1][1] > span.end
        required_probabilities = [
            begin_probabilities[0] + is_start_misaligned * inside_probabilities[0],
            *inside_probabilities[1:unit_count],
        ]
        if not is_end_misaligned:
            required_probabilities += [
                1 - probability for probability in inside_probabilities[unit_count:]
            ]
        return min(required_probabilities) * _MISALIGNED_BOUNDARY_FACTOR ** (
            is_start_misaligned + is_end_misaligned
        )

    def _get_tag_probabilities(self, tag: str, start: int, end: int) -> list[float]:
        if tag not in self.tag_columns:
            return [0.0] * len(self.units[start:end])
        probabilities: list[float] = self.probabilities[start:end, self.tag_columns[tag]].tolist()
        return probabilities


class TrainedModel(Protocol):
    """A trained tagger that can be an ensemble member."""

    weight_factor: float  # its weight relative to a model with the same F1

    def predict(self, examples: Sequence[Example]) -> list[Prediction]:
        """Return a prediction for each of `examples`."""


class ProgressCallback(Protocol):
    """Receives the progress of training."""

    def __call__(self, fraction: float, /) -> None:
        """Report the completed `fraction`, from 0 to 1. Raising an exception stops training."""


def encode_iob2_tags(units: Sequence[Token], spans: Sequence[Span]) -> list[str]:
    """Return an IOB2 tag for each unit. A partly covered unit belongs to the span."""
    tags = [OUTSIDE] * len(units)
    for span in spans:
        start_index = bisect_right(units, span.start, key=lambda unit: unit[1])
        end_index = bisect_left(units, span.end, key=lambda unit: unit[0])
        untagged_indexes = [
            index for index in range(start_index, end_index) if tags[index] == OUTSIDE
        ]
        for index in untagged_indexes:
            tags[index] = f"{'B' if index == untagged_indexes[0] else 'I'}-{span.label}"
    return tags
