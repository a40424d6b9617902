"""The options of a load: their choices, their validation, and their stored form."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, cast

import msgspec

from annotation.core.errors import InputError, format_parameter
from annotation.core.languages import get_base_language
from annotation.formats import FORMATS
from annotation.formats.io.encoding import validate_encoding
from annotation.formats.io.options import ReadOptions, parse_read_options
from annotation.models import Job, Project
from annotation.models.jobs import PREVIEWED_KEY
from annotation.workflow.jobs.payloads import Payload, decode_params
from annotation.workflow.projects.validation import validate_choice, validate_language

type LoadMode = Literal["suggested", "text", "approved", "gold", "answers"]

# The `load_as` choices with their form labels. The first is the default.
LOAD_AS_CHOICES = {
    "suggested": "Suggestions for workers to check",
    "text": "Ignore them, and load the text alone",
    "approved": "Already approved",
    "gold": "Gold: approved, and used to test workers",
    "answers": "Ignore them, and load the crowd's answers in each record",
}
LOAD_FORMATS = {name: format.title for name, format in FORMATS.items()}
DEFAULT_TRANSLATION_LANGUAGE = "en"
MAX_ID_PREFIX_LENGTH = 100


class TranslationParams(Payload):
    """How to read a translation file. It is the last upload of its job."""

    language: str
    encoding: str | None


class LoadParams(Payload, kw_only=True, omit_defaults=True):
    """The parameters of a load job. The API returns them, so only optional keys have defaults."""

    load_as: LoadMode
    read_options: ReadOptions = msgspec.field(name="reading")
    id_prefix: str
    label_map: dict[str, str | None]  # None drops a label
    add_labels: bool | list[str]  # whether to add unknown names to the scheme, or which ones
    skip_invalid: bool = msgspec.field(name="skip_bad")
    then_pretag: bool
    translation: TranslationParams | None = None
    is_previewed: bool = msgspec.field(name=PREVIEWED_KEY)
    # The names that needed mapping in a failed run. A preview may not read far enough to find them.
    encountered_names: list[str] = msgspec.field(default_factory=list, name="met")


def build_load_params(
    project: Project,
    *,
    has_translation: bool,
    is_previewed: bool,
    load_as: str = "suggested",
    id_prefix: str = "",
    label_map: Mapping[str, str | None] | None = None,
    add_labels: bool | Collection[str] = False,
    skip_bad: bool = False,
    translation_encoding: str | None = None,
    then_pretag: bool = False,
    **reader_options: Any,
) -> LoadParams:
    """Validate the load options, which have the API's names, and return the job's parameters.

    `reader_options` are passed to `parse_read_options`. Raise InputError if an option is invalid.
    """
    validate_choice("load mode", load_as, LOAD_AS_CHOICES)
    if language := reader_options.get("translation_language"):
        reader_options["translation_language"] = validate_language(language)
    read_options = parse_read_options(**reader_options)
    if read_options.format:
        validate_choice("format", read_options.format, LOAD_FORMATS)
    if len(id_prefix) > MAX_ID_PREFIX_LENGTH or not id_prefix.isprintable():
        raise InputError(
            f"Invalid {format_parameter('id_prefix')}: "
            f"expected at most {MAX_ID_PREFIX_LENGTH} printable characters."
        )
    params = LoadParams(
        load_as=cast("LoadMode", load_as),
        read_options=read_options,
        id_prefix=id_prefix,
        label_map=_validate_label_map(label_map or {}),
        add_labels=add_labels if isinstance(add_labels, bool) else list(add_labels),
        skip_invalid=skip_bad,
        then_pretag=then_pretag,
        is_previewed=is_previewed,
    )
    if has_translation:
        params.translation = _build_translation_params(project, params, translation_encoding)
    elif translation_encoding:
        raise InputError(
            f"A translation file is required with {format_parameter('translation_encoding')}."
        )
    return params


def extract_load_options(job: Job) -> dict[str, Any]:
    """Return the options that `build_load_params` received for `job`."""
    params = decode_params(job, LoadParams)
    options: dict[str, Any] = {
        **msgspec.to_builtins(params.read_options),
        "tag_names": ",".join(params.read_options.tag_names),
        "load_as": params.load_as,
        "id_prefix": params.id_prefix,
        "label_map": params.label_map,
        "add_labels": params.add_labels,
        "skip_bad": params.skip_invalid,
        "then_pretag": params.then_pretag,
    }
    if params.translation and params.translation.encoding != params.read_options.encoding:
        options["translation_encoding"] = params.translation.encoding
    return options


def validate_translation_pair(source_count: int, translation_count: int = 1) -> None:
    """Raise InputError unless a load with a translation has one file on each side."""
    if source_count != 1 or translation_count != 1:
        raise InputError(
            f"Expected one source file and one translation file, found {source_count:,} and "
            f"{translation_count:,}. Load each pair of files separately."
        )


def _validate_label_map(label_map: object) -> dict[str, str | None]:
    try:
        validated_map = msgspec.convert(label_map, dict[str, str | None])
    except msgspec.ValidationError:
        raise InputError(
            'Invalid label map: expected an object such as {"PER": "PERSON", "MISC": null}.'
        ) from None
    if not all(f"{source}{target}".isprintable() for source, target in validated_map.items()):
        raise InputError("The label map contains a control character.")
    return {source: target or None for source, target in validated_map.items()}


def _build_translation_params(
    project: Project, params: LoadParams, encoding: str | None
) -> TranslationParams:
    read_options = params.read_options
    if params.load_as not in ("suggested", "text") or read_options.format not in (None, "text"):
        raise InputError(
            "A source file and its translation file must be plain text, without spans or answers. "
            "To load those too, use JSONL records with a `translation`."
        )
    if encoding:
        validate_encoding(encoding)
    language = read_options.translation_language
    if not language and get_base_language(project.language) == DEFAULT_TRANSLATION_LANGUAGE:
        raise InputError(
            "The translation's language is required, because the project's language is English. "
            f"For example, use {format_parameter('translation_language', 'ko')}."
        )
    return TranslationParams(
        language or DEFAULT_TRANSLATION_LANGUAGE, encoding or read_options.encoding
    )
