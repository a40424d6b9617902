"""C-CLUE JSONL: a text and its triples, which give entity strings without offsets."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import astuple

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import InputError
from annotation.core.normalization import MAX_SPAN_COUNT, normalize_text, validate_text
from annotation.core.records import Record
from annotation.core.relations import to_indexed_relations, to_offset_relations
from annotation.formats.common.grouping import group_entries
from annotation.formats.common.triple_offsets import Triple, TripleLocator
from annotation.formats.io import json_stream
from annotation.formats.io.source import Entry, Source
from annotation.formats.io.types import Capability, Format, TagStyle, Writer


class _Line(msgspec.Struct):
    text: str
    spo_list: list[Triple] | Triple | None = None

    @property
    def triples(self) -> list[Triple]:
        raw_triples = [self.spo_list] if isinstance(self.spo_list, Triple) else self.spo_list or []
        return [
            Triple(*(normalize_text(value.strip()) for value in astuple(triple)))
            for triple in raw_triples
        ]


def matches_format(source: Source) -> bool:
    """Return whether any of the first objects has `spo_list`."""
    return any("spo_list" in json_object for json_object in json_stream.read_sample_objects(source))


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield one entry per distinct text, merging the triples of its lines."""
    lines = json_stream.iter_json_entries(source, "C-CLUE record", _Line, _validate_line)
    return group_entries(source, lines, partial(_merge_lines, source.counters))


def _validate_line(line: _Line) -> Record:
    """Return a record with only the text of `line`. Raise InputError for an invalid triple."""
    validate_text(text := normalize_text(line.text))
    for triple_number, triple in enumerate(line.triples, 1):
        if empty_fields := [name for name in triple.__struct_fields__ if not getattr(triple, name)]:
            raise InputError(f"triple {triple_number} has an empty `{empty_fields[0]}`")
        for entity_text in (triple.subject, triple.object):
            if entity_text not in text:
                raise InputError(
                    f"triple {triple_number} refers to {entity_text[:80]!r}, "
                    "which is not in the text"
                )
    return Record(text=text)


def _merge_lines(counters: ReportCounters, raw_lines: list[str]) -> Record:
    raw_objects = [msgspec.json.decode(raw, type=dict[str, Any]) for raw in raw_lines]
    lines = msgspec.convert(raw_objects, list[_Line])
    record, meta = Record(text=normalize_text(lines[0].text)), _collect_extra_fields(raw_objects)
    counters[ReportCounter.TEXTS_NORMALIZED] += record.text != lines[0].text
    counters[ReportCounter.LINES_MERGED] += len(lines) - 1
    triples = [triple for line in lines for triple in line.triples]
    if (distinct_count := len(set(triples))) > MAX_SPAN_COUNT:
        raise InputError(
            f"the text has {distinct_count:,} triples; the limit is {MAX_SPAN_COUNT:,}"
        )
    counters[ReportCounter.RELATIONS_REPEATED] += len(triples) - distinct_count
    if any(line.spo_list is not None for line in lines):
        locator = TripleLocator(record.text, triples)
        record.spans = locator.spans
        record.relations = to_indexed_relations(locator.relations, record.spans)
        meta |= _build_warning_meta(locator, counters)
    record.meta = meta or None
    return record


def _collect_extra_fields(lines: list[dict[str, Any]]) -> dict[str, Any]:
    """Return the unknown keys of `lines`. A key whose values differ gets the list of them."""
    values: dict[str, dict[bytes, Any]] = {}
    for line in lines:
        for key, value in line.items():
            if key not in _Line.__struct_fields__ and value is not None:
                values.setdefault(key, {})[msgspec.json.encode(value)] = value
    value_lists = {key: list(distinct_values.values()) for key, distinct_values in values.items()}
    return {
        key: value_list if value_list[1:] else value_list[0]
        for key, value_list in value_lists.items()
    }


def _build_warning_meta(locator: TripleLocator, counters: ReportCounters) -> dict[str, Any]:
    counters[ReportCounter.OFFSETS_CHOSEN] += bool(locator.ambiguous_strings)
    counters[ReportCounter.TRIPLES_RETYPED] += len(locator.retyped_triples)
    counters[ReportCounter.TRIPLES_UNPLACED] += len(locator.unlocated_triples)
    flags = {
        "offsets_chosen": locator.ambiguous_strings,
        "retyped_triples": locator.retyped_triples,
        "unplaced_triples": locator.unlocated_triples,
    }
    return {key: msgspec.to_builtins(value) for key, value in flags.items() if value}


def _build_triples(record: Record) -> list[Triple]:
    endpoints = [
        (record.text[span.start : span.end], span.label or "") for span in record.spans or ()
    ]
    return [
        Triple(*endpoints[relation.head], relation.label or "", *endpoints[relation.tail])
        for relation in record.relations or ()
    ]


def _changes_offsets(record: Record) -> bool:
    original_relations = to_offset_relations(record.relations or (), record.spans or ())
    located_relations = TripleLocator(record.text, _build_triples(record)).relations
    return {relation.key for relation in original_relations} != {
        relation.key for relation in located_relations
    }


def encode_records(records: Sequence[Record], style: TagStyle) -> bytes:
    """Serialize `records` as C-CLUE lines."""
    return msgspec.json.Encoder().encode_lines(
        _Line(record.text, _build_triples(record)) for record in records
    )


FORMAT = Format(
    "cclue",
    "C-CLUE lines",
    matches_format,
    read_entries,
    Writer(
        suffix=".jsonl",
        description="One JSON object a line: `text`, and `spo_list` with each relation's `subject` "
        "(its head), `subject_type`, `predicate`, `object` and `object_type`. It has no offsets.",
        capabilities=Capability.EMPTY
        | Capability.NESTING
        | Capability.RELATIONS
        | Capability.LINE_BREAKS,
        encode=encode_records,
        is_relations_only=True,
        changes_offsets=_changes_offsets,
    ),
)
