"""Checks for disagreements between a sentence's spans and its translation's entities.

A check is only a hint: translators add and drop names, so a correct answer can trigger one. Checks
match by overlap, so a corrected boundary triggers none.
"""

from collections.abc import Iterator, Sequence
from math import prod
from typing import ClassVar

import msgspec
from msgspec.structs import replace

from annotation.core.spans import Span, filter_outermost_spans

# The error probability that a check contributes. These values are hand-picked, not fitted.
STRONG_CHECK_WEIGHT, WEAK_CHECK_WEIGHT = 0.3, 0.02
_MAX_REASON_COUNT = 3

# A link with at least this confidence produces a suggestion. Any other is only a hint.
LINK_CONFIDENCE_THRESHOLD = 0.5


class TranslationCheck(msgspec.Struct, frozen=True):
    """One disagreement between a sentence's spans and its translation."""

    kind: str
    key: str  # The kind and offsets. Dismissals store this key.
    link: AlignmentLink | None = None
    span: Span | None = None


class CheckType:
    """Base class of the detectors, one for each kind of disagreement."""

    id: ClassVar[str]
    description: ClassVar[str]
    reason_template: ClassVar[str]  # Displayed to managers.

    def iter_checks(
        self, spans: Sequence[Span], links: Sequence[AlignmentLink]
    ) -> Iterator[TranslationCheck]:
        """Yield the disagreements of this type between `spans` and `links`."""
        raise NotImplementedError

    def get_weight(self, check: TranslationCheck) -> float:
        """Return the error probability that `check` contributes."""
        return (
            STRONG_CHECK_WEIGHT
            if check.link and is_confident_link(check.link)
            else WEAK_CHECK_WEIGHT
        )

    def build_check(
        self, key_span: Span, link: AlignmentLink | None = None, span: Span | None = None
    ) -> TranslationCheck:
        """Build a check of this type, keyed by the offsets of `key_span`."""
        return TranslationCheck(self.id, f"{self.id}:{key_span.start}-{key_span.end}", link, span)


class MissingInSourceCheck(CheckType):
    """Detects an entity of the translation that has no span in the sentence."""

    id = "missing_here"
    description = "an entity of the translation has no span"
    reason_template = 'The translation has "{entity_text}" as {label}, and nothing is tagged for it'

    def iter_checks(
        self, spans: Sequence[Span], links: Sequence[AlignmentLink]
    ) -> Iterator[TranslationCheck]:
        for link, span in match_links_to_spans(spans, links):
            if span is None and (link.source_offsets is None or is_confident_link(link)):
                yield self.build_check(link.translation_span, link)


class LabelMismatchCheck(CheckType):
    """Detects a span whose label differs from that of its entity in the translation."""

    id = "different_label"
    description = "the translation has another label"
    reason_template = '"{span_text}" is {label} in the translation'

    def iter_checks(
        self, spans: Sequence[Span], links: Sequence[AlignmentLink]
    ) -> Iterator[TranslationCheck]:
        for link, span in match_links_to_spans(spans, links):
            if span and span.diff is None and span.label != link.translation_span.label:
                yield self.build_check(link.translation_span, link, span)


class UncertainAlignmentCheck(CheckType):
    """Detects an entity of the translation that has a low-confidence link and no span."""

    id = "uncertain"
    description = "an entity of the translation is aligned uncertainly, and has no span"
    reason_template = 'The translation has "{entity_text}" as {label}, which may be untagged here'

    def iter_checks(
        self, spans: Sequence[Span], links: Sequence[AlignmentLink]
    ) -> Iterator[TranslationCheck]:
        for link, span in match_links_to_spans(spans, links):
            if span is None and link.source_offsets is not None and not is_confident_link(link):
                yield self.build_check(link.translation_span, link)


class MissingInTranslationCheck(CheckType):
    """Detects a span that has no entity in the translation."""

    id = "missing_there"
    description = "a span has no counterpart in the translation"
    reason_template = '"{span_text}" was not found in the translation'

    def iter_checks(
        self, spans: Sequence[Span], links: Sequence[AlignmentLink]
    ) -> Iterator[TranslationCheck]:
        matched_spans = [span for _, span in match_links_to_spans(spans, links) if span]
        for span in filter_outermost_spans(spans):
            is_linked = any(map(span.contains, matched_spans)) or any(
                _is_overlapping_link(span, link) for link in links
            )
            if span.diff is None and not is_linked:
                yield self.build_check(span, span=span)


