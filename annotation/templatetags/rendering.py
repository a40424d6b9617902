"""Server-side rendering of read-only annotated text, with the editor's markup."""

from collections.abc import Iterable

from django import template
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString

from annotation.core.scheme import Scheme
from annotation.core.spans import Span, sort_spans
from annotation.views.parameters import label_parameters

register = template.Library()
register.filter(label_parameters)

_DEFAULT_COLOUR = "#71717a"


@register.simple_tag
def tagged(text: str, spans: Iterable[Span], language: str, scheme: Scheme) -> SafeString:
    """Render `text` as HTML with one `<mark>` element for each of `spans`."""
    colours = {label.name: label.colour for label in scheme.labels}
    # At equal offsets, closing tags sort first. The sort is stable, so outer spans open first.
    html_tags: list[tuple[int, bool, str]] = []
    for span in sort_spans(spans):
        opening_tag = format_html(
            '<mark class="span{}" data-label="{}" style="--colour: {}">',
            " diff" if span.diff else "",
            " · ".join(filter(None, [span.label, span.diff and "DIFF"])),
            colours.get(span.label or "") or _DEFAULT_COLOUR,
        )
        html_tags += [(span.start, True, opening_tag), (span.end, False, "</mark>")]
    parts, previous_offset = [], 0
    for offset, _, html_tag in sorted(html_tags, key=lambda entry: entry[:2]):
        parts += [escape(text[previous_offset:offset]), html_tag]
        previous_offset = offset
    body = SafeString("".join([*parts, escape(text[previous_offset:])]))
    return format_html('<p class="tagged" dir="auto" lang="{}">{}</p>', language, body)
