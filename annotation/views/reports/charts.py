"""Chart data for the plain HTML charts in templates/reports."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from math import sqrt
from statistics import median
from typing import NamedTuple

from annotation.workflow.reports.agreement import ConfusionCell

_BIN_COUNT = 10
_BIN_WIDTHS = (1, 2, 3, 5, 10, 20, 30, 50, 100)


class Column(NamedTuple):
    """One column of a column chart."""

    tick: str
    description: str  # Text for screen readers and the tooltip.
    number: int
    height: int  # Percent of the tallest column.


class Histogram(NamedTuple):
    """Histogram columns and the median of the values."""

    median: float
    columns: list[Column]


class Cell(NamedTuple):
    """One cell of a heat map."""

    number: int
    intensity: int  # Percent of the maximum shading.
    is_agreement: bool


class HeatMap(NamedTuple):
    """A confusion matrix with shaded cells."""

    labels: list[str | None]
    rows: list[tuple[str | None, list[Cell]]]


def build_columns(bars: Sequence[tuple[str, str, int]]) -> list[Column]:
    """Build chart columns from `bars`, which are (tick, description, count) tuples."""
    max_count = max(1, *(count for *_, count in bars))
    return [Column(*bar, round(100 * bar[2] / max_count)) for bar in bars]


def build_histogram(
    values: Iterable[float | None], bin_width: int | None = None
) -> Histogram | None:
    """Build a 10-bin histogram that starts at zero, or return None without values.

    None values are ignored. The last bin has no upper bound.
    """
    sorted_values = sorted(value for value in values if value is not None)
    if not sorted_values:
        return None
    # Ignore outliers when choosing the bin width.
    percentile_95 = sorted_values[len(sorted_values) * 19 // 20]
    bin_width = bin_width or next(
        (width for width in _BIN_WIDTHS if width * _BIN_COUNT > percentile_95), _BIN_WIDTHS[-1]
    )
    counts = Counter(min(int(value // bin_width), _BIN_COUNT - 1) for value in sorted_values)
    bars = [
        (str(index * bin_width), f"{index * bin_width} to {(index + 1) * bin_width}", counts[index])
        for index in range(_BIN_COUNT - 1)
    ]
    last_bin_start = (_BIN_COUNT - 1) * bin_width
    bars.append((f"{last_bin_start}+", f"{last_bin_start} or more", counts[_BIN_COUNT - 1]))
    return Histogram(median(sorted_values), build_columns(bars))


def build_heat_map(
    confusions: Sequence[ConfusionCell],
    *,
    is_diagonal_agreement: bool = True,
    sort_key: Callable[[str], str] = str,
) -> HeatMap | None:
    """Build a heat map of `confusions`, or return None if there are none.

    Agreement cells have a separate shading scale, because their counts would dominate the other
    cells.
    """
    if not confusions:
        return None
    counts = {(confusion.row, confusion.column): confusion.count for confusion in confusions}
    labels: list[str | None] = [
        *sorted({name for pair in counts for name in pair if name}, key=sort_key),
        None,
    ]
    max_counts = {True: 1, False: 1}
    for (row, column), count in counts.items():
        is_agreement = is_diagonal_agreement and row == column
        max_counts[is_agreement] = max(max_counts[is_agreement], count)

    def build_cell(row: str | None, column: str | None) -> Cell:
        count, is_agreement = counts.get((row, column), 0), is_diagonal_agreement and row == column
        return Cell(count, round(100 * sqrt(count / max_counts[is_agreement])), is_agreement)

    return HeatMap(
        labels, [(row, [build_cell(row, column) for column in labels]) for row in labels]
    )
