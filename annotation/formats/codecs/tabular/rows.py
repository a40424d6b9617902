"""Converts the rows of a table to records, independently of the file type."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, groupby, islice

from annotation.core.counters import ReportCounter
from annotation.core.csv_escaping import format_csv, unescape_formulas
from annotation.core.errors import InputError
from annotation.core.records import Record, Translation
from annotation.core.spans import Span
from annotation.core.text.segmentation import segment_sentences
from annotation.formats.codecs.tabular import triples
from annotation.formats.codecs.tabular.columns import (
    SAMPLE_ROW_COUNT,
    Row,
    TableLayout,
    detect_table_layout,
)
from annotation.formats.io.errors import LineError, Location
from annotation.formats.io.source import Entry, Framing, Source

Rows = Iterable[tuple[Location, list[str]]]

_INTEGER = re.compile(r"(\d{1,12})(?:\.0+)?")  # data frames write 4 as 4.0


def iter_table_entries(rows: Rows, source: Source, table_name: str) -> Iterator[Entry]:
    """Yield the entries of a table. `table_name` identifies it in errors and document ids."""
    non_empty_rows = ((location, cells) for location, cells in rows if "".join(cells).strip())
    if not (sample_rows := list(islice(non_empty_rows, SAMPLE_ROW_COUNT))):
        return
    layout = detect_table_layout(
        [[cell.strip() for cell in cells] for _, cells in sample_rows], source, table_name
    )
    headings: Row = []
    if layout.header_index is not None:
        source.counters[ReportCounter.TITLES_SKIPPED] += layout.header_index
        headings = sample_rows[layout.header_index][1]
        sample_rows = sample_rows[layout.header_index + 1 :]
    suffix = "" if source.suffix == ".csv" else ".csv"
    source.framing = Framing(format_csv([headings]) if headings else "", suffix=suffix)

    # Concatenated files repeat the header.
    data_rows = (row for row in chain(sample_rows, non_empty_rows) if row[1] != headings)
    if triples.is_triples_header(headings):
        yield from triples.iter_triple_entries(data_rows, headings, source)
        return
    builder = _RecordBuilder(source, layout, table_name)
    if "start" in layout.indexes_by_role:
        groups: Iterable[list[tuple[Location, list[str]]]] = (
            list(group) for _, group in groupby(data_rows, builder.get_sentence_key)
        )
    else:
        groups = ([row] for row in data_rows)
    for group in groups:
        location, raw = group[0][0], partial(format_csv, [cells for _, cells in group])
        try:
            records = builder.build_records(location, [cells for _, cells in group])
        except InputError as error:
            yield location, LineError(location, str(error)), raw
        else:
            for record in records:
                yield location, record, raw


class _RecordBuilder:
    def __init__(self, source: Source, layout: TableLayout, table_name: str) -> None:
        self._source, self._layout, self._table_name = source, layout, table_name
        self._indexes_by_role, self._column_count = layout.indexes_by_role, len(layout.names)
        self._meta_columns = {
            index: column_name
            for index, column_name in enumerate(layout.names)
            if index not in self._indexes_by_role.values()
        }
        self._min_cell_count = max(self._indexes_by_role.values()) + 1

    def get_sentence_key(self, row: tuple[Location, list[str]]) -> list[list[str]]:
        indexes = [
            self._indexes_by_role[role]
            for role in ("id", "document", "text")
            if role in self._indexes_by_role
        ]
        return [row[1][index : index + 1] for index in indexes]

    def build_records(self, location: Location, rows: list[list[str]]) -> list[Record]:
        cells, indexes_by_role = self._pad_row(rows[0]), self._indexes_by_role
        record = Record(text=cells[indexes_by_role["text"]].strip())
        if "id" in indexes_by_role:
            record.id = cells[indexes_by_role["id"]].strip() or None
        if "document" in indexes_by_role:
            record.document = cells[indexes_by_role["document"]].strip() or None
        if "start" in indexes_by_role:
            return [self._add_entities(record, rows)]
        if self._meta_columns:
            meta_cells = (
                (self._meta_columns.get(index), cell) for index, cell in enumerate(rows[0])
            )
            record.meta = {name: cell for name, cell in meta_cells if name and cell} or None
        if "translation" in indexes_by_role and (
            translation_text := cells[indexes_by_role["translation"]].strip()
        ):
            record.translation = Translation(
                language=self._layout.translation_language, text=translation_text
            )
        return (
            self._split_sentences(record, location)
            if self._source.options.split_sentences
            else [record]
        )

    def _pad_row(self, cells: list[str]) -> list[str]:
        if len(cells) > self._column_count and "".join(cells[self._column_count :]).strip():
            raise InputError(
                f"the row has {len(cells)} cells, expected at most {self._column_count}; "
                "a cell that contains the separator must be quoted"
            )
        return cells if len(cells) >= self._min_cell_count else cells + [""] * self._min_cell_count

    def _split_sentences(self, record: Record, location: Location) -> list[Record]:
        if record.translation:
            raise InputError("a text with a translation cannot be split into sentences")
        document = record.document or record.id or f"{self._table_name}#{location}"
        sentence_offsets = segment_sentences(record.text, self._source.options.language) or [(0, 0)]
        return [
            Record(document=document, text=record.text[start:end], meta=record.meta)
            for start, end in sentence_offsets
        ]

    def _add_entities(self, record: Record, rows: list[list[str]]) -> Record:
        record.text = unescape_formulas(self._pad_row(rows[0])[self._indexes_by_role["text"]])
        record.spans = []
        record.id = record.id and unescape_formulas(str(record.id))
        record.document = record.document and unescape_formulas(str(record.document))
        for row in map(self._pad_row, rows):
            values = {
                role: unescape_formulas(row[index]).strip()
                for role, index in self._indexes_by_role.items()
            }
            if not values["start"] + values["end"] + values["label"]:
                continue
            start, end = (_INTEGER.fullmatch(values[role]) for role in ("start", "end"))
            if not (start and end):
                raise InputError(
                    "`start` and `end` must be integers, "
                    f"found {values['start'][:40]!r} and {values['end'][:40]!r}"
                )
            offsets = int(start[1]), int(end[1])
            if values.get("entity", covered_text := record.text[slice(*offsets)]) != covered_text:
                raise InputError(
                    f"`entity` is {values['entity']!r}, "
                    f"but the text at its offsets is {covered_text!r}"
                )
            record.spans.append(Span(*offsets, values["label"] or None, values.get("diff") or None))
        return record
