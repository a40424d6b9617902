"""Extracts a finished export to the output path of a management command."""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO
from zipfile import ZipFile

from annotation.core.errors import InputError, SpanmillError, format_parameter
from annotation.core.splits import SPLITS
from annotation.db.errors import describe_disk_full_error
from annotation.formats import WRITERS
from annotation.formats.writer import is_stream
from annotation.models import Release
from annotation.workflow.exporting.datasheet import SIGNATURE
from annotation.workflow.exporting.job import README_FILE_NAME, UNSPLIT_FILE_STEM
from annotation.workflow.exporting.parameters import NO_SPLIT
from annotation.workflow.exporting.releases import open_release_zip
from annotation.workflow.exporting.sidecars import DIFFS_FILE_NAME, REVIEW_STATUS_FILE_NAME

_SIDECAR_NAMES = (REVIEW_STATUS_FILE_NAME, DIFFS_FILE_NAME)


def validate_output_path(output_path: Path, format: str, split: str) -> None:
    """Raise InputError if `output_path` is unsuitable or unrelated files would be replaced.

    A brat directory is never replaced, because users annotate its files in place.
    """
    if _is_zip_path(output_path):
        return
    no_split_parameter = format_parameter("split", NO_SPLIT)
    if split == NO_SPLIT:
        if WRITERS[format].write_directory and output_path.exists():
            raise InputError(
                f"{output_path} exists, but the format {format} requires a new directory."
            )
        if output_path.is_dir():
            raise InputError(
                f"{output_path} is a directory, but {no_split_parameter} writes one file."
            )
        if not is_stream(output_path):
            exported_names = _read_exported_names(
                _build_sidecar_path(output_path, README_FILE_NAME)
            )
            _reject_unrelated_files(
                {
                    name: _build_sidecar_path(output_path, name)
                    for name in (*_SIDECAR_NAMES, README_FILE_NAME)
                },
                exported_names,
            )
    elif output_path.exists():
        if not output_path.is_dir():
            raise InputError(
                f"{output_path} is a file. Specify a directory, or use {no_split_parameter}."
            )
        names = [
            *(split + WRITERS[format].suffix for split in SPLITS),
            *_SIDECAR_NAMES,
            README_FILE_NAME,
        ]
        _reject_unrelated_files(
            {name: output_path / name for name in names},
            _read_exported_names(output_path / README_FILE_NAME),
        )


def _reject_unrelated_files(paths: dict[str, Path], exported_names: set[str]) -> None:
    for name, path in paths.items():
        if path.exists() and name not in exported_names:
            raise InputError(
                f"{path} is not from an earlier export, so it will not be replaced. "
                "Move it, or export to a different path."
            )


def _build_sidecar_path(output_path: Path, name: str) -> Path:
    return Path(f"{output_path.resolve()}.{name}")


def extract_release(release: Release, output_path: Path) -> None:
    """Write `release` to `output_path` as a zip file, a file or a directory.

    Each file is staged and then renamed, so a partial file is never visible. Raise
    InputError if `output_path` is unsuitable, and SpanmillError if it cannot be written.
    """
    validate_output_path(output_path, release.format, release.split)
    _, file = open_release_zip(release)
    missing_paths = [path for path in (output_path, *output_path.parents) if not path.exists()]
    try:
        with file, ZipFile(file) as archive:
            if _is_zip_path(output_path):
                _copy_atomically(file, output_path)
            elif release.split == NO_SPLIT:
                corpus_name = UNSPLIT_FILE_STEM + WRITERS[release.format].suffix
                _extract_file(archive, corpus_name, output_path)
            else:
                _extract_directory(archive, output_path)
    except OSError as error:
        for directory in missing_paths:
            with suppress(OSError):
                directory.rmdir()
        cause = describe_disk_full_error(error) or f"{error}."
        raise SpanmillError(
            f"{output_path} could not be written. {cause} "
            f"The export is kept as release {release.number}."
        ) from error


def _is_zip_path(output_path: Path) -> bool:
    return output_path.suffix.lower() == ".zip" and not output_path.is_dir()


def _copy_atomically(file: IO[bytes], output_path: Path) -> None:
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".spanmill-", dir=output_path.parent) as staging_directory:
        file.seek(0)
        with (temporary_path := Path(staging_directory, "archive.zip")).open("wb") as target:
            shutil.copyfileobj(file, target)
        temporary_path.replace(output_path)


def _list_top_level_names(archive: ZipFile) -> list[str]:
    return list(dict.fromkeys(name.partition("/")[0] for name in archive.namelist()))


def _extract_file(archive: ZipFile, name: str, output_path: Path) -> None:
    if is_stream(output_path):
        with archive.open(name) as source, output_path.open("wb") as target:
            shutil.copyfileobj(source, target)
        return
    output_path = output_path.resolve()
    output_path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".spanmill-", dir=output_path.parent) as staging_directory:
        archive.extractall(staging_directory)
        for sidecar_name in _SIDECAR_NAMES:
            _build_sidecar_path(output_path, sidecar_name).unlink(missing_ok=True)
        for entry_name in reversed(_list_top_level_names(archive)):
            Path(staging_directory, entry_name).replace(
                output_path if entry_name == name else _build_sidecar_path(output_path, entry_name)
            )


def _extract_directory(archive: ZipFile, output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".spanmill-", dir=output_directory) as staging_directory:
        archive.extractall(staging_directory)
        for name in _read_exported_names(output_directory / README_FILE_NAME) - {README_FILE_NAME}:
            (output_directory / name).unlink(missing_ok=True)
        # README first: it lists the exported files.
        for name in reversed(_list_top_level_names(archive)):
            Path(staging_directory, name).replace(output_directory / name)


def _read_exported_names(readme_path: Path) -> set[str]:
    """Return the names of the files that an earlier export lists in its README."""
    text = (
        readme_path.read_text(encoding="utf-8", errors="replace") if readme_path.is_file() else ""
    )
    if SIGNATURE not in text:
        return set()
    names = {
        split + writer.suffix for split in SPLITS for writer in WRITERS.values() if writer.suffix
    }
    files = {name for name in names if f"| {name} |" in text}
    return {README_FILE_NAME, *files, *(name for name in _SIDECAR_NAMES if f"`{name}`" in text)}
