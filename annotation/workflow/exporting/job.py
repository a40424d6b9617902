"""The export job: writes a zip of the corpus files and a README to the file storage."""

import secrets
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from django.core.files import File
from django.core.files.storage import default_storage
from msgspec.structs import replace

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import InputError, format_parameter
from annotation.core.records import derive_record_id
from annotation.core.splits import SPLITS, parse_ratio
from annotation.core.text.tokenization import TokenUnit, get_default_token_unit
from annotation.formats import WRITERS
from annotation.formats.io.types import Capability
from annotation.formats.writer import RecordAdapter, RecordOutput
from annotation.models import Job, Member, Project, Release
from annotation.workflow.corpus.splits import SplitAssigner
from annotation.workflow.exporting import datasheet, empty_sentences, releases
from annotation.workflow.exporting.datasheet import DIFF_LABEL, SplitCounts
from annotation.workflow.exporting.parameters import (
    DEFAULT_SPLIT,
    EXPORT_FORMATS,
    KEPT_DIFF_MODES,
    NO_SPLIT,
    STAGES,
    TAG_SCHEMES,
    TOKEN_UNITS,
    ExportParams,
)
from annotation.workflow.exporting.selection import ExportRecord, ExportStage
from annotation.workflow.exporting.sidecars import SidecarWriter
from annotation.workflow.jobs import lifecycle
from annotation.workflow.jobs.payloads import OutputCheckpoint, decode_params
from annotation.workflow.jobs.runner import JobResult, Run
from annotation.workflow.projects.validation import validate_choice

README_FILE_NAME = "README.md"
UNSPLIT_FILE_STEM = "corpus"

_EMPTY_STAGE_MESSAGES = {
    "approved": "There is nothing to export: no sentence is approved yet. "
    f"Approve a batch, or export the suggestions with {format_parameter('stage', 'suggested')}.",
    "consensus": "There is nothing to export: no sentence has an answer yet.",
    "suggested": "There is nothing to export: no sentence is waiting for approval.",
}


class _StoredArchive(NamedTuple):
    path: str
    byte_count: int
    sha256: str


def create_export_job(
    project: Project,
    *,
    format: str = "conll",
    stage: str = "approved",
    split: str = DEFAULT_SPLIT,
    tokens: TokenUnit | None = None,
    tags: str = "iob2",
    diff: str = "list",
    empty: int = 0,
    actor: Member | None = None,
) -> Job:
    """Validate the export options and create the job.

    `empty` is the target percentage of sentences without entities, and `diff` is a key of
    KEPT_DIFF_MODES. Raise InputError if an option is invalid or `stage` has no sentences.
    """
    tokens = tokens or get_default_token_unit(project.language)
    validate_choice("export format", format, EXPORT_FORMATS)
    validate_choice("stage", stage, STAGES)
    validate_choice("token unit", tokens, TOKEN_UNITS)
    validate_choice("tag scheme", tags, TAG_SCHEMES)
    validate_choice("mode for kept DIFFs", diff, KEPT_DIFF_MODES)
    if split != NO_SPLIT:
        parse_ratio(split)
    if not 0 <= empty <= empty_sentences.MAX_EMPTY_PERCENT:
        raise InputError(
            "Invalid percentage of empty sentences: expected a value "
            f"from 0 to {empty_sentences.MAX_EMPTY_PERCENT}%, found {empty}."
        )
    if empty and stage != "approved":
        raise InputError(
            f"Empty sentences can be added only to the stage 'approved', not {stage!r}."
        )
    if not ExportStage(project, stage).sentences.exists():
        raise InputError(_EMPTY_STAGE_MESSAGES[stage])
    params = ExportParams(
        format=format,
        stage=stage,
        split=split,
        token_unit=tokens,
        kept_diff_mode=diff,
        tag_scheme=tags,
        empty_percent=empty,
    )
    return lifecycle.create_job(project, Job.Kind.EXPORT, params, actor=actor)


