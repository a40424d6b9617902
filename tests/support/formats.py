"""Helpers that read and write corpus files from in-memory contents."""

from contextlib import ExitStack
from functools import partial
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

from annotation.core.counters import ReportCounters
from annotation.formats import WRITERS, reader
from annotation.formats.io.files import InputFile, InputFileSet
from annotation.formats.io.options import ReadOptions
from annotation.formats.io.types import TagStyle
from annotation.formats.writer import RecordAdapter, RecordOutput

SPAN_FORMATS = [name for name, writer in WRITERS.items() if not writer.is_relations_only]


def to_bytes(content):
    return content.encode() if isinstance(content, str) else content


def read_files(contents, counters=None, on_invalid_record=reader.raise_record_error, **options):
    """Return the records in `contents`, a mapping from file name to content."""
    files = [
        InputFile(name, len(data := to_bytes(content)), partial(BytesIO, data))
        for name, content in contents.items()
    ]
    counters = ReportCounters() if counters is None else counters
    with ExitStack() as stack:
        sources = reader.iter_sources(InputFileSet(files, stack), ReadOptions(**options), counters)
        return [
            record
            for source in sources
            for _, record, _ in reader.read_records(source, on_invalid_record)
        ]


def read_content(content, name="sample.txt", counters=None, **options):
    return read_files({name: content}, counters, **options)


def write_records(format, records, directory, counters=None, single_chunk=False, **style):
    """Write `records` to `directory` and return a mapping from file name to content."""
    writer = WRITERS[format]
    output = RecordOutput(writer, path := directory / f"out{writer.suffix}", TagStyle(**style))
    adapted_records = list(
        filter(
            None,
            map(RecordAdapter(writer, ReportCounters() if counters is None else counters), records),
        )
    )
    for chunk in [adapted_records] if single_chunk else ([record] for record in adapted_records):
        output.add(chunk)
    output.close()
    return {
        file_path.name: file_path.read_bytes()
        for file_path in (path, *sorted(path.glob("*")))
        if file_path.is_file()
    }


def build_zip(contents):
    with ZipFile(buffer := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def list_entities(record):
    return [(record.text[span.start : span.end], span.label) for span in record.spans]


def list_tagged_texts(records):
    return [(record.text, record.spans and list_entities(record)) for record in records]
