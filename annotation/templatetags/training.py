"""Template filters for model scores."""

from django import template

register = template.Library()


@register.filter(name="points")
def format_points(score: float) -> str:
    """Format a `score` between 0 and 1 as percentage points, such as 0.8123 as 81.2."""
    return f"{100 * score:.1f}"
