"""Edits a project's relation types. A rename or merge also updates stored relations."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.db import transaction
from django.db.models import Model, QuerySet
from msgspec.structs import replace

from annotation.core.counters import format_count
from annotation.core.errors import ConflictError, InputError, NotFoundError
from annotation.core.relations import deduplicate_relations
from annotation.core.scheme import RelationType, Scheme
from annotation.db.bulk import update_rows
from annotation.db.chunks import iter_chunks
from annotation.db.json_functions import count_label
from annotation.models import Job, Project, Sentence
from annotation.models.fields import RelationsField
from annotation.workflow.administration import labels
from annotation.workflow.corpus import mentions
from annotation.workflow.jobs.lifecycle import require_no_running_job
from annotation.workflow.locks import lock_project, lock_rows
from annotation.workflow.projects.model_versions import find_active_relation_version
from annotation.workflow.projects.scheme import save_relation_types
from annotation.workflow.training import activation

_CHUNK_SIZE = 2_000


def get_relation_type(project: Project, name: str) -> RelationType:
    """Return the relation type called `name`. Raise NotFoundError if there is none."""
    scheme: Scheme = project.scheme
    for relation_type in scheme.relations:
        if relation_type.name == name:
            return relation_type
    raise NotFoundError(f"Relation type {name!r} not found in project {project}.")


@transaction.atomic
def add_relation_type(project: Project, **fields: Any) -> RelationType:
    """Append a RelationType built from `fields` to the scheme and return it."""
    existing_types = lock_project(project).scheme.relations
    return save_relation_types(project, [*existing_types, RelationType(**fields)])[-1]


@transaction.atomic
def update_relation_type(project: Project, name: str, /, **fields: Any) -> RelationType:
    """Apply `fields` to the relation type called `name` and return the updated type.

    Raise ConflictError on a rename while a job that uses relations is running.
    """
    old_type = get_relation_type(lock_project(project), name)
    types = list(project.scheme.relations)
    index = types.index(old_type)
    types[index] = replace(old_type, **fields)
    if types[index].name != name:
        _require_no_relation_job(project)
    new_type = save_relation_types(project, types)[index]
    if new_type.name != name:
        _rename_stored_relations(project, name, new_type.name)
    return new_type


@transaction.atomic
def merge_relation_type(project: Project, name: str, *, into: str) -> RelationType:
    """Merge the relation type `name` into the type `into` and return the result.

    The result takes over the stored relations, and allows the heads and tails of both types. Raise
    InputError if the types are the same, and ConflictError if a job that uses relations is running.
    """
    lock_project(project)
    source_type, target_type = get_relation_type(project, name), get_relation_type(project, into)
    if source_type == target_type:
        raise InputError(f"Relation type {name} cannot be merged into itself.")
    _require_no_relation_job(project)
    _rename_stored_relations(project, name, into)
    merged_type = replace(
        target_type,
        heads=_merge_allowed_labels(target_type.heads, source_type.heads),
        tails=_merge_allowed_labels(target_type.tails, source_type.tails),
    )
    remaining_types = [
        relation_type for relation_type in project.scheme.relations if relation_type != source_type
    ]
    save_relation_types(
        project,
        [
            merged_type if relation_type == target_type else relation_type
            for relation_type in remaining_types
        ],
    )
    return get_relation_type(project, into)


@transaction.atomic
def delete_relation_type(project: Project, name: str) -> None:
    """Delete the relation type called `name`.

    Raise ConflictError if it is in use or a job that uses relations is running.
    """
    deleted_type = get_relation_type(lock_project(project), name)
    if use_count := count_relation_type_uses(project, name):
        raise ConflictError(
            f"Relation type {name} cannot be deleted: it has {format_count(use_count, 'use')}. "
            "It can be merged into another type."
        )
    _require_no_relation_job(project)
    save_relation_types(
        project,
        [
            relation_type
            for relation_type in project.scheme.relations
            if relation_type != deleted_type
        ],
    )


def count_relation_type_uses(project: Project, name: str) -> int:
    """Count the stored relations of type `name` in all tables."""
    return sum(
        labels.count_label_in_columns(rows, [column], name)[0]
        for rows, column in _iter_relation_columns(project)
    )


def _merge_allowed_labels(left: tuple[str, ...], right: tuple[str, ...]) -> tuple[str, ...]:
    return (*left, *right) if left and right else ()  # An empty tuple allows any label.


def _require_no_relation_job(project: Project) -> None:
    kinds = Job.Kind.LOAD, Job.Kind.PRETAG, Job.Kind.RELATE, Job.Kind.EXPORT
    require_no_running_job(project, *kinds)


def _iter_relation_columns(project: Project) -> Iterator[tuple[QuerySet[Any], str]]:
    """Yield (the project's rows, column name) for each RelationsField of each model."""
    for model in apps.get_app_config("annotation").get_models():
        fields = model._meta.concrete_fields
        project_lookup = (
            "project"
            if any(candidate.name == "project" for candidate in fields)
            else "sentence__project"
        )
        for field in fields:
            if isinstance(field, RelationsField):
                yield model._default_manager.filter(**{project_lookup: project}), field.name


def _rename_stored_relations(project: Project, old_name: str, new_name: str) -> None:
    if model := find_active_relation_version(project):  # It was trained on the old name.
        activation.deactivate_version(project, model)
    project.relation_mentions.filter(label=old_name).update(label=new_name)
    for rows, column in _iter_relation_columns(project):
        affected = rows.alias(use_count=count_label(column, old_name)).filter(use_count__gt=0)
        for chunk in iter_chunks(lock_rows(affected), _CHUNK_SIZE):
            deduplicated = [row for row in chunk if _rename_in_row(row, column, old_name, new_name)]
            update_rows(rows.model, [column], chunk)
            if rows.model is Sentence:
                mentions.rebuild_mentions(project, deduplicated)


def _rename_in_row(row: Model, column: str, old_name: str, new_name: str) -> bool:
    """Rename in memory, and return whether a pair that had both types lost a duplicate."""
    relations = [
        replace(relation, label=new_name) if relation.label == old_name else relation
        for relation in getattr(row, column)
    ]
    unique_relations = deduplicate_relations(relations)
    has_duplicates = len(unique_relations) < len(relations)
    setattr(row, column, unique_relations if has_duplicates else relations)
    return has_duplicates
