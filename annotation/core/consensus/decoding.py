"""Decodes candidate probabilities into spans, a risk and the reasons for the risk."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import expm1
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotation.core.consensus.lattice import FloatArray
from annotation.core.consensus.majority import filter_conflicting_spans
from annotation.core.consensus.observations import Observations
from annotation.core.consensus.types import Case, ConsensusResult
from annotation.core.spans import Span, filter_outermost_spans, sort_spans

# Below 0.5, because a span increases the expected F1 if its probability exceeds F1 / 2.
_ACCEPT_THRESHOLD = 0.4
# If an entity is nearly certain but its boundaries are not, accept the most probable candidate.
_CERTAIN_ENTITY_THRESHOLD, _MIN_CANDIDATE_PROBABILITY = 0.8, 0.15
# These thresholds and penalties are expected error counts.
_UNCERTAIN_THRESHOLD = 0.15
_REASON_THRESHOLD = 0.1
_DIFF_PENALTY = 2.0
_NESTING_PENALTY = _TIE_PENALTY = 0.4
_INCONSISTENCY_PENALTY = 0.4
_MAX_REASON_COUNT = 3
_MAX_QUOTE_LENGTH = 40


class Posteriors(NamedTuple):
    """The model's estimates for a chunk of sentences, as input to decoding."""

    probabilities: FloatArray  # Per candidate and label.
    other_occurrence_counts: FloatArray  # Per candidate, the outcomes of its string elsewhere.
    mislabel_probabilities: FloatArray  # Per candidate, that all workers gave one wrong label.
    expected_missed_counts: FloatArray  # Per sentence, entities that are not candidates.
    has_experienced_worker: NDArray[np.bool_]  # Per sentence.


class _Candidate(NamedTuple):
    start: int
    end: int
    vote_count: int
    probability: float  # That it is an entity.
    overlap_probability: float  # That an overlapping candidate is an entity.
    label_index: int  # The most probable label.
    label_probabilities: list[float]
    mislabel_probability: float
    dominant_outcome: int  # The most frequent outcome of its string elsewhere, or -1.
    dominant_outcome_fraction: float


class _RiskFactor(NamedTuple):
    expected_errors: float
    subject: _Candidate | str
    accepted_span: Span | None = None
    latent_errors: float = 0  # Errors that no answer indicates yet, but another might reveal.


def decode_results(
    cases: Sequence[Case], observations: Observations, posteriors: Posteriors, labels: Sequence[str]
) -> list[ConsensusResult]:
    """Return the consensus result for each of `cases`, from `posteriors`."""
    entity_probabilities = np.minimum(posteriors.probabilities.sum(1), 1)
    columns = (
        observations.candidate_start,
        observations.candidate_end,
        observations.vote_count,
        entity_probabilities,
        observations.lattice.compute_overlap_probabilities(entity_probabilities),
        posteriors.probabilities.argmax(1),
        posteriors.probabilities,
        posteriors.mislabel_probabilities,
        np.where(
            posteriors.other_occurrence_counts.max(1) > 0.5,
            posteriors.other_occurrence_counts.argmax(1),
            -1,
        ),
        posteriors.other_occurrence_counts.max(1) / (posteriors.other_occurrence_counts.sum(1) + 2),
    )
    candidates = list(map(_Candidate, *(column.tolist() for column in columns), strict=True))
    sentence_boundaries = np.searchsorted(
        observations.candidate_sentence, np.arange(len(cases) + 1)
    ).tolist()
    label_indexes = {label: index for index, label in enumerate(labels)}
    return [
        _SentenceDecoder(case, candidates[start_index:end_index], labels, label_indexes).decode(
            expected_missed_count, has_experienced_worker
        )
        for case, (start_index, end_index), expected_missed_count, has_experienced_worker in zip(
            cases,
            pairwise(sentence_boundaries),
            posteriors.expected_missed_counts.tolist(),
            posteriors.has_experienced_worker.tolist(),
            strict=True,
        )
    ]


