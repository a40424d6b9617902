"""The load job: validates all input files, then stores their records in chunks."""

import secrets
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, Any

from django.core.files import File
from django.core.files.storage import default_storage
from msgspec import field
from msgspec.structs import replace

from annotation.core.counters import ReportCounter, ReportCounters, format_count
from annotation.core.errors import InputError, NotFoundError, SpanmillError
from annotation.core.records import Record
from annotation.core.spool import Spool
from annotation.formats.reader import raise_record_error
from annotation.formats.rejected_records import RejectedRecordWriter
from annotation.models import Job, Member, Project, State
from annotation.workflow.corpus.queries import fetch_last_sentence_id
from annotation.workflow.jobs import lifecycle
from annotation.workflow.jobs.payloads import (
    OutputCheckpoint,
    decode_checkpoint,
    decode_params,
    encode_payload,
)
from annotation.workflow.jobs.runner import CancelledError, JobResult, Run
from annotation.workflow.loading.label_mapping import LabelMapper
from annotation.workflow.loading.parameters import (
    LoadParams,
    build_load_params,
    validate_translation_pair,
)
from annotation.workflow.loading.reader import NO_SENTENCES_MESSAGE, UploadReader
from annotation.workflow.loading.validation import iter_validated_chunks
from annotation.workflow.loading.writer import (
    RecordWriter,
    delete_unused_sentences,
    iter_rollback_ranges,
)
from annotation.workflow.projects.scheme import add_missing_labels, add_missing_relation_types

# How the summary describes the added sentences that have annotations, by `load_as`.
_RESULT_LABELS = {
    "suggested": "ready for workers",
    "approved": "approved",
    "gold": "gold",
    "answers": "answered",
}
_MAX_REPORTED_CONFLICTS = 5
_SKIPPED_PATH_KEY = "skipped"  # in `Job.result`


class LoadCheckpoint(OutputCheckpoint):
    """The progress of a load job. Its output file is the archive of the skipped records."""

    # The highest sentence id before the first chunk was stored, or None if none is stored yet.
    previous_last_id: int | None = field(default=None, name="after")
    stored_count: int = field(default=0, name="stored")  # records, whether added or merged
    added_count: int = field(default=0, name="added")
    unannotated_count: int = field(default=0, name="new")  # added without spans or answers
    paired_count: int = field(default=0, name="paired")  # see RecordWriter.paired_count
    counters: dict[str, int] = field(default_factory=dict, name="notes")  # ReportCounters.to_dict
    first_conflicts: list[str] = field(default_factory=list, name="conflicts")
    rolled_back_count: int = field(default=0, name="taken_back")
    has_started_next_job: bool = field(default=False, name="pretagging")


def create_load_job(
    project: Project,
    files: Iterable[File[Any]],
    *,
    translation: File[Any] | None = None,
    draft: bool = False,
    actor: Member | None = None,
    **options: Any,
) -> Job:
    """Create a job that loads `files` into `project`.

    `translation` is a file whose lines translate those of the single file in `files`. A `draft` job
    does not run until its preview is confirmed. `options` are passed to `build_load_params`. Raise
    InputError if an option or the number of files is invalid.
    """
    params = build_load_params(
        project, has_translation=translation is not None, is_previewed=draft, **options
    )
    if not (files := list(files)):
        raise InputError("Choose at least one file to load.")
    if translation is not None:
        validate_translation_pair(len(files))
        files.append(translation)
    status = Job.Status.DRAFT if draft else Job.Status.QUEUED
    return lifecycle.create_job(
        project, Job.Kind.LOAD, params, files=files, actor=actor, status=status
    )


