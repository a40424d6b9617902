"""Lists the input files, including those in directories, zip archives and gzip files.

No archive member is ever extracted to disk under its own name.
"""

import gzip
import re
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO, NamedTuple
from zipfile import BadZipFile, ZipFile

from annotation.core.errors import InputError

MAX_FILE_COUNT = 200_000
MAX_UNCOMPRESSED_BYTES = 20 << 30
MAX_ARCHIVE_DEPTH = 3
# Text compresses by a factor of 3 to 10. The ratio is enforced only above `_RATIO_EXEMPT_BYTES`.
MAX_COMPRESSION_RATIO, _RATIO_EXEMPT_BYTES = 100, 200 << 20
WORKBOOK_MEMBER = "xl/workbook.xml"

_ZIP_SIGNATURES, _GZIP_SIGNATURE = (b"PK\x03\x04", b"PK\x05\x06"), b"\x1f\x8b"
_UNSUPPORTED_SIGNATURES = {
    b"\xd0\xcf\x11\xe0": "a legacy or encrypted Office file. Save it as xlsx, CSV or text",
    b"%PDF-": "a PDF. Save its text as a text file",
    b"PAR1\x15": "a Parquet file. Save it as JSONL",
    b"7z\xbc\xaf": "a 7z archive. Use a zip archive instead",
    b"Rar!\x1a": "a RAR archive. Use a zip archive instead",
    b"\xfd7zXZ": "compressed with xz. Use gzip or zip instead",
}
_PATH_TRAVERSAL = re.compile(r"^(?:[/\\]|[A-Za-z]:)|(?:^|[/\\])\.\.(?:[/\\]|$)")
_SYSTEM_FILE = re.compile(r"(?:^|/)(?:\.[^/]|__MACOSX/|~\$|Thumbs\.db$|desktop\.ini$)")
_METADATA_FILE = re.compile(
    r"(?:.*\.)?(?:README|LICEN[CS]E)(?:\.md|\.txt)?|(?:.*\.)?(?:seen|diffs)\.csv|causes\.csv"
    r"|dataset_infos?\.json|.*\.conf",
    re.IGNORECASE,
)


class InputFile(NamedTuple):
    """A named file on disk or in an archive, which can be opened repeatedly."""

    name: str  # the display name, prefixed with the names of the enclosing archives
    size: int
    open: Callable[[], IO[bytes]]


class InputFileSet:
    """The input files with archives expanded. They can be opened until `stack` is closed.

    The constructor raises InputError for an unsupported file or an exceeded limit.
    """

    def __init__(self, input_files: Iterable[InputFile], stack: ExitStack) -> None:
        self._stack, input_files = stack, list(input_files)
        self._remaining_bytes = min(
            MAX_UNCOMPRESSED_BYTES,
            max(
                _RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * sum(file.size for file in input_files)
            ),
        )
        self._files: list[InputFile] = []
        for file in input_files:
            self._add(file, depth=0)
        self._files_by_name = {file.name: file for file in self._files}
        # A single file is read even if it is named like a metadata file.
        metadata_files = [
            file for file in self._files if _is_metadata_file(file) and self._files[1:]
        ]
        self.ignored_names = [file.name for file in metadata_files]
        excluded_names = set(self.ignored_names) | {
            str(PurePosixPath(name).with_suffix(".txt"))
            for name in self._files_by_name
            if is_ann_file(name)
        }
        self.data_files = [file for file in self._files if file.name not in excluded_names]

    def find_sibling(self, file: InputFile, name: str) -> InputFile | None:
        """Return the file called `name` in the directory of `file`, or None."""
        return self._files_by_name.get(str(PurePosixPath(file.name).with_name(name)))

    def _add(self, file: InputFile, depth: int) -> None:
        with translate_archive_errors(file.name), file.open() as stream:
            prefix = stream.read(262)
            if prefix.startswith((*_ZIP_SIGNATURES, _GZIP_SIGNATURE)):
                if depth == MAX_ARCHIVE_DEPTH:
                    raise InputError(
                        f"{file.name} exceeds the archive nesting limit of {MAX_ARCHIVE_DEPTH}."
                    )
                for member in self._expand_archive(file, stream, depth):
                    self._add(member, depth + 1)
                return
        for magic, description in _UNSUPPORTED_SIGNATURES.items():
            if prefix.startswith(magic):
                raise InputError(f"{file.name} is {description}.")
        if prefix[257:] == b"ustar":
            raise InputError(f"{file.name} is a tar archive. Extract it, or use a zip archive.")
        self._register(file)

    def _register(self, file: InputFile) -> None:
        self._files.append(file)
        if len(self._files) > MAX_FILE_COUNT:
            raise InputError(
                f"The input has more than {MAX_FILE_COUNT:,} files. Load them in parts."
            )

    def _expand_archive(self, file: InputFile, stream: IO[bytes], depth: int) -> list[InputFile]:
        stream.seek(0)
        if stream.read(2) == _GZIP_SIGNATURE:
            size = 0  # the size in the gzip trailer may be wrong
            with _open_gzip(file) as decompressed:
                while block := decompressed.read(1 << 20):
                    self._reserve_bytes(file, len(block))
                    size += len(block)
            return [InputFile(re.sub(r"(?i)\.gz$", "", file.name), size, partial(_open_gzip, file))]
        if depth:  # a zip is read from its end, and seeking in a compressed stream is slow
            copy = self._stack.enter_context(NamedTemporaryFile())  # noqa: SIM115
            stream.seek(0)
            shutil.copyfileobj(stream, copy)
            copy.flush()
            file = file._replace(open=partial(_open_binary, Path(copy.name)))
        return self._list_zip_members(file)

    def _list_zip_members(self, file: InputFile) -> list[InputFile]:
        archive = self._stack.enter_context(ZipFile(self._stack.enter_context(file.open())))
        members = sorted(archive.infolist(), key=lambda member: member.filename)
        # zipfile never reads past the declared size
        self._reserve_bytes(file, sum(member.file_size for member in members))
        names = {member.filename for member in members}
        if WORKBOOK_MEMBER in names:
            self._register(file)
            return []
        if "[Content_Types].xml" in names or "mimetype" in names:
            raise InputError(f"{file.name} is an office document. Save it as xlsx, CSV or text.")
        for member in members:
            if _PATH_TRAVERSAL.search(member.filename):
                raise InputError(
                    f"{file.name} contains a path outside the archive: {member.filename!r}."
                )
            if member.flag_bits & 1:
                raise InputError(f"{file.name} is encrypted. Create it without a password.")
        return [
            InputFile(
                f"{file.name}/{member.filename}", member.file_size, partial(archive.open, member)
            )
            for member in members
            if not member.is_dir() and not _SYSTEM_FILE.search(member.filename)
        ]

    def _reserve_bytes(self, file: InputFile, size: int) -> None:
        self._remaining_bytes -= size
        if self._remaining_bytes < 0:
            raise InputError(
                f"{file.name} exceeds the uncompressed size limit: {MAX_COMPRESSION_RATIO} times "
                f"the input size, and at most {MAX_UNCOMPRESSED_BYTES >> 30} GB. "
                "If you trust the archive, extract it first."
            )


