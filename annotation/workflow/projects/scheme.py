"""Saves a project's labels and relation types."""

from collections.abc import Iterable, Mapping

from django.db import transaction
from msgspec.structs import replace

from annotation.core.errors import ConflictError
from annotation.core.scheme import Label, RelationType, Scheme, normalize_scheme
from annotation.models import Project
from annotation.workflow.locks import lock_project


@transaction.atomic
def add_missing_labels(project: Project, names: Iterable[str]) -> None:
    """Add a label for each of `names` that is not in the scheme."""
    scheme = lock_project(project).scheme
    save_labels(
        project,
        [*scheme.labels, *(Label(name) for name in names if name not in scheme.label_names)],
    )


def save_labels(
    project: Project, labels: Iterable[Label], replacements: Mapping[str, str | None] = {}
) -> Scheme:
    """Replace the scheme's labels and return the new scheme. The caller must hold the project lock.

    `replacements` maps old label names to new ones, or to None if deleted, and is applied to the
    heads and tails of relation types. Raise InputError if a label is invalid, and ConflictError if
    a relation type would lose its only head or tail label.
    """
    relations = tuple(
        replace(
            relation_type,
            heads=_remap_allowed_labels(
                relation_type.heads, replacements, f"head of {relation_type.name}"
            ),
            tails=_remap_allowed_labels(
                relation_type.tails, replacements, f"tail of {relation_type.name}"
            ),
        )
        for relation_type in project.scheme.relations
    )
    scheme = normalize_scheme(replace(project.scheme, labels=tuple(labels), relations=relations))
    project.scheme = scheme
    project.save(update_fields=["scheme"])
    return scheme


def _remap_allowed_labels(
    allowed_labels: tuple[str, ...],
    replacements: Mapping[str, str | None],
    endpoint_description: str,
) -> tuple[str, ...]:
    remapped_labels = tuple(
        new_name
        for old_name in allowed_labels
        if (new_name := replacements.get(old_name, old_name)) is not None
    )
    if allowed_labels and not remapped_labels:  # An empty tuple would allow any label.
        raise ConflictError(
            f"Label {allowed_labels[0]} cannot be deleted: it is the only allowed "
            f"{endpoint_description}. Change or delete that relation type first."
        )
    return remapped_labels


@transaction.atomic
def add_missing_relation_types(project: Project, names: Iterable[str]) -> None:
    """Add a relation type for each of `names` that is not in the scheme."""
    scheme = lock_project(project).scheme
    missing_names = (name for name in names if name not in scheme.relation_names)
    save_relation_types(project, [*scheme.relations, *map(RelationType, missing_names)])


def save_relation_types(
    project: Project, types: Iterable[RelationType]
) -> tuple[RelationType, ...]:
    """Replace the scheme's relation types and return them normalized.

    The caller must hold the project lock. Raise InputError if a type is invalid.
    """
    project.scheme = scheme = normalize_scheme(replace(project.scheme, relations=tuple(types)))
    project.save(update_fields=["scheme"])
    return scheme.relations
