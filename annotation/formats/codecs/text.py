"""Plain text: one sentence per line, or paragraphs of running text."""

import re
from collections.abc import Iterator
from itertools import pairwise

from annotation.core.records import Record
from annotation.core.text.scripts import has_script_mismatch
from annotation.core.text.segmentation import segment_sentences
from annotation.core.text.tokenization import get_default_token_unit
from annotation.formats.io.errors import LineError
from annotation.formats.io.source import MAX_LINE_LENGTH, Entry, Source
from annotation.formats.io.types import Format

_MARKUP = re.compile(r"""<\?xml|<!DOCTYPE|\[\s*(\{|"|\[|$)""", re.IGNORECASE)
_STRUCTURED_SUFFIXES = (".csv", ".tsv", ".json", ".jsonl", ".xml", ".tmx", ".html", ".htm")
_SENTENCE_END = re.compile(r"""[.!?。！？…]["'”’」』)）]*\s*$""")
_MAX_WRAP_WIDTH, _MAX_SAMPLED_LINE_LENGTH = 120, 20_000  # in characters
# For wrapped text; headlines also have a uniform width, but few sentence breaks.
_MIN_BREAKS_PER_LINE = 0.15


def matches_format(source: Source) -> bool:
    """Return False for a table, XML or JSON, whose syntax would be read as sentences."""
    tabbed_line_count = sum("\t" in line.strip() for line in source.sample_lines)
    is_table = 2 * tabbed_line_count > len(source.sample_lines)
    return not (is_table or _MARKUP.match(source.prefix) or source.suffix in _STRUCTURED_SUFFIXES)


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield one entry per non-blank line."""
    for line_number, line in source.iter_lines():
        if text := line.strip():
            yield line_number, Record(text=text), line


def is_running_text(source: Source) -> bool:
    """Return whether the lines average two sentences or more, or are hard-wrapped."""
    if not matches_format(source):
        return False
    language, line_count = source.options.language, len(source.sample_lines)
    break_count = sum(
        _count_sentence_breaks(line[:_MAX_SAMPLED_LINE_LENGTH], language)
        for line in source.sample_lines
    )
    return break_count >= line_count or (
        break_count >= _MIN_BREAKS_PER_LINE * line_count and _is_wrapped(source)
    )


def _count_sentence_breaks(line: str, language: str | None) -> int:
    """Count the sentence boundaries in `line`, except ellipses, which chat uses mid-sentence."""
    terminated_sentences = (
        line[start:end] for start, end in segment_sentences(line, language)[:-1]
    )
    return sum(not sentence.endswith(("..", "…")) for sentence in terminated_sentences)


def _is_wrapped(source: Source) -> bool:
    non_final_lines = [
        line.rstrip()
        for line, next_line in pairwise(source.head_lines)
        if line.strip() and next_line.strip()
    ]
    max_width = max(map(len, source.sample_lines))
    wrapped_count = sum(
        len(line) > 0.75 * max_width and not _SENTENCE_END.search(line) for line in non_final_lines
    )
    return max_width <= _MAX_WRAP_WIDTH and 2 * wrapped_count > len(non_final_lines) > 1


def read_paragraphs(source: Source) -> Iterator[Entry]:
    """Yield one entry per sentence of running text."""
    language, document_unit = source.options.language, source.options.documents
    source.detected_options["documents"] = document_unit
    for line_number, block_line_number, paragraph in _iter_paragraphs(source):
        suffixes = {"file": "", "block": f"#{block_line_number}", "line": f"#{line_number}"}
        document = source.name + suffixes[document_unit]
        for start, end in segment_sentences(paragraph, language):
            text = paragraph[start:end]
            yield line_number, Record(document=document, text=text), text


def _iter_paragraphs(source: Source) -> Iterator[tuple[int, int, str]]:
    """Yield (first line number, first line number of its block, text) per paragraph."""
    is_wrapped = _is_wrapped(source)
    separator = "" if _is_unspaced(source) else " "
    lines: list[str] = []
    first_line_number = block_line_number = size = 0
    for line_number, line in source.iter_lines():
        text = line.strip()
        if lines and not (text and is_wrapped):
            yield first_line_number, block_line_number, separator.join(lines)
            lines, size = [], 0
        block_line_number = (block_line_number or line_number) if text else 0
        if text:
            first_line_number, size = first_line_number if lines else line_number, size + len(text)
            lines.append(text)
            if size > MAX_LINE_LENGTH:
                raise LineError(
                    first_line_number,
                    f"the paragraph is longer than {MAX_LINE_LENGTH:,} characters",
                )
    if lines:
        yield first_line_number, block_line_number, separator.join(lines)


def _is_unspaced(source: Source) -> bool:
    if language := source.options.language:
        return get_default_token_unit(language) == "char"
    return has_script_mismatch(source.sample_lines, "en") and not has_script_mismatch(
        source.sample_lines, "ja"
    )


FORMAT = Format("text", "Plain text, a sentence a line", matches_format, read_entries)
PARAGRAPHS_FORMAT = Format(
    "paragraphs", "Running text, split into sentences", is_running_text, read_paragraphs
)
