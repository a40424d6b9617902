"""The first phase of a load: validates every file completely before anything is stored."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from annotation.core.errors import InputError, format_parameter
from annotation.core.records import Record, hash_text
from annotation.core.text.scripts import has_script_mismatch
from annotation.db.first_occurrences import FirstOccurrenceIndex
from annotation.formats import reader
from annotation.formats.io.errors import LineError, Location, format_location
from annotation.formats.io.source import RawRecord, Source
from annotation.models import Project
from annotation.models.queries.sentences import fetch_sentences_by_key
from annotation.workflow.jobs.runner import Run
from annotation.workflow.loading.reader import RecordEntries, UploadReader

MAX_CHUNK_RECORDS = 5_000
MAX_CHUNK_BYTES = 4_000_000  # input bytes; bounds memory use when records are long
_LANGUAGE_SAMPLE_SIZE = 50  # records
_ID_PREFIX_HINT = (
    "If these are different sentences, load the file separately "
    f"with {format_parameter('id_prefix')}"
)

Chunk = list[tuple[Location, Record, RawRecord]]


class _FileSummary(NamedTuple):
    name: str
    sentence_count: int
    is_text_only: bool  # the sampled records have no field but text
    is_other_language: bool


def iter_validated_chunks(
    run: Run, upload_reader: UploadReader, on_error: reader.ErrorHandler, report_lines: list[str]
) -> Iterator[list[Record]]:
    """Yield the job's records in chunks, ready to store, and append to `report_lines`.

    The load is known to be valid only once the iterator is exhausted.
    """
    file_summaries, summary = [], reader.ReadSummary(upload_reader.files)
    run.start_phase(
        "Checking", total_count=sum(file.size for file in upload_reader.files.data_files)
    )
    buffered_records: list[Record] = []  # a chunk can span several small files
    buffered_bytes = 0
    with closing(_IdValidator(run.project, on_error)) as id_validator:
        for source, entries in upload_reader:
            language_sample: list[Record] = []
            record_count = 0
            for chunk, consumed_bytes in _iter_chunks(source, entries):
                run.advance(consumed_bytes)
                records = id_validator.filter_valid_records(source, chunk)
                language_sample += records[: _LANGUAGE_SAMPLE_SIZE - len(language_sample)]
                buffered_records += records
                buffered_bytes += consumed_bytes
                record_count += len(records)
                if len(buffered_records) >= MAX_CHUNK_RECORDS or buffered_bytes > MAX_CHUNK_BYTES:
                    yield buffered_records
                    buffered_records, buffered_bytes = [], 0
            summary.add(source)
            texts = (record.text for record in language_sample if not record.language)
            is_text_only = all(record == Record(text=record.text) for record in language_sample)
            file_summaries.append(
                _FileSummary(
                    source.name,
                    record_count,
                    is_text_only,
                    has_script_mismatch(texts, run.project.language),
                )
            )
    yield buffered_records
    report_lines += [
        *summary.format_lines(),
        *_validate_languages(file_summaries, run.project.language),
    ]


def _validate_languages(files: list[_FileSummary], language: str) -> list[str]:
    """Return warnings about files that do not look like `language`.

    Raise InputError if the files are evidently a text and its translation.
    """
    other_language_files = [file for file in files if file.is_other_language]
    if not other_language_files:
        return []
    other_files_clause = (
        f", like {len(other_language_files) - 1:,} more of the files,"
        if other_language_files[1:]
        else ""
    )
    message = (
        f"{other_language_files[0].name}{other_files_clause} does not look like "
        f"the project's language ({language})."
    )
    match sorted(files, key=lambda file: file.is_other_language):
        case [
            _FileSummary(source_name, source_count, True, False),
            _FileSummary(translation_name, translation_count, True, True),
        ] if source_count == translation_count:
            raise InputError(
                f"{message} It has the same sentence count as {source_name}. If it is the "
                f"translation, load {source_name} with "
                f"{format_parameter('translation', translation_name)}. "
                "Otherwise, load the two files separately."
            )
    return [
        f"{message} A file that translates another, line by line, is given with "
        f"{format_parameter('translation')}."
    ]


def _iter_chunks(source: Source, entries: RecordEntries) -> Iterator[tuple[Chunk, int]]:
    """Yield each chunk with the number of bytes of `source` that it consumed."""
    chunk: Chunk = []
    position = 0
    while True:
        next_entries = list(islice(entries, min(10, MAX_CHUNK_RECORDS)))
        chunk += next_entries
        consumed_bytes = max(0, source.position - position)
        if not next_entries or len(chunk) >= MAX_CHUNK_RECORDS or consumed_bytes > MAX_CHUNK_BYTES:
            yield chunk, consumed_bytes
            chunk, position = [], position + consumed_bytes
        if not next_entries:
            return


class _IdValidator:
    """Checks that an id maps to one text across the project and all files of a load."""

    def __init__(self, project: Project, on_error: reader.ErrorHandler) -> None:
        self._project, self._on_error = project, on_error
        self._first_occurrences = FirstOccurrenceIndex()

    def close(self) -> None:
        self._first_occurrences.close()

    def filter_valid_records(self, source: Source, chunk: Chunk) -> list[Record]:
        entries_with_id = [entry for entry in chunk if entry[1].id is not None]
        occurrences = [
            (str(record.id), hash_text(record.text), source.name, location)
            for location, record, _ in entries_with_id
        ]
        keys = [key for key, _, _, _ in occurrences]
        stored_hashes = {
            row.key: row.text_hash for row in fetch_sentences_by_key(self._project, keys)
        }
        inserted_count = self._first_occurrences.insert_new(
            (key, text_hash, file_name, location)
            for key, text_hash, file_name, location in occurrences
            if stored_hashes.get(key, text_hash) == text_hash
        )
        rejected_object_ids = set()
        if inserted_count < len(occurrences):
            for (key, text_hash, _, _), entry in zip(occurrences, entries_with_id, strict=True):
                if message := self._describe_conflict(key, text_hash, source.name, stored_hashes):
                    location, record, raw = entry
                    self._on_error(source, LineError(location, message), raw)
                    rejected_object_ids.add(id(record))
        return [
            record
            for _, record, _ in chunk
            if not rejected_object_ids or id(record) not in rejected_object_ids
        ]

    def _describe_conflict(
        self, key: str, text_hash: int, file_name: str, stored_hashes: dict[str, int]
    ) -> str | None:
        if stored_hashes.get(key, text_hash) != text_hash:
            return f"the id {key!r} has a different text in the project. {_ID_PREFIX_HINT}"
        first = self._first_occurrences.get(key)
        if first.text_hash == text_hash:
            return None
        first_location = format_location(first.file_name, first.location)
        hint = "Give each sentence a unique id" if first.file_name == file_name else _ID_PREFIX_HINT
        return f"the id {key!r} has a different text in {first_location}. {hint}"
