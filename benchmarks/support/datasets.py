"""Reading of the datasets that benchmarks use."""

from pathlib import Path

import msgspec

from annotation.core.records import Record


def read_records(path: Path) -> list[Record]:
    """Read the JSONL file at `path`."""
    return msgspec.json.Decoder(Record).decode_lines(path.read_bytes())
