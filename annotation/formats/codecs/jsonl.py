"""The native record format: one JSON object per line."""

from collections.abc import Iterator, Sequence

import msgspec

from annotation.core.records import Record
from annotation.formats.io import json_stream
from annotation.formats.io.source import Entry, Source
from annotation.formats.io.types import Capability, Format, TagStyle, Writer


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield one entry per JSON object of `source`."""
    return json_stream.iter_json_entries(source, "record", Record)


def encode_records(records: Sequence[Record], style: TagStyle) -> bytes:
    """Serialize `records` as JSON lines."""
    return msgspec.json.Encoder().encode_lines(records)


FORMAT = Format(
    "jsonl",
    "JSONL records",
    json_stream.is_json,
    read_entries,
    Writer(
        suffix=".jsonl",
        description="One JSON object a line. A span is `[start, end)` in Unicode code points.",
        capabilities=~Capability.NONE,
        encode=encode_records,
    ),
)