@contextmanager
def translate_archive_errors(file_name: str) -> Iterator[None]:
    """Re-raise a decompression error as an InputError that names `file_name`."""
    try:
        yield
    except (BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(f"{file_name} cannot be extracted: {error}.") from None


def is_ann_file(name: str) -> bool:
    """Return whether `name` has the suffix of a brat annotation file."""
    return name.lower().endswith(".ann")


def collect_input_files(paths: Iterable[Path]) -> list[InputFile]:
    """Return the files at `paths`, with directory contents and required sidecar files.

    Raise InputError if a path does not exist or there are no files.
    """
    names_by_path: dict[Path, str] = {}
    paths = list(paths)
    for path in paths:
        if not path.exists():
            raise InputError(f"{path} does not exist.")
        if path.is_dir():
            relative_names = {
                file_path: file_path.relative_to(path).as_posix()
                for file_path in sorted(path.rglob("*"))
            }
            names_by_path |= {
                file_path: f"{path.resolve().name}/{name}"
                for file_path, name in relative_names.items()
                if file_path.is_file() and not _SYSTEM_FILE.search(name)
            }
        else:
            names_by_path |= {
                file_path: file_path.name
                for file_path in (path, *filter(Path.is_file, _list_sidecar_paths(path)))
            }
    # Duplicate names, such as train.txt in two directories.
    if len(set(names_by_path.values())) < len(names_by_path):
        names_by_path = {path: path.as_posix() for path in names_by_path}
    if not names_by_path:
        raise InputError(f"The directory {paths[0]} contains no files.")
    return [_build_input_file(path, name) for path, name in names_by_path.items()]


def _build_input_file(path: Path, name: str) -> InputFile:
    if path.is_file():
        return InputFile(name, path.stat().st_size, lambda: path.open("rb"))
    copy = NamedTemporaryFile()  # noqa: SIM115  # a pipe can be read only once
    with path.open("rb") as pipe:
        shutil.copyfileobj(pipe, copy)
    copy.flush()
    return InputFile(name, copy.tell(), lambda: Path(copy.name).open("rb"))


def _open_binary(path: Path) -> IO[bytes]:
    return path.open("rb")


def _list_sidecar_paths(path: Path) -> list[Path]:
    if path.suffix in (".txt", ".ann"):  # a brat file pair
        return [path.with_suffix(".txt"), path.with_suffix(".ann")]
    if path.suffix in (".json", ".jsonl"):  # the names of integer tags
        metadata_paths = path.with_name("README.md"), path.with_name("dataset_info.json")
        return [
            metadata_path
            for metadata_path in metadata_paths
            if metadata_path.is_file() and b"ner_tags" in metadata_path.read_bytes()
        ]
    return []


def _is_metadata_file(file: InputFile) -> bool:
    return bool(_METADATA_FILE.fullmatch(PurePosixPath(file.name).name))


def _open_gzip(file: InputFile) -> IO[bytes]:
    decompressed = gzip.GzipFile("", "rb", fileobj=(compressed := file.open()))
    decompressed.myfileobj = compressed  # type: ignore[assignment]  # which makes it close this too
    return decompressed  # type: ignore[return-value]
