"""Sentences as arrays: their candidates, and each worker's response to each candidate."""

from collections.abc import Mapping, Sequence

import numpy as np

from annotation.core.consensus.candidates import (
    FEATURE_NAMES,
    Gazetteer,
    TokenizedText,
    compute_fingerprint,
)
from annotation.core.consensus.lattice import FloatArray, IntArray, Lattice
from annotation.core.consensus.types import Case
from annotation.core.spans import Span, filter_outermost_spans

RESPONSE_TYPES = MISSED, EXACT, SHORTER, LONGER, SPLIT = range(5)


class Observations:
    """Arrays with one row per candidate, and one response per (candidate, answer) pair.

    `labels` maps each label to its index; all other labels share the next index. Only outermost
    spans are used.
    """

    def __init__(
        self, cases: Sequence[Case], labels: Mapping[str, int], gazetteer: Gazetteer
    ) -> None:
        self.label_count = len(labels) + 1
        candidate_rows: list[tuple[int, ...]] = []
        answer_rows: list[tuple[int, int]] = []
        sentence_rows, span_rows = [], []
        for sentence_index, case in enumerate(cases):
            tokenized_text = TokenizedText(case.text)
            candidate_offsets = {
                *tokenized_text.iter_capitalized_runs(),
                *tokenized_text.iter_gazetteer_matches(gazetteer),
            }
            for worker, spans in case.answers:
                for span in _filter_labelled_outermost(spans):
                    candidate_offsets.add((span.start, span.end))
                    label_index = labels.get(span.label or "", len(labels))
                    span_rows.append((len(answer_rows), span.start, span.end, label_index))
                answer_rows.append((sentence_index, worker))
            true_labels = {
                true_span.offsets: labels.get(true_span.label or "", len(labels))
                for true_span in _filter_labelled_outermost(case.truth or ())
            }
            candidate_rows += [
                (
                    sentence_index,
                    *offsets,
                    true_labels.get(offsets, -1),
                    *tokenized_text.extract_features(*offsets, gazetteer),
                )
                for offsets in sorted(candidate_offsets.union(true_labels))
            ]
            text_hash = compute_fingerprint(case.text)
            document_hash = (
                text_hash if case.document is None else compute_fingerprint(case.document)
            )
            sentence_rows.append(
                (text_hash, document_hash, len(tokenized_text.words), case.truth is not None)
            )

        candidate_columns = _to_columns(candidate_rows, 4 + len(FEATURE_NAMES))
        self.candidate_sentence, self.candidate_start, self.candidate_end, self.true_label = (
            candidate_columns[:4]
        )
        self.features = dict(zip(FEATURE_NAMES, candidate_columns[4:], strict=True))
        text_hashes, document_hashes, self.token_count, has_truth = _to_columns(sentence_rows, 4)
        self.features |= {
            "text": text_hashes[self.candidate_sentence],
            "document": document_hashes[self.candidate_sentence],
        }
        self.has_truth = has_truth.astype(bool)
        self.answer_sentence, self.answer_worker = _to_columns(answer_rows, 2)
        self.answer_count = np.bincount(self.answer_sentence, minlength=len(cases))
        self.lattice = Lattice(
            _to_global_offsets(self.candidate_sentence, self.candidate_start),
            _to_global_offsets(self.candidate_sentence, self.candidate_end),
        )
        self.span_answer, span_starts, span_ends, self.span_label = _to_columns(span_rows, 4)
        self._compute_responses(
            _to_global_offsets(self.span_answer, span_starts),
            _to_global_offsets(self.span_answer, span_ends),
        )

    def __len__(self) -> int:
        return len(self.candidate_sentence)

    def _compute_responses(self, span_starts: IntArray, span_ends: IntArray) -> None:
        response_counts = self.answer_count[self.candidate_sentence]
        self.response_candidate = np.repeat(np.arange(len(self)), response_counts)
        first_response = np.cumsum(response_counts) - response_counts
        first_answer = (np.cumsum(self.answer_count) - self.answer_count)[self.candidate_sentence]
        self.response_answer = (
            np.arange(response_counts.sum())
            + (first_answer - first_response)[self.response_candidate]
        )
        start = _to_global_offsets(
            self.response_answer, self.candidate_start[self.response_candidate]
        )
        end = _to_global_offsets(self.response_answer, self.candidate_end[self.response_candidate])
        self.response_first_span = np.searchsorted(span_ends, start, "right")
        self.overlap_count = np.searchsorted(span_starts, end, "left") - self.response_first_span
        # A sentinel last span lets a response without overlaps be indexed like the others.
        span_starts, span_ends = np.append(span_starts, 0), np.append(span_ends, 1)
        self.response_label = np.append(self.span_label, 0)[self.response_first_span]
        first_span_start = span_starts[self.response_first_span]
        first_span_end = span_ends[self.response_first_span]
        self.response_type = np.select(
            [
                self.overlap_count == 0,
                self.overlap_count > 1,
                (first_span_start == start) & (first_span_end == end),
                (first_span_start >= start) & (first_span_end <= end),
            ],
            [MISSED, SPLIT, EXACT, SHORTER],
            LONGER,
        )

        def compute_overlap_fraction(span_indexes: IntArray) -> FloatArray:
            span_start, span_end = span_starts[span_indexes], span_ends[span_indexes]
            fraction: FloatArray = (np.minimum(span_end, end) - np.maximum(span_start, start)) / (
                span_end - span_start
            )
            return fraction

        # The number of the worker's spans that the candidate would explain if it were an entity.
        last_span_fraction = np.where(
            self.overlap_count > 1,
            compute_overlap_fraction(self.response_first_span + self.overlap_count - 1),
            1,
        )
        self.explained_span_count = np.where(
            self.overlap_count,
            compute_overlap_fraction(self.response_first_span)
            + last_span_fraction
            + self.overlap_count
            - 2,
            0,
        )
        self.vote_count = np.bincount(
            self.response_candidate[self.response_type == EXACT], minlength=len(self)
        )
        is_tagged = self.overlap_count > 0
        self.has_label_vote = np.zeros((len(self), self.label_count), bool)
        voted_cells = self.response_candidate[is_tagged], self.response_label[is_tagged]
        self.has_label_vote[voted_cells] = True


def _filter_labelled_outermost(spans: Sequence[Span]) -> Sequence[Span]:
    labelled_spans = [span for span in spans if span.label is not None]
    return filter_outermost_spans(labelled_spans) if len(labelled_spans) > 1 else labelled_spans


def _to_columns(rows: Sequence[tuple[int, ...]], column_count: int) -> IntArray:
    return np.array(rows, np.int64).reshape(-1, column_count).T.copy()


def _to_global_offsets(text_indexes: IntArray, offsets: IntArray) -> IntArray:
    """Map the offsets of many texts onto one axis, so that no two texts overlap."""
    return (text_indexes << 32) + offsets
