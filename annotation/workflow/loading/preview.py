"""Previews a draft load job. Its uploads are kept and no sentence is stored."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import msgspec
from django.db import transaction

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import ConflictError, InputError, NotFoundError
from annotation.core.records import Record
from annotation.formats.io.errors import LineError, PreviewLimitError
from annotation.formats.io.source import RawRecord, Source
from annotation.formats.label_mapping import RELATION_PREFIX
from annotation.models import Job, Member, Project
from annotation.workflow.jobs import lifecycle
from annotation.workflow.jobs.payloads import decode_params, decode_uploads, encode_payload
from annotation.workflow.loading.label_mapping import LabelMapper, NameMapper
from annotation.workflow.loading.parameters import (
    LoadParams,
    build_load_params,
    extract_load_options,
)
from annotation.workflow.loading.reader import NO_SENTENCES_MESSAGE, RecordEntries, UploadReader
from annotation.workflow.locks import lock_rows

_MAX_DISPLAYED_FILES, _MAX_DISPLAYED_SENTENCES, _MAX_DISPLAYED_ERRORS = 3, 6, 5
# Only the load job finds labels beyond these limits.
_MAX_READ_COUNT, _TIMEOUT_SECONDS = 20_000, 1.0
_MAPPING_COUNTERS = (
    *(ReportCounter.SPANS_RELABELLED, ReportCounter.SPANS_DROPPED),
    *(ReportCounter.RELATIONS_RELABELLED, ReportCounter.RELATIONS_DROPPED),
)


class FilePreview(msgspec.Struct):
    """The detected options and first sentences of one file."""

    name: str
    detected_options: dict[str, str]  # Format, encoding and so on, by option name.
    choices: dict[str, list[str]]
    sentences: list[Record]


class UnknownLabel(msgspec.Struct):
    """A label or relation type that is in the files but not in the scheme."""

    name: str
    occurrence_count: int  # Spans or relations, in the records read.
    is_resolved: bool  # Mapped, dropped or added.
    target: str | None  # The mapped label if resolved, otherwise the suggested one.


class LoadPreview(msgspec.Struct):
    """A summary of the first records of a load job's files."""

    id: int
    file_count: int = 0
    first_files: list[FilePreview] = []
    read_count: int = 0
    is_complete: bool = False
    labels: list[UnknownLabel] = []  # Those missing from the scheme.
    relation_types: list[UnknownLabel] = []  # Those missing from the scheme.
    invalid_record_count: int = 0
    first_errors: list[str] = []
    notes: list[str] = []
    error: str | None = None  # Why the files cannot be read.


def get_previewable_job(project: Project, job_id: int) -> Job:
    """Return the job with `job_id`. Raise NotFoundError if its uploads are not kept."""
    job = lifecycle.get_job(project, job_id)
    if not job.should_keep_uploads:
        raise NotFoundError(
            f"The uploads of job {job_id} are already loaded or have expired. Upload them again."
        )
    return job


def replace_load_options(job: Job, **options: Any) -> None:
    """Replace the options of `job` in memory. Omitted options are reset to their defaults.

    `options` are passed to `build_load_params`, which raises InputError if one is invalid.
    """
    old_params = decode_params(job, LoadParams)
    params = build_load_params(
        job.project,
        has_translation=old_params.translation is not None,
        is_previewed=old_params.is_previewed,
        **options,
    )
    params.encountered_names = old_params.encountered_names
    job.params = encode_payload(params)


def update_load_options(job: Job, **options: Any) -> None:
    """Like `replace_load_options`, but omitted options keep their values."""
    replace_load_options(job, **extract_load_options(job) | options)


def validate_preview(preview: LoadPreview, job: Job) -> None:
    """Raise InputError if `preview` shows that `job` would fail with its current options."""
    if preview.error:
        raise InputError("The files cannot be read with the current options.")
    for noun, unknown_labels in (
        ("labels", preview.labels),
        ("relation types", preview.relation_types),
    ):
        if names := ", ".join(label.name for label in unknown_labels if not label.is_resolved):
            raise InputError(f"Map, add or drop the {noun} that the scheme lacks: {names}.")
    if preview.invalid_record_count and not decode_params(job, LoadParams).skip_invalid:
        raise InputError("Some records are invalid. Correct the file, or choose to skip them.")


