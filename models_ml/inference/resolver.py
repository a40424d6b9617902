"""Resolves a model in a directory or on the hub, without loading it."""

from pathlib import Path

import msgspec

from models_ml.errors import ModelUnavailableError, summarize_error
from models_ml.inference.tags import Tag, list_entity_labels, parse_tags


class ModelSource(msgspec.Struct, frozen=True):
    """One version of one model.

    Its JSON encoding is part of the cache key, so renaming a field invalidates the cache.
    """

    name: str  # a hub repository id, or an absolute directory path
    revision: str | None  # the hub commit hash
    files: list[tuple[str, int, int]]  # name, size and mtime of each file in the directory
    tags: list[Tag]  # empty for an encoder

    @property
    def is_encoder(self) -> bool:
        """Whether the model outputs token embeddings instead of tags."""
        return not self.tags


class _Config(msgspec.Struct):
    id2label: dict[int, str] = {}


def resolve_model(name_or_directory: str, *, as_encoder: bool = False) -> ModelSource:
    """Resolve a hub name or a directory to a ModelSource, without fetching weights.

    Raise ModelUnavailableError if the model cannot be found, or if it is not an entity tagger and
    `as_encoder` is false.
    """
    directory = Path(name_or_directory).expanduser().absolute()
    if name_or_directory and directory.is_dir():
        tags = _read_tags(name_or_directory, directory / "config.json", as_encoder)
        stats = {path.name: path.stat() for path in sorted(directory.iterdir()) if path.is_file()}
        files = [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()]
        return ModelSource(str(directory.resolve()), None, files, tags)
    config_path = _fetch_hub_config(name_or_directory)
    return ModelSource(
        name_or_directory,
        config_path.parent.name,
        [],
        _read_tags(name_or_directory, config_path, as_encoder),
    )


def _fetch_hub_config(name: str) -> Path:
    """Return the path of the cached `config.json`, whose parent is named for the commit.

    The hub is queried only on a cache miss, so a model does not change during a project.
    """
    from huggingface_hub import errors, try_to_load_from_cache
    from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

    try:
        validate_repo_id(name)
    except errors.HFValidationError:
        raise ModelUnavailableError(
            f'There is no directory "{name}", and it is not a valid hub repository id.'
        ) from None
    cached_path = try_to_load_from_cache(name, "config.json")
    return Path(cached_path) if isinstance(cached_path, str) else _download_config(name)


def _download_config(name: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, "config.json"))
    except Exception as error:  # the hub client propagates its HTTP library's exceptions
        http_error = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
        status_code = (
            http_error.response.status_code
            if isinstance(http_error, errors.HfHubHTTPError)
            else None
        )
        if status_code in (401, 404):  # anonymous requests get 401 for an unknown name
            message = (
                f'There is no directory "{name}", and the hub has no public model of that name. '
                "Check the name, or set HF_TOKEN for a private or gated model."
            )
        elif status_code == 403:
            message = (
                f'The hub denied access to the model "{name}" (HTTP 403). '
                "Choose another, specify a local model directory, or set HF_TOKEN if it is gated."
            )
        else:
            message = (
                f'The model "{name}" could not be fetched from the hub '
                f"({summarize_error(error.__cause__ or error)}). "
                "Check the connection, or specify a local model directory."
            )
        raise ModelUnavailableError(message) from error


def _read_tags(name: str, config_path: Path, as_encoder: bool) -> list[Tag]:
    try:
        classes = msgspec.json.decode(config_path.read_bytes(), type=_Config).id2label
    except (OSError, msgspec.DecodeError) as error:
        raise ModelUnavailableError(
            f'"{name}" is not a model: it has no readable config.json.'
        ) from error
    if as_encoder:
        return []
    tags = parse_tags([classes.get(index, "O") for index in range(len(classes))])
    if not list_entity_labels(tags):
        raise ModelUnavailableError(
            f'"{name}" is not an entity tagger. '
            "Choose a token-classification model with BIO or BIOES labels, such as B-PER."
        )
    return tags
