"""CoNLL formats: one token and its tag per line, and a blank line after each sentence."""

import re
from collections.abc import Iterator, Sequence

from annotation.core.counters import ReportCounter
from annotation.core.errors import InputError, format_parameter
from annotation.core.normalization import MAX_TEXT_LENGTH
from annotation.core.records import Record
from annotation.core.text.bio import normalize_tag
from annotation.formats.codecs.conll_layout import (
    DOCUMENT_START,
    EMPTY_TAGS,
    MAX_TITLE_LINES,
    TOKEN_HEADINGS,
    ConllLayout,
    detect_conll_layout,
    resolve_tag_column,
    split_fields,
)
from annotation.formats.common import token_tags
from annotation.formats.io.errors import LineError
from annotation.formats.io.source import MAX_LINE_LENGTH, Entry, Framing, Source
from annotation.formats.io.types import Capability, Format, TagStyle, Writer

_METADATA_COMMENT = re.compile(r"#\s*(newdoc(?: id)?|sent_id|text)\s*+(?:=(.*))?", re.DOTALL)
_KLUE_ID = re.compile(r"## (\S+)\t.*", re.DOTALL)
_TOO_LONG_MESSAGE = "the sentence is too long; a blank line must follow each sentence"


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield one entry per sentence of `source`."""
    layout = detect_conll_layout(source) or ConllLayout()
    parser = _BlockParser(source, layout)
    source.framing = Framing(separator="\n")
    for first_line_number, block in _iter_blocks(source, layout):
        if block:
            yield from parser.parse_block(first_line_number, block)
        else:
            parser.begin_document(None)


def _iter_blocks(source: Source, layout: ConllLayout) -> Iterator[tuple[int, list[str]]]:
    """Yield (first line number, lines) per sentence, with no lines at a document start."""
    blank_characters = " \t\n" + layout.separator
    block: list[str] = []
    first_line_number, size, current_sentence_key = 0, 0, ""
    for line_number, line in source.iter_lines():
        starts_document = DOCUMENT_START in line and line.lstrip('" ').startswith(DOCUMENT_START)
        is_row = line.strip(blank_characters) and not starts_document
        sentence_key = layout.sentence_columns and layout.parse_sentence_key(line)
        if block and (not is_row or (sentence_key and sentence_key != current_sentence_key)):
            yield first_line_number, block
            block = []
        if is_row:
            if not block:
                first_line_number, size = line_number, 0
            block.append(line)
            size, current_sentence_key = size + len(line), sentence_key or current_sentence_key
            if size > MAX_LINE_LENGTH or len(block) > MAX_TEXT_LENGTH:
                raise LineError(first_line_number, _TOO_LONG_MESSAGE)
        elif starts_document:
            yield line_number, []
    if block:
        yield first_line_number, block


class _BlockParser:
    def __init__(self, source: Source, layout: ConllLayout) -> None:
        self._layout = layout
        self._source = source
        self._tag_column = resolve_tag_column(source, layout)
        self._document: str | None = None
        self._document_count = self._title_line_count = 0
        self._has_started = False

    def begin_document(self, name: str | None) -> None:
        self._document_count += 1
        self._document = name or f"{self._source.name}#{self._document_count}"

    def parse_block(self, first_line_number: int, block: list[str]) -> Iterator[Entry]:
        """Yield the entry of `block`, or nothing if it has no token rows."""
        metadata: dict[str, str] = {}
        skipped_count = 0
        while skipped_count < len(block) and self._consume_preamble_line(
            block, skipped_count, metadata
        ):
            skipped_count += 1
        if skipped_count == len(block):
            return
        self._has_started, first_line_number = True, first_line_number + skipped_count
        try:
            words, tags = self._parse_rows(first_line_number, block[skipped_count:])
        except LineError as error:
            yield first_line_number, error, block
            return
        text = metadata.get("text")
        if self._layout.is_character_level:
            text = "".join(words)
        # CoNLL-U marks tokens that no space follows
        elif text is None and self._layout.column_count >= 10:
            rows = [
                row
                for row in block[skipped_count:]
                if not self._layout.is_non_word_row(row.split())
            ]
            gaps = ("" if "SpaceAfter=No" in row else " " for row in rows)
            text = "".join(map(str.__add__, words, gaps, strict=False)).rstrip()
        record = token_tags.build_record_from_tags(words, tags, self._source.counters, text)
        record.document = self._document
        sentence_id = metadata.get("sent_id", "")
        if sentence_id.isdigit():  # a counter, not unique across files
            record.meta = {"sent_id": sentence_id}
        else:
            record.id = sentence_id or None
        if len(record.text) > MAX_TEXT_LENGTH:
            yield first_line_number, LineError(first_line_number, _TOO_LONG_MESSAGE), block
        else:
            yield first_line_number, record, block

    def _consume_preamble_line(
        self, block: list[str], index: int, metadata: dict[str, str]
    ) -> bool:
        """Return whether `block[index]` is a comment, or a title or header at the file's start.

        Values in metadata comments are stored in `metadata`.
        """
        line, layout = block[index], self._layout
        if line[0] != "#" and self._has_started:
            return False
        fields = layout.split_row(line)
        if (
            len(fields) == layout.column_count
            and normalize_tag(fields[self._tag_column])
            and " = " not in line
        ):
            return False
        if metadata_match := _METADATA_COMMENT.fullmatch(line):
            metadata[metadata_match[1]] = value = (metadata_match[2] or "").strip()
            if metadata_match[1].startswith("newdoc"):
                self.begin_document(value)
        elif klue_match := _KLUE_ID.fullmatch(line):
            metadata["sent_id"] = klue_match[1]
        elif line[0] == "#":
            self._source.counters[ReportCounter.COMMENTS_SKIPPED] += 1
        else:
            is_header = (
                len(fields) == layout.column_count
                and fields[layout.token_column].lower() in TOKEN_HEADINGS
            )
            is_title = (
                len(split_fields(line, layout.separator)) != layout.column_count or len(block) == 1
            )
            has_tag = any(normalize_tag(field) or field in EMPTY_TAGS for field in fields[1:])
            if has_tag or self._title_line_count == MAX_TITLE_LINES or not (is_header or is_title):
                return False
            self._title_line_count += 1
            self._source.counters[ReportCounter.TITLES_SKIPPED] += 1
        return True

    def _parse_rows(self, first_line_number: int, lines: list[str]) -> tuple[list[str], list[str]]:
        layout, tag_column = self._layout, self._tag_column
        width, token_column = layout.column_count, layout.token_column
        is_whitespace_separated = layout.separator in "\t " and not layout.sentence_columns
        words, tags = [], []
        for line_number, line in enumerate(lines, first_line_number):
            # Fast path.
            fields = line.split() if is_whitespace_separated and '"' not in line else []
            tag = normalize_tag(fields[tag_column]) if len(fields) == width else None
            if tag is None:
                fields = layout.split_row(line)
            if not (token_column and layout.is_non_word_row(fields)):
                tags.append(tag or self._validate_tag(line_number, fields))
                words.append(fields[token_column])
        return words, tags

    def _validate_tag(self, line_number: int, fields: list[str]) -> str:
        if len(fields) != self._layout.column_count:
            raise LineError(
                line_number,
                f"expected {self._layout.column_count} columns including a token and a tag, "
                f"found {len(fields)} (for plain text, use {format_parameter('format', 'text')})",
            )
        raw_tag = fields[self._tag_column]
        if tag := "O" if raw_tag in EMPTY_TAGS else normalize_tag(raw_tag):
            return tag
        raise LineError(line_number, f"{raw_tag[:40]!r} is not a tag such as O, B-LOC or I-LOC")


def matches_format(source: Source) -> bool:
    """Return whether `source` has a tag column. Raise InputError if a `.conll` file has none."""
    has_layout = detect_conll_layout(source) is not None
    if not has_layout and source.suffix.startswith(".conll"):
        raise InputError(f"{source.name} has no column of tags such as O, B-LOC and I-LOC.")
    return has_layout


def encode_records(records: Sequence[Record], style: TagStyle) -> bytes:
    """Serialize `records` as token and tag rows."""
    rows: list[str] = []
    for record, segments in zip(
        records, token_tags.iter_token_segments(records, style), strict=True
    ):
        spans = record.spans or []
        for index, words in enumerate(segments):
            if index % 2:
                tags = token_tags.build_entity_tags(spans[index // 2].label, len(words), style)
                rows += map("{}\t{}\n".format, words, tags, strict=True)
            elif words:
                rows.append("\tO\n".join(words) + "\tO\n")
        rows.append("\n")
    return "".join(rows).encode()


FORMAT = Format(
    "conll",
    "CoNLL",
    matches_format,
    read_entries,
    Writer(
        suffix=".txt",
        description="A token, a tab and a tag on each line, and a blank line after each sentence. "
        "It holds no ids, documents, metadata, confidences or original spacing; JSONL does.",
        capabilities=Capability.EMPTY | Capability.LINE_BREAKS,
        encode=encode_records,
        can_represent=token_tags.has_single_word_labels,
        is_tokenized=True,
    ),
)
