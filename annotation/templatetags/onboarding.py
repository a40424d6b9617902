"""Template filters for onboarding."""

from django import template

from annotation.workflow.onboarding import steps

register = template.Library()
register.filter("next_step", steps.find_next_step)
