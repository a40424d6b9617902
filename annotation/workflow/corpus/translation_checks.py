"""Alignment links and undismissed checks between a sentence and its translation."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from annotation.core.spans import Span
from annotation.core.translation_checks import (
    LINK_CONFIDENCE_THRESHOLD,
    AlignmentLink,
    TranslationCheck,
    run_translation_checks,
)
from annotation.models import Project


class TranslationComparison(msgspec.Struct):
    """The result of checking a sentence's spans against its translation."""

    links: list[AlignmentLink]
    confidence_threshold: float  # minimum confidence at which a link's offsets are trusted
    checks: list[TranslationCheck]  # triggered by the compared spans, and not dismissed
    dismissed_keys: list[str]


def compare_with_translation(
    project: Project,
    spans: Sequence[Span],
    links: Sequence[AlignmentLink] | None,
    dismissed_keys: Sequence[str] | None = None,
) -> TranslationComparison | None:
    """Check `spans` against `links`, omitting the checks in `dismissed_keys`.

    Return None if `links` is None, which means that the translation is not tagged yet.
    """
    if links is None:
        return None
    label_names, ignored_keys = project.scheme.label_names, list(dismissed_keys or ())
    usable_links = [
        replace(link, translation_span=link.translation_span.strip_provenance())
        for link in links
        if link.translation_span.label in label_names
    ]
    checks = [
        check
        for check in run_translation_checks(spans, usable_links)
        if check.key not in ignored_keys
    ]
    return TranslationComparison(usable_links, LINK_CONFIDENCE_THRESHOLD, checks, ignored_keys)


def list_triggered_check_keys(
    project: Project, spans: Sequence[Span], links: Sequence[AlignmentLink] | None
) -> list[str]:
    """Return the keys of the checks that `spans` trigger, whether dismissed or not."""
    comparison = compare_with_translation(project, spans, links)
    return [check.key for check in comparison.checks] if comparison else []
