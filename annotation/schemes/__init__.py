"""Label schemes. Each built-in scheme is a subdirectory with a `scheme.toml`.

In that directory, `LANGUAGE.md` holds the guidelines, and `LANGUAGE.toml` the practice and test
sentences.
"""

import codecs
import re
from pathlib import Path

import msgspec

from annotation.core.errors import InputError
from annotation.core.scheme import Label, RelationType, Scheme, normalize_scheme

MAX_SCHEME_BYTES = 1 << 20
_SCHEMES_DIRECTORY = Path(__file__).parent
_TRADITIONAL_CHINESE_SUBTAGS = {"Hant", "TW", "HK", "MO"}
_TRADITIONAL_CHINESE_SCHEMES = {"cnec"}


class ExerciseDefinition(msgspec.Struct, forbid_unknown_fields=True):
    """A practice or test sentence in its source form."""

    tagged_text: str = msgspec.field(name="tagged")  # In inline markup.
    explanation: str = msgspec.field(default="", name="why")


class OnboardingMaterial(msgspec.Struct, forbid_unknown_fields=True):
    """The guidelines, practice sentences and test sentences of a scheme."""

    language: str = "en"
    guidelines: str = ""
    practice: list[ExerciseDefinition] = []
    test: list[ExerciseDefinition] = []


class _SchemeDefinition(msgspec.Struct, forbid_unknown_fields=True):
    """A scheme in its source form, where a label or relation type may be just a name."""

    labels: list[Label | str]
    name: str = "custom"
    relations: list[RelationType | str] = []


def list_builtin_scheme_names() -> list[str]:
    """Return the sorted names of the built-in schemes."""
    return sorted(path.parent.name for path in _SCHEMES_DIRECTORY.glob("*/scheme.toml"))


def load_builtin_scheme(name: str) -> Scheme:
    """Load the built-in scheme `name`, ignoring case. Raise InputError if there is none."""
    if name.lower() not in list_builtin_scheme_names():
        scheme_names = ", ".join(list_builtin_scheme_names())
        raise InputError(f"There is no built-in scheme {name}. Expected one of: {scheme_names}.")
    return _load_scheme_file(_SCHEMES_DIRECTORY / name.lower() / "scheme.toml")


def load_onboarding_material(scheme: Scheme, language: str) -> OnboardingMaterial | None:
    """Load the material of a built-in scheme in the closest match for `language`.

    Fall back to the English guidelines without exercises. Return None for a custom scheme, even if
    it has the name of a built-in one.
    """
    if (
        scheme.name not in list_builtin_scheme_names()
        or scheme.label_names != load_builtin_scheme(scheme.name).label_names
    ):
        return None
    scheme_directory = _SCHEMES_DIRECTORY / scheme.name
    material_language = _resolve_material_language(scheme.name, language)
    guidelines_language = (
        material_language if (scheme_directory / f"{material_language}.md").exists() else "en"
    )
    exercises_path = scheme_directory / f"{material_language}.toml"
    exercises = msgspec.toml.decode(
        exercises_path.read_bytes() if exercises_path.exists() else "", type=OnboardingMaterial
    )
    guidelines = (scheme_directory / f"{guidelines_language}.md").read_text("utf-8")
    return OnboardingMaterial(guidelines_language, guidelines, exercises.practice, exercises.test)


def _resolve_material_language(scheme_name: str, language: str) -> str:
    base_language, *subtags = language.split("-")
    if base_language not in ("zh", "lzh"):
        return base_language
    is_traditional = (
        subtags[0] in _TRADITIONAL_CHINESE_SUBTAGS
        if subtags
        else scheme_name in _TRADITIONAL_CHINESE_SCHEMES
    )
    return "zh-Hant" if is_traditional else "zh-Hans"


def resolve_scheme(name_or_path: str) -> Scheme:
    """Load a built-in scheme by name, or a scheme file by path.

    Use only in commands, whose user may read any file. Raise InputError if `name_or_path` is
    neither, or the file is invalid.
    """
    if name_or_path.lower() in list_builtin_scheme_names():
        return load_builtin_scheme(name_or_path)
    path = Path(name_or_path).expanduser()
    if not path.exists():
        scheme_names = ", ".join(list_builtin_scheme_names())
        raise InputError(
            f"{name_or_path} is neither a file nor a built-in scheme ({scheme_names})."
        )
    return _load_scheme_file(path)


def parse_scheme(text: str) -> Scheme:
    """Parse a scheme from JSON, TOML, or lines of `LABEL` or `LABEL: description`.

    Raise InputError if `text` is malformed or the scheme is invalid.
    """
    text = text.strip()
    try:
        if re.search(r"^\s*(\[\[\s*labels|labels\s*=)", text, re.MULTILINE):
            definition = msgspec.toml.decode(text, type=_SchemeDefinition)
        elif text.startswith(("{", "[")):
            document = f'{{"labels": {text}}}' if text.startswith("[") else text
            definition = msgspec.json.decode(document, type=_SchemeDefinition)
        else:
            definition = _SchemeDefinition(
                [_parse_label_line(line) for line in text.splitlines() if line.strip()]
            )
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"The scheme cannot be read: {error}") from error
    labels = (Label(label) if isinstance(label, str) else label for label in definition.labels)
    relations = (
        RelationType(relation_type) if isinstance(relation_type, str) else relation_type
        for relation_type in definition.relations
    )
    return normalize_scheme(Scheme(tuple(labels), definition.name, tuple(relations)))


def _parse_label_line(line: str) -> Label:
    name, *description = re.split(r":\s|\t|：", line.strip(), maxsplit=1)
    if "," in name:
        raise InputError(f"Put each label on a line of its own: {name[:80]!r} contains a comma.")
    return Label(name.removesuffix(":"), "".join(description))


def _load_scheme_file(path: Path) -> Scheme:
    with path.open("rb") as file:
        data = file.read(MAX_SCHEME_BYTES + 1)
    if len(data) > MAX_SCHEME_BYTES:
        raise InputError(f"{path} is too large for a scheme: over {MAX_SCHEME_BYTES:,} bytes.")
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return parse_scheme(data.decode("utf-16" if is_utf16 else "utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
