"""Reads the uploads of a load as records for the project. The preview uses it too."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from django.core.files.storage import default_storage
from msgspec.structs import replace

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import InputError
from annotation.core.normalization import validate_identifier
from annotation.core.records import Record, WorkerAnswer, has_derived_id
from annotation.formats import parallel_text, reader
from annotation.formats.io.errors import LineError, Location, format_location
from annotation.formats.io.files import InputFile, InputFileSet
from annotation.formats.io.options import ReadOptions
from annotation.formats.io.source import RawRecord, Source
from annotation.models import Job
from annotation.workflow.jobs.payloads import decode_params, decode_uploads
from annotation.workflow.loading.label_mapping import LabelMapper
from annotation.workflow.loading.parameters import LoadParams, validate_translation_pair

RecordEntries = Iterator[tuple[Location, Record, RawRecord]]

NO_SENTENCES_MESSAGE = "The input files contain no sentences."


class UploadReader:
    """Yields each source of a load job with its records.

    The files stay open until `stack` is closed.
    """

    def __init__(
        self,
        job: Job,
        counters: ReportCounters,
        on_error: reader.ErrorHandler,
        stack: ExitStack,
        max_grouped_lines: int | None = None,
    ) -> None:
        params, project = decode_params(job, LoadParams), job.project
        self._counters, self._on_error = counters, on_error
        self._load_as, self._id_prefix = params.load_as, params.id_prefix
        self._options = replace(
            params.read_options,
            language=project.language,
            labels=(*project.scheme.label_names, *params.label_map),
            purpose=params.load_as,
            max_grouped_lines=max_grouped_lines,
        )
        input_files = [
            InputFile(
                upload.name,
                default_storage.size(upload.path),
                partial(default_storage.open, upload.path),
            )
            for upload in decode_uploads(job)
        ]
        # The translation is the last upload, and is read in parallel with the first.
        self._translation: tuple[InputFileSet, ReadOptions] | None = None
        if translation := params.translation:
            options = replace(
                self._options, language=translation.language, encoding=translation.encoding
            )
            self._translation = InputFileSet([input_files.pop()], stack), options
        self.files = InputFileSet(input_files, stack)
        self.label_mapper = LabelMapper(project.scheme, params.label_map, params.add_labels)
        self._relation_types = {
            relation_type.name: relation_type for relation_type in project.scheme.relations
        }
        self._allows_relations = bool(self._relation_types) or self.label_mapper.relations.can_add

    def __iter__(self) -> Iterator[tuple[Source, RecordEntries]]:
        for source in reader.iter_sources(self.files, self._options, self._counters):
            yield source, self._iter_prepared_entries(source)

    def _read_entries(self, source: Source) -> RecordEntries:
        if self._translation is None:
            return reader.read_records(source, self._on_error)
        translation_sources = list(reader.iter_sources(*self._translation, self._counters))
        validate_translation_pair(len(self.files.data_files), len(translation_sources))
        return parallel_text.read_parallel_records(source, translation_sources[0], self._on_error)

    def _iter_prepared_entries(self, source: Source) -> RecordEntries:
        for location, record, raw in self._read_entries(source):
            try:
                self._prepare_record(record)
            except InputError as error:
                self._on_error(source, LineError(location, str(error)), raw)
                continue
            if self.label_mapper.needs_mapping(record):
                self.label_mapper.map_record(
                    record, format_location(source.name, location), self._counters
                )
            if record.relations is not None or record.answers:
                self._check_relations(record)
            yield location, record, raw

    def _check_relations(self, record: Record) -> None:
        # An empty list would exempt the record from the relation pass if types are added later.
        if not self._allows_relations:
            record_and_answers: list[Record | WorkerAnswer] = [record, *(record.answers or ())]
            for annotated in record_and_answers:
                annotated.relations = annotated.relations or None
        spans = record.spans or []
        for relation in record.relations or ():
            relation_type = self._relation_types.get(relation.label or "")
            if relation_type and not relation_type.can_connect(
                spans[relation.head].label, spans[relation.tail].label
            ):
                self._counters[ReportCounter.RELATIONS_NOT_ALLOWED] += 1

    def _prepare_record(self, record: Record) -> None:
        if record.answers and self._load_as != "answers":
            self._counters[ReportCounter.ANSWERS_NOT_LOADED] += len(record.answers)
            record.answers = None
        if self._id_prefix and record.id is not None and not has_derived_id(record):
            record.id = f"{self._id_prefix}{record.id}"
            validate_identifier("id with its prefix", record.id)

        if self._load_as in ("text", "answers"):
            self._counters[ReportCounter.SPANS_IGNORED] += len(record.spans or ())
            self._counters[ReportCounter.RELATIONS_IGNORED] += len(record.relations or ())
            record.spans = record.relations = None
            if record.translation and self._load_as == "text":
                record.translation.spans = None
        elif record.spans and self._load_as == "suggested":
            record.spans = [
                span if span.source else replace(span, source="file") for span in record.spans
            ]
            record.relations = record.relations and [
                relation if relation.source else replace(relation, source="file")
                for relation in record.relations
            ]
        elif record.spans is None and self._load_as in ("approved", "gold"):
            raise InputError(
                "a sentence without `spans` is not annotated, so it cannot be loaded as "
                f'{self._load_as}; use `"spans": []` if it has no entities'
            )
        elif self._load_as == "gold" and (
            any(span.diff for span in record.spans or ())
            or any(relation.diff for relation in record.relations or ())
        ):
            raise InputError("a sentence with a DIFF has no expected answer, so it cannot be gold")