def run_load_job(run: Run) -> JobResult:
    """Validate the job's files, store their records and return the result.

    A resumed job validates the files again and continues storing from its checkpoint. Cancellation
    or an InputError rolls back the added sentences.
    """
    params = decode_params(run.job, LoadParams)
    counters, report_lines = ReportCounters(), list[str]()
    try:
        with ExitStack() as stack:
            spool = stack.enter_context(Spool(list[Record]))
            rejected_records = stack.enter_context(RejectedRecordWriter())
            on_invalid = rejected_records if params.skip_invalid else raise_record_error
            reader = UploadReader(run.job, counters, on_invalid, stack)
            read_count = 0
            for records in iter_validated_chunks(run, reader, on_invalid, report_lines):
                spool.add(records)
                read_count += len(records)
            _reject_unknown_names(run.job, params, reader.label_mapper)
            if not read_count:
                raise InputError(f"{NO_SENTENCES_MESSAGE} {rejected_records.first_error}".strip())
            report_lines += _extend_scheme(run.project, reader.label_mapper)
            _store_chunks(run, params, spool, read_count)
            result = {}
            if rejected_records.first_error:
                result[_SKIPPED_PATH_KEY] = _save_skipped_records(run, rejected_records)
                report_lines.append(f"The first skipped: {rejected_records.first_error}")
    except CancelledError:
        raise CancelledError(f"Cancelled. {_rollback_load(run)}") from None
    except InputError as error:
        raise InputError(f"{error} {_rollback_load(run)}") from None
    file_count = len(reader.files.data_files) + (params.translation is not None)
    summary = _build_job_result(run, params, read_count, file_count, counters, report_lines)
    return JobResult(summary.message, result | summary.result)


def needs_pretagging(job: Job) -> bool:
    """Return whether a pre-tag job should follow the load `job`, which has stored its records.

    Translated sentences need one even if they have spans, because it aligns the spans with the
    translation.
    """
    has_translations = decode_checkpoint(job, LoadCheckpoint).paired_count > 0
    if has_translations and decode_params(job, LoadParams).load_as not in ("approved", "answers"):
        return True
    return job.project.sentences.filter(state=State.NEW).exists()


def start_next_job(run: Run, description: str, create_job: Callable[..., Job]) -> str:
    """Enqueue the job from `create_job(project, actor=...)`, once even if the load is resumed.

    Return a summary line that begins with `description`.
    """
    checkpoint = run.load_checkpoint(LoadCheckpoint)
    try:
        with run.commit():
            if not checkpoint.has_started_next_job:
                lifecycle.enqueue_job(create_job(run.project, actor=run.job.started_by))
                checkpoint.has_started_next_job = True
    except SpanmillError as error:
        return f"{description} was not started. {error}"
    return f"{description} was started."


def has_skipped_records(job: Job) -> bool:
    """Return whether the finished load `job` skipped invalid records."""
    return _SKIPPED_PATH_KEY in job.result


def open_skipped_records(job: Job) -> tuple[str, IO[bytes]]:
    """Return the download filename and the open zip file of the job's skipped records.

    Raise NotFoundError if there is no such file.
    """
    path = job.result.get(_SKIPPED_PATH_KEY)
    if path is None or not default_storage.exists(path):
        raise NotFoundError(f"Job {job.pk} has no skipped records.")
    return f"{job.project.name}-skipped-{job.pk}.zip", default_storage.open(path)


def _reject_unknown_names(job: Job, params: LoadParams, label_mapper: LabelMapper) -> None:
    if label_mapper.unknown_count:  # The preview of the failed job prompts for their mapping.
        params = replace(params, encountered_names=label_mapper.encountered_names)
        Job.objects.filter(pk=job.pk).update(params=encode_payload(params))
    label_mapper.reject_unknown_names()


def _extend_scheme(project: Project, label_mapper: LabelMapper) -> list[str]:
    """Add the names that `label_mapper` accepted to the scheme, and return the report lines."""
    report_lines = []
    if added_names := label_mapper.entities.added_names:
        add_missing_labels(project, added_names)
        report_lines.append(f"Labels added to the scheme: {', '.join(added_names)}.")
    if added_names := label_mapper.relations.added_names:
        add_missing_relation_types(project, added_names)
        report_lines.append(f"Relation types added to the scheme: {', '.join(added_names)}.")
    return report_lines


def _save_skipped_records(run: Run, rejected_records: RejectedRecordWriter) -> str:
    """Zip `rejected_records` into the file storage, and return the path."""
    lifecycle.delete_output(run.job)
    path = f"skipped/{secrets.token_hex(16)}.zip"
    with run.commit():
        run.load_checkpoint(LoadCheckpoint).output_path = path
    with TemporaryFile() as file:
        rejected_records.write_zip(file)
        return default_storage.save(path, File(file))


