"""Chart data for templates/training. Coordinates are percentages of the chart size."""

from itertools import pairwise
from math import floor, log
from typing import NamedTuple

from annotation.core.evaluation.span_diff import EditKind
from annotation.workflow.reports.edit_rates import EditRatePeriod
from annotation.workflow.reports.model_metrics import CurvePoint, LearningCurves

# By CSS class.
LINE_LABELS = {"quick": "Quick learner alone", "bert": "BERT alone", "together": "The suggestions"}
EDIT_LABELS: dict[EditKind, str] = {
    "missing": "add",
    "spurious": "delete",
    "label": "relabel",
    "boundary": "move a boundary",
}
_TICK_VALUES = [mantissa * 10**exponent for exponent in range(10) for mantissa in (1, 2, 5)]
_MAX_TICK_COUNT = 6


class Marker(NamedTuple):
    """A learning curve point and its chart coordinates."""

    x: float
    y: float
    point: CurvePoint


class Line(NamedTuple):
    """One series of the learning curve chart."""

    name: str
    label: str
    markers: list[Marker]
    segments: list[tuple[Marker, Marker]]


class LineChart(NamedTuple):
    """The series and axis ticks of the learning curve chart."""

    lines: list[Line]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, int]]


class StackedBar(NamedTuple):
    """The edits in one period, with and without pre-tags."""

    period: EditRatePeriod
    tick: str
    height: float
    baseline_height: float


def build_line_chart(curves: LearningCurves) -> LineChart | None:
    """Build the learning curve chart, or return None if `curves` has no points.

    The x axis is logarithmic, because each doubling of the sentence count gives a similar gain.
    """
    points_by_line = {"quick": curves.crf, "bert": curves.bert, "together": curves.combined}
    points = [point for line in points_by_line.values() for point in line]
    if not points:
        return None
    sizes = [point.approved_count for point in points]
    x_min = max(number for number in _TICK_VALUES if number <= min(sizes))
    x_max = min(number for number in _TICK_VALUES if number >= max(sizes) and number > x_min)
    y_min = min(80, 20 * floor(5 * min(point.f1 for point in points)))

    def scale_x(sentence_count: int) -> float:
        return round(100 * log(sentence_count / x_min, x_max / x_min), 2)

    def scale_y(f1: float) -> float:
        return round(100 * (100 - f1) / (100 - y_min), 2)

    lines = []
    for name, line in points_by_line.items():
        if markers := [
            Marker(scale_x(point.approved_count), scale_y(100 * point.f1), point) for point in line
        ]:
            lines.append(Line(name, LINE_LABELS[name], markers, list(pairwise(markers))))
    ticks = [number for number in _TICK_VALUES if x_min <= number <= x_max]
    ticks = ticks[:: 3 if len(ticks) > _MAX_TICK_COUNT else 1]
    return LineChart(
        lines,
        [(scale_x(number), _abbreviate_number(number)) for number in ticks],
        [(scale_y(f1), f1) for f1 in range(y_min, 101, 20 if y_min < 60 else 10)],
    )


def build_stacked_bars(periods: list[EditRatePeriod]) -> list[StackedBar]:
    """Build one bar for each of `periods`, scaled to the largest edit count."""
    max_edits = (
        max((max(period.edit_rate, period.baseline_edit_rate) for period in periods), default=0)
        or 1
    )
    return [
        StackedBar(
            period,
            _abbreviate_number(period.cumulative_answer_count),
            round(100 * period.edit_rate / max_edits, 1),
            round(100 * period.baseline_edit_rate / max_edits, 1),
        )
        for period in periods
    ]


def _abbreviate_number(number: int) -> str:
    for unit, suffix in ((1_000_000, "M"), (1_000, "k")):
        if number >= unit:
            return f"{round(number / unit, 1 if number < 10 * unit else 0):g}{suffix}"
    return str(number)
