"""The label scheme of a project: its entity labels and relation types."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import chain, cycle

import msgspec
from msgspec.structs import replace

from annotation.core.errors import InputError

EDITOR_KEYS = frozenset("abcdhjksuxz")  # Reserved for the editor's shortcuts.
LABEL_KEYS = tuple(key for key in "1234567890abcdefghijklmnopqrstuvwxyz" if key not in EDITOR_KEYS)
RESERVED_NAMES = ("DIFF", "O")
MAX_LABEL_COUNT = 500
MAX_NAME_LENGTH = 64
MAX_GUIDANCE_LENGTH = 4000
# Adjacent colours have the most contrast, since a small scheme uses only the first few.
COLOURS = (
    *("#2563eb", "#16a34a", "#ea580c", "#9333ea", "#db2777", "#0891b2", "#ca8a04", "#dc2626"),
    *("#65a30d", "#64748b", "#92400e", "#6366f1", "#0f766e", "#c026d3", "#38a3f1", "#9f1239"),
    *("#6b7a1e", "#f0757a"),
)


class Label(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An entity label, with its guidance, colour and keyboard shortcut."""

    name: str
    description: str = ""
    examples: tuple[str, ...] = ()
    colour: str = ""  # "#rrggbb"
    key: str = ""  # One of LABEL_KEYS, or empty if all are in use.
    aliases: tuple[str, ...] = ()  # Names that models use, such as PER for PERSON.

    def matches_name(self, name: str) -> bool:
        """Return whether `name` is this label's name or an alias, ignoring case and separators."""
        return _normalize_name(name) in map(_normalize_name, (self.name, *self.aliases))