def _store_chunks(
    run: Run, params: LoadParams, chunks: Iterable[list[Record]], total_count: int
) -> None:
    checkpoint = run.load_checkpoint(LoadCheckpoint)
    run.start_phase("Storing", total_count, checkpoint.stored_count)
    offset = 0
    for chunk in chunks:
        records = chunk[max(0, checkpoint.stored_count - offset) :]
        offset += len(chunk)
        if records:
            with run.commit():
                _store_records(run, params, checkpoint, records)
            run.advance(len(records))


def _store_records(
    run: Run, params: LoadParams, checkpoint: LoadCheckpoint, records: list[Record]
) -> None:
    if checkpoint.previous_last_id is None:
        checkpoint.previous_last_id = fetch_last_sentence_id()
    counters = ReportCounters.from_dict(checkpoint.counters)
    writer = RecordWriter(run.project, run.job.pk, counters, load_as=params.load_as)
    writer.store(records)
    checkpoint.stored_count += len(records)
    checkpoint.added_count += len(writer.added_records)
    checkpoint.unannotated_count += sum(
        record.spans is None and not record.answers for record in writer.added_records
    )
    checkpoint.paired_count += writer.paired_count
    checkpoint.counters = counters.to_dict()
    conflicts = [*checkpoint.first_conflicts, *map(_describe_record, writer.conflicts)]
    checkpoint.first_conflicts = conflicts[:_MAX_REPORTED_CONFLICTS]


def _describe_record(record: Record) -> str:
    return repr(record.text[:60]) if record.id is None else f"id {record.id!r}"


def _rollback_load(run: Run) -> str:
    """Delete the added sentences that are still unused, and return a summary."""
    checkpoint = run.load_checkpoint(LoadCheckpoint)
    if checkpoint.previous_last_id is None:
        return "Nothing was stored."
    for id_range in iter_rollback_ranges(checkpoint.previous_last_id):
        with run.commit():
            checkpoint.rolled_back_count += delete_unused_sentences(run.job.pk, id_range)
    deleted_count = checkpoint.rolled_back_count
    messages = [f"Took back {format_count(deleted_count, 'sentence')} that it had added."]
    if retained_count := checkpoint.added_count - deleted_count:
        messages.append(f"Kept {retained_count:,} that had already gone out to people.")
    if updated_count := ReportCounters.from_dict(checkpoint.counters)[ReportCounter.UPDATED]:
        messages.append(f"What {format_count(updated_count, 'known sentence')} gained stays.")
    return " ".join(messages)


def _build_job_result(
    run: Run,
    params: LoadParams,
    read_count: int,
    file_count: int,
    counters: ReportCounters,
    report_lines: list[str],
) -> JobResult:
    checkpoint = run.load_checkpoint(LoadCheckpoint)
    counters.update(ReportCounters.from_dict(checkpoint.counters))
    added_count, unannotated_count = checkpoint.added_count, checkpoint.unannotated_count
    categories = [
        (added_count - unannotated_count, _RESULT_LABELS.get(params.load_as)),
        (unannotated_count, "to be pre-tagged"),
    ]
    detail = ", ".join(f"{count:,} {category}" for count, category in categories if count)
    lines = [
        f"Read {format_count(read_count, 'sentence')} from {format_count(file_count, 'file')} "
        f"and added {added_count:,}{f' ({detail})' if detail else ''}."
    ]
    result = {"read": read_count, "added": added_count, "new": unannotated_count}
    result |= counters.to_dict()
    if checkpoint.paired_count:
        lines.append(f"With a translation: {checkpoint.paired_count:,}.")
        result["paired"] = checkpoint.paired_count
    lines += [*counters.format_lines(), *report_lines]
    if checkpoint.first_conflicts:
        lines.append(f"The first in conflict: {', '.join(checkpoint.first_conflicts)}.")
    return JobResult("\n".join(lines), result)
