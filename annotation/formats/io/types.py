"""Types that describe a file format and its writer."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Flag, auto
from pathlib import Path
from typing import NamedTuple

from annotation.core.records import Record
from annotation.core.text.tokenization import TokenUnit
from annotation.formats.io.source import Entry, Source


class Capability(Flag):
    """The data that a format can represent, in addition to text and flat, labelled spans."""

    NONE = 0
    UNANNOTATED = auto()  # a record whose spans are None
    EMPTY = auto()  # an annotated record with no entity
    NESTING = auto()
    DIFFS = auto()
    DIFF_REASONS = auto()  # a DIFF's reason together with its label
    RELATIONS = auto()
    TRANSLATIONS = auto()
    ANSWERS = auto()
    IDS = auto()
    DOCUMENTS = auto()
    META = auto()
    LINE_BREAKS = auto()


class TagStyle(NamedTuple):
    """The token unit and tagging scheme (IOB2 or BIOES) of tokenized output."""

    unit: TokenUnit = "word"
    bioes: bool = False


@dataclass(frozen=True, kw_only=True)
class Writer:
    """The serializer of a format, and the data that it can represent."""

    suffix: str  # empty if the output is a directory
    description: str  # for the README of an export
    capabilities: Capability
    # Serializes a chunk of records. A file is `header`, the chunks joined by `separator`, and
    # `footer`.
    encode: Callable[[Sequence[Record], TagStyle], bytes] | None = None
    header: bytes = b""
    separator: bytes = b""
    footer: bytes = b""
    # Alternative to `encode`: writes into a directory, given the number of records already written.
    write_directory: Callable[[Path, Sequence[Record], int], None] | None = None
    # Whether a record that was reduced to `capabilities` survives a round trip.
    can_represent: Callable[[Record], bool] | None = None
    is_tokenized: bool = False
    is_relations_only: bool = False  # spans are written only as relation endpoints
    # For a format without offsets: whether a round trip changes a record's offsets.
    changes_offsets: Callable[[Record], bool] | None = None
    # Builds the README's front matter from the file name of each split and the tag names.
    build_front_matter: Callable[[dict[str, str], Sequence[str]], str] | None = None


@dataclass(frozen=True)
class Format:
    """A file format: its detector, its reader and, optionally, its writer."""

    name: str
    title: str
    matches: Callable[[Source], bool]
    read: Callable[[Source], Iterator[Entry]]
    writer: Writer | None = None
    reads_bytes: bool = False  # the file may be binary or empty, so it is not checked for text
