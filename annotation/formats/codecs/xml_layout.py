"""Detects the text, document and entity elements of an XML corpus from its start."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from annotation.core.errors import InputError, format_parameter
from annotation.formats.codecs.inline import LABEL_PATTERN
from annotation.formats.io.source import Source
from annotation.formats.io.xml_stream import get_local_name, iter_xml_events

SENTENCE_ELEMENTS = ("s", "sentence", "sent", "seg")
PARAGRAPH_ELEMENTS = ("p", "para", "paragraph")
BREAK_ELEMENTS = {*PARAGRAPH_ELEMENTS, "br", "div", "li", "headline", "title", "h1", "h2", "h3"}

_MARKUP_ELEMENTS = {
    "em",
    "strong",
    "span",
    "font",
    "sub",
    "sup",
    "img",
    "hr",
    "token",
    "tok",
    "word",
}
_BODY_ELEMENTS = ("text", "body", "content")
_DOCUMENT_ELEMENTS = ("doc", "document", "article", "newsitem", "story", "item", "entry", "news")
_ENTITY_ELEMENTS = {"entity", "enamex", "timex", "numex", "ne"}
_MAX_SAMPLE_EVENTS, _MAX_SAMPLE_CHARACTERS = 5_000, 500_000


@dataclass
class XmlLayout:
    """The roles of the elements of an XML corpus."""

    text_elements: set[str]
    document_element: str | None
    labels: dict[str, str]  # keyed by the label in lower case
    is_tagged: bool = False
    is_spanmill_export: bool = False  # whitespace and ids are then preserved

    def is_entity(self, name: str) -> bool:
        """Return whether the element with the local name `name` marks an entity."""
        return name in _ENTITY_ELEMENTS or name in self.labels

    def register_inline_element(self, name: str) -> None:
        """Register an uppercase element inside text as a label, even if the scheme lacks it."""
        key = get_local_name(name)
        is_markup = (
            key in BREAK_ELEMENTS
            or key in _MARKUP_ELEMENTS
            or key in (*SENTENCE_ELEMENTS, *_BODY_ELEMENTS, *_DOCUMENT_ELEMENTS)
        )
        if LABEL_PATTERN.fullmatch(name) and not is_markup and key not in _ENTITY_ELEMENTS:
            self.labels.setdefault(key, name)


def detect_xml_layout(source: Source) -> XmlLayout:
    """Return the layout of `source`, from its options and its first events.

    Raise InputError if the text element is ambiguous or the requested document element does not
    occur.
    """
    options = source.options
    layout = XmlLayout(set(), None, {label.lower(): label for label in options.labels})
    total_text_lengths = Counter[str]()
    direct_text_lengths = Counter[str]()
    open_elements = list[str]()
    inline_elements: set[str] = set()
    is_after_text, last_end_tag = False, ""
    with closing(iter_xml_events(source)) as stream:
        for name, payload, _ in islice(stream, _MAX_SAMPLE_EVENTS):
            if isinstance(payload, dict):
                if is_after_text:
                    layout.register_inline_element(name or "")
                open_elements.append(name := get_local_name(name or ""))
                total_text_lengths[name] += 0
                layout.is_spanmill_export |= payload.get("spanmill") == "1"
                if is_after_text or name in _ENTITY_ELEMENTS:
                    inline_elements.add(name)
                is_after_text, last_end_tag = False, ""
            elif payload is None:
                open_elements.pop()
                is_after_text, last_end_tag = False, name or ""
            elif size := len(payload.strip()):
                layout.register_inline_element(last_end_tag)
                total_text_lengths.update(dict.fromkeys(open_elements, size))
                containers = [element for element in open_elements if not layout.is_entity(element)]
                direct_text_lengths[containers[-1] if containers else ""] += size
                is_after_text = True
                if max(direct_text_lengths.values()) > _MAX_SAMPLE_CHARACTERS:
                    break
    # A <date> outside running text is not an entity, even if DATE is a label.
    layout.is_tagged = layout.is_spanmill_export or any(map(layout.is_entity, inline_elements))
    element_names = list(total_text_lengths)
    source.option_choices |= {"text_element": element_names, "document_element": element_names}
    requested_names = (options.text_element or "").split(",")
    layout.text_elements = {get_local_name(name.strip()) for name in requested_names} - {""}
    layout.text_elements = layout.text_elements or {
        "s"
        if layout.is_spanmill_export
        else _detect_text_element(source, total_text_lengths, direct_text_lengths)
    }
    document_elements = (name for name in _DOCUMENT_ELEMENTS if name in total_text_lengths)
    layout.document_element = (
        get_local_name(options.document_element or next(document_elements, "")) or None
    )
    if options.document_element and layout.document_element not in total_text_lengths:
        raise InputError(
            f"{source.name} has no <{layout.document_element}> element. "
            f"Its elements are {_format_element_names(total_text_lengths)}."
        )
    source.detected_options["text_element"] = ",".join(sorted(layout.text_elements))
    if layout.document_element:
        source.detected_options["document_element"] = layout.document_element
    return layout


def _detect_text_element(
    source: Source, total_text_lengths: Counter[str], direct_text_lengths: Counter[str]
) -> str:
    for name in (*SENTENCE_ELEMENTS, *PARAGRAPH_ELEMENTS, *_BODY_ELEMENTS):
        if total_text_lengths[name] > 0.4 * direct_text_lengths.total():
            return name
    for name, size in direct_text_lengths.most_common(1):
        if name and size > 0.7 * direct_text_lengths.total():
            return name
    raise InputError(
        f"{source.name} has no unambiguous text element. Select one with "
        f"{format_parameter('text_element')} ({_format_element_names(direct_text_lengths)})."
    )


def _format_element_names(text_lengths: Counter[str]) -> str:
    return ", ".join(name for name, _ in text_lengths.most_common(20) if name)
