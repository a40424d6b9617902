"""CSV and TSV: read with one sentence per row, and written with one entity per row."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from io import StringIO

from annotation.core.csv_escaping import escape_formulas
from annotation.core.records import Record
from annotation.formats.codecs.tabular import rows, triples
from annotation.formats.codecs.tabular.columns import find_header_index
from annotation.formats.io.errors import LineError
from annotation.formats.io.source import Entry, Source
from annotation.formats.io.types import Capability, Format, TagStyle, Writer

_SEPARATORS = ("\t", ",", ";", "|")
_SINGLE_COLUMN_SEPARATOR = "\x1f"
_EXCEL_SEPARATOR_HINT = re.compile(r'"?sep=(.)"?\s*')
_COLUMNS = "id", "document", "text", "start", "end", "entity", "label", "diff"


def matches_format(source: Source) -> bool:
    """Return whether `source` has a CSV or TSV suffix, or a detectable separator."""
    return (
        source.suffix in (".csv", ".tsv") or _detect_separator(source) != _SINGLE_COLUMN_SEPARATOR
    )


@lru_cache(maxsize=1)
def _detect_separator(source: Source) -> str:
    """Return the separator that produces a header, or else rows of equal length."""
    if hint := _EXCEL_SEPARATOR_HINT.fullmatch(source.sample_lines[0]):
        return hint[1]
    lines = [line[:2_000] for line in source.sample_lines[:50]]
    tables = {candidate: list(csv.reader(lines, delimiter=candidate)) for candidate in _SEPARATORS}
    for separator, table in tables.items():
        if _has_header(table, source):
            return separator
    if 2 * sum("\t" in line.strip() for line in lines) > len(lines):
        return "\t"
    for separator, table in tables.items() if source.suffix == ".csv" else ():
        [(column_count, row_count)] = Counter(map(len, table)).most_common(1)
        is_prose = any(cell.startswith(" ") for row in table for cell in row[1:])
        if column_count > 1 and 2 * row_count > len(table) and not is_prose:
            return separator
    return _SINGLE_COLUMN_SEPARATOR


def _has_header(table: list[list[str]], source: Source) -> bool:
    header_index = find_header_index(table, source)
    if header_index is None or len(table[header_index]) == 1:
        return False
    # A line of plain text may begin with "English, ...", so data rows must follow.
    data_row_count = sum(
        1 < len(row) <= len(table[header_index]) for row in table[header_index + 1 :]
    )
    is_table = source.suffix in (".csv", ".tsv") or 2 * (data_row_count + 1) > len(table) > 1
    return is_table and max(map(len, table[header_index])) < 60


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield the entries of the table, including one for each malformed row."""
    separator = _detect_separator(source)
    error_entries: list[Entry] = []
    for entry in rows.iter_table_entries(
        _iter_rows(source, separator, error_entries), source, source.name
    ):
        while error_entries:
            yield error_entries.pop(0)
        yield entry
    yield from error_entries


def _iter_rows(
    source: Source, separator: str, error_entries: list[Entry]
) -> Iterator[tuple[int, list[str]]]:
    raw_lines: list[str] = []

    def iter_captured_lines() -> Iterator[str]:
        for _, line in source.iter_lines():
            raw_lines.append(line)
            yield line

    first_line = source.sample_lines[0]
    reader = csv.reader(
        iter_captured_lines(),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if _is_quoted(source, separator) else csv.QUOTE_NONE,
        skipinitialspace=0 < first_line.count(separator) == first_line.count(f"{separator} "),
        strict=True,
    )
    while True:
        line_number = reader.line_num + 1
        raw_lines.clear()
        try:
            cells = next(reader)
        except StopIteration:
            return
        except csv.Error as error:
            cause = (
                f"a quotation mark is not closed or not doubled, or a cell is too long ({error})"
            )
            error_entries.append((line_number, LineError(line_number, cause), raw_lines[:]))
        else:
            if line_number > 1 or not _EXCEL_SEPARATOR_HINT.fullmatch(raw_lines[0]):
                yield line_number, cells


def _is_quoted(source: Source, separator: str) -> bool:
    """Return whether cells use CSV quoting. Spreadsheets quote TSV; other programs do not."""
    if separator not in ("\t", _SINGLE_COLUMN_SEPARATOR):
        return True
    table = csv.reader((line for _, line in source.iter_lines()), delimiter=separator, strict=True)
    try:
        # A quotation that spans several sentences would merge their rows into one cell.
        return not any("\n" in cell and separator in cell for row in table for cell in row)
    except csv.Error:
        return False


def encode_records(records: Sequence[Record], style: TagStyle) -> bytes:
    """Serialize `records` as CSV with one row per entity, without a header."""
    writer = csv.writer(buffer := StringIO())
    for record in records:
        identifiers = [
            "" if identifier is None else escape_formulas(str(identifier))
            for identifier in (record.id, record.document)
        ]
        sentence_cells = *identifiers, escape_formulas(record.text)
        for span in record.spans or ():
            span_cells = record.text[span.start : span.end], span.label or "", span.diff or ""
            writer.writerow(
                [*sentence_cells, span.start, span.end, *map(escape_formulas, span_cells)]
            )
    return buffer.getvalue().encode()


def _encode_header(columns: Sequence[str]) -> bytes:
    # Without a BOM, Excel guesses the encoding.
    return (",".join(columns) + "\r\n").encode("utf-8-sig")


_OFFSET_DESCRIPTION = (
    "count Unicode code points. What a spreadsheet would run as a formula has an apostrophe "
    "before it, which the offsets do not count."
)
FORMAT = Format(
    "csv",
    "CSV or TSV",
    matches_format,
    read_entries,
    Writer(
        suffix=".csv",
        description=f"An entity a row, with its sentence. `start` and `end` {_OFFSET_DESCRIPTION}",
        capabilities=~(
            Capability.UNANNOTATED
            | Capability.EMPTY
            | Capability.RELATIONS
            | Capability.TRANSLATIONS
            | Capability.ANSWERS
            | Capability.META
        ),
        encode=encode_records,
        header=_encode_header(_COLUMNS),
    ),
)
TRIPLES_FORMAT = Format(
    "triples",
    "CSV of triples",
    matches_format,
    read_entries,
    Writer(
        suffix=".csv",
        description="A relation a row, from `head` to `tail`, with its sentence. "
        f"Offsets {_OFFSET_DESCRIPTION}",
        capabilities=~(
            Capability.UNANNOTATED
            | Capability.EMPTY
            | Capability.TRANSLATIONS
            | Capability.ANSWERS
            | Capability.META
        ),
        encode=triples.encode_records,
        header=_encode_header(triples.COLUMNS),
        is_relations_only=True,
    ),
)