class RelationType(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A directed relation type. `heads` and `tails` are the allowed labels; empty allows any."""

    name: str
    description: str = ""
    examples: tuple[str, ...] = ()
    heads: tuple[str, ...] = ()
    tails: tuple[str, ...] = ()

    def can_connect(self, head_label: str | None, tail_label: str | None) -> bool:
        """Return whether this type allows the two labels. None (an unlabelled DIFF) always fits."""
        endpoints = (head_label, self.heads), (tail_label, self.tails)
        return all(
            label is None or not allowed_labels or label in allowed_labels
            for label, allowed_labels in endpoints
        )


class Scheme(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The labels and relation types of a project."""

    labels: tuple[Label, ...]
    name: str = "custom"
    relations: tuple[RelationType, ...] = ()

    @property
    def label_names(self) -> list[str]:
        return [label.name for label in self.labels]

    @property
    def relation_names(self) -> list[str]:
        return [relation.name for relation in self.relations]

    def find_label(self, model_type: str, model_types: Collection[str] = ()) -> str | None:
        """Return the label that best matches the entity type `model_type`, or None.

        `model_types`, all types of the model, disambiguates a type that matches two labels. A model
        with LOC but no GPE uses LOC mostly for cities and countries, so LOC maps to GPE. For a
        model with both, LOC maps to LOC.
        """
        other_types = [other_type for other_type in model_types if other_type != model_type]
        matching_labels = [label for label in self.labels if label.matches_name(model_type)]
        exact_matches = [
            label
            for label in matching_labels
            if _normalize_name(label.name) == _normalize_name(model_type)
        ]
        unclaimed_labels = [
            label for label in matching_labels if not any(map(label.matches_name, other_types))
        ]
        alias_matches = [
            label for label in unclaimed_labels if model_types and label not in exact_matches
        ]
        return next(
            (label.name for label in chain(alias_matches, exact_matches, matching_labels)), None
        )

    def build_label_mapping(self, model_types: Collection[str]) -> dict[str, str | None]:
        """Map each of `model_types` to a label, or to None if the scheme has no match."""
        return {model_type: self.find_label(model_type, model_types) for model_type in model_types}


def normalize_scheme(scheme: Scheme) -> Scheme:
    """Validate and normalize `scheme`, and assign the missing colours and keys.

    Raise InputError, naming the label or relation type, if the editor or an export cannot use it.
    """
    if not 1 <= len(scheme.labels) <= MAX_LABEL_COUNT:
        raise InputError(f"A scheme needs 1 to {MAX_LABEL_COUNT} labels, not {len(scheme.labels)}.")
    labels = [_validate_label(label) for label in scheme.labels]
    _validate_unique_names("label", labels)
    _validate_unique_keys(labels)
    used_keys, used_colours = {label.key for label in labels}, {label.colour for label in labels}
    available_keys = (key for key in LABEL_KEYS if key not in used_keys)
    available_colours = chain(
        (colour for colour in COLOURS if colour not in used_colours), cycle(COLOURS)
    )
    completed_labels = (
        replace(
            label,
            key=label.key or next(available_keys, ""),
            colour=label.colour or next(available_colours),
        )
        for label in labels
    )
    if len(scheme.relations) > MAX_LABEL_COUNT:
        raise InputError(
            f"A scheme can have at most {MAX_LABEL_COUNT} relation types, "
            f"found {len(scheme.relations):,}."
        )
    label_names = [label.name for label in labels]
    relations = tuple(
        _validate_relation_type(relation_type, label_names) for relation_type in scheme.relations
    )
    _validate_unique_names("relation type", relations)
    return replace(scheme, labels=tuple(completed_labels), relations=relations)


def _validate_name(noun: str, raw_name: str) -> str:
    name = unicodedata.normalize("NFC", raw_name.strip())
    if not 1 <= len(name) <= MAX_NAME_LENGTH:
        raise InputError(f"A {noun}'s name needs 1 to {MAX_NAME_LENGTH} characters: {name[:80]!r}.")
    if " " in name or not name.isprintable():
        raise InputError(
            f"The {noun} {name!r} contains white space or a control character. Use _ instead."
        )
    if name.upper() in RESERVED_NAMES:
        raise InputError(f"No {noun} may be named {name}: DIFF and O are reserved names.")
    return name


def _validate_relation_type(relation: RelationType, label_names: list[str]) -> RelationType:
    name = _validate_name("relation type", relation.name)
    if sum(map(len, (relation.description, *relation.examples))) > MAX_GUIDANCE_LENGTH:
        raise InputError(
            f"The relation type {name} has over {MAX_GUIDANCE_LENGTH:,} characters "
            "of description and examples."
        )
    heads, tails = (
        tuple(
            dict.fromkeys(
                unicodedata.normalize("NFC", label)
                for label in _strip_and_drop_empty(endpoint_labels)
            )
        )
        for endpoint_labels in (relation.heads, relation.tails)
    )
    if unknown_labels := [label for label in (*heads, *tails) if label not in label_names]:
        raise InputError(
            f"The relation type {name} has the head or tail {unknown_labels[0][:80]!r}, "
            f"which is not a label. The labels are {', '.join(label_names)}."
        )
    description, examples = relation.description.strip(), _strip_and_drop_empty(relation.examples)
    return RelationType(name, description, examples, heads, tails)


def _validate_label(label: Label) -> Label:
    name = _validate_name("label", label.name)
    key, colour = label.key.strip().lower(), label.colour.strip().lower()
    if key and key not in LABEL_KEYS:
        raise InputError(
            f"The label {name} cannot have the key {key!r}. Choose from {' '.join(LABEL_KEYS)}; "
            "the editor uses the other letters."
        )
    if colour and not re.fullmatch("#[0-9a-f]{6}", colour):
        raise InputError(
            f"The label {name} has the invalid colour {colour!r}. "
            "Expected the format #rrggbb, such as #2563eb."
        )
    if sum(map(len, (label.description, *label.examples, *label.aliases))) > MAX_GUIDANCE_LENGTH:
        raise InputError(
            f"The label {name} has over {MAX_GUIDANCE_LENGTH:,} characters "
            "of description, examples and aliases."
        )
    description, examples = label.description.strip(), _strip_and_drop_empty(label.examples)
    return Label(name, description, examples, colour, key, _strip_and_drop_empty(label.aliases))


def _validate_unique_names(noun: str, definitions: Iterable[Label | RelationType]) -> None:
    names: set[str] = set()
    for definition in definitions:
        if definition.name.casefold() in names:
            raise InputError(f"Two {noun}s are named {definition.name}.")
        names.add(definition.name.casefold())


def _validate_unique_keys(labels: Iterable[Label]) -> None:
    label_name_by_key: dict[str, str] = {}
    for label in labels:
        if label.key and label.key in label_name_by_key:
            raise InputError(
                f"{label_name_by_key[label.key]} and {label.name} both have the key {label.key}."
            )
        label_name_by_key[label.key] = label.name


def _strip_and_drop_empty(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple(text.strip() for text in texts if text.strip())


def _normalize_name(name: str) -> str:
    return re.sub("[ -]", "_", name.casefold())  # "work of art" matches WORK_OF_ART.
