"""A signature file (Faloutsos and Christodoulakis, 1984) for substring search.

Each block of texts has a Bloom filter of its n-grams. A segment stores the filters of many blocks
bit-sliced, so a search reads only a few short slices. Unlike a word or trigram index, it supports
queries of one or two characters. It is built in bulk, so it adds no cost to loads and answers.
"""

from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np

from annotation.core.text.ngrams import encode_code_points, hash_ngrams

TEXTS_PER_BLOCK, BLOCKS_PER_SEGMENT = 128, 256
TEXTS_PER_SEGMENT = TEXTS_PER_BLOCK * BLOCKS_PER_SEGMENT
SLICE_BYTES = BLOCKS_PER_SEGMENT // 8

_HASH_BITS = 16
# Each is (n-gram size, salt).
_NGRAM_HASHES = ((5, 0), (3, 0), (2, 0), (3, 1), (2, 1), (1, 0), (1, 1))
_MAX_SLICE_COUNT = 40
_TEXT_BATCH_SIZE = 512


def build_segment(texts: Sequence[tuple[int, str]]) -> bytes:
    """Build a bit-sliced segment from `texts`, each as `(position in the segment, text)`."""
    bits = np.zeros((BLOCKS_PER_SEGMENT, 1 << _HASH_BITS), bool)
    for batch in batched(texts, _TEXT_BATCH_SIZE, strict=False):
        positions, batch_texts = zip(*batch, strict=True)
        code_points, text_indexes = encode_code_points(list(map(_fold_case, batch_texts)))
        block_indexes = (np.array(positions) // TEXTS_PER_BLOCK)[text_indexes]
        for size, salt in _NGRAM_HASHES:
            slice_indexes = hash_ngrams(code_points, size, salt, _HASH_BITS)
            bits[block_indexes[: len(slice_indexes)], slice_indexes] = True
    return np.packbits(bits, axis=0).T.tobytes()


def compute_slice_offsets(query: str) -> list[int]:
    """Return the byte offsets of the slices that a search for `query` must read."""
    code_points, _ = encode_code_points([_fold_case(query)])
    slice_indexes = (
        int(ngram_hash)
        for size, salt in _NGRAM_HASHES
        for ngram_hash in hash_ngrams(code_points, size, salt, _HASH_BITS)
    )
    return [
        slice_index * SLICE_BYTES
        for slice_index in list(dict.fromkeys(slice_indexes))[:_MAX_SLICE_COUNT]
    ]


def find_candidate_blocks(slices: Iterable[bytes]) -> list[int]:
    """Return the indexes of the blocks whose bit is set in all `slices` of a segment."""
    intersection = np.bitwise_and.reduce(
        [np.frombuffer(bit_slice, np.uint8) for bit_slice in slices]
    )
    block_indexes: list[int] = np.flatnonzero(np.unpackbits(intersection)).tolist()
    return block_indexes


def _fold_case(text: str) -> str:
    return text.upper().casefold()  # Upper-case first, so that ı matches i.
