"""Substring search over millions of sentences. Unindexed segments are scanned."""

import time
from collections.abc import Iterator
from itertools import islice

from django.db.models import BinaryField, F, Q, QuerySet
from django.db.models.functions import Substr

from annotation.core.text import signature_index
from annotation.core.text.signature_index import (
    BLOCKS_PER_SEGMENT,
    TEXTS_PER_BLOCK,
    TEXTS_PER_SEGMENT,
)
from annotation.db.text_search import build_text_filter
from annotation.models import Job, Sentence, TextIndex
from annotation.workflow.corpus.queries import fetch_last_sentence_id

# Per query. A common string occurs in the first few blocks.
_INITIAL_BLOCK_COUNT, _MAX_BLOCK_COUNT = 8, 256
_MAX_RARE_BLOCK_COUNT = 1_000


def update_text_index(timeout_seconds: float) -> bool:
    """Index full segments for about `timeout_seconds`; return whether all are indexed.

    Texts are immutable, but a running load may still fill a gap in the ids, so nothing is indexed
    during one.
    """
    start_time = time.monotonic()
    segment_count = (fetch_last_sentence_id() + 1) // TEXTS_PER_SEGMENT
    indexed_numbers = set(TextIndex.objects.values_list("number", flat=True))
    missing_numbers = set(range(segment_count)) - indexed_numbers
    running_loads = Job.objects.filter(kind=Job.Kind.LOAD, status=Job.Status.RUNNING)
    if missing_numbers and running_loads.exists():
        return False
    for number in sorted(missing_numbers):
        if time.monotonic() - start_time > timeout_seconds:
            return False
        first_id = number * TEXTS_PER_SEGMENT
        sentences = Sentence.objects.filter(pk__range=(first_id, first_id + TEXTS_PER_SEGMENT - 1))
        bits = signature_index.build_segment(
            list(sentences.values_list(F("pk") - first_id, "text"))
        )
        TextIndex.objects.bulk_create([TextIndex(number, bits)], ignore_conflicts=True)
    return True


def find_matching_ids(
    substring: str, sentences: QuerySet[Sentence], id_range: range, max_count: int
) -> list[int]:
    """Return the lowest `max_count` ids in `id_range` whose text contains `substring`.

    The search is case-insensitive and limited to `sentences`.
    """
    text_filter = build_text_filter("text", substring)
    matching_ids = sentences.filter(text_filter).values_list("pk", flat=True)
    blocks = _iter_candidate_blocks(substring, id_range)
    block_count = _INITIAL_BLOCK_COUNT
    matches: list[int] = []
    while len(matches) < max_count and (block_batch := list(islice(blocks, block_count))):
        # Without ORDER BY or LIMIT, the planner's best option is to scan these ranges.
        in_blocks = Q(
            *(Q(pk__range=block_range) for block_range in _merge_block_ranges(block_batch)),
            _connector=Q.OR,
        )
        matches += sorted(pk for pk in matching_ids.filter(in_blocks) if pk in id_range)
        block_count = min(4 * block_count, _MAX_BLOCK_COUNT)
    return matches[:max_count]


def is_rare_substring(substring: str, id_range: range) -> bool:
    """Return whether the index is likely to be more selective than other conditions."""
    blocks = _iter_candidate_blocks(substring, id_range)
    return next(islice(blocks, _MAX_RARE_BLOCK_COUNT, None), None) is None


def _iter_candidate_blocks(substring: str, id_range: range) -> Iterator[int]:
    slices = [
        Substr("bits", start + 1, signature_index.SLICE_BYTES, output_field=BinaryField())
        for start in signature_index.compute_slice_offsets(substring)
    ]
    numbers = range(
        id_range.start // TEXTS_PER_SEGMENT, (id_range.stop - 1) // TEXTS_PER_SEGMENT + 1
    )
    indexed = TextIndex.objects.filter(number__gte=numbers.start, number__lt=numbers.stop)
    slices_by_segment = {
        number: segment_slices for number, *segment_slices in indexed.values_list("number", *slices)
    }
    first_block = id_range.start // TEXTS_PER_BLOCK
    last_block = (id_range.stop - 1) // TEXTS_PER_BLOCK
    for number in numbers:
        block_offsets = (
            signature_index.find_candidate_blocks(slices_by_segment[number])
            if number in slices_by_segment
            else range(BLOCKS_PER_SEGMENT)
        )
        for offset in block_offsets:
            block = number * BLOCKS_PER_SEGMENT + offset
            if first_block <= block <= last_block:
                yield block


def _merge_block_ranges(blocks: list[int]) -> list[tuple[int, int]]:
    """Return the inclusive id ranges of `blocks`, with adjacent blocks merged."""
    block_set = set(blocks)
    first_ids = [block * TEXTS_PER_BLOCK for block in blocks if block - 1 not in block_set]
    last_ids = [(block + 1) * TEXTS_PER_BLOCK - 1 for block in blocks if block + 1 not in block_set]
    return list(zip(first_ids, last_ids, strict=True))
