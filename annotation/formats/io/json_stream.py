"""Streams the JSON objects of a file, either one per line or in an array."""

import json
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import lru_cache
from itertools import islice
from typing import Any

import msgspec

from annotation.core.errors import InputError
from annotation.core.normalization import MAX_META_DEPTH
from annotation.core.records import Record
from annotation.formats.io.errors import LineError, Location
from annotation.formats.io.source import MAX_LINE_LENGTH, Entry, Framing, Source

_ARRAY_START = re.compile(r"\[\s*(?:\{|\]\s*$)")
_OBJECT_START = re.compile(r"""\s*\{\s*(["'}]|$)""")
_INDENTED_OBJECT_START = re.compile(r"\{[ \t]*\n")
_SEPARATOR = re.compile(r"[\s,]*")
_ESCAPED_NUL = re.compile(r"(?<!\\)(?:\\\\)*\\u0000")
_TOO_DEEP_MESSAGE = f"the record is nested more than {MAX_META_DEPTH} levels deep"
_SAMPLE_SIZE = 20


def is_json(source: Source) -> bool:
    """Return whether `source` appears to contain JSON objects."""
    if _ARRAY_START.match(source.prefix) or _OBJECT_START.match(source.prefix):
        return True
    object_line_count = sum(bool(_OBJECT_START.match(line)) for line in source.sample_lines)
    return 2 * object_line_count >= len(source.sample_lines)


@lru_cache(maxsize=1)
def read_sample_objects(source: Source) -> list[dict[str, Any]]:
    """Return the valid objects at the start of `source`, for format detection."""
    objects = []
    if is_json(source):
        with closing(_iter_object_texts(source)) as texts:
            for _, text in islice(texts, _SAMPLE_SIZE):
                try:
                    objects.append(msgspec.json.decode(text, type=dict[str, Any]))
                except msgspec.DecodeError, RecursionError:
                    continue
    return objects


def matches_sample(source: Source, predicate: Callable[[dict[str, Any]], bool]) -> bool:
    """Return whether at least half of the sample objects satisfy `predicate`.

    One invalid record therefore does not decide the format.
    """
    objects = read_sample_objects(source)
    return 2 * sum(map(predicate, objects)) >= len(objects) > 0


def iter_json_entries[T](
    source: Source,
    description: str,
    object_type: type[T],
    build_record: Callable[[T], Record] | None = None,
) -> Iterator[Entry]:
    """Yield an entry for each object, decoded as `object_type` and passed to `build_record`.

    Without `build_record`, `object_type` must be Record. `description` names the expected object in
    error messages.
    """
    # Not strict, because data frames write 4 as 4.0 or "4".
    decode = msgspec.json.Decoder(object_type, strict=False).decode
    for location, text in _iter_object_texts(source):
        result: Any
        try:
            if "\\u0000" in text and _ESCAPED_NUL.search(text):
                raise InputError("the record contains a NUL character (\\u0000)")
            result = build_record(decode(text)) if build_record else decode(text)
        except msgspec.ValidationError as error:
            result = LineError(location, f"invalid {description}: {error}")
        except msgspec.DecodeError as error:
            result = LineError(location, f"expected one complete JSON object: {error}")
        except RecursionError:
            result = LineError(location, _TOO_DEEP_MESSAGE)
        except InputError as error:
            result = LineError(location, str(error))
        yield location, result, text


def _iter_object_texts(source: Source) -> Generator[tuple[Location, str]]:
    if _ARRAY_START.match(source.prefix):
        source.framing = Framing("[\n", ",\n", "]\n")
        return _scan_objects(source, in_array=True)
    if _INDENTED_OBJECT_START.match(source.prefix):
        return _scan_objects(source, in_array=False)
    return (
        (line_number, line)
        for line_number, line in source.iter_lines()
        if line and not line.isspace()
    )


def _scan_objects(source: Source, *, in_array: bool) -> Generator[tuple[Location, str]]:
    blocks = source.iter_blocks()
    find_end = json.JSONDecoder(parse_int=str, strict=False).raw_decode
    text = next(blocks)
    offset = text.index("[") + 1 if in_array else 0
    line_number, counted_offset, record_number = 1, 0, 1
    while True:
        offset = _SEPARATOR.match(text, offset).end()  # type: ignore[union-attr]
        line_number, counted_offset = line_number + text.count("\n", counted_offset, offset), offset
        location = f"line {line_number}, record {record_number}"
        if in_array and text.startswith("]", offset):
            if text[offset + 1 :].strip() or any(block.strip() for block in blocks):
                raise LineError(line_number, "unexpected data after the end of the array")
            return
        try:
            _, end = find_end(text, offset)
        except RecursionError:
            raise LineError(location, _TOO_DEEP_MESSAGE) from None
        except json.JSONDecodeError as error:  # the object may continue in the next block
            next_block = next(blocks, "") if len(text) - offset <= MAX_LINE_LENGTH else ""
            if next_block:
                text, offset, counted_offset = text[offset:] + next_block, 0, 0
                continue
            if offset == len(text) and not in_array:
                return
            raise LineError(location, _describe_decode_error(error, len(text) - offset)) from None
        yield location, text[offset:end]
        offset, record_number = end, record_number + 1


def _describe_decode_error(error: json.JSONDecodeError, length: int) -> str:
    is_truncated = error.msg.startswith("Unterminated") or error.pos >= len(error.doc.rstrip()) - 5
    if is_truncated and length > MAX_LINE_LENGTH:
        return f"the record is longer than {MAX_LINE_LENGTH:,} characters"
    return "unexpected end of file" if is_truncated else f"invalid JSON: {error.msg}"