class _SentenceDecoder:
    def __init__(
        self,
        case: Case,
        candidates: list[_Candidate],
        labels: Sequence[str],
        label_indexes: dict[str, int],
    ) -> None:
        self.text, self.candidates = case.text, candidates
        self.labels, self.label_indexes = labels, label_indexes
        self.answers = [spans for _, spans in case.answers]
        self.diff_spans = [span for spans in self.answers for span in spans if span.diff]
        self.labels_by_offsets: dict[tuple[int, int], list[str]] = {}
        for spans in self.answers:
            for span in spans:
                if span.label is not None:
                    self.labels_by_offsets.setdefault((span.start, span.end), []).append(span.label)
        self.nested_offsets = sorted(
            {
                offsets
                for spans in self.answers
                if len(spans) > 1
                for offsets in _list_nested_offsets(spans)
            }
        )

    def decode(self, expected_missed_count: float, has_experienced_worker: bool) -> ConsensusResult:
        is_single_answer = len(self.answers) == 1
        spans = sort_spans(self.answers[0]) if is_single_answer else self._select_spans()
        risk_factors = list(self._iter_risk_factors(spans))
        risk_factors.append(
            _RiskFactor(expected_missed_count, "These workers may all have missed a name")
        )
        if is_single_answer:
            risk_factors[-1] = _RiskFactor(expected_missed_count, "Only one worker has read it")
        resolvable_errors = sum(
            max(factor.expected_errors, factor.latent_errors) for factor in risk_factors
        )
        for span in {span.offsets: span for span in reversed(self.diff_spans)}.values():
            risk_factors.append(
                _RiskFactor(
                    _DIFF_PENALTY, f"A worker flagged {self._format_quote(span)}: {span.diff}"
                )
            )
        expected_errors = sum(factor.expected_errors for factor in risk_factors)
        for offsets, labels in self.labels_by_offsets.items():
            # A tie between labels always needs review, whatever the model's confidence.
            if (
                expected_errors < _TIE_PENALTY
                and len(set(labels)) == len(labels) == len(self.answers) > 1
            ):
                quote = self._format_quote(Span(*offsets, None))
                risk_factors.append(
                    _RiskFactor(_TIE_PENALTY, f"{quote} was tagged {' or '.join(labels)}")
                )
                expected_errors = _TIE_PENALTY
        reasons = self._format_reasons(risk_factors) if expected_errors >= _REASON_THRESHOLD else []
        is_uncertain = resolvable_errors >= _UNCERTAIN_THRESHOLD or (
            is_single_answer and bool(spans) and not has_experienced_worker
        )
        return ConsensusResult(spans, -expm1(-expected_errors), reasons, is_uncertain)

    def _select_spans(self) -> list[Span]:
        """Select spans by priority: DIFFs, unanimous, most probable, then majority nested."""
        answer_count = len(self.answers)
        unanimous_spans = [
            Span(*offsets, labels[0])
            for offsets, labels in self.labels_by_offsets.items()
            if labels.count(labels[0]) == answer_count
        ]
        nested_spans = [
            Span(*offsets, self._get_plurality_label(offsets))
            for offsets in self.nested_offsets
            if 2 * len(self.labels_by_offsets[offsets]) >= answer_count
        ]
        return filter_conflicting_spans(
            [*self.diff_spans, *unanimous_spans, *self._iter_probable_spans(), *nested_spans]
        )

    def _iter_probable_spans(self) -> Iterator[Span]:
        coverage_mask = bytearray(len(self.text))
        for candidate in sorted(self.candidates, key=lambda candidate: -candidate.probability):
            if candidate.probability < _MIN_CANDIDATE_PROBABILITY:
                break
            is_acceptable = (
                candidate.probability >= _ACCEPT_THRESHOLD
                or candidate.probability + candidate.overlap_probability
                >= _CERTAIN_ENTITY_THRESHOLD
            )
            if (
                is_acceptable
                and candidate.vote_count
                and 1 not in coverage_mask[candidate.start : candidate.end]
            ):
                coverage_mask[candidate.start : candidate.end] = b"\1" * (
                    candidate.end - candidate.start
                )
                label = self._find_label(candidate.label_index) or self._get_plurality_label(
                    (candidate.start, candidate.end)
                )
                yield Span(candidate.start, candidate.end, label)

    def _iter_risk_factors(self, spans: list[Span]) -> Iterator[_RiskFactor]:
        """Yield risk factors. As in F1, a wrong label is one miss plus one false positive."""
        spans_by_offsets = {span.offsets: span for span in spans}
        nested_offsets = set(self.nested_offsets)
        for candidate in self.candidates:
            offsets = candidate.start, candidate.end
            span = spans_by_offsets.get(offsets)
            if offsets in nested_offsets and candidate.probability < _ACCEPT_THRESHOLD:
                continue
            if span is None:
                penalty = self._compute_inconsistency_penalty(candidate, None)
                yield _RiskFactor(max(candidate.probability, penalty), candidate)
            elif span.label is not None:
                label_probability = candidate.label_probabilities[
                    self.label_indexes.get(span.label, -1)
                ]
                expected_errors = max(
                    1 + candidate.probability - 2 * label_probability,
                    self._compute_inconsistency_penalty(candidate, span),
                )
                yield _RiskFactor(
                    expected_errors, candidate, span, 2 * candidate.mislabel_probability
                )
        for offsets in self.nested_offsets:
            labels = self.labels_by_offsets[offsets]
            if labels.count(labels[0]) < len(self.answers):
                yield _RiskFactor(
                    _NESTING_PENALTY,
                    f"The workers differ on {self._format_quote(Span(*offsets, None))}",
                )

    def _compute_inconsistency_penalty(
        self, candidate: _Candidate, accepted_span: Span | None
    ) -> float:
        """Penalize a single answer that contradicts the string's label in other sentences."""
        dominant_label = (
            self._find_label(candidate.dominant_outcome) if len(self.answers) == 1 else None
        )
        if dominant_label is None or (accepted_span and accepted_span.label == dominant_label):
            return 0
        return (
            _INCONSISTENCY_PENALTY
            * candidate.dominant_outcome_fraction
            * (1 - candidate.overlap_probability)
        )

    def _format_reasons(self, risk_factors: list[_RiskFactor]) -> list[str]:
        sorted_factors = sorted(risk_factors, key=lambda factor: -factor.expected_errors)
        top_factors = sorted_factors[:_MAX_REASON_COUNT]
        reported_factors = [
            top_factors[0],
            *(factor for factor in top_factors[1:] if factor.expected_errors >= _REASON_THRESHOLD),
        ]
        return list(dict.fromkeys(map(self._format_reason, reported_factors)))

    def _format_reason(self, factor: _RiskFactor) -> str:
        candidate, accepted_span = factor.subject, factor.accepted_span
        if isinstance(candidate, str):
            return candidate
        quote, answer_count = self._format_quote(candidate), len(self.answers)
        submitted_labels = self.labels_by_offsets.get((candidate.start, candidate.end), [])
        dominant_label = self._find_label(candidate.dominant_outcome)
        if len(set(submitted_labels)) > 1:
            return (
                f"{quote} was tagged {' or '.join(dict(Counter(submitted_labels).most_common()))}"
            )
        if (
            submitted_labels
            and len(submitted_labels) < answer_count
            and candidate.overlap_probability < _REASON_THRESHOLD
        ):
            prefix = "Only " if 2 * len(submitted_labels) <= answer_count else ""
            return f"{prefix}{len(submitted_labels)} of {answer_count} workers tagged {quote}"
        if submitted_labels and len(submitted_labels) < answer_count:
            return f"The workers differ on where {quote} begins or ends"
        if dominant_label and (accepted_span is None or accepted_span.label != dominant_label):
            return f"{quote} is tagged {dominant_label} elsewhere"
        if not submitted_labels:
            return f"{quote} looks like a name, but nobody tagged it so"
        if candidate.dominant_outcome == len(self.labels) + 2:
            return f"{quote} is left untagged elsewhere"
        return f"Little else confirms {quote} as {submitted_labels[0]}"

    def _find_label(self, label_index: int) -> str | None:
        return self.labels[label_index] if 0 <= label_index < len(self.labels) else None

    def _get_plurality_label(self, offsets: tuple[int, int]) -> str:
        return max(self.labels_by_offsets[offsets], key=self.labels_by_offsets[offsets].count)

    def _format_quote(self, span: Span | _Candidate) -> str:
        span_text = self.text[span.start : span.end]
        return (
            f'"{span_text}"'
            if len(span_text) <= _MAX_QUOTE_LENGTH
            else f'"{span_text[:_MAX_QUOTE_LENGTH]}…"'
        )


def _list_nested_offsets(spans: Sequence[Span]) -> list[tuple[int, int]]:
    """Return the offsets of the labelled spans that contain or are contained in another."""
    if all(left.end <= right.start for left, right in pairwise(spans)):
        return []
    sorted_spans = sort_spans(span for span in spans if span.label is not None)
    outer_spans = set(filter_outermost_spans(sorted_spans))
    pairs = [(left, right) for left, right in pairwise(sorted_spans) if right not in outer_spans]
    return [span.offsets for pair in pairs for span in pair]
