"""Template tags and filters for pre-tagging, purification and screening."""

from django import template

from annotation.workflow.first_pass import screening
from annotation.workflow.pretagging.payloads import is_retagging_job
from annotation.workflow.reports import purification

register = template.Library()
register.simple_tag(purification.summarize_purification, name="purification_summary")
register.filter("needs_screening", screening.needs_screening)
register.filter("is_retagging_job", is_retagging_job)


@register.filter(name="in_percent")
def format_percent(fraction: float) -> str:
    """Format `fraction` as a percentage, with a second decimal below 0.1%."""
    return f"{fraction:.2%}" if 0 < fraction < 0.001 else f"{fraction:.1%}"
