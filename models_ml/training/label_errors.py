"""Finds likely label errors in an approved sentence, from an out-of-fold prediction.

Plain disagreement would flag every difficult span. Instead each candidate edit is scored by the
model's probabilities of the new and the old span, and by how other sentences annotate the same
strings.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import exp, log, log1p, prod
from typing import NamedTuple

from annotation.core.evaluation.span_diff import EditKind, SpanEdit
from annotation.core.spans import Span, filter_outermost_spans, snapped, sort_spans
from models_ml.training.types import OUTSIDE, Prediction
from models_ml.training.usage import UsageStatistics

_MIN_CORRECTION_SCORE = 0.05
_MIN_EXTRA_EDIT_PROBABILITY = 0.5  # for edits other than the sentence's most probable one
_MAX_BOUNDARY_SHIFT = 3  # in units; a span that the model predicts may extend further
_LOG_EPSILON, _ODDS_EPSILON = 1e-9, 1e-3


class _Weights(NamedTuple):
    """Logistic regression coefficients. Every feature is a logarithm."""

    bias: float
    new_odds: float
    old_probability: float
    entity_probability: float  # that the span's units are in any entity
    new_frequency: float  # of the new span in other sentences
    old_frequency: float
    untagged_frequency: float


# One logistic regression for each edit kind, fitted on the first part of benchmarks/audit.py.
_WEIGHTS: dict[EditKind, _Weights] = {
    "missing": _Weights(-3.3, 0.78, 0, 0.7, 0.17, 0, -0.56),
    "spurious": _Weights(-9.38, 0, -0.53, -0.42, 0, -2.09, 0.49),
    "label": _Weights(-5.28, 0.28, -0.53, 0.25, 0.57, -2.06, 0.21),
    "boundary": _Weights(-5.42, 0.34, -0.52, 0.27, 0.44, -0.96, 0.48),
}


class Correction(NamedTuple):
    """The proposed spans for a sentence that probably has a label error."""

    score: float  # from 0 to 1; higher means that an error is more likely
    spans: list[Span]  # all spans of the sentence after the edits


class _ScoredEdit(NamedTuple):
    probability: float
    edit: SpanEdit


def propose_correction(
    text: str,
    approved_spans: Sequence[Span],
    prediction: Prediction,
    usage_statistics: UsageStatistics,
) -> Correction | None:
    """Return a correction of `approved_spans`, or None if an error is unlikely."""
    scored_edits = _sort_by_probability(
        _EditScorer(text, prediction, usage_statistics).iter_edits(approved_spans)
    )
    score = _compute_noisy_or(scored_edits)
    if score < _MIN_CORRECTION_SCORE:
        return None
    spans = list(approved_spans)
    for _, (_, old_span, new_span) in [
        scored_edits[0],
        *(
            scored_edit
            for scored_edit in scored_edits[1:]
            if scored_edit.probability >= _MIN_EXTRA_EDIT_PROBABILITY
        ),
    ]:
        other_spans = [span for span in spans if span != old_span]
        if new_span is None:
            spans = other_spans
        elif not any(map(new_span.overlaps, other_spans)):
            spans = [*other_spans, new_span]
    return Correction(score, sort_spans(spans))


@dataclass
class _EditScorer:
    text: str
    prediction: Prediction
    usage_statistics: UsageStatistics

    def iter_edits(self, approved_spans: Sequence[Span]) -> Iterator[_ScoredEdit]:
        """Yield each span that the model would add, and the best edit of each approved span.

        The model predicts non-overlapping spans, so nested spans are skipped, as are DIFF spans and
        labels that it was not trained on.
        """
        outermost_spans = filter_outermost_spans(approved_spans)
        for span in self.prediction.spans:
            if not any(map(span.overlaps, outermost_spans)):
                yield from self._score_edits(span, [SpanEdit("missing", None, span)])
        for span in outermost_spans:
            other_spans = [other for other in approved_spans if other != span]
            is_known_label = f"B-{span.label}" in self.prediction.tag_columns
            if is_known_label and not span.diff and not any(map(span.overlaps, other_spans)):
                yield self._select_best_edit(span, other_spans)

    def _select_best_edit(self, span: Span, other_spans: Sequence[Span]) -> _ScoredEdit:
        """Return the best edit of `span`, with the probability that it needs any edit."""
        best_by_kind: dict[EditKind, _ScoredEdit] = {}
        for scored_edit in _sort_by_probability(
            self._score_edits(span, self._iter_candidate_edits(span))
        ):
            kind, _, new_span = scored_edit.edit
            if kind not in best_by_kind and (
                new_span is None or self._is_valid_span(new_span, other_spans)
            ):
                best_by_kind[kind] = scored_edit
        best_edits = list(best_by_kind.values())
        return _ScoredEdit(_compute_noisy_or(best_edits), best_edits[0].edit)

    def _is_valid_span(self, span: Span, other_spans: Sequence[Span]) -> bool:
        return not any(map(span.overlaps, other_spans)) and snapped(self.text, [span]) == [span]

    def _iter_candidate_edits(self, span: Span) -> Iterator[SpanEdit]:
        yield SpanEdit("spurious", span, None)
        for tag in self.prediction.tag_columns:
            if tag.startswith("B-") and tag[2:] != span.label:
                yield SpanEdit("label", span, Span(*span.offsets, tag[2:]))
        unit_slice = self._get_unit_slice(span)
        nearby_units = self.prediction.units[
            max(0, unit_slice.start - _MAX_BOUNDARY_SHIFT) : unit_slice.stop + _MAX_BOUNDARY_SHIFT
        ]
        predicted_spans = (
            predicted_span
            for predicted_span in self.prediction.spans
            if predicted_span.label == span.label
        )
        candidate_offsets = {
            predicted_span.offsets
            for predicted_span in predicted_spans
            if predicted_span.overlaps(span)
        }
        candidate_offsets |= {(start, span.end) for start, _ in nearby_units if start < span.end}
        candidate_offsets |= {(span.start, end) for _, end in nearby_units if end > span.start}
        for offsets in sorted(candidate_offsets - {span.offsets}):
            yield SpanEdit("boundary", span, Span(*offsets, span.label))

    def _score_edits(self, span: Span, edits: Iterable[SpanEdit]) -> Iterator[_ScoredEdit]:
        """Score `edits`. `span` is the approved span that they change, or the one they add."""
        log_entity_probability = _compute_smoothed_log(self._compute_entity_probability(span))
        log_span_probability = _compute_smoothed_log(self.prediction.compute_span_probability(span))
        log_tagged_count = self._compute_log_frequency(span)
        log_untagged_count = log1p(
            self.usage_statistics.count_untagged(self.text[span.start : span.end])
        )
        for edit in edits:
            weights = _WEIGHTS[edit.kind]
            log_odds = (
                weights.bias
                + weights.entity_probability * log_entity_probability
                + weights.old_probability * log_span_probability
            )
            log_odds += (
                weights.old_frequency * log_tagged_count
                + weights.untagged_frequency * log_untagged_count
            )
            if edit.expected:
                new_probability = self.prediction.compute_span_probability(edit.expected)
                log_odds += weights.new_odds * (
                    _compute_smoothed_log(new_probability)
                    - _compute_smoothed_log(1 - new_probability + _ODDS_EPSILON)
                )
                log_odds += weights.new_frequency * self._compute_log_frequency(edit.expected)
            yield _ScoredEdit(1 / (1 + exp(-log_odds)), edit)

    def _compute_log_frequency(self, span: Span) -> float:
        return log1p(
            self.usage_statistics.count_tagged(self.text[span.start : span.end], span.label)
        )

    def _compute_entity_probability(self, span: Span) -> float:
        """Return the mean probability that a unit of `span` is in any entity."""
        rows = self.prediction.probabilities[self._get_unit_slice(span)]
        columns = [column for tag, column in self.prediction.tag_columns.items() if tag != OUTSIDE]
        return float(rows[:, columns].sum()) / max(1, len(rows))

    def _get_unit_slice(self, span: Span) -> slice:
        return slice(
            bisect_right(self.prediction.units, span.start, key=lambda unit: unit[1]),
            bisect_left(self.prediction.units, span.end, key=lambda unit: unit[0]),
        )


def _sort_by_probability(scored_edits: Iterable[_ScoredEdit]) -> list[_ScoredEdit]:
    return sorted(scored_edits, key=lambda scored_edit: -scored_edit.probability)


def _compute_noisy_or(scored_edits: Iterable[_ScoredEdit]) -> float:
    return 1 - prod(1 - scored_edit.probability for scored_edit in scored_edits)


def _compute_smoothed_log(probability: float) -> float:
    return log(max(0, probability) + _LOG_EPSILON)
