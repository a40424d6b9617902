"""Inline markup, in which spans are written as tags in the sentence.

    <PERSON>Mira</PERSON> left <GPE>Busan</GPE>.
    <ORG><GPE>Busan</GPE> Bank</ORG>               spans may nest
    <DIFF reason="nickname">Gulls</DIFF>           a DIFF; the reason is optional
    <DIFF><ORG>Gulls</ORG></DIFF>                  a DIFF with a label

`&lt;`, `&gt;`, `&amp;`, `&quot;`, `&#47;` and `&#10;` are the escapes of < > & " / and a line
break. An `&` that starts no escape and a `<` that starts no tag are literal text.
"""

import re
import unicodedata
from collections.abc import Container, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from annotation.core.errors import InputError
from annotation.core.normalization import MAX_SPAN_COUNT, MAX_TEXT_LENGTH
from annotation.core.spans import Span, sort_spans, validate_spans

DIFF_TAG = "DIFF"
DEFAULT_DIFF_REASON = "ambiguous"

_TAG_PATTERN = re.compile(r'<(/?)([^\s<>/][^\s<>]*)(?: reason="([^"<>]*)")?>')
_CHARACTER_BY_ESCAPE = {
    "&lt;": "<",
    "&gt;": ">",
    "&amp;": "&",
    "&quot;": '"',
    "&#47;": "/",
    "&#10;": "\n",
}
_ESCAPE_BY_CHARACTER = {character: escape for escape, character in _CHARACTER_BY_ESCAPE.items()}
_ESCAPE_PATTERN = re.compile("|".join(_CHARACTER_BY_ESCAPE))
_SPECIAL_CHARACTER_PATTERN = re.compile(f"[<>\n]|(?={_ESCAPE_PATTERN.pattern})&")


class TaggedText(NamedTuple):
    """A text and its spans."""

    text: str
    spans: list[Span]


def parse_inline_markup(markup: str, labels: Container[str] | None = None) -> TaggedText:
    """Parse `markup` into NFC text and spans. If `labels` is None, accept any label.

    Raise InputError if the markup is malformed, has an unknown label or exceeds a size limit.
    """
    text, position = "", 0
    open_tags: list[tuple[str, int, str]] = []
    spans: list[Span] = []
    for tag in _TAG_PATTERN.finditer(markup):
        text += _unescape_text(markup[position : tag.start()])
        position, name = tag.end(), _unescape_text(tag[2])
        if not tag[1]:
            if name != DIFF_TAG and labels is not None and name not in labels:
                raise InputError(f"<{name[:80]}> is not one of the labels")
            if tag[3] is not None and name != DIFF_TAG:
                raise InputError(f"<{name}> has a reason attribute, which only <DIFF> may have")
            open_tags.append((name, len(text), _unescape_text(tag[3] or DEFAULT_DIFF_REASON)))
        elif not open_tags:
            raise InputError(f"</{name}> has no opening tag")
        elif open_tags[-1][0] != name:
            raise InputError(f"expected </{open_tags[-1][0]}>, found </{name}>")
        else:
            _, start, reason = open_tags.pop()
            if not text[start:].strip():
                raise InputError(f"<{name}> contains no text")
            if name != DIFF_TAG:
                spans.append(Span(start, len(text), name))
            elif spans and spans[-1].offsets == (start, len(text)):
                spans[-1] = replace(spans[-1], diff=reason)
            else:
                spans.append(Span(start, len(text), None, diff=reason))
        if len(spans) + len(open_tags) > MAX_SPAN_COUNT:
            raise InputError(f"there are over {MAX_SPAN_COUNT:,} spans")
    if open_tags:
        raise InputError(f"<{open_tags[-1][0]}> is never closed")
    text += _unescape_text(markup[position:])
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"the sentence has over {MAX_TEXT_LENGTH:,} code points")
    return TaggedText(text, validate_spans(text, spans))


def format_inline_markup(text: str, spans: Iterable[Span]) -> str:
    """Format `text` and `spans` as one line that `parse_inline_markup` can read.

    Only the offsets, label and DIFF reason of each span are written.
    """
    opening_tags: dict[int, str] = {}
    closing_tags: dict[int, str] = {}
    for span in sort_spans(spans):
        opening, closing = _format_tags(span)
        opening_tags[span.start] = opening_tags.get(span.start, "") + opening
        closing_tags[span.end] = closing + closing_tags.get(span.end, "")
    parts, position = [], 0
    for offset in sorted({*opening_tags, *closing_tags, len(text)}):
        parts += [
            _escape_text(text[position:offset]),
            closing_tags.get(offset, ""),
            opening_tags.get(offset, ""),
        ]
        position = offset
    return "".join(parts)


def _format_tags(span: Span) -> tuple[str, str]:
    opening = closing = ""
    if span.label:
        name = re.sub("^/", _ESCAPE_BY_CHARACTER["/"], _escape_text(span.label))
        opening, closing = f"<{name}>", f"</{name}>"
    if span.diff:
        escaped_reason = _escape_text(span.diff).replace('"', _ESCAPE_BY_CHARACTER['"'])
        reason_attribute = "" if span.diff == DEFAULT_DIFF_REASON else f' reason="{escaped_reason}"'
        opening, closing = f"<{DIFF_TAG}{reason_attribute}>{opening}", f"{closing}</{DIFF_TAG}>"
    return opening, closing


def _unescape_text(text: str) -> str:
    return unicodedata.normalize(
        "NFC", _ESCAPE_PATTERN.sub(lambda match: _CHARACTER_BY_ESCAPE[match[0]], text)
    )


def _escape_text(text: str) -> str:
    return _SPECIAL_CHARACTER_PATTERN.sub(lambda match: _ESCAPE_BY_CHARACTER[match[0]], text)
