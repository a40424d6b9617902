"""Projects spans from an encoded translation onto the encoded source sentence."""

from collections.abc import Iterator, Sequence
from itertools import batched, groupby

from annotation.core.spans import Span
from annotation.core.translation_checks import AlignmentLink
from models_ml.alignment.assignment import assign_candidates
from models_ml.alignment.boundary_costs import compute_boundary_costs
from models_ml.alignment.scoring import CandidateScorer, EncodedText

# A long pair is aligned one passage at a time, so the cost is linear in its length.
PASSAGE_LENGTH = 600  # characters
ENTITY_BATCH_SIZE = 40
MAX_WINDOW_SCALE = 4  # applies if the source is longer than its translation

MIN_PROBABILITY = 0.05  # an entity with a lower probability stays unaligned
MAX_CONFIDENCE = 0.95  # annotators disagree on boundaries even if the alignment is certain
CONFIDENCE_EXPONENT = 0.75


def project_spans(
    source: EncodedText, language: str, translation: EncodedText, spans: Sequence[Span]
) -> list[AlignmentLink]:
    """Return one link for each of the translation's `spans`, in order.

    `language` is the language of `source`. The link of an unaligned span has no source offsets.
    """
    links = [AlignmentLink(span) for span in spans]
    boundary_costs = compute_boundary_costs(source.text, language)
    occupied = bytearray(len(source.text))
    length_ratio = len(source.text) / max(PASSAGE_LENGTH, len(translation.text))
    source_radius = PASSAGE_LENGTH * min(max(1, length_ratio), MAX_WINDOW_SCALE)
    for passage_index, span_indexes in _iter_passages(spans):
        center = (passage_index + 0.5) * PASSAGE_LENGTH
        translation_window = _select_window(translation, center, PASSAGE_LENGTH)
        source_window = _select_window(source, center * length_ratio, source_radius)
        if not (source_window.offsets.size and translation_window.offsets.size):
            continue
        scorer = CandidateScorer(source_window, translation_window, boundary_costs)
        candidates = [
            [
                candidate
                for candidate in scorer.rank_candidates(spans[span_index])
                if 1 not in occupied[candidate.start : candidate.end]
            ]
            for span_index in span_indexes
        ]
        for index, ((_, start, end), probability) in assign_candidates(candidates).items():
            if probability >= MIN_PROBABILITY:
                span_index = span_indexes[index]
                confidence = round(MAX_CONFIDENCE * probability**CONFIDENCE_EXPONENT, 3)
                links[span_index] = AlignmentLink(spans[span_index], (start, end), confidence)
                occupied[start:end] = [1] * (end - start)
    return links


def _iter_passages(spans: Sequence[Span]) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Yield a passage index and a batch of indexes of the spans that start in it."""
    sorted_indexes = sorted(range(len(spans)), key=lambda index: spans[index].start)
    for passage_index, group in groupby(
        sorted_indexes, lambda index: spans[index].start // PASSAGE_LENGTH
    ):
        for span_indexes in batched(group, ENTITY_BATCH_SIZE, strict=False):
            yield passage_index, span_indexes


def _select_window(encoded_text: EncodedText, center: float, radius: float) -> EncodedText:
    is_in_window = (abs(encoded_text.offsets - center) <= radius).all(axis=1)
    return EncodedText(
        encoded_text.text, encoded_text.offsets[is_in_window], encoded_text.vectors[is_in_window]
    )
