"""Saves the invalid records that a user skips, so that they can be fixed and reloaded."""

import csv
import re
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import IO, Self
from zipfile import ZIP_DEFLATED, ZipFile

from annotation.core.counters import ReportCounter
from annotation.core.csv_escaping import escape_formulas
from annotation.formats.io.errors import LineError
from annotation.formats.io.source import RawRecord, Source

CAUSES_FILE_NAME = "causes.csv"


class RejectedRecordWriter:
    """An ErrorHandler that saves each invalid record.

    The records of one input file go to one output file, in the same format and in UTF-8.
    """

    def __init__(self) -> None:
        self.first_error = ""  # the message of the first invalid record
        self._directory = TemporaryDirectory()
        self._source: Source | None = None
        self._file_count = 0
        self._file: IO[str]  # the output file of `_source`
        self._causes_file = self._open(CAUSES_FILE_NAME, "utf-8-sig")
        self._causes_writer = csv.writer(self._causes_file)
        self._causes_writer.writerow(["file", "line", "cause", "kept in"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._close_file()
        self._causes_file.close()
        self._directory.cleanup()

    def __call__(self, source: Source, error: LineError, raw: RawRecord) -> None:
        self.first_error = self.first_error or str(error.with_file_name(source.name))
        source.counters[ReportCounter.BAD_RECORDS] += 1
        if source is self._source:
            self._file.write(source.framing.separator)
        else:
            self._close_file()
            self._source, self._file_count = source, self._file_count + 1
            sanitized_name = re.sub(r"[^\w.-]", "_", PurePosixPath(source.name).name)[-50:]
            self._file_name = f"{self._file_count}-{sanitized_name}{source.framing.suffix}"
            self._file = self._open(self._file_name, "utf-8")
            self._file.write(source.framing.header)
        text = raw() if callable(raw) else "".join(raw)
        self._file.write(text if text.endswith("\n") else text + "\n")
        self._causes_writer.writerow(
            [
                escape_formulas(source.name),
                error.location,
                escape_formulas(str(error)),
                self._file_name,
            ]
        )

    def write_zip(self, target: IO[bytes]) -> None:
        """Write the saved records and the table of causes to `target` as a zip archive."""
        self._close_file()
        self._causes_file.flush()
        with ZipFile(target, "w", ZIP_DEFLATED) as archive:
            for path in sorted(Path(self._directory.name).iterdir()):
                archive.write(path, path.name)

    def _open(self, name: str, encoding: str) -> IO[str]:
        return Path(self._directory.name, name).open("w", -1, encoding, "backslashreplace", "")

    def _close_file(self) -> None:
        if self._source:
            self._file.write(self._source.framing.footer)
            self._file.close()
            self._source = None
