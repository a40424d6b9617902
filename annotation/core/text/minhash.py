"""Near-duplicate detection with banded MinHash (Broder, 1997).

Two texts whose character shingles have a Jaccard similarity of 0.9 share a signature with a
probability of about 95%. At a similarity of 0.5, the probability is about 6%.
"""

import re
from zlib import crc32

import numpy as np

from annotation.core.records import hash_text

_SHINGLE_SIZE, _BAND_COUNT, _ROWS_PER_BAND = 5, 4, 6
_HASH_MULTIPLIERS = np.array(
    [hash_text(f"mixer {index}") | 1 for index in range(_BAND_COUNT * _ROWS_PER_BAND)], np.int64
)


def compute_minhash_signatures(text: str) -> list[int]:
    """Return one signature per band, ignoring case, punctuation and the values of numbers."""
    normalized_text = re.sub(r"\d+", "0", re.sub(r"\W+", "", text.casefold())) or text
    shingles = {
        normalized_text[start : start + _SHINGLE_SIZE]
        for start in range(max(1, len(normalized_text) - _SHINGLE_SIZE + 1))
    }
    shingle_hashes = [crc32(shingle.encode()) for shingle in shingles]
    min_hashes = np.outer(shingle_hashes, _HASH_MULTIPLIERS).min(axis=0)
    return [
        hash_text(str(band)) for band in min_hashes.reshape(_BAND_COUNT, _ROWS_PER_BAND).tolist()
    ]
