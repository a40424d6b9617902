"""Streams the events of an XML file, without entity expansion or external fetches.

The prolog is removed and the content is wrapped in a synthetic root, so nothing can be declared.
This also accepts the multiple top-level elements that news corpora often have.
"""

import re
from collections.abc import Generator
from html.entities import html5
from itertools import chain
from xml.parsers import expat

from annotation.formats.io.errors import LineError
from annotation.formats.io.source import MAX_LINE_LENGTH, Source

MAX_DEPTH = 100

# (name, attributes, line number) for a start tag, (name, None, 0) for an end tag, and (None, text,
# 0) for text.
XmlEvent = tuple[str | None, dict[str, str] | str | None, int]

_PROLOG = re.compile(r"(?:\s|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^\[>]*(?:\[.*?\]\s*)?>)*+", re.DOTALL)
_FIRST_TAG = re.compile(r"<([\w:.-]+)(?:\s[^<>]*)?>")


def match_first_element(source: Source) -> re.Match[str] | None:
    """Match the first start tag after the prolog. Group 1 is the element's name."""
    return _FIRST_TAG.match(source.prefix, _find_prolog_end(source.prefix))


def get_local_name(name: str) -> str:
    """Return `name` in lower case, without its namespace prefix."""
    return name.rpartition(":")[2].lower()


def iter_xml_events(source: Source) -> Generator[XmlEvent]:
    """Yield the events of `source`.

    Raise LineError if the XML is malformed, declares entities or exceeds a limit.
    """
    blocks, pending_events = source.iter_blocks(), list[XmlEvent]()
    first_block = next(blocks, "")
    prolog = first_block[: _find_prolog_end(first_block)]
    if "<!ENTITY" in prolog:
        line_number = 1 + prolog.count("\n", 0, prolog.index("<!ENTITY"))
        raise LineError(
            line_number,
            "XML entity declarations are not allowed, because they can expand without limit",
        )
    parser, depth = expat.ParserCreate(), -1

    def handle_start_tag(name: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > MAX_DEPTH:
            raise LineError(
                parser.CurrentLineNumber, f"elements are nested more than {MAX_DEPTH} levels deep"
            )
        if depth:
            pending_events.append((name, attributes, parser.CurrentLineNumber))

    def handle_end_tag(name: str) -> None:
        nonlocal depth
        if depth:
            pending_events.append((name, None, 0))
        depth -= 1

    def handle_named_entity(name: str, _: bool) -> None:
        if f"{name};" not in html5:
            raise LineError(parser.CurrentLineNumber, f"&{name}; is not a known entity")
        pending_events.append((None, html5[f"{name};"], 0))

    parser.buffer_text = True
    parser.UseForeignDTD(True)  # so that &nbsp; reaches the handler; no DTD is ever read
    parser.StartElementHandler, parser.EndElementHandler = handle_start_tag, handle_end_tag
    parser.CharacterDataHandler = lambda text: pending_events.append((None, text, 0))
    parser.SkippedEntityHandler = handle_named_entity
    characters_since_event = 0
    wrapped_block = "<_>" + "\n" * prolog.count("\n") + first_block[len(prolog) :]
    for block in chain([wrapped_block], blocks, [None]):
        try:
            parser.Parse(block or "</_>", block is None)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code) if block else "unexpected end of file"
            raise LineError(error.lineno, f"the XML is not well-formed: {cause}") from None
        characters_since_event = 0 if pending_events else characters_since_event + len(block or "")
        if characters_since_event > MAX_LINE_LENGTH:
            raise LineError(
                parser.CurrentLineNumber, f"a tag is longer than {MAX_LINE_LENGTH:,} characters"
            )
        yield from pending_events
        pending_events.clear()


def _find_prolog_end(text: str) -> int:
    return _PROLOG.match(text).end()  # type: ignore[union-attr]
