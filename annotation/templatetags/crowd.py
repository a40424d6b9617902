"""Template tags and filters for worker pages."""

from django import template
from django.utils.translation import gettext, to_locale

from annotation.models import Member
from annotation.workflow.accounts import prolific

register = template.Library()


@register.simple_tag
def find_completion_redirect(member: Member) -> prolific.CompletionRedirect | None:
    """Return the Prolific completion redirect of `member`, or None if there is none."""
    study_session = prolific.find_current_session(member)
    return prolific.build_completion_redirect(study_session) if study_session else None


@register.filter
def translated(description: str) -> str:
    """Translate a built-in label `description`. Return an edited one unchanged."""
    return gettext(description)


@register.filter
def language_tag(code: str) -> str:
    """Convert a Django language `code` to BCP 47 casing, such as zh-hant to zh-Hant."""
    return to_locale(code).replace("_", "-")
