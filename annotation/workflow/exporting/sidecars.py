"""CSV sidecar files of an export, for data that the export formats cannot represent."""

import csv
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from annotation.core.csv_escaping import escape_formulas
from annotation.core.records import Record, derive_record_id
from annotation.workflow.exporting.selection import ExportRecord

REVIEW_STATUS_FILE_NAME, DIFFS_FILE_NAME = "seen.csv", "diffs.csv"
_REVIEW_STATUS_VALUES = {True: "yes", False: "no", None: "loaded"}
_DIFF_COLUMNS = ["id", "text", "start", "end", "span", "label", "reason", "comment"]


class SidecarWriter:
    """Writes seen.csv and diffs.csv. Each file is created on the first write to it."""

    def __init__(self, output_directory: Path, *, is_split: bool) -> None:
        self.file_names: list[str] = []
        self.review_counts: Counter[bool | None] = Counter()
        self.screened_count = 0
        self.kept_diff_count = 0
        self._output_directory = output_directory
        self._first_column_index = 0 if is_split else 1

    def add_review_statuses(
        self, file_name: str, written_count: int, sentences: Sequence[ExportRecord]
    ) -> None:
        """Append a row for each of `sentences`, which follow `written_count` in `file_name`."""
        self.review_counts.update(
            [sentence.is_reviewed for sentence in sentences if not sentence.is_screened]
        )
        self.screened_count += sum(sentence.is_screened for sentence in sentences)
        rows = [
            (
                file_name,
                position,
                _format_record_id(sentence.record),
                _format_review_status(sentence),
            )[self._first_column_index :]
            for position, sentence in enumerate(sentences, written_count + 1)
        ]
        self._append_rows(
            REVIEW_STATUS_FILE_NAME,
            ["file", "position", "id", "seen"][self._first_column_index :],
            rows,
            "utf-8",
        )

    def add_diffs(self, sentences: Sequence[ExportRecord]) -> None:
        """Append a row for each kept DIFF in `sentences`."""
        rows = []
        for sentence in sentences:
            text = sentence.record.text
            for span in sentence.kept_diffs:
                values = text[span.start : span.end], span.label, span.diff, span.comment
                cells = [escape_formulas(value or "") for value in values]
                rows.append(
                    [
                        _format_record_id(sentence.record),
                        escape_formulas(text),
                        *span.offsets,
                        *cells,
                    ]
                )
        self.kept_diff_count += len(rows)
        if rows:  # Excel needs the byte-order mark to detect UTF-8
            self._append_rows(DIFFS_FILE_NAME, _DIFF_COLUMNS, rows, "utf-8-sig")

    def _append_rows(
        self, file_name: str, columns: list[str], rows: Iterable[Sequence[object]], encoding: str
    ) -> None:
        with (self._output_directory / file_name).open("a", encoding=encoding, newline="") as file:
            writer = csv.writer(file)
            if file_name not in self.file_names:
                self.file_names.append(file_name)
                writer.writerow(columns)
            writer.writerows(rows)


def _format_review_status(sentence: ExportRecord) -> str:
    return "screened" if sentence.is_screened else _REVIEW_STATUS_VALUES[sentence.is_reviewed]


def _format_record_id(record: Record) -> str | int:
    if record.id is None:
        return derive_record_id(record)
    return record.id if isinstance(record.id, int) else escape_formulas(record.id)
