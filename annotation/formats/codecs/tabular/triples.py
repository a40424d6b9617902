"""Reads and writes tables with one relation per row."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from io import StringIO

import msgspec
from msgspec.structs import astuple

from annotation.core.csv_escaping import escape_formulas, format_csv, unescape_formulas
from annotation.core.errors import InputError
from annotation.core.records import Record
from annotation.core.relations import Relation
from annotation.core.spans import Span
from annotation.formats.common.grouping import group_entries
from annotation.formats.io.errors import LineError, Location
from annotation.formats.io.source import Entry, Source
from annotation.formats.io.types import TagStyle


class _Row(msgspec.Struct, kw_only=True):
    id: str = ""
    document: str = ""
    text: str
    head: str
    head_label: str
    head_start: int
    head_end: int
    relation: str = ""
    tail: str
    tail_label: str
    tail_start: int
    tail_end: int
    diff: str = ""

    @property
    def sentence(self) -> Record:
        return Record(id=self.id or None, document=self.document or None, text=self.text)

    @property
    def endpoints(self) -> tuple[Span, Span]:
        return (
            Span(self.head_start, self.head_end, self.head_label or None),
            Span(self.tail_start, self.tail_end, self.tail_label or None),
        )


COLUMNS = _Row.__struct_fields__


def is_triples_header(headings: Sequence[str]) -> bool:
    """Return whether `headings` is the header of a table of triples."""
    return {"head_start", "relation", "tail_start"} <= set(_normalize_headings(headings))


def _normalize_headings(headings: Sequence[str]) -> list[str]:
    return ["_".join(heading.lower().split()) for heading in headings]


def iter_triple_entries(
    rows: Iterable[tuple[Location, list[str]]], headings: Sequence[str], source: Source
) -> Iterator[Entry]:
    """Yield one entry per sentence. Its rows need not be adjacent, as after sorting."""
    column_names = _normalize_headings(headings)

    def iter_row_entries() -> Iterator[Entry]:
        for location, cells in rows:
            try:
                yield (
                    location,
                    _parse_row(column_names, cells).sentence,
                    format_csv([cells], "\r\n"),
                )
            except InputError as error:
                yield location, LineError(location, str(error)), format_csv([cells], "\r\n")

    return group_entries(source, iter_row_entries(), partial(_merge_rows, column_names))


def _parse_row(column_names: list[str], cells: list[str]) -> _Row:
    if "".join(cells[len(column_names) :]).strip():
        raise InputError(f"the row has {len(cells)} cells, expected at most {len(column_names)}")
    values = {
        name: unescape_formulas(cell) if name == "text" else unescape_formulas(cell).strip()
        for name, cell in zip(column_names, cells, strict=False)
    }
    try:
        row = msgspec.convert(values, _Row, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"invalid triple: {error}") from None
    for entity_text, span in zip((row.head, row.tail), row.endpoints, strict=True):
        if (covered_text := row.text[span.start : span.end]) != entity_text:
            raise InputError(
                f"the text has {covered_text[:80]!r} at the offsets of {entity_text[:80]!r}"
            )
    return row


def _merge_rows(column_names: list[str], raw_rows: list[str]) -> Record:
    rows = [
        _parse_row(column_names, cells)
        for cells in csv.reader(StringIO("".join(raw_rows), newline=""))
    ]
    record = rows[0].sentence
    record.spans = list(dict.fromkeys(span for row in rows for span in row.endpoints))
    span_indexes = {span: index for index, span in enumerate(record.spans)}
    record.relations = [
        Relation(
            span_indexes[row.endpoints[0]],
            span_indexes[row.endpoints[1]],
            row.relation or None,
            row.diff or None,
        )
        for row in rows
    ]
    return record


def encode_records(records: Sequence[Record], style: TagStyle) -> bytes:
    """Serialize `records` as CSV with one row per relation, without a header."""
    rows = (astuple(row) for record in records for row in _iter_relation_rows(record))
    escaped_rows = (
        [escape_formulas(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return format_csv(escaped_rows, "\r\n").encode()


def _iter_relation_rows(record: Record) -> Iterator[_Row]:
    spans, text = record.spans or [], record.text
    for relation in record.relations or ():
        head, tail = spans[relation.head], spans[relation.tail]
        yield _Row(
            id="" if record.id is None else str(record.id),
            document="" if record.document is None else str(record.document),
            text=text,
            head=text[head.start : head.end],
            head_label=head.label or "",
            head_start=head.start,
            head_end=head.end,
            relation=relation.label or "",
            tail=text[tail.start : tail.end],
            tail_label=tail.label or "",
            tail_start=tail.start,
            tail_end=tail.end,
            diff=relation.diff or "",
        )
