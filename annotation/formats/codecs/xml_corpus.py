"""XML corpora: texts grouped in documents, optionally with inline entities."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from xml.sax.saxutils import escape, quoteattr

from annotation.core.counters import ReportCounter
from annotation.core.errors import InputError
from annotation.core.records import Record
from annotation.core.spans import Span, sort_spans, trim_span
from annotation.core.text.segmentation import segment_sentences, split_text_and_spans
from annotation.formats.codecs.inline import LABEL_PATTERN
from annotation.formats.codecs.xml_layout import (
    BREAK_ELEMENTS,
    PARAGRAPH_ELEMENTS,
    SENTENCE_ELEMENTS,
    XmlLayout,
    detect_xml_layout,
)
from annotation.formats.io.errors import LineError
from annotation.formats.io.source import MAX_LINE_LENGTH, Entry, Framing, Source
from annotation.formats.io.types import Capability, Format, TagStyle, Writer
from annotation.formats.io.xml_stream import get_local_name, iter_xml_events, match_first_element

_HEADER = '<?xml version="1.0" encoding="UTF-8"?>\n<corpus spanmill="1" xml:space="preserve">\n'
_FOOTER = "</corpus>\n"
_DOCUMENT_ID_NAMES = ("id", "docid", "docno", "itemid", "guid")
_WHITESPACE = re.compile(r"[ \t\n\r]+")
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_get_cached_local_name = lru_cache(1024)(get_local_name)


def matches_format(source: Source) -> bool:
    """Return whether `source` is XML, as opposed to text that starts with an inline tag."""
    if source.prefix.startswith(("<?xml", "<!DOCTYPE")) or source.suffix == ".xml":
        return True
    root_match = match_first_element(source)
    if root_match is None or "</" not in source.prefix:
        return False
    name = root_match[1]
    may_be_label = name.casefold() in map(str.casefold, source.options.labels) or (
        LABEL_PATTERN.fullmatch(name) and name != "DOC"
    )
    following_text = source.prefix[root_match.end() :].lstrip(" \t")
    return following_text.startswith("\n") or (not may_be_label and following_text.startswith("<"))


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield one entry per sentence of the text elements.

    Raise InputError if the requested text element does not occur.
    """
    layout = detect_xml_layout(source)
    source.framing = Framing(_HEADER, footer=_FOOTER)
    text_element: _TextElementParser | None = None
    document: str | None = None
    document_count, last_start_tag, has_text = 0, "", False
    for name, payload, line_number in iter_xml_events(source):
        if name is None:
            assert isinstance(payload, str)
            if text_element:
                text_element.add_text(payload)
            elif last_start_tag in _DOCUMENT_ID_NAMES and document and payload.strip():
                document = payload.strip()
            elif not payload.isspace():
                source.counters[ReportCounter.TEXT_ELSEWHERE] += 1
        elif text_element:
            if text_element.handle_tag(name, payload if isinstance(payload, dict) else None):
                yield from text_element.flush_entries()
            if not text_element.depth:
                text_element = None
        else:
            last_start_tag = _get_cached_local_name(name) if isinstance(payload, dict) else ""
            if not isinstance(payload, dict):
                document = (
                    None if _get_cached_local_name(name) == layout.document_element else document
                )
                continue
            if last_start_tag == layout.document_element:
                document_count += 1
                document_ids = (
                    value
                    for key, value in payload.items()
                    if _get_cached_local_name(key) in _DOCUMENT_ID_NAMES
                )
                document = next(document_ids, None) or f"{source.name}#{document_count}"
            if last_start_tag in layout.text_elements:
                text_element = _TextElementParser(
                    source, layout, last_start_tag, payload, document, line_number
                )
                has_text = True
    if not has_text and source.options.text_element:
        raise InputError(f"{source.name} has no <{source.options.text_element}> element.")


