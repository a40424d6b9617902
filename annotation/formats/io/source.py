"""Decoded access to one input file, for format detectors and readers."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from io import TextIOWrapper
from pathlib import PurePosixPath
from typing import IO, NamedTuple

from annotation.core.counters import ReportCounters
from annotation.core.errors import format_parameter
from annotation.core.records import Record
from annotation.formats.io.encoding import detect_encoding
from annotation.formats.io.errors import LineError, Location
from annotation.formats.io.files import InputFile, InputFileSet
from annotation.formats.io.options import ReadOptions

MAX_LINE_LENGTH = 2_000_000  # in characters; also limits a record of several lines
BOM = "\ufeff"

NumberedLines = Iterator[tuple[int, str]]  # numbered from 1, with their line terminators
# A record's original text, or a function that returns it.
RawRecord = str | list[str] | Callable[[], str]
# An invalid record is yielded as a LineError, so that reading continues.
Entry = tuple[Location, Record | LineError, RawRecord]

_MAX_SAMPLE_LINES, _MAX_SAMPLE_CHARACTERS, _BLOCK_SIZE = 300, 200_000, 1 << 18
# Decoding runs a block ahead of the current line, so an invalid byte is replaced with this marker
# and reported when its line is read.
_INVALID_BYTE_MARKER = "\udfff"
codecs.register_error("mark", lambda error: (_INVALID_BYTE_MARKER, error.end))


class Framing(NamedTuple):
    """The text around raw records that makes them a valid file, for saving rejected records."""

    header: str = ""
    separator: str = ""
    footer: str = ""
    suffix: str = ""  # appended to the file name if the saved format differs


class Source:
    """An input file with its read options and counters. It can be read more than once."""

    def __init__(
        self, file: InputFile, files: InputFileSet, options: ReadOptions, counters: ReportCounters
    ) -> None:
        self.file, self.options, self.counters = file, options, counters
        self.name, self.suffix = file.name, PurePosixPath(file.name).suffix.lower()
        self.detected_options: dict[str, str] = {}  # by option name
        self.option_choices: dict[str, list[str]] = {}  # the possible values of each option
        self.framing = Framing()
        self._files = files
        self._stream: IO[bytes] | None = None

    def find_sibling(self, name: str) -> Source | None:
        """Return the source called `name` in the same directory, or None."""
        file = self._files.find_sibling(self.file, name)
        return file and Source(file, self._files, self.options, self.counters)

    @property
    def position(self) -> int:
        """The number of bytes read so far."""
        return self.file.size if not self._stream or self._stream.closed else self._stream.tell()

    @cached_property
    def encoding(self) -> str:
        """The encoding from the options, or else the detected one."""
        with self.file.open() as file:
            encoding = self.options.encoding or detect_encoding(
                file, self.name, self.options.language
            )
        self.detected_options["encoding"] = encoding
        return encoding

    @cached_property
    def prefix(self) -> str:
        """The first characters, without leading whitespace."""
        with self._open_text(None) as text:
            return text.read(1 << 14).removeprefix(BOM).lstrip()

    @cached_property
    def head_lines(self) -> list[str]:
        """The first lines without terminators, including blank lines after the first text."""
        lines: list[str] = []
        non_blank_count = character_count = 0
        for _, line in self.iter_lines():
            if not lines and not line.strip():
                continue
            lines.append(line.rstrip("\n"))
            non_blank_count += not line.isspace()
            character_count += len(line)
            if non_blank_count == _MAX_SAMPLE_LINES or character_count > _MAX_SAMPLE_CHARACTERS:
                break
        return lines

    @cached_property
    def sample_lines(self) -> list[str]:
        """The non-blank lines of `head_lines`."""
        return [line for line in self.head_lines if line.strip()]

    def iter_lines(self, newline: str | None = None) -> NumberedLines:
        """Yield (line number, line). Raise LineError for invalid bytes, NUL or a too long line."""
        with self._open_text(newline) as stream:
            for line_number, line in enumerate(
                iter(partial(stream.readline, MAX_LINE_LENGTH + 1), ""), 1
            ):
                if _INVALID_BYTE_MARKER in line or "\0" in line:
                    self._raise_decode_error(line_number, line)
                if len(line) > MAX_LINE_LENGTH:
                    raise LineError(
                        line_number, f"the line is longer than {MAX_LINE_LENGTH:,} characters"
                    )
                # Strip a BOM from any line, because files get concatenated, unless it is a CoNLL
                # token.
                yield line_number, line[1:] if line[0] == BOM and line[1:2] != "\t" else line

    def iter_blocks(self, newline: str | None = None) -> Iterator[str]:
        """Yield the text in blocks, for formats in which one line can be the whole file."""
        line_number = 1
        with self._open_text(newline) as stream:
            for block_index, block in enumerate(iter(partial(stream.read, _BLOCK_SIZE), "")):
                if _INVALID_BYTE_MARKER in block or "\0" in block:
                    self._raise_decode_error(line_number, block)
                line_number += block.count("\n")
                yield block if block_index else block.removeprefix(BOM)

    @contextmanager
    def _open_text(self, newline: str | None) -> Iterator[IO[str]]:
        encoding, self._stream = self.encoding, self.file.open()
        try:
            with TextIOWrapper(self._stream, encoding, "mark", newline) as stream:
                yield stream
        except UnicodeError:  # UTF-16 without a BOM
            self._raise_decode_error(1, _INVALID_BYTE_MARKER)

    def _raise_decode_error(self, line_number: int, text: str) -> None:
        if _INVALID_BYTE_MARKER in text:
            raise LineError(
                line_number + text.count("\n", 0, text.index(_INVALID_BYTE_MARKER)),
                f"invalid {self.encoding} byte sequence; specify the encoding with "
                f"{format_parameter('encoding')} (utf-16, cp949, gb18030, big5, cp1252, ...)",
            )
        raise LineError(
            line_number + text.count("\n", 0, text.index("\0")),
            "the line contains a NUL character; "
            f"if the file is UTF-16, use {format_parameter('encoding', 'utf-16-le')}",
        )
