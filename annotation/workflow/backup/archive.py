"""The backup format: a zip of a manifest, one JSON Lines file per table, and stored files.

Each line is a row: a list of values in the order of the table's `columns`.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from io import BufferedReader
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import msgspec

from annotation.config.storage import TEMPORARY_SUFFIX
from annotation.core.counters import format_count
from annotation.core.errors import InputError

ProgressCallback = Callable[[str], object]  # receives a progress message

FORMAT_VERSION = 1
MANIFEST_FILE_NAME = "spanmill-backup.json"
BUFFER_SIZE = 1 << 20
# The exceptions that zipfile raises for corrupt data.
_ZIP_READ_ERRORS = (BadZipFile, EOFError, OSError, RuntimeError, ValueError, zlib.error)


class TableMetadata(msgspec.Struct):
    """The manifest entry of one table."""

    columns: list[str]
    row_count: int = msgspec.field(name="rows")
    last_id: int | None


class _ManifestHeader(msgspec.Struct):
    """The manifest fields that every format version has."""

    format: int
    spanmill_version: str = msgspec.field(name="spanmill")  # the version that wrote the backup


class Manifest(_ManifestHeader):
    """The table of contents of a backup."""

    created_at: datetime
    migrations: dict[str, str]  # app label -> last applied migration
    tables: dict[str, TableMetadata]
    files: list[str]

    @property
    def summary(self) -> str:
        """The numbers of projects, users, sentences, answers and stored files, as text."""
        table_by_noun = {"project": "annotation_project", "user": "annotation_user"}
        table_by_noun |= {"sentence": "annotation_sentence", "answer": "annotation_answer"}
        formatted_counts = [
            format_count(self.tables[name].row_count, noun)
            for noun, name in table_by_noun.items()
            if name in self.tables
        ]
        return f"{', '.join(formatted_counts)} and {format_count(len(self.files), 'stored file')}"


def get_table_member_name(table_name: str) -> str:
    """Return the name of the zip member that holds the rows of `table_name`."""
    return f"tables/{table_name}.jsonl"


def get_file_member_name(file_name: str) -> str:
    """Return the name of the zip member that holds the stored file `file_name`."""
    return f"files/{file_name}"


class BackupArchive:
    """An open backup. The constructor raises InputError if the manifest is invalid or too new."""

    def __init__(self, path: Path, zip_file: ZipFile) -> None:
        self.path, self._zip_file = path, zip_file
        try:
            manifest_json = zip_file.read(MANIFEST_FILE_NAME)
            header = msgspec.json.decode(manifest_json, type=_ManifestHeader)
            if header.format > FORMAT_VERSION:
                raise self.build_version_error(header.spanmill_version)
            self.manifest = msgspec.json.decode(manifest_json, type=Manifest)
        except (*_ZIP_READ_ERRORS, msgspec.DecodeError) as error:
            raise self.build_corruption_error(f"its manifest cannot be read ({error})") from None

    def build_corruption_error(self, reason: str) -> InputError:
        """Return the error for a backup that is corrupt for `reason`."""
        return InputError(f"Backup {self.path} is corrupt: {reason}.")

    def build_version_error(self, version: str) -> InputError:
        """Return the error for a backup that the newer Spanmill `version` wrote."""
        return InputError(
            f"Backup {self.path} was written by a newer Spanmill ({version}). "
            "Upgrade, then restore it."
        )

    def verify(self) -> None:
        """Validate the file names and every member's checksum, or raise InputError."""
        for name in self.manifest.files:
            is_unsafe_path = (
                {"", ".", ".."} & set(name.split("/"))
                or "\\" in name
                or name.endswith(TEMPORARY_SUFFIX)
            )
            if is_unsafe_path or not name.isprintable():
                raise self.build_corruption_error(f"{name!r} is not a valid stored file name")
        manifest = self.manifest
        for member in (
            *map(get_table_member_name, manifest.tables),
            *map(get_file_member_name, manifest.files),
        ):
            try:
                with self._zip_file.open(member) as file:
                    while file.read(BUFFER_SIZE):
                        pass
            except KeyError:
                raise self.build_corruption_error(f"{member} is missing") from None
            except _ZIP_READ_ERRORS as error:
                raise self.build_corruption_error(f"{member} cannot be read ({error})") from None

    def iter_row_chunks(self, table_name: str) -> Iterator[list[list[Any]]]:
        """Yield the rows of `table_name` in chunks.

        Raise InputError if the number of columns or rows differs from the manifest.
        """
        table, row_count = self.manifest.tables[table_name], 0
        decoder = msgspec.json.Decoder(list[str | int | float | bool | None])
        member = self._zip_file.open(get_table_member_name(table_name))
        with BufferedReader(member, BUFFER_SIZE) as file:  # type: ignore[type-var]
            while lines := file.readlines(BUFFER_SIZE):
                rows = decoder.decode_lines(b"".join(lines))
                if set(map(len, rows)) != {len(table.columns)}:
                    raise self.build_corruption_error(
                        f"a row of table {table_name} does not have {len(table.columns)} columns"
                    )
                row_count += len(rows)
                yield rows
        if row_count != table.row_count:
            raise self.build_corruption_error(
                f"table {table_name} has {row_count:,} rows, expected {table.row_count:,}"
            )

    def open_file(self, name: str) -> IO[bytes]:
        """Open the stored file `name` for reading."""
        return self._zip_file.open(get_file_member_name(name))


@contextmanager
def open_archive(path: Path) -> Iterator[BackupArchive]:
    """Open the backup at `path`. Raise InputError if it is not a readable backup."""
    with path.open("rb") as file:
        if (zip_file := _open_backup_zip(file)) is None:
            raise InputError(f"{path} is not a Spanmill backup, or is truncated or corrupt.")
        with zip_file:
            yield BackupArchive(path, zip_file)


def is_backup(path: Path) -> bool:
    """Return whether `path` is a zip with a backup manifest."""
    with path.open("rb") as file:
        return _open_backup_zip(file) is not None


def _open_backup_zip(file: IO[bytes]) -> ZipFile | None:
    try:
        zip_file = ZipFile(file)
    except _ZIP_READ_ERRORS:
        return None
    return zip_file if MANIFEST_FILE_NAME in zip_file.namelist() else None
