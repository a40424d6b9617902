"""Marginal probabilities of overlapping candidates, by forward-backward over intervals."""

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float64]


class Lattice:
    """A distribution over the non-overlapping subsets of intervals on one axis."""

    def __init__(self, starts: IntArray, ends: IntArray) -> None:
        self._forward = _DirectionalPass(starts, ends)
        self._backward = _DirectionalPass(-ends, -starts)

    def compute_marginals(self, log_odds: FloatArray) -> FloatArray:
        """Return the probability of each interval, given its independent `log_odds`."""
        forward_sums, log_partition = self._forward.compute_log_sums(log_odds)
        backward_sums, _ = self._backward.compute_log_sums(log_odds)
        return np.exp(np.minimum(forward_sums + log_odds + backward_sums - log_partition, 0))

    def compute_overlap_probabilities(self, probabilities: FloatArray) -> FloatArray:
        """Return, per interval, the probability that another interval that overlaps it is true."""
        disjoint_sums = self._forward.sum_preceding(probabilities)
        disjoint_sums += self._backward.sum_preceding(probabilities)
        overlap_probabilities: FloatArray = np.clip(
            probabilities.sum() - disjoint_sums - probabilities, 0, 1 - probabilities
        )
        return overlap_probabilities


class _DirectionalPass:
    """The pass in one direction, vectorized over independent clusters of intervals."""

    def __init__(self, starts: IntArray, ends: IntArray) -> None:
        self.order = np.argsort(ends, kind="stable")
        self.inverse_order = np.argsort(self.order)
        starts, ends = starts[self.order], ends[self.order]
        is_cluster_start = np.ones(len(ends), bool)
        is_cluster_start[1:] = np.minimum.accumulate(starts[::-1])[::-1][1:] >= ends[:-1]
        cluster_starts = np.flatnonzero(is_cluster_start)
        cluster_indexes = np.cumsum(is_cluster_start) - 1
        rank_in_cluster = np.arange(len(ends)) - cluster_starts[cluster_indexes]
        self.preceding_count = np.searchsorted(ends, starts, "right")
        # -1 indexes a sentinel last cell, which represents the empty set.
        self.previous_disjoint_index = np.where(
            self.preceding_count > cluster_starts[cluster_indexes], self.preceding_count - 1, -1
        )
        self.previous_index = np.where(is_cluster_start, -1, np.arange(len(ends)) - 1)
        self.cluster_last_index = np.append(cluster_starts[1:], len(ends))[cluster_indexes] - 1
        self.indexes_by_rank = np.split(
            np.argsort(rank_in_cluster, kind="stable"), np.cumsum(np.bincount(rank_in_cluster))[:-1]
        )

    def compute_log_sums(self, log_odds: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return, per interval, the log sum over the subsets before it and over its cluster."""
        sorted_log_odds = log_odds[self.order]
        log_sums = np.zeros(len(sorted_log_odds) + 1)
        for indexes in self.indexes_by_rank:
            log_sums[indexes] = np.logaddexp(
                log_sums[self.previous_index[indexes]],
                sorted_log_odds[indexes] + log_sums[self.previous_disjoint_index[indexes]],
            )
        preceding_sums = log_sums[self.previous_disjoint_index]
        cluster_sums = log_sums[self.cluster_last_index]
        return preceding_sums[self.inverse_order], cluster_sums[self.inverse_order]

    def sum_preceding(self, values: FloatArray) -> FloatArray:
        cumulative_sums: FloatArray = np.append(0, np.cumsum(values[self.order]))
        return cumulative_sums[self.preceding_count][self.inverse_order]