CHECK_TYPES = {
    check_type.id: check_type
    for check_type in (
        MissingInSourceCheck(),
        LabelMismatchCheck(),
        UncertainAlignmentCheck(),
        MissingInTranslationCheck(),
    )
}


def run_translation_checks(
    spans: Sequence[Span], links: Sequence[AlignmentLink]
) -> list[TranslationCheck]:
    """Return the disagreements of every type between `spans` and `links`."""
    return [
        check
        for check_type in CHECK_TYPES.values()
        for check in check_type.iter_checks(spans, links)
    ]


def adjust_risk(risk: float, checks: Sequence[TranslationCheck]) -> float:
    """Return `risk` combined with each of `checks` as an independent error probability."""
    return risk + (1 - risk) * (1 - prod(1 - _get_check_weight(check) for check in checks))


def format_check_reasons(
    checks: Sequence[TranslationCheck], text: str, translation: str
) -> list[str]:
    """Return a message for each of the highest-weighted `checks`."""
    return [
        CHECK_TYPES[check.kind].reason_template.format(
            span_text=check.span and text[slice(*check.span.offsets)],
            entity_text=check.link and translation[slice(*check.link.translation_span.offsets)],
            label=check.link and check.link.translation_span.label,
        )
        for check in sorted(checks, key=_get_check_weight, reverse=True)[:_MAX_REASON_COUNT]
    ]


def adapt_links_to_spans(
    spans: Sequence[Span], links: Sequence[AlignmentLink]
) -> list[AlignmentLink]:
    """Return `links`, with the confident ones changed to agree with `spans`.

    A confident link takes the offsets and label of its span, or is dropped if it has none.
    """
    return [
        AlignmentLink(
            replace(link.translation_span, label=span.label), span.offsets, link.confidence
        )
        if span and is_confident_link(link)
        else link
        for link, span in match_links_to_spans(spans, links)
        if span or not is_confident_link(link)
    ]


def match_links_to_spans(
    spans: Sequence[Span], links: Sequence[AlignmentLink]
) -> Iterator[tuple[AlignmentLink, Span | None]]:
    """Yield each link with its matching span, or with None.

    The match is a span that overlaps the link, preferably with the same label. A low-confidence
    link prefers an unlinked span with its label to an overlapping span with another label.
    """
    unlinked_spans = [
        span for span in spans if not any(_is_overlapping_link(span, link) for link in links)
    ]
    for link in links:
        overlapping_spans = [span for span in spans if _is_overlapping_link(span, link)]
        candidates = (
            overlapping_spans if is_confident_link(link) else overlapping_spans + unlinked_spans
        )
        same_label_span = next(
            (span for span in candidates if span.label == link.translation_span.label), None
        )
        if same_label_span in unlinked_spans:
            unlinked_spans.remove(same_label_span)
        yield link, same_label_span or next(iter(overlapping_spans), None)


def is_confident_link(link: AlignmentLink) -> bool:
    """Return whether `link` is aligned with at least LINK_CONFIDENCE_THRESHOLD."""
    return link.source_offsets is not None and link.confidence >= LINK_CONFIDENCE_THRESHOLD


def _get_check_weight(check: TranslationCheck) -> float:
    return CHECK_TYPES[check.kind].get_weight(check)


def _is_overlapping_link(span: Span, link: AlignmentLink) -> bool:
    return (
        link.source_offsets is not None
        and span.start < link.source_offsets[1]
        and link.source_offsets[0] < span.end
    )


class AlignmentLink(msgspec.Struct, frozen=True, omit_defaults=True):
    """An entity of a translation, and the offsets in the sentence that it is aligned with."""

    translation_span: Span = msgspec.field(name="there")  # Has a label of the project's scheme.
    # None if the entity is unaligned.
    source_offsets: tuple[int, int] | None = msgspec.field(default=None, name="here")
    confidence: float = 0