def build_preview(job: Job) -> LoadPreview:
    """Read the files of `job` up to the count and time limits, and summarize them."""
    result = LoadPreview(job.pk)
    builder, counters, reader = _PreviewBuilder(result), ReportCounters(), None
    try:
        with ExitStack() as stack, suppress(PreviewLimitError):
            reader = UploadReader(
                job, counters, builder.on_invalid_record, stack, max_grouped_lines=_MAX_READ_COUNT
            )
            builder.read(reader)
    except InputError as error:
        result.error = str(error)
    if result.is_complete and not result.read_count + result.invalid_record_count:
        result.error = NO_SENTENCES_MESSAGE
    if reader:
        result.labels, result.relation_types = _list_unknown_labels(reader.label_mapper, job)
    for mapping_counter in _MAPPING_COUNTERS:
        del counters[mapping_counter]
    result.notes = counters.format_lines()
    return result


class _PreviewBuilder:
    """Reads records into a preview until the count limit or the timeout is reached."""

    def __init__(self, result: LoadPreview) -> None:
        self.result = result
        self._deadline = time.monotonic() + _TIMEOUT_SECONDS

    def read(self, reader: UploadReader) -> None:
        self.result.file_count = len(reader.files.data_files)
        for source, entries in reader:
            self._read_file(source, entries)
            self._check_limits()
        self.result.is_complete = True

    def on_invalid_record(self, source: Source, error: LineError, raw: RawRecord) -> None:
        self.result.invalid_record_count += 1
        if len(self.result.first_errors) < _MAX_DISPLAYED_ERRORS:
            self.result.first_errors.append(str(error.with_file_name(source.name)))
        else:
            self._check_limits()

    def _read_file(self, source: Source, entries: RecordEntries) -> None:
        files = self.result.first_files
        file_preview = FilePreview(source.name, source.detected_options, source.option_choices, [])
        if len(files) < _MAX_DISPLAYED_FILES:
            files.append(file_preview)
        try:
            for _, record, _ in entries:
                self._add_record(record, file_preview)
        except InputError:
            # The form must offer the options of the file that failed.
            if file_preview not in files:
                files.append(file_preview)
            raise

    def _add_record(self, record: Record, file_preview: FilePreview) -> None:
        self.result.read_count += 1
        if len(file_preview.sentences) < _MAX_DISPLAYED_SENTENCES:
            file_preview.sentences.append(record)
        else:
            self._check_limits()

    def _check_limits(self) -> None:
        if self.result.read_count >= _MAX_READ_COUNT or time.monotonic() > self._deadline:
            raise PreviewLimitError


def _list_unknown_labels(
    label_mapper: LabelMapper, job: Job
) -> tuple[list[UnknownLabel], list[UnknownLabel]]:
    """Return the unknown labels and the unknown relation types.

    They come from this preview, from an earlier failed load and from the job's label map.
    """
    params = decode_params(job, LoadParams)
    encountered_names = [*label_mapper.encountered_names, *params.encountered_names]
    mapped_names = (
        name for name in params.label_map if RELATION_PREFIX + name not in encountered_names
    )
    all_names = dict.fromkeys([*encountered_names, *mapped_names])
    relation_names = [
        name.removeprefix(RELATION_PREFIX) for name in all_names if name.startswith(RELATION_PREFIX)
    ]
    entity_names = [name for name in all_names if not name.startswith(RELATION_PREFIX)]
    return (
        _build_unknown_labels(label_mapper.entities, entity_names, label_mapper.guess_label),
        _build_unknown_labels(label_mapper.relations, relation_names, lambda name: None),
    )


def _build_unknown_labels(
    mapper: NameMapper, names: list[str], suggest_target: Callable[[str], str | None]
) -> list[UnknownLabel]:
    unknown_labels = []
    for name in names:
        if name in mapper.passthrough_names:
            continue
        if name in mapper.counts:
            target = mapper.get_target(name)
            is_resolved = target not in mapper.unknown_locations
        else:
            target, is_resolved = mapper.user_map.get(name), name in mapper.user_map
        if not is_resolved:
            target = suggest_target(name)
        unknown_labels.append(UnknownLabel(name, mapper.counts[name], is_resolved, target))
    return unknown_labels


@transaction.atomic
def start_previewed_load(job: Job, actor: Member) -> Job:
    """Create a load job from the uploads and in-memory parameters of `job`.

    A draft is deleted; a failed job is kept. Raise ConflictError if the uploads were already
    loaded.
    """
    locked_job = lock_rows(Job.objects.filter(pk=job.pk), exclusive=True).first()
    if not (locked_job and locked_job.should_keep_uploads):
        raise ConflictError(f"The uploads of job {job.pk} are already loaded.")
    if locked_job.status == Job.Status.DRAFT:
        locked_job.delete()
    else:
        lifecycle.detach_uploads(locked_job)
    params = decode_params(job, LoadParams)
    return lifecycle.create_job(
        job.project, Job.Kind.LOAD, params, existing_uploads=decode_uploads(job), actor=actor
    )