def run_export_job(run: Run) -> JobResult:
    """Write the export. It becomes the project's next release when the job is marked as done.

    A resumed job rewrites its files, but keeps the split assignments that it has stored. Raise
    InputError if no sentence can be exported.
    """
    params = decode_params(run.job, ExportParams)
    writer, counters = WRITERS[params.format], ReportCounters()
    release_number = releases.compute_next_release_number(run.project)
    lifecycle.delete_output(run.job)
    with TemporaryDirectory() as temporary_path:
        output_directory = Path(temporary_path)
        sidecar_writer = SidecarWriter(output_directory, is_split=params.is_split)
        counts_by_split = _write_files(run, params, output_directory, sidecar_writer, counters)
        sentence_count = sum(counts.sentence_count for counts in counts_by_split.values())
        if not sentence_count:
            raise InputError(" ".join(["There is nothing to export.", *counters.format_lines()]))
        counts_by_file = {name + writer.suffix: counts for name, counts in counts_by_split.items()}
        file_names = [*counts_by_file, *sidecar_writer.file_names]
        checksums = _compute_checksums(output_directory, file_names)
        readme_text = datasheet.render_front_matter(run.project, params, counts_by_split)
        readme_text += datasheet.render_readme(
            run.project, release_number, params, counts_by_file, sidecar_writer, counters, checksums
        )
        (output_directory / README_FILE_NAME).write_text(readme_text, encoding="utf-8")
        archive = _store_archive(run, output_directory, [*file_names, README_FILE_NAME])
    release = Release(
        project=run.project,
        job=run.job,
        number=release_number,
        format=params.format,
        stage=params.stage,
        split=params.split,
        sentence_count=sentence_count,
        span_count=sum(counts.entity_counts.total() for counts in counts_by_split.values()),
        path=archive.path,
        byte_count=archive.byte_count,
        sha256=archive.sha256,
        checksums=checksums,
    )

    def save_release(finished_at: datetime) -> None:
        release.created_at = finished_at
        release.save()

    run.on_success = save_release

    lines = datasheet.format_export_summary(
        counts_by_split, sidecar_writer, counters, params.empty_percent
    )
    return JobResult(
        "\n".join([*lines, f"It is kept as release {release_number}."]),
        _build_result_data(release, counts_by_file, sidecar_writer, counters),
    )


def _build_result_data(
    release: Release,
    counts_by_file: dict[str, SplitCounts],
    sidecar_writer: SidecarWriter,
    counters: ReportCounters,
) -> dict[str, Any]:
    """Return the value of `Job.result`. Its keys are part of the API."""
    relation_count = datasheet.count_relations(counts_by_file)
    return {
        "path": release.path,
        "bytes": release.byte_count,
        "sha256": release.sha256,
        "number": release.number,
        "checksums": release.checksums,
        "sentences": release.sentence_count,
        "spans": release.span_count,
        **({"relations": relation_count} if relation_count else {}),
        "files": {name: counts.sentence_count for name, counts in counts_by_file.items()},
        "unseen": sidecar_writer.review_counts[False],
        "screened_empty": sidecar_writer.screened_count,
        "kept_diffs": sidecar_writer.kept_diff_count,
        **counters.to_dict(),
    }


def _select_stage(project: Project, params: ExportParams, counters: ReportCounters) -> ExportStage:
    if not params.empty_percent:
        return ExportStage(project, params.stage)
    selection = empty_sentences.EmptySentenceSelection(project, params.empty_percent)
    counters[ReportCounter.TOO_FEW_EMPTY] = selection.missing_count
    return ExportStage(project, params.stage, selection.sentences)


