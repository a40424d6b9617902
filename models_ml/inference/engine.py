"""The inference engine protocol, and batching of token sequences."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.int64]
FloatArray = NDArray[np.float32]


class Engine(Protocol):
    """Runs a network on padded batches."""

    name: str
    max_batch_tokens: int  # includes padding
    thread_count: int  # the number of concurrent batches

    def run_batch(self, ids: IntArray, mask: IntArray) -> FloatArray:
        """Return the network's output for each token of a padded batch."""


def run_sequences(
    engine: Engine, sequences: Sequence[Sequence[int]], pad_id: int
) -> list[FloatArray]:
    """Return the unpadded output for each of `sequences`, in input order."""

    def run_batch(batch: list[int]) -> dict[int, FloatArray]:
        ids = np.full((len(batch), len(sequences[batch[0]])), pad_id, np.int64)
        mask = np.zeros_like(ids)
        for row_index, index in enumerate(batch):
            ids[row_index, : len(sequences[index])] = sequences[index]
            mask[row_index, : len(sequences[index])] = 1
        output = engine.run_batch(ids, mask)
        return {
            index: output[row_index, : len(sequences[index])]
            for row_index, index in enumerate(batch)
        }

    outputs: dict[int, FloatArray] = {}
    with ThreadPoolExecutor(engine.thread_count) as pool:
        for batch_outputs in pool.map(
            run_batch,
            iter_batches([len(sequence) for sequence in sequences], engine.max_batch_tokens),
        ):
            outputs.update(batch_outputs)
    return [outputs[index] for index in range(len(sequences))]


def iter_batches(lengths: Sequence[int], max_batch_tokens: int) -> Iterator[list[int]]:
    """Yield batches of indexes into `lengths`, longest first, to minimize padding."""
    sorted_indexes = sorted(range(len(lengths)), key=lengths.__getitem__, reverse=True)
    start = 0
    while start < len(sorted_indexes):
        batch_size = max(1, max_batch_tokens // lengths[sorted_indexes[start]])
        yield sorted_indexes[start : start + batch_size]
        start += batch_size


def normalize_vectors(vectors: FloatArray) -> FloatArray:
    """Scale each vector along the last axis to unit length."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    normalized: FloatArray = vectors / norms.clip(min=1e-9)
    return normalized


def compute_softmax(logits: FloatArray) -> FloatArray:
    """Return the softmax of `logits` along the last axis."""
    weights: FloatArray = np.exp(logits - logits.max(axis=-1, keepdims=True))
    weights /= weights.sum(axis=-1, keepdims=True)
    return weights
