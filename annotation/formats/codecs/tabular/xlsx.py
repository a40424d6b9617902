"""Excel workbooks. Each sheet is read as a table."""

import shutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any
from zipfile import ZipFile

from annotation.core.counters import ReportCounter
from annotation.core.errors import InputError
from annotation.formats.codecs.tabular import rows
from annotation.formats.io.source import Entry, Source
from annotation.formats.io.types import Format

# A workbook's shared strings must all be in memory before any row is read.
MAX_SHARED_STRINGS_BYTES = 300 << 20
_MAX_OTHER_PART_BYTES = 20 << 20


def matches_format(source: Source) -> bool:
    """Return whether `source` is a workbook."""
    with source.file.open() as file:
        return file.read(4) == b"PK\x03\x04"  # every other zip has already been expanded


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield the entries of every sheet that has a text column.

    Raise InputError if the workbook is corrupt or too large, or if every non-empty sheet is
    rejected.
    """
    from openpyxl import load_workbook  # slow to import

    worksheet_errors, has_text = [], False
    with (
        source.file.open() as file,
        TemporaryFile() as copy,
        warnings.catch_warnings(action="ignore"),
    ):
        shutil.copyfileobj(file, copy)
        _validate_part_sizes(copy, source.name)
        with closing(
            _call_openpyxl(source, lambda: load_workbook(copy, True, data_only=True))
        ) as workbook:
            for worksheet in workbook.worksheets:
                table_name = f"{source.name}, sheet {worksheet.title},"
                entries = rows.iter_table_entries(_iter_rows(source, worksheet), source, table_name)
                try:
                    first_entry = next(entries, None)
                except _CorruptWorkbookError:
                    raise
                except InputError as error:
                    worksheet_errors.append(error)
                    continue
                if first_entry:
                    has_text = True
                    yield first_entry
                    yield from entries
    if worksheet_errors and not has_text:
        raise worksheet_errors[0]
    source.counters[ReportCounter.SHEETS_SKIPPED] += len(worksheet_errors)


def _iter_rows(source: Source, worksheet: Any) -> rows.Rows:
    from openpyxl.utils.escape import unescape

    worksheet.reset_dimensions()  # the declared dimensions may be wrong
    values = worksheet.iter_rows(values_only=True)
    read_row = partial(_call_openpyxl, source, lambda: next(values, None))
    for row_number, row in enumerate(iter(read_row, None), 1):
        yield (
            f"sheet {worksheet.title}, row {row_number}",
            [unescape(_format_cell(cell)) for cell in row],
        )


class _CorruptWorkbookError(InputError):
    pass


def _call_openpyxl(source: Source, operation: Callable[[], Any]) -> Any:
    """Return the result of `operation`, re-raising parser errors as _CorruptWorkbookError."""
    try:
        return operation()
    except OSError, MemoryError:
        raise
    except Exception as error:  # openpyxl does not wrap its parsers' exceptions
        raise _CorruptWorkbookError(f"{source.name} is not a readable workbook: {error}.") from None


def _validate_part_sizes(file: IO[bytes], file_name: str) -> None:
    with ZipFile(file) as archive:
        for part in archive.infolist():
            is_streamed = "worksheets/" in part.filename or not part.filename.endswith(".xml")
            limit = (
                MAX_SHARED_STRINGS_BYTES
                if "sharedStrings" in part.filename
                else _MAX_OTHER_PART_BYTES
            )
            if part.file_size > limit and not is_streamed and "calcChain" not in part.filename:
                raise InputError(
                    f"{file_name} is too large to read: its {part.filename} exceeds "
                    f"{limit >> 20} MB. Save it as CSV."
                )


def _format_cell(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else str(cell)


FORMAT = Format("xlsx", "Excel workbook", matches_format, read_entries, reads_bytes=True)
