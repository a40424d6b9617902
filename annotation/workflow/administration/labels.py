"""Edits the labels of a project's scheme.

A label that is in use cannot be renamed or deleted, so every stored span has a valid label.
"""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet, Sum
from msgspec.structs import replace

from annotation.core.counters import format_count
from annotation.core.errors import ConflictError, NotFoundError
from annotation.core.scheme import Label, Scheme
from annotation.db.json_functions import count_label
from annotation.models import Answer, Job, Project
from annotation.workflow.jobs.lifecycle import require_no_running_job
from annotation.workflow.locks import lock_project
from annotation.workflow.onboarding import exercises
from annotation.workflow.projects.scheme import save_labels


def get_label(project: Project, name: str) -> Label:
    """Return the label called `name`. Raise NotFoundError if the scheme has none."""
    scheme: Scheme = project.scheme
    for label in scheme.labels:
        if label.name == name:
            return label
    raise NotFoundError(f"Label {name!r} not found in project {project}.")


@transaction.atomic
def add_label(project: Project, **fields: Any) -> Label:
    """Append a Label built from `fields` to the scheme and return it.

    Raise InputError if the label is invalid or its name is in use.
    """
    return save_labels(project, [*lock_project(project).scheme.labels, Label(**fields)]).labels[-1]


@transaction.atomic
def update_label(project: Project, name: str, /, **fields: Any) -> Label:
    """Apply `fields` to the label called `name` and return the updated label.

    Raise ConflictError on a rename if the label is in use or a load or pre-tag job is running.
    """
    old_label = get_label(lock_project(project), name)
    labels = list(project.scheme.labels)
    index = labels.index(old_label)
    labels[index] = replace(old_label, **fields)
    new_label = save_labels(project, labels, {name: labels[index].name}).labels[index]
    if new_label.name != name:
        _retire_label_name(project, name, new_name=new_label.name)
    return new_label


@transaction.atomic
def delete_label(project: Project, name: str) -> None:
    """Delete the label called `name`.

    Raise ConflictError if it is in use, if it is the only allowed head or tail of a relation type,
    or if a load or pre-tag job is running.
    """
    deleted_label = get_label(lock_project(project), name)
    _retire_label_name(project, name, new_name=None)
    save_labels(
        project, [label for label in project.scheme.labels if label != deleted_label], {name: None}
    )


def count_label_uses(project: Project, name: str) -> dict[str, int]:
    """Count the stored spans labelled `name`, keyed by a description of their location."""
    columns = "suggestions", "translation", "links", "spans"
    *suggestion_counts, approved_count = count_label_in_columns(
        project.sentences.all(), columns, name
    )
    [answer_count] = count_label_in_columns(
        Answer.objects.filter(worker__project=project), ["spans"], name
    )
    return {
        "in suggestions": sum(suggestion_counts),
        "in answers": answer_count,
        "corrected or approved": approved_count,
    }


def _retire_label_name(project: Project, name: str, new_name: str | None) -> None:
    counts = count_label_uses(project, name)
    if use_count := sum(counts.values()):
        locations = ", ".join(
            f"{count:,} {location}" for location, count in counts.items() if count
        )
        raise ConflictError(
            f"Label {name} cannot be {'renamed' if new_name else 'deleted'}: "
            f"it has {format_count(use_count, 'use')} ({locations})."
        )
    require_no_running_job(project, Job.Kind.LOAD, Job.Kind.PRETAG)
    project.label_map = {
        model_type: new_name if label == name else label
        for model_type, label in project.label_map.items()
    }
    project.save(update_fields=["label_map"])
    exercises.relabel_exercises(project, name, new_name)


def count_label_in_columns(rows: QuerySet[Any], columns: Sequence[str], name: str) -> list[int]:
    """Count the occurrences of label `name` in each JSON column of `rows`."""
    sums = {f"{column}_count": Sum(count_label(column, name), default=0) for column in columns}
    return [int(count) for count in rows.aggregate(**sums).values()]