def _write_files(
    run: Run,
    params: ExportParams,
    output_directory: Path,
    sidecar_writer: SidecarWriter,
    counters: ReportCounters,
) -> dict[str, SplitCounts]:
    writer = WRITERS[params.format]
    stage = _select_stage(run.project, params, counters)
    stage.prepare(run)
    sentence_count = stage.count_sentences()
    split_assigner, split_names = None, [UNSPLIT_FILE_STEM]
    if params.is_split:
        run.start_phase("Placing documents")
        split_ratios = parse_ratio(params.split)
        split_names = [name for name in SPLITS if split_ratios[name]]
        split_assigner = SplitAssigner(run.project, split_ratios)
        split_assigner.assign_documents(run, stage.sentences)

    run.start_phase("Writing", sentence_count)
    counts_by_split: dict[str, SplitCounts] = {}
    outputs: dict[str, RecordOutput] = {}
    adapt_record = RecordAdapter(writer, counters)

    def open_split(name: str) -> None:
        counts_by_split[name] = SplitCounts()
        path = output_directory / (name + writer.suffix)
        outputs[name] = RecordOutput(writer, path, params.tag_style)

    for name in split_names:
        open_split(name)
    for chunk in stage.iter_chunks(counters):
        sidecar_writer.add_diffs(chunk)
        writable_sentences = _adapt_records(chunk, params, adapt_record)
        sentences_by_split = _group_by_split(run, writable_sentences, split_assigner, counters)
        for name, sentences in sentences_by_split.items():
            if name not in outputs:  # a split assigned by an earlier export, but not requested now
                open_split(name)
            records = [sentence.record for sentence in sentences]
            outputs[name].add(records)
            if params.stage == "approved":
                sidecar_writer.add_review_statuses(
                    name + writer.suffix, counts_by_split[name].sentence_count, sentences
                )
            counts_by_split[name].add_records(records)
        run.advance(len(chunk))
    for output in outputs.values():
        output.close()
    if split_assigner:
        split_sizes = {name: counts.sentence_count for name, counts in counts_by_split.items()}
        shortfall = split_assigner.compute_test_shortfall(split_sizes)
        counters[ReportCounter.LEARNED_NOT_TESTED] = shortfall
    return {
        name: counts_by_split[name]
        for name in (UNSPLIT_FILE_STEM, *SPLITS)
        if name in counts_by_split
    }


def _adapt_records(
    chunk: list[ExportRecord], params: ExportParams, adapt_record: RecordAdapter
) -> list[ExportRecord]:
    """Adapt the records of `chunk` in place, and return those that the format can represent."""
    has_ids = Capability.IDS in WRITERS[params.format].capabilities
    writable_sentences = []
    for sentence in chunk:
        if sentence.kept_diffs and params.kept_diff_mode == "label":
            _label_kept_diffs(sentence)
        if has_ids and sentence.record.id is None:
            sentence.record.id = derive_record_id(sentence.record)
        if adapted_record := adapt_record(sentence.record):
            sentence.record = adapted_record
            writable_sentences.append(sentence)
    return writable_sentences


def _group_by_split(
    run: Run,
    sentences: list[ExportRecord],
    split_assigner: SplitAssigner | None,
    counters: ReportCounters,
) -> dict[str, list[ExportRecord]]:
    if split_assigner is None:
        return {UNSPLIT_FILE_STEM: sentences}
    with run.commit():
        split_names = split_assigner.assign_splits(
            [(sentence.record.document, sentence.text_hash) for sentence in sentences]
        )
    sentences_by_split = defaultdict(list)
    for sentence, split in zip(sentences, split_names, strict=True):
        if split:
            sentences_by_split[split].append(sentence)
        else:
            counters[ReportCounter.TEXT_IN_OTHER_SPLIT] += 1
    return sentences_by_split


def _label_kept_diffs(sentence: ExportRecord) -> None:
    kept_offsets = {span.offsets for span in sentence.kept_diffs}
    sentence.record.spans = [
        replace(span, label=DIFF_LABEL, diff=None) if span.offsets in kept_offsets else span
        for span in sentence.record.spans or ()
    ]


def _compute_checksums(directory: Path, file_names: list[str]) -> dict[str, str]:
    checksums = {}
    for name in file_names:
        if (directory / name).is_file():
            with (directory / name).open("rb") as file:
                checksums[name] = releases.compute_checksum(file)
    return checksums


def _store_archive(run: Run, directory: Path, file_names: list[str]) -> _StoredArchive:
    """Zip `file_names` into the file storage.

    The zip cannot be downloaded until the job is done, so a partial one is never visible.
    """
    run.start_phase("Packing", len(file_names))
    with (directory / "export.zip").open("w+b") as file:
        with ZipFile(file, "w", ZIP_DEFLATED, compresslevel=1) as archive:
            for name in file_names:
                for path in (directory / name, *sorted((directory / name).glob("*"))):
                    archive.write(path, path.relative_to(directory))
                run.advance(1)
        byte_count, sha256 = file.tell(), releases.compute_checksum(file)
        output_path = f"exports/{secrets.token_hex(16)}.zip"
        with run.commit():
            run.load_checkpoint(OutputCheckpoint).output_path = output_path
        return _StoredArchive(default_storage.save(output_path, File(file)), byte_count, sha256)
