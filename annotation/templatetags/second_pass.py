"""Template filters for occurrences and decisions."""

from django import template

from annotation.models import Project
from annotation.workflow.second_pass import bulk_edits
from annotation.workflow.second_pass.occurrences import Occurrence

register = template.Library()
register.filter("format_decision", bulk_edits.format_decision)


@register.filter
def encode_occurrence(occurrence: Occurrence) -> str:
    """Return the checkbox value of `occurrence`: `sentence:version:start:end`."""
    return f"{occurrence.sentence_id}:{occurrence.version}:{occurrence.start}:{occurrence.end}"


@register.filter
def get_label_colour(label_name: str | None, project: Project) -> str:
    """Return the colour of `label_name` in the scheme of `project`, or grey if unknown."""
    return next(
        (label.colour for label in project.scheme.labels if label.name == label_name), "#888"
    )
