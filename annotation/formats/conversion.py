"""Converts files from any format to another, without a project."""

import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from annotation.core.counters import ReportCounters, format_annotation_counts, format_count
from annotation.core.errors import InputError, format_parameter
from annotation.core.records import Record
from annotation.core.text.scripts import has_script_mismatch
from annotation.core.text.tokenization import TokenUnit, get_default_token_unit
from annotation.formats import WRITERS, reader
from annotation.formats.common.token_tags import list_tag_names
from annotation.formats.io.files import InputFile, InputFileSet
from annotation.formats.io.options import ReadOptions
from annotation.formats.io.types import TagStyle
from annotation.formats.label_mapping import LabelMapping
from annotation.formats.rejected_records import RejectedRecordWriter
from annotation.formats.writer import RecordAdapter, RecordOutput, is_stream

FORMAT_BY_SUFFIX = {
    **{".jsonl": "jsonl", ".json": "label-studio", ".csv": "csv", ".xml": "xml"},
    **dict.fromkeys([".txt", ".conll", ".iob", ".iob2", ".bio", ".tsv"], "conll"),
}
_MAX_CHUNK_RECORDS, _MAX_CHUNK_CHARACTERS = 2_000, 1_000_000


def convert_files(
    input_files: Sequence[InputFile],
    output_path: Path,
    options: ReadOptions,
    *,
    to: str | None = None,
    tokens: TokenUnit | None = None,
    bioes: bool = False,
    label_map: Mapping[str, str | None] = {},
    skip_bad: bool = False,
) -> list[str]:
    """Convert `input_files` to the format `to`, and return the lines of a report.

    `to` defaults to the format for the suffix of `output_path`, which is replaced atomically unless
    it is a pipe or a device. Raise InputError if the input or the destination is invalid, or if no
    record can be written.
    """
    if not (to := to or FORMAT_BY_SUFFIX.get(output_path.suffix.lower())):
        raise InputError(
            f"Cannot infer the format of {output_path} from its suffix. "
            f"Specify it with {format_parameter('to')} ({', '.join(WRITERS)})."
        )
    writer, counters = WRITERS[to], ReportCounters()
    is_stream_output, label_mapping = is_stream(output_path), LabelMapping.from_dict(label_map)
    if (
        writer.write_directory
        and output_path.exists()
        and (not output_path.is_dir() or any(output_path.iterdir()))
    ):
        raise InputError(f"{output_path} exists, but format {to} needs a new or empty directory.")
    if not writer.write_directory and output_path.is_dir():
        raise InputError(f"{output_path} is a directory, but format {to} writes a single file.")

    with ExitStack() as stack:
        files = InputFileSet(input_files, stack)
        rejected_records = stack.enter_context(RejectedRecordWriter())
        summary = reader.ReadSummary(files)
        on_error = rejected_records if skip_bad else reader.raise_record_error
        chunks = _iter_chunks(files, options, counters, summary, on_error)
        if not (first_chunk := next(chunks, None)):
            raise InputError(
                f"The input contains no sentences. {rejected_records.first_error}".strip()
            )
        style = TagStyle(tokens or _choose_token_unit(first_chunk, options.language), bioes)
        if not is_stream_output:
            output_path = output_path.resolve() if output_path.is_symlink() else output_path
            output_path.parent.mkdir(parents=True, exist_ok=True)
        staging_directory = TemporaryDirectory(
            prefix=".spanmill-", dir=None if is_stream_output else output_path.parent
        )
        temporary_path = Path(stack.enter_context(staging_directory), "out")
        output = RecordOutput(writer, temporary_path, style)
        adapter = RecordAdapter(writer, counters)
        read_count, written_count, relation_count, label_counts = 0, 0, 0, Counter[str | None]()
        for chunk in chain([first_chunk], chunks):
            for record in chunk if label_map else ():
                label_mapping.apply(record, counters)
            adapted_records = [record for record in map(adapter, chunk) if record]
            output.add(adapted_records)
            read_count += len(chunk)
            written_count += len(adapted_records)
            label_counts.update(
                [span.label for record in adapted_records for span in record.spans or ()]
            )
            relation_count += sum(len(record.relations or ()) for record in adapted_records)
        output.close()
        if not written_count:
            message = f"Format {to} cannot represent any of the sentences."
            raise InputError(" ".join([message, *counters.format_lines()]))

        annotation_counts = format_annotation_counts(label_counts.total(), relation_count)
        report = [
            f"Read {format_count(read_count, 'sentence')} "
            f"from {format_count(len(files.data_files), 'file')}, "
            f"and wrote {written_count:,} with {annotation_counts} to {output_path} as {to}.",
            *summary.format_lines(),
            *counters.format_lines(),
        ]
        sidecar_base_path = Path(output_path.name) if is_stream_output else output_path
        if rejected_records.first_error:
            with (rejected_path := Path(f"{sidecar_base_path}.skipped.zip")).open("wb") as file:
                rejected_records.write_zip(file)
            report.append(f"They are in {rejected_path}. The first: {rejected_records.first_error}")
        if is_stream_output:
            with temporary_path.open("rb") as source, output_path.open("wb") as target:
                shutil.copyfileobj(source, target)
            return report
        temporary_path.replace(output_path)
        if writer.build_front_matter:
            tags = list_tag_names(sorted(filter(None, label_counts)), style)
            readme_text = (
                writer.build_front_matter({"train": output_path.name}, tags)
                + writer.description
                + "\n"
            )
            Path(f"{output_path}.README.md").write_text(readme_text, encoding="utf-8")
            report.append(f"Its dataset card is {output_path}.README.md.")
        return report


def _iter_chunks(
    files: InputFileSet,
    options: ReadOptions,
    counters: ReportCounters,
    summary: reader.ReadSummary,
    on_error: reader.ErrorHandler,
) -> Iterator[list[Record]]:
    chunk, character_count = [], 0
    for source in reader.iter_sources(files, options, counters):
        for _, record, _ in reader.read_records(source, on_error):
            chunk.append(record)
            character_count += len(record.text)
            if len(chunk) == _MAX_CHUNK_RECORDS or character_count > _MAX_CHUNK_CHARACTERS:
                yield chunk
                chunk, character_count = [], 0
        summary.add(source)
    if chunk:
        yield chunk


def _choose_token_unit(records: Sequence[Record], language: str | None) -> TokenUnit:
    """Return the unit for `language`, else for the records' language or script."""
    if language := language or records[0].language:
        return get_default_token_unit(language)
    # repeated, because script detection needs a minimum length
    texts = [record.text for record in records[:50]] * 20
    matching_languages = (code for code in ("ko", "ja") if not has_script_mismatch(texts, code))
    return get_default_token_unit(next(matching_languages, "en"))