class _TextElementParser:
    """Accumulates the text and spans of one text element."""

    def __init__(
        self,
        source: Source,
        layout: XmlLayout,
        name: str,
        attributes: dict[str, str],
        document: str | None,
        line_number: int,
    ) -> None:
        self.depth = 1
        self._source = source
        self._layout = layout
        self._attributes = attributes
        self._line_number = line_number
        self._is_sentence, self._document = name in SENTENCE_ELEMENTS, document
        self._is_prose = name in SENTENCE_ELEMENTS or name in PARAGRAPH_ELEMENTS
        self._fragments: list[str] = []
        self._length = 0
        self._spans: list[Span] = []
        self._open_entities: list[tuple[int, int, str | None, str | None]] = []

    def add_text(self, fragment: str) -> None:
        if not self._layout.is_spanmill_export:
            fragment = _WHITESPACE.sub(" ", fragment)
            if not self._fragments or self._fragments[-1].endswith(" "):
                fragment = fragment.lstrip(" ")
        if fragment:
            self._fragments.append(fragment)
            self._length += len(fragment)
        if self._length > MAX_LINE_LENGTH:
            raise LineError(
                self._line_number, f"the text is longer than {MAX_LINE_LENGTH:,} characters"
            )

    def handle_tag(self, name: str, attributes: dict[str, str] | None) -> bool:
        """Handle a start tag, or an end tag if `attributes` is None.

        Return whether a paragraph ends at the tag.
        """
        key = _get_cached_local_name(name)
        if attributes is None:
            if self._open_entities and self._open_entities[-1][0] == self.depth:
                _, start, label, diff = self._open_entities.pop()
                self._spans.append(Span(start, self._length, label, diff))
            self.depth -= 1
        else:
            self.depth += 1
            if (self._fragments or self._is_prose) and key not in self._layout.labels:
                self._layout.register_inline_element(name)
            if self._layout.is_entity(key):
                local_attributes = {
                    _get_cached_local_name(key): value for key, value in attributes.items()
                }
                label = (
                    self._layout.labels.get(key)
                    or local_attributes.get("label")
                    or local_attributes.get("type")
                )
                self._open_entities.append(
                    (self.depth, self._length, label, local_attributes.get("diff"))
                )
        if key in BREAK_ELEMENTS and self.depth and (self._is_sentence or self._open_entities):
            self.add_text(" ")
            return False
        return not self.depth or key in BREAK_ELEMENTS

    def flush_entries(self) -> Iterator[Entry]:
        layout, attributes = self._layout, self._attributes
        text, spans = "".join(self._fragments), sort_spans(self._spans)
        self._fragments, self._length, self._spans = [], 0, []
        if layout.is_spanmill_export:
            record = Record(
                id=attributes.get("id"),
                document=attributes.get("document"),
                language=attributes.get("xml:lang"),
                text=text,
                spans=None if attributes.get("tagged") == "no" else spans,
            )
            yield self._line_number, record, partial(_serialize_sentence, record)
            return
        spans = [trim_span(text, span) for span in spans]
        if self._is_sentence:
            sentence_offsets = [(0, len(text.rstrip()))] if text.strip() else []
        else:
            sentence_offsets = segment_sentences(text, self._source.options.language, spans)
        layout.is_tagged |= bool(spans)
        for sentence_text, sentence_spans in split_text_and_spans(text, sentence_offsets, spans):
            record = Record(
                document=self._document,
                text=sentence_text,
                spans=sentence_spans if layout.is_tagged else None,
            )
            if self._is_sentence and "id" in attributes:
                record.meta = {"id": attributes["id"]}
            yield self._line_number, record, partial(_serialize_sentence, record)


def encode_records(records: Sequence[Record], style: TagStyle) -> bytes:
    """Serialize `records` as `<s>` elements, without the root element."""
    return "".join(map(_serialize_sentence, records)).encode()


def _serialize_sentence(record: Record) -> str:
    attributes = {"id": record.id, "document": record.document, "xml:lang": record.language}
    fragments = [
        _format_start_tag("s", attributes | {"tagged": "no" if record.spans is None else None})
    ]
    tags: list[tuple[int, int, float, str]] = []
    for order, span in enumerate(record.spans or ()):
        tags.append((span.start, 1, order, _format_entity_tag(span.label, span.diff)))
        tags.append((span.end, int(span.end == span.start), order + 0.5, "</entity>"))
    position = 0
    for offset, *_, tag in sorted(tags):
        fragments += [escape(record.text[position:offset]), tag]
        position = offset
    return "".join([*fragments, escape(record.text[position:]), "</s>\n"])


@lru_cache(1024)
def _format_entity_tag(label: str | None, diff: str | None) -> str:
    return _format_start_tag("entity", {"label": label, "diff": diff})


def _format_start_tag(name: str, attributes: dict[str, str | int | None]) -> str:
    formatted_attributes = (
        f" {key}={quoteattr(str(value))}" for key, value in attributes.items() if value is not None
    )
    return f"<{name}{''.join(formatted_attributes)}>"


def _can_represent(record: Record) -> bool:
    names = [f"{span.label}{span.diff}" for span in record.spans or ()]
    return not _INVALID_XML_CHARACTER.search(
        f"{record.text}{record.id}{record.document}{''.join(names)}"
    )


FORMAT = Format(
    "xml",
    "XML",
    matches_format,
    read_entries,
    Writer(
        suffix=".xml",
        description="Each sentence is an `<s>` with its `id` and `document`, and each entity an "
        '`<entity>` with its `label`, or a DIFF\'s reason as `diff`. `tagged="no"` marks a '
        "sentence that nothing has tagged.",
        capabilities=~(
            Capability.RELATIONS | Capability.TRANSLATIONS | Capability.ANSWERS | Capability.META
        ),
        encode=encode_records,
        header=_HEADER.encode(),
        footer=_FOOTER.encode(),
        can_represent=_can_represent,
    ),
)
