"""Disk cache of converted models: one directory for each model version and CPU type."""

import hashlib
import os
import platform
import re
import shutil
from collections.abc import Callable
from pathlib import Path

import msgspec
import onnxruntime
import tokenizers
from msgspec.structs import replace

from models_ml.inference.resolver import ModelSource

CACHE_VERSION = 2  # increment when the conversion changes, to invalidate old entries
GRAPH_FILENAME = "model.onnx"
TOKENIZER_FILENAME = "tokenizer.json"
MANIFEST_FILENAME = "manifest.json"

_VECTOR_FEATURE = re.compile(r"\b(?:avx|amx|sse|ssse|fma|asimd|sve|sme|i8mm)\w*")


class Manifest(msgspec.Struct, frozen=True):
    """The metadata of a cache entry, stored as JSON."""

    # The subdirectory of the graph to run; None if only torch can run the model.
    variant: str | None = msgspec.field(name="form")
    max_sequence_length: int = msgspec.field(name="row_limit")
    pad_id: int
    drifts: dict[str, float]  # `drifts` and `failures` record why `variant` was selected
    failures: dict[str, str]
    file_sizes: dict[str, int] = msgspec.field(default={}, name="sizes")


def get_entry_directory(source: ModelSource, cache_dir: Path) -> Path:
    """Return the path of the cache entry for `source` with this CPU and these libraries."""
    versions = (CACHE_VERSION, onnxruntime.__version__, tokenizers.__version__)
    digest = hashlib.sha256(
        msgspec.json.encode((source, versions, read_cpu_signature()))
    ).hexdigest()
    return cache_dir / f"{Path(source.name).name[:60]}-{digest[:16]}"


def read_cpu_signature() -> str:
    """Return the CPU features that select ONNX Runtime's kernels and so affect int8."""
    try:
        features = sorted(set(_VECTOR_FEATURE.findall(Path("/proc/cpuinfo").read_text())))
    except OSError:  # not Linux: the verification is valid for this host only
        features = [platform.processor(), platform.node()]
    return " ".join([platform.machine(), *features])


def read_manifest(entry_directory: Path) -> Manifest | None:
    """Return the entry's manifest, or None if the entry is missing or incomplete."""
    try:
        manifest = msgspec.json.decode(
            (entry_directory / MANIFEST_FILENAME).read_bytes(), type=Manifest
        )
        is_complete = all(
            (entry_directory / name).stat().st_size == size
            for name, size in manifest.file_sizes.items()
        )
    except OSError, msgspec.DecodeError:
        return None
    return manifest if is_complete else None


def create_entry(entry_directory: Path, build: Callable[[Path], Manifest]) -> None:
    """Create the entry atomically with `build`, unless another process already has."""
    from filelock import FileLock  # slow to import, and not needed for reading

    entry_directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{entry_directory}.lock"):  # the OS releases the lock if this process dies
        if read_manifest(entry_directory):
            return
        temporary_directory = Path(f"{entry_directory}.draft")
        for stale_directory in (entry_directory, temporary_directory):
            shutil.rmtree(stale_directory, ignore_errors=True)
        temporary_directory.mkdir()
        try:
            _finalize_entry(temporary_directory, build(temporary_directory))
            temporary_directory.rename(entry_directory)
        finally:
            shutil.rmtree(temporary_directory, ignore_errors=True)


def _finalize_entry(directory: Path, manifest: Manifest) -> None:
    """Flush the files in `directory` to disk, then write the manifest with their sizes."""
    files = [path for path in directory.rglob("*") if path.is_file()]
    for path in files:
        with path.open("r+b") as file:
            os.fsync(file.fileno())
    file_sizes = {path.relative_to(directory).as_posix(): path.stat().st_size for path in files}
    encoded = msgspec.json.encode(replace(manifest, file_sizes=file_sizes))
    (directory / MANIFEST_FILENAME).write_bytes(msgspec.json.format(encoded))
