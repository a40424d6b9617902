"""Creates, updates and deletes projects. `actor` is None for a management command."""

import re
import unicodedata
from collections.abc import Mapping
from functools import partial
from typing import Any

from django.db import IntegrityError, transaction

from annotation.core.errors import ConflictError, InputError, format_parameter
from annotation.core.scheme import Scheme, normalize_scheme
from annotation.models import Job, Project, QueueOrder, Role, User
from annotation.models.queries.sentences import delete_project_sentences
from annotation.workflow.first_pass import redundancy
from annotation.workflow.jobs import lifecycle
from annotation.workflow.jobs.lifecycle import require_no_running_job
from annotation.workflow.locks import lock_project
from annotation.workflow.onboarding import defaults, steps
from annotation.workflow.pretagging import suggestions
from annotation.workflow.projects import permissions
from annotation.workflow.projects.model_names import (
    NO_MODEL,
    get_default_model,
    validate_model_name,
)
from annotation.workflow.projects.validation import (
    validate_choice,
    validate_language,
    validate_range,
)
from annotation.workflow.training import activation

# The minimum and maximum of each numeric setting.
SETTING_RANGES = {
    "required_answer_count": (1, 20),
    "extra_answer_count": (0, 20),
    "overlap_percent": (0, 100),
    "gold_percent": (0, 50),
    "gold_threshold": (0, 100),
    "lease_minutes": (1, 7 * 24 * 60),
    "batch_size": (1, 2000),
    "sample_size": (1, 2000),
    "target_sentences": (1, 100_000_000),
}
RECOMMENDED_GOLD_COUNT = 100  # No worker gets the same gold sentence twice.


def create_project(
    *,
    name: str,
    language: str,
    scheme: Scheme,
    model: str | None = None,
    translation_model: str = "",
    required_answer_count: int = 1,
    queue_order: str = Project().queue_order,
    onboarding: bool = True,
    actor: User | None = None,
) -> Project:
    """Create a project with default onboarding content and `actor` as its admin.

    `model` is None for the language's default and "none" for no model. An empty `translation_model`
    selects the default for each translation's language. If `onboarding` is False, the guidelines,
    practice and test steps are disabled. Raise ConflictError if `name` is taken.
    """
    if actor:
        permissions.require_site_admin(actor)
    language = validate_language(language)
    project = Project(
        name=_validate_name(name),
        language=language,
        scheme=normalize_scheme(scheme),
        model=get_default_model(language) if model is None else validate_model_name(model, actor),
        translation_model=_validate_translation_model(translation_model, actor),
        required_answer_count=_validate_numeric_setting(
            "required_answer_count", required_answer_count
        ),
        queue_order=_validate_queue_order(queue_order),
    )
    try:
        with transaction.atomic():
            project.save()
            defaults.install_onboarding_defaults(project, required=onboarding)
            if actor:
                project.members.create(user=actor, name=actor.username, role=Role.ADMIN)
    except IntegrityError:
        raise ConflictError(f"There is already a project named {project.name}.") from None
    return project


