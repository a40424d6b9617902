"""Writes any format: reduces records to its capabilities, and appends them to a file."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.records import Record
from annotation.core.relations import to_indexed_relations, to_offset_relations
from annotation.core.spans import Span, filter_outermost_spans
from annotation.formats.io.types import Capability, TagStyle, Writer

_LINE_BREAK = re.compile("[\n\r]")


class RecordAdapter:
    """Reduces a record to what a format can represent, and counts what is dropped.

    A call returns None if the whole record must be omitted.
    """

    def __init__(self, writer: Writer, counters: ReportCounters) -> None:
        self._counters, self._writer = counters, writer
        self._missing_capabilities = {
            capability.name for capability in Capability if capability not in writer.capabilities
        }
        self._omits_diff_spans = "DIFFS" in self._missing_capabilities or writer.is_relations_only

    def __call__(self, record: Record) -> Record | None:
        if not self._missing_capabilities:
            return record
        adapted_record = self._adapt(record)
        if isinstance(adapted_record, ReportCounter):
            self._counters[adapted_record] += 1
            if record.relations:
                self._counters[ReportCounter.RELATIONS_NOT_HELD] += len(record.relations)
            return None
        self._count_losses(record, adapted_record)
        return adapted_record

    def _adapt(self, record: Record) -> Record | ReportCounter:
        """Return the reduced `record`, or the counter for the reason to omit it."""
        missing_capabilities, spans = self._missing_capabilities, record.spans
        # Without tags it would read as having no entity.
        if spans is None and "UNANNOTATED" in missing_capabilities:
            return ReportCounter.NOT_JUDGED
        if not spans and "EMPTY" in missing_capabilities:
            return ReportCounter.WITHOUT_ENTITY
        previous_end, is_flat = 0, True
        for span in spans or ():
            if span.diff is not None and self._omits_diff_spans:
                return ReportCounter.UNSETTLED_DIFF
            is_flat, previous_end = is_flat and span.start >= previous_end, span.end
        if spans and not is_flat and "NESTING" in missing_capabilities:
            record = _replace_spans(record, filter_outermost_spans(spans))
        if self._writer.is_relations_only:
            if (record := self._filter_relations(record)).relations is None:
                return ReportCounter.RELATIONS_NOT_JUDGED
            if not record.relations and "EMPTY" in missing_capabilities:
                return ReportCounter.WITHOUT_RELATION
            record = _keep_endpoint_spans(record)
        elif record.relations:
            record = self._filter_relations(record)
        if "LINE_BREAKS" in missing_capabilities and "\n" in record.text:
            record = replace(record, text=_LINE_BREAK.sub(" ", record.text))
        if self._writer.can_represent and not self._writer.can_represent(record):
            return ReportCounter.NOT_EXPRESSIBLE
        return record

    def _filter_relations(self, record: Record) -> Record:
        """Drop unsupported relations. If none remains, use None: [] would mean "no relations"."""
        if not record.relations:
            return record
        if "RELATIONS" in self._missing_capabilities:
            return replace(record, relations=None)
        if "DIFFS" in self._missing_capabilities:
            return replace(
                record,
                relations=[relation for relation in record.relations if not relation.diff] or None,
            )
        return record

    def _count_losses(self, record: Record, adapted_record: Record) -> None:
        missing_capabilities, counters = self._missing_capabilities, self._counters
        if adapted_record is not record:
            span_loss_counter = (
                ReportCounter.SPANS_UNRELATED
                if self._writer.is_relations_only
                else ReportCounter.NESTED_SPANS
            )
            counters[span_loss_counter] += len(record.spans or ()) - len(adapted_record.spans or ())
            counters[ReportCounter.LINE_BREAKS_NOT_HELD] += adapted_record.text != record.text
        if record.relations:
            kept_count = len(adapted_record.relations or ())
            counters[ReportCounter.RELATIONS_NOT_HELD] += len(record.relations) - kept_count
        if self._writer.changes_offsets:
            counters[ReportCounter.OFFSETS_NOT_HELD] += self._writer.changes_offsets(adapted_record)
        if record.translation and "TRANSLATIONS" in missing_capabilities:
            counters[ReportCounter.TRANSLATIONS_NOT_HELD] += 1
        if record.answers and "ANSWERS" in missing_capabilities:
            counters[ReportCounter.ANSWERS_NOT_HELD] += len(record.answers)
        if "DIFF_REASONS" in missing_capabilities and "DIFFS" not in missing_capabilities:
            counters[ReportCounter.DIFF_REASONS_NOT_HELD] += sum(
                bool(span.diff) for span in adapted_record.spans or ()
            )
        if (
            (record.id is not None and "IDS" in missing_capabilities)
            or (record.document is not None and "DOCUMENTS" in missing_capabilities)
            or (record.meta and "META" in missing_capabilities)
        ):
            counters[ReportCounter.NAMES_NOT_HELD] += 1


def _replace_spans(record: Record, spans: list[Span]) -> Record:
    relations = record.relations and to_indexed_relations(
        to_offset_relations(record.relations, record.spans or []), spans
    )
    return replace(record, spans=spans, relations=relations)


def _keep_endpoint_spans(record: Record) -> Record:
    endpoint_indexes = {
        index for relation in record.relations or () for index in (relation.head, relation.tail)
    }
    return _replace_spans(
        record, [span for index, span in enumerate(record.spans or ()) if index in endpoint_indexes]
    )


def is_stream(output_path: Path) -> bool:
    """Return whether `output_path` is a pipe or a device.

    Such a path must not be replaced, and no file can be created next to it.
    """
    return output_path.exists() and not output_path.is_file() and not output_path.is_dir()


class RecordOutput:
    """A file or directory that adapted records are appended to. `close` completes it."""

    def __init__(self, writer: Writer, path: Path, style: TagStyle) -> None:
        self._writer, self._path, self._style = writer, path, style
        self._record_count = 0
        if writer.write_directory:
            path.mkdir()
        else:
            path.write_bytes(writer.header)

    def add(self, records: Sequence[Record]) -> None:
        """Append `records`, which RecordAdapter has already reduced."""
        writer = self._writer
        if records and writer.write_directory:
            writer.write_directory(self._path, records, self._record_count)
        elif records and writer.encode:
            self._append(
                writer.separator * bool(self._record_count) + writer.encode(records, self._style)
            )
        self._record_count += len(records)

    def close(self) -> None:
        """Write the format's footer, if it has one."""
        if self._writer.footer:
            self._append(self._writer.footer)

    def _append(self, data: bytes) -> None:
        with self._path.open("ab") as file:
            file.write(data)
