"""Default taggers, and validation of the model names that users enter."""

import os
import re
from pathlib import Path

from annotation.core.errors import ForbiddenError, InputError
from annotation.core.languages import get_base_language
from annotation.models import User

ENGLISH_MODEL = "dslim/bert-base-NER"
MULTILINGUAL_MODEL = "Davlan/bert-base-multilingual-cased-ner-hrl"
NO_MODEL = "none"
_MAX_NAME_LENGTH = 250
_HUB_NAME_PATTERN = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def get_default_model(language: str) -> str:
    """Return the name of the default tagger for `language`."""
    return ENGLISH_MODEL if get_base_language(language) == "en" else MULTILINGUAL_MODEL


def validate_model_name(model: str, actor: User | None) -> str:
    """Return `model` as a hub name, an absolute directory path, or "" for no model.

    Raise InputError if it is invalid, and ForbiddenError if it is a path and `actor` is not a site
    admin.
    """
    model = model.strip()
    if model.lower() in ("", NO_MODEL):
        return ""
    if len(model) > _MAX_NAME_LENGTH or not model.isprintable():
        raise InputError(
            f"Invalid model name {model[:80]!r}: "
            f"expected one line of at most {_MAX_NAME_LENGTH} characters."
        )
    if _HUB_NAME_PATTERN.fullmatch(model) and not Path(model).is_dir():
        return model
    if actor and not actor.is_superuser:
        raise ForbiddenError(
            f"Only a site admin can use a directory on the server as a model ({model!r}). "
            f"Specify a Hugging Face model name, such as {ENGLISH_MODEL}."
        )
    # Path.expanduser raises RuntimeError for an unknown user name.
    directory = Path(os.path.expanduser(model))  # noqa: PTH111
    if not directory.is_dir():
        raise InputError(
            f"Model {model!r} is neither an existing directory nor a Hugging Face model name, "
            f"such as {ENGLISH_MODEL}."
        )
    return str(directory.resolve())  # A Celery worker has a different working directory.
