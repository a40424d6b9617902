"""Overlapping windows over a text that exceeds the model's input length."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

MAX_RUN_LENGTH = 8


class Window(NamedTuple):
    """The model's input is tokens `[start, end)`; `[keep_start, keep_end)` is used."""

    start: int
    end: int
    keep_start: int
    keep_end: int


def compute_windows(token_count: int, window_size: int) -> list[Window]:
    """Return windows whose keep ranges cover each of `token_count` tokens exactly once.

    Adjacent windows overlap by at least a quarter of `window_size` and their keep ranges meet in
    the middle of the overlap, so every token has context on both sides.
    """
    if token_count <= window_size:
        return [Window(0, token_count, 0, token_count)] if token_count else []
    starts = [
        *range(0, token_count - window_size, window_size - window_size // 4),
        token_count - window_size,
    ]
    boundaries = [
        0,
        *(
            (previous_start + window_size + next_start) // 2
            for previous_start, next_start in pairwise(starts)
        ),
        token_count,
    ]
    return [
        Window(start, start + window_size, *keep_range)
        for start, keep_range in zip(starts, pairwise(boundaries), strict=True)
    ]


def collapse_long_runs(ids: Sequence[int]) -> tuple[list[int], list[int]]:
    """Return `ids` with long runs shortened, and each original token's index in the result.

    After a few dozen repeats of one token ("!!!!", a line of dashes) BERT misses even obvious
    names, so only the two ends of a run are retained.
    """
    collapsed_ids: list[int] = []
    output_indexes: list[int] = []
    for token_id, run in groupby(ids):
        run_length = len(list(run))
        run_indexes = range(
            len(collapsed_ids), len(collapsed_ids) + min(run_length, MAX_RUN_LENGTH)
        )
        midpoint = len(run_indexes) // 2
        output_indexes += [
            *run_indexes[:midpoint],
            *[run_indexes[midpoint]] * (run_length - len(run_indexes)),
            *run_indexes[midpoint:],
        ]
        collapsed_ids += [token_id] * len(run_indexes)
    return collapsed_ids, output_indexes
