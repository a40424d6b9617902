"""Converts a model once, in a child process."""

from pathlib import Path

from models_ml import child_process
from models_ml.conversion import cache
from models_ml.errors import ModelUnavailableError, summarize_error
from models_ml.inference.resolver import ModelSource


def ensure_converted(source: ModelSource, entry_directory: Path) -> cache.Manifest:
    """Return the cache entry's manifest, converting `source` first if necessary.

    Raise ModelUnavailableError if the conversion fails.
    """
    description = f'Preparing the model "{source.name}"'
    if not cache.read_manifest(entry_directory):
        child_process.run_module(__name__, (source, str(entry_directory)), description)
    if manifest := cache.read_manifest(entry_directory):
        return manifest
    raise ModelUnavailableError(
        f"{description} failed: the cache entry {entry_directory} was modified or deleted "
        "after the conversion."
    )


def _convert_in_child_process() -> None:
    source, entry_directory = child_process.read_arguments(tuple[ModelSource, str])

    def build_entry(output_directory: Path) -> cache.Manifest:
        # Imported only by the process that acquires the lock.
        from models_ml.conversion.onnx_export import convert_model

        return convert_model(source, output_directory)

    # The child holds the lock, so the conversion completes even if the Celery worker dies.
    try:
        cache.create_entry(Path(entry_directory), build_entry)
    except ModelUnavailableError as error:
        child_process.exit_with_error(error)
    except OSError as error:
        cache_directory = Path(entry_directory).parent
        child_process.exit_with_error(
            f"The model cache {cache_directory} cannot be written: {summarize_error(error)}."
        )


if __name__ == "__main__":
    _convert_in_child_process()
