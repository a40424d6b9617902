"""A table of summed rows, indexed by integer key."""

from typing import NamedTuple

import numpy as np

from annotation.core.consensus.lattice import FloatArray, IntArray


class CountTable(NamedTuple):
    """One row of sums for each distinct key."""

    keys: IntArray  # Sorted.
    sums: FloatArray

    @classmethod
    def create_empty(cls, column_count: int) -> CountTable:
        """Return a table with no rows."""
        return cls(np.zeros(0, np.int64), np.zeros((0, column_count)))

    @classmethod
    def from_rows(cls, keys: IntArray, rows: FloatArray) -> CountTable:
        """Build a table by summing the `rows` that have equal `keys`."""
        unique_keys, group_indexes = np.unique(keys, return_inverse=True)
        return cls(unique_keys, sum_by_group(group_indexes, rows, len(unique_keys)))

    def merge(self, other: CountTable) -> CountTable:
        """Return a new table with the sums of this table and `other`."""
        return CountTable.from_rows(
            np.append(self.keys, other.keys), np.vstack([self.sums, other.sums])
        )

    def get_rows(self, keys: IntArray) -> FloatArray:
        """Return the row for each of `keys`, or zeros for an unknown key."""
        if not len(self.keys):
            return np.zeros((len(keys), self.sums.shape[1]))
        indexes = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        rows: FloatArray = np.where((self.keys[indexes] == keys)[:, None], self.sums[indexes], 0.0)
        return rows

    def pack(self) -> tuple[bytes, bytes, int]:
        """Serialize the table as int64 keys, float32 sums and the column count."""
        return (
            self.keys.astype("<i8").tobytes(),
            self.sums.astype("<f4").tobytes(),
            self.sums.shape[1],
        )

    @classmethod
    def unpack(cls, keys: bytes, sums: bytes, column_count: int) -> CountTable:
        """Deserialize the output of `pack`."""
        rows = np.frombuffer(sums, "<f4").reshape(-1, column_count)
        return cls(np.frombuffer(keys, "<i8"), rows.astype(np.float64))


def sum_by_group(group_indexes: IntArray, rows: FloatArray, group_count: int) -> FloatArray:
    """Sum `rows` into `group_count` rows, according to `group_indexes`."""
    return np.stack(
        [np.bincount(group_indexes, column, group_count) for column in rows.T], 1, dtype=np.float64
    )


def estimate_smoothed_proportions(
    counts: FloatArray, prior: FloatArray, pseudocount: float
) -> FloatArray:
    """Normalize `counts` along the last axis, smoothed toward `prior` by `pseudocount`."""
    result: FloatArray = (counts + pseudocount * prior) / (
        counts.sum(-1, keepdims=True) + pseudocount
    )
    return result
