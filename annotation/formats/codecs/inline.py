"""One sentence per line with its entities marked inline, in four notations."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from annotation.core.errors import InputError, format_parameter
from annotation.core.records import Record
from annotation.core.text import inline_markup
from annotation.core.text.inline_markup import DIFF_TAG, TaggedText
from annotation.formats.codecs.brackets import BracketNotation
from annotation.formats.io.errors import LineError
from annotation.formats.io.source import Entry, Source
from annotation.formats.io.types import Capability, Format, TagStyle, Writer

LABEL_PATTERN = re.compile(r"[A-Z][A-Z_0-9.-]+")

_TAG = re.compile(r'<(/?)([^\s<>/][^\s<>]*)(?: reason="[^"<>]*")?>')
_CLOSING_TAG = re.compile(r"</([^\s<>]{1,400})>")
_DELIMITER_CHARACTER = re.compile(r"[<>\[\]【】|:]")
# Above this fraction of sample lines, tags count even if the scheme has none of their labels.
_MIN_TAGGED_FRACTION = 0.1
_COMMON_CAPABILITIES = Capability.EMPTY | Capability.NESTING | Capability.DIFFS


class _LabelMatcher:
    """Decides which tag names are labels. Without a scheme, any uppercase name is one."""

    def __init__(self, source: Source, tag_pattern: re.Pattern[str]) -> None:
        options = source.options
        self._known_labels = {label.casefold() for label in (*options.labels, DIFF_TAG)}
        self._accepts_any_name = False
        if options.format:  # an explicit format means that some tags are labels
            names = (name for line in source.sample_lines for name in tag_pattern.findall(line))
            is_unambiguous = tag_pattern is _CLOSING_TAG or not options.labels
            self._accepts_any_name = is_unambiguous or not any(map(self.is_likely, names))

    def is_known(self, name: str) -> bool:
        return name.casefold() in self._known_labels

    def is_likely(self, name: str) -> bool:
        return self._accepts_any_name or bool(LABEL_PATTERN.fullmatch(name)) or self.is_known(name)


def _matches_format(format_name: str, tag_pattern: re.Pattern[str], source: Source) -> bool:
    matcher = _LabelMatcher(source, tag_pattern)
    names_by_line = [tag_pattern.findall(line) for line in source.sample_lines]
    tagged_line_count = sum(any(map(matcher.is_likely, names)) for names in names_by_line)
    if tagged_line_count > _MIN_TAGGED_FRACTION * len(names_by_line):
        return True
    is_label = matcher.is_known if source.options.labels else matcher.is_likely
    # Most sentences may have no entity, so the first tag can come after the sample.
    if any(any(map(is_label, tag_pattern.findall(block))) for block in source.iter_blocks()):
        return True
    if 2 * sum(map(bool, names_by_line)) > len(names_by_line):
        first_name = next(filter(None, names_by_line))[0]
        raise InputError(
            f"{source.name} has tags such as <{first_name}>. "
            f"Use {format_parameter('format', format_name)} if they mark entities, "
            f"{format_parameter('format', 'xml')} if they are document structure, "
            f"or otherwise {format_parameter('format', 'text')}."
        )
    return False


def _read_entries(
    tag_pattern: re.Pattern[str], parse: Callable[[str, _LabelMatcher], TaggedText], source: Source
) -> Iterator[Entry]:
    matcher = _LabelMatcher(source, tag_pattern)
    for line_number, line in source.iter_lines():
        if markup := line.strip():
            try:
                text, spans = parse(markup, matcher)
            except InputError as error:
                yield line_number, LineError(line_number, str(error)), line
            else:
                yield line_number, Record(text=text, spans=spans), line


def _parse_elements(line: str, matcher: _LabelMatcher) -> TaggedText:
    """Parse `line`. A tag that is neither a known label nor closed, such as a title, is text."""
    closed_names = set(_CLOSING_TAG.findall(line))
    if line.count("<") == 2 * line.count("</") and all(map(matcher.is_likely, closed_names)):
        return inline_markup.parse_inline_markup(line)

    def escape_non_label(tag: re.Match[str]) -> str:
        is_tag = matcher.is_known(tag[2]) or (tag[2] in closed_names and matcher.is_likely(tag[2]))
        return tag[0] if is_tag else "&lt;" + tag[0][1:]

    return inline_markup.parse_inline_markup(_TAG.sub(escape_non_label, line))


def _encode_records(
    serialize: Callable[..., str], records: Sequence[Record], style: TagStyle
) -> bytes:
    return "".join(serialize(record.text, record.spans or []) + "\n" for record in records).encode()


def _can_round_trip(notation: BracketNotation, record: Record) -> bool:
    """Return whether `record` survives a round trip: `notation` cannot escape brackets."""
    spans = record.spans or []
    labels = {span.label for span in spans}
    if not _DELIMITER_CHARACTER.search("".join([record.text, *filter(None, labels)])):
        return all(" " not in (label or "") for label in labels)
    try:
        parsed = notation.parse(
            notation.serialize(record.text, spans),
            lambda name: name in labels or bool(LABEL_PATTERN.fullmatch(name)),
        )
    except InputError:
        return False
    return parsed.text == record.text and [span.offsets for span in parsed.spans] == [
        span.offsets for span in spans
    ]


def _build_bracket_format(name: str, example: str, notation: BracketNotation) -> Format:
    return Format(
        name,
        f"Inline tags, as in {example}",
        partial(_matches_format, name, notation.entity_pattern),
        partial(
            _read_entries,
            notation.entity_pattern,
            lambda line, matcher: notation.parse(line, matcher.is_likely),
        ),
        Writer(
            suffix=".txt",
            description="A sentence a line. A hard case has DIFF for its label.",
            capabilities=_COMMON_CAPABILITIES,
            encode=partial(_encode_records, notation.serialize),
            can_represent=partial(_can_round_trip, notation),
        ),
    )


FORMATS = (
    Format(
        "inline",
        "Inline tags, as in <GPE>Busan</GPE>",
        partial(_matches_format, "inline", _CLOSING_TAG),
        partial(_read_entries, _CLOSING_TAG, _parse_elements),
        Writer(
            suffix=".txt",
            description="A sentence a line. `&lt;`, `&gt;`, `&amp;` and `&#10;` stand for "
            "`<`, `>`, `&` and a line break.",
            capabilities=_COMMON_CAPABILITIES | Capability.DIFF_REASONS | Capability.LINE_BREAKS,
            encode=partial(_encode_records, inline_markup.format_inline_markup),
            can_represent=lambda record: all(
                " " not in (span.label or "") for span in record.spans or ()
            ),
        ),
    ),
    _build_bracket_format("inline-cnec", "[花蓮縣<LOC>]", BracketNotation("[", "<{}>]")),
    _build_bracket_format("inline-cclue", "【项羽|PER】", BracketNotation("【", "|{}】")),
    _build_bracket_format("inline-klue", "<서울:LC>", BracketNotation("<", ":{}>")),
)
