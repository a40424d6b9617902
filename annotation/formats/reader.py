"""Reads any file: detects its format, and validates and normalizes its records."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import InputError, format_parameter
from annotation.core.normalization import normalize_record
from annotation.core.records import Record
from annotation.formats import FORMATS
from annotation.formats.io.errors import LineError, Location
from annotation.formats.io.files import InputFileSet, translate_archive_errors
from annotation.formats.io.options import ReadOptions
from annotation.formats.io.source import RawRecord, Source
from annotation.formats.io.types import Format

ErrorHandler = Callable[[Source, LineError, RawRecord], None]
_MAX_LISTED_NAMES = 5


def iter_sources(
    files: InputFileSet, options: ReadOptions, counters: ReportCounters
) -> Iterator[Source]:
    """Return an iterator with a Source for each data file of `files`."""
    return (Source(file, files, options, counters) for file in files.data_files)


def raise_record_error(source: Source, error: LineError, raw: RawRecord) -> None:
    """Raise `error` with the file name. This is the default ErrorHandler."""
    raise error.with_file_name(source.name)


def read_records(
    source: Source, on_error: ErrorHandler = raise_record_error
) -> Iterator[tuple[Location, Record, RawRecord]]:
    """Yield (location, record, raw text) for each record, validated and normalized.

    An invalid record is passed to `on_error`. Any other error raises InputError.
    """
    counters = source.counters
    with add_file_context(source):
        format = detect_format(source)
        for location, record, raw in format.read(source) if format else ():
            if isinstance(record, LineError):
                on_error(source, record, raw)
                continue
            try:
                normalize_record(record, counters)
            except InputError as error:
                on_error(source, LineError(location, str(error)), raw)
            else:
                yield location, record, raw


@contextmanager
def add_file_context(source: Source) -> Iterator[None]:
    """Re-raise a LineError or a decompression error as an InputError that names the file."""
    try:
        with translate_archive_errors(source.name):
            yield
    except LineError as error:
        raise error.with_file_name(source.name) from None


def detect_format(source: Source) -> Format | None:
    """Return the requested or detected format of `source`, or None if the file is empty.

    Raise InputError if no format matches.
    """
    requested_format = FORMATS.get(source.options.format or "")
    for format in [requested_format] if requested_format else FORMATS.values():
        if not format.reads_bytes and not source.prefix and not source.sample_lines:
            source.counters[ReportCounter.EMPTY_FILES] += 1
            return None
        if requested_format or format.matches(source):
            source.detected_options["format"] = format.name
            return format
    raise InputError(
        f"{source.name} does not match any supported format. "
        f"To override detection, use {format_parameter('format')} ({', '.join(FORMATS)})."
    )


class ReadSummary:
    """Summarizes how the files were read, in at most two lines."""

    def __init__(self, files: InputFileSet) -> None:
        self._ignored_names = files.ignored_names
        self._file_counts: dict[str, int] = {}

    def add(self, source: Source) -> None:
        """Count `source` under its format and detected options."""
        detected_options = dict(source.detected_options)
        if "format" in detected_options:
            details = [FORMATS[detected_options.pop("format")].title]
            details += [
                f"{name.replace('_', ' ')} {value}" for name, value in detected_options.items()
            ]
            description = ", ".join(details).replace(", encoding utf-8", "")
            self._file_counts[description] = self._file_counts.get(description, 0) + 1

    def format_lines(self) -> list[str]:
        """Return the lines for a report."""
        has_several_descriptions = len(self._file_counts) > 1
        descriptions = [
            f"{description} ({count:,})" if has_several_descriptions else description
            for description, count in self._file_counts.items()
        ]
        lines = [f"Read as: {_join_truncated(descriptions, '; ')}."] if descriptions else []
        if self._ignored_names:
            lines.append(
                f"Passed over, as notes on the data: {_join_truncated(self._ignored_names, ', ')}."
            )
        return lines


def _join_truncated(names: list[str], separator: str) -> str:
    suffix = f" and {len(names) - _MAX_LISTED_NAMES:,} more" if names[_MAX_LISTED_NAMES:] else ""
    return separator.join(names[:_MAX_LISTED_NAMES]) + suffix
