"""Parses a model's output classes as BIO, BIOES, BILOU, BMES or IO tags."""

from collections.abc import Sequence
from typing import NamedTuple

from annotation.core.text.bio import (
    CLOSING_PREFIXES,
    OPENING_PREFIXES,
    PREFIX_TAG_PATTERN,
    SUFFIX_TAG_PATTERN,
)


class Tag(NamedTuple):
    """An output class: its entity label, and whether it starts or ends an entity."""

    label: str | None  # None outside an entity
    is_start: bool = False
    is_end: bool = False


OUTSIDE = Tag(None)


def parse_tags(class_names: Sequence[str]) -> list[Tag]:
    """Return one tag for each class name. All are OUTSIDE if none describes an entity.

    >>> parse_tags(["O", "B-PER"])[1]
    Tag(label='PER', is_start=True, is_end=False)
    """
    for pattern in (PREFIX_TAG_PATTERN, SUFFIX_TAG_PATTERN):
        matches = [pattern.fullmatch(name) for name in class_names]
        if any(matches):
            # An unmatched class is O, or a training-only class such as X or [PAD].
            return [
                Tag(
                    match["label"],
                    match["position"] in OPENING_PREFIXES,
                    match["position"] in CLOSING_PREFIXES,
                )
                if match
                else OUTSIDE
                for match in matches
            ]
    return [Tag(name) if name != "O" and "O" in class_names else OUTSIDE for name in class_names]


def list_entity_labels(tags: Sequence[Tag]) -> list[str]:
    """Return the distinct entity labels of `tags`, in order."""
    return list(dict.fromkeys(tag.label for tag in tags if tag.label))