@transaction.atomic
def update_project(
    project: Project,
    *,
    model: str | None = None,
    translation_model: str | None = None,
    label_map: Mapping[str, str | None] | None = None,
    encoder: str | None = None,
    auto_train: bool | None = None,
    separate_relation_pass: bool | None = None,
    queue_order: str | None = None,
    actor: User | None = None,
    **numeric_settings: int,
) -> bool:
    """Update the given settings and return whether sentences need to be tagged again.

    `numeric_settings` are the keys of SETTING_RANGES. `label_map` may cover a subset of the model's
    types. Raise InputError if a value is invalid, and ForbiddenError if `actor` may not use a model
    directory.
    """
    lock_project(project)
    old_tagger_settings = project.model, project.label_map, project.translation_model
    old_max_answer_count = project.required_answer_count + project.extra_answer_count
    for setting, value in numeric_settings.items():
        setattr(project, setting, _validate_numeric_setting(setting, value))
    if label_map:
        project.label_map = {**project.label_map, **_validate_label_map(project, label_map)}
    if model is not None and model != project.model:
        project.model = validate_model_name(model, actor)
    if project.model != old_tagger_settings[0]:
        project.label_map = {}
    if translation_model is not None and translation_model != project.translation_model:
        project.translation_model = _validate_translation_model(translation_model, actor)
    if encoder is not None and encoder != project.encoder:
        project.encoder = validate_model_name(encoder, actor)
    if auto_train is not None:
        project.auto_train = auto_train
    if separate_relation_pass is not None:
        project.separate_relation_pass = separate_relation_pass
    if queue_order is not None and queue_order != project.queue_order:
        project.queue_order = _validate_queue_order(queue_order)
        suggestions.reorder_queue(project)
    new_tagger_settings = project.model, project.label_map, project.translation_model
    needs_retagging = new_tagger_settings != old_tagger_settings
    if needs_retagging:
        suggestions.invalidate_suggestions(project)
    project.save()
    if project.required_answer_count + project.extra_answer_count < old_max_answer_count:
        transaction.on_commit(partial(redundancy.delete_surplus_assignments, project))
    return needs_retagging


@transaction.atomic
def update_settings(project: Project, *, actor: User | None, **settings: Any) -> None:
    """Update onboarding and project settings together: all are stored, or none.

    `settings` are keyword arguments of `steps.configure_onboarding` and of `update_project`.
    """
    onboarding_settings = {
        name: settings.pop(name) for name in steps.ONBOARDING_SETTINGS if name in settings
    }
    steps.configure_onboarding(project, **onboarding_settings)
    update_project(project, actor=actor, **settings)


@transaction.atomic
def delete_project(project: Project, *, confirmation: str) -> None:
    """Delete `project` with its data and files.

    Raise InputError unless `confirmation` is the project's name, and ConflictError if a job is
    running.
    """
    if unicodedata.normalize("NFC", confirmation.strip()) != project.name:
        raise InputError(
            f"The confirmation does not match the project name: expected {project.name!r}, "
            f"found {confirmation[:80]!r}. The project was not deleted."
        )
    require_no_running_job(lock_project(project), *Job.Kind)
    for job in project.jobs.all():
        transaction.on_commit(partial(lifecycle.delete_uploads, job))
        transaction.on_commit(partial(lifecycle.delete_output, job))
    for version in project.versions.exclude(archive=""):
        activation.delete_version_files(version)
    delete_project_sentences(project)
    Project.objects.filter(pk=project.pk).delete()


def _validate_label_map(
    project: Project, label_map: Mapping[str, str | None]
) -> Mapping[str, str | None]:
    for model_type, label in label_map.items():
        if model_type not in project.label_map:
            known_types = ", ".join(project.label_map) or "unknown until the first pre-tag job"
            raise InputError(
                f"Unknown entity type {model_type!r} in {format_parameter('label_map')}. "
                f"The model's types are {known_types}."
            )
        if label is not None and label not in project.scheme.label_names:
            raise InputError(
                f"Entity type {model_type!r} is mapped to {label!r}, which is not in the scheme."
            )
    return label_map


def count_gold_sentences(project: Project) -> int:
    """Return the number of gold sentences in `project`."""
    return project.sentences.filter_gold().count()


def _validate_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    if not re.fullmatch(r"\w[\w-]{0,63}", name):
        raise InputError(
            f"Invalid project name {name[:80]!r}. Use up to 64 letters, digits, - and _, "
            "as in news-2025."
        )
    return name


def _validate_translation_model(model: str, actor: User | None) -> str:
    return NO_MODEL if model.strip().lower() == NO_MODEL else validate_model_name(model, actor)


def _validate_queue_order(order: str) -> str:
    validate_choice("queue order", order, dict(QueueOrder.choices))
    return order


def _validate_numeric_setting(setting: str, value: int) -> int:
    return validate_range(setting, value, *SETTING_RANGES[setting])
