"""Ranks texts by the likelihood that a tagger will find an entity in them.

The ranker is a logistic regression on character n-grams, about 100 times faster than the tagger.
Shape features, such as an upper-case letter after a lower-case one, need few positive examples;
lexical features need more.
"""

import sys
import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from annotation.core.text.ngrams import UInt32Array, encode_code_points, hash_ngrams

FloatArray = NDArray[np.float64]

_HASH_BITS = 19
_SHAPE_NGRAM_SIZES, _LEXICAL_NGRAM_SIZES = (1, 2, 3), (1, 2, 4)
_LEXICAL_FEATURE_VALUE = 0.3  # A shape feature has the value 1.
_LENGTH_BUCKETS = (10, 15, 20, 30, 40, 60, 80, 120, 160, 240)
_L2_PENALTY = 0.02  # On the mean loss. It decreases beyond 100 positive examples.


class _FeatureMatrix(NamedTuple):
    """A sparse matrix in coordinate format, with one row per text."""

    rows: NDArray[np.int64]
    columns: NDArray[np.int64]
    values: FloatArray
    row_count: int

    def compute_dot_product(self, weights: FloatArray) -> FloatArray:
        return np.bincount(self.rows, weights[self.columns] * self.values, self.row_count)


class EntityRanker:
    """A logistic regression that predicts whether a text contains an entity."""

    def __init__(self, texts: Sequence[str], has_entity: Sequence[bool]) -> None:
        """Train on `texts` with balanced class weights. `has_entity` must have both classes."""
        # The web process imports this module but never trains, and these imports are slow.
        from scipy.sparse import csr_array
        from sklearn.linear_model import LogisticRegression

        features = _extract_features(texts)
        # Most hash columns are empty, and the solver's time grows with the column count.
        active_columns, columns = np.unique(features.columns, return_inverse=True)
        matrix = csr_array((features.values, (features.rows, columns)))
        penalty = _L2_PENALTY * min(1, 100 / sum(has_entity))
        regression = LogisticRegression(
            alpha=penalty * len(texts),
            class_weight="balanced",
            fit_intercept=False,  # Every text has the first length feature.
            solver="newton-cg",
        )
        regression.fit(matrix, has_entity)
        self._weights = np.zeros(2 << _HASH_BITS)
        self._weights[active_columns] = regression.coef_[0]

    def score_texts(self, texts: Sequence[str]) -> FloatArray:
        """Return a score for each of `texts`. A higher score means an entity is more likely."""
        return _extract_features(texts).compute_dot_product(self._weights)


def _extract_features(texts: Sequence[str]) -> _FeatureMatrix:
    code_points, text_indexes = encode_code_points([f"\n{text}\n" for text in texts])
    length_buckets = np.searchsorted(_LENGTH_BUCKETS, list(map(len, texts)))
    shape_cells = [
        _encode_ngram_cells(_build_shape_table()[code_points], text_indexes, size)
        for size in _SHAPE_NGRAM_SIZES
    ]
    shape_cells += [
        np.flatnonzero(length_buckets >= bucket) << _HASH_BITS + 1 | bucket
        for bucket in range(len(_LENGTH_BUCKETS) + 1)
    ]
    lexical_cells = [
        _encode_ngram_cells(code_points, text_indexes, size) | 1 << _HASH_BITS
        for size in _LEXICAL_NGRAM_SIZES
    ]
    cells = np.sort(np.concatenate([*shape_cells, *lexical_cells]))
    cells = cells[np.diff(cells, prepend=-1) != 0]  # Much faster than `np.unique`, which hashes.
    columns = cells & (2 << _HASH_BITS) - 1
    values = np.where(columns >> _HASH_BITS, _LEXICAL_FEATURE_VALUE, 1.0)
    return _FeatureMatrix(cells >> _HASH_BITS + 1, columns, values, len(texts))


def _encode_ngram_cells(
    code_points: UInt32Array, text_indexes: UInt32Array, ngram_size: int
) -> NDArray[np.int64]:
    """Pack the text index and feature column of each n-gram into one integer."""
    columns = hash_ngrams(code_points, ngram_size, 0, _HASH_BITS)
    start_text_indexes = text_indexes[: len(columns)]
    end_text_indexes = text_indexes[ngram_size - 1 :]
    return np.extract(
        start_text_indexes == end_text_indexes,
        start_text_indexes.astype(np.int64) << _HASH_BITS + 1 | columns,
    )


@cache
def _build_shape_table() -> UInt32Array:
    """Map each letter or digit to a representative of its category, and others to themselves."""
    shape_by_category = {"Lu": ord("A"), "Ll": ord("a"), "Lo": ord("字"), "Nd": ord("0")}
    code_points = range(sys.maxunicode + 1)
    return np.array(
        [
            shape_by_category.get(unicodedata.category(chr(code_point)), code_point)
            for code_point in code_points
        ],
        np.uint32,
    )
