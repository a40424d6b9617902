"""SVG plot of the edit rate curve, with its own light and dark backgrounds."""

from collections.abc import Mapping, Sequence

from benchmarks.support.replay_metrics import EditCounts, sum_edit_counts

WINDOW_SIZE, _WINDOW_STRIDE = 400, 50
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 690, 90, 350
_STYLE = """
svg { --paper: #fff; --ink: #1f2937; --grid: #e5e7eb; --c0: #2563eb; --c1: #c2410c }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e5e7eb; --grid: #30363d; --c0: #60a5fa; --c1: #fb923c }
}
rect { fill: var(--paper) }
text { fill: var(--ink); font: 14px system-ui, sans-serif }
path { fill: none; stroke: var(--grid) }
.title { font-weight: 600; font-size: 16px }
.goal { stroke: var(--ink); stroke-dasharray: 2 4 }
.c0 { stroke: var(--c0); stroke-width: 2.5 }
.c1 { stroke: var(--c1); stroke-width: 2.5; stroke-dasharray: 8 4 }
"""
_TITLE = "Edits needed, as a share of those needed with no pre-tags"


def render_svg(curves: Mapping[str, Sequence[EditCounts]]) -> str:
    """Render one line for each of `curves`, which maps names to per-sentence counts."""
    points = {name: _compute_points(edit_counts) for name, edit_counts in curves.items()}
    max_sentence_count = max(map(len, curves.values()))
    max_ratio = max([1, *(ratio for curve_points in points.values() for _, ratio in curve_points)])

    def scale_x(sentence_count: int) -> int:
        return round(_LEFT + (_RIGHT - _LEFT) * sentence_count / max_sentence_count)

    def scale_y(ratio: float) -> int:
        return round(_BOTTOM - (_BOTTOM - _TOP) * ratio / max_ratio)

    elements = [f'<text class="title" x="{_LEFT}" y="30">{_TITLE}</text>']
    for ratio in (0, 0.25, 0.5, 0.75, 1):
        elements.append(f'<path d="M{_LEFT} {scale_y(ratio)}H{_RIGHT}"/>')
        elements.append(_render_text(_LEFT - 8, scale_y(ratio) + 5, f"{ratio:.0%}", "end"))
    elements += [
        _render_text(scale_x(sentence_count), _BOTTOM + 22, f"{sentence_count:,}", "middle")
        for sentence_count in range(0, max_sentence_count + 1, 500)
    ]
    axis_label = f"Sentences worked (each point is the last {WINDOW_SIZE})"
    elements.append(_render_text((_LEFT + _RIGHT) // 2, _BOTTOM + 48, axis_label, "middle"))
    elements.append(f'<path class="goal" d="M{_LEFT} {scale_y(1 / 3)}H{_RIGHT}"/>')
    css_classes = {name: f"c{index}" for index, name in enumerate(points)}
    for name, curve_points in points.items():
        line = " ".join(
            f"{scale_x(sentence_count)},{scale_y(ratio)}" for sentence_count, ratio in curve_points
        )
        elements.append(f'<path class="{css_classes[name]}" d="M{line}"/>')
    for index, (name, style) in enumerate({**css_classes, "A third": "goal"}.items()):
        left = _LEFT + 190 * index
        elements += [
            f'<path class="{style}" d="M{left} 57h32"/>',
            _render_text(left + 40, 62, name),
        ]
    opening_tag = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 415" role="img">'
    frame = f'<title>{_TITLE}</title><style>{_STYLE}</style><rect width="720" height="415"/>'
    return "\n".join([opening_tag, frame, *elements, "</svg>\n"])


def _compute_points(edit_counts: Sequence[EditCounts]) -> list[tuple[int, float]]:
    ends = [*range(WINDOW_SIZE // 2, len(edit_counts), _WINDOW_STRIDE), len(edit_counts)]
    window_totals = {
        end: sum_edit_counts(edit_counts[max(0, end - WINDOW_SIZE) : end]) for end in ends
    }
    return [
        (end, counts.edit_count / counts.entity_count)
        for end, counts in window_totals.items()
        if counts.entity_count
    ]


def _render_text(x: int, y: int, text: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'
