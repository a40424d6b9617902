"""Vectorized hashing of the character n-grams of many texts."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

UInt32Array = NDArray[np.uint32]

_HASH_MULTIPLIER = np.uint32(0x9E3779B1)


def encode_code_points(texts: Sequence[str]) -> tuple[UInt32Array, UInt32Array]:
    """Return the concatenated code points of `texts`, and the text index of each."""
    code_points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)
    return code_points, np.repeat(np.arange(len(texts), dtype=np.uint32), list(map(len, texts)))


def hash_ngrams(
    code_points: UInt32Array, ngram_size: int, salt: int, bit_count: int
) -> UInt32Array:
    """Return a `bit_count`-bit hash of each n-gram of `code_points`, by start index.

    The search index stores these hashes, so it must be rebuilt if this function changes.
    """
    ngram_count = max(0, len(code_points) - ngram_size + 1)
    hashes = np.full(ngram_count, 1 + ngram_size + 16 * salt, np.uint32) * _HASH_MULTIPLIER
    for offset in range(ngram_size):
        hashes = (hashes ^ code_points[offset : offset + ngram_count]) * _HASH_MULTIPLIER
        hashes ^= hashes >> np.uint32(15)
    return (hashes * _HASH_MULTIPLIER) >> np.uint32(32 - bit_count)
