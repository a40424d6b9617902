"""Activates, deactivates and prunes the trained model versions of a project."""

from functools import partial
from typing import IO

from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import F, Max

from annotation.core.errors import ConflictError, NotFoundError
from annotation.models import ModelType, ModelVersion, Project
from annotation.workflow.locks import lock_project_copy
from annotation.workflow.pretagging import suggestions

# How many versions keep their files, besides the active and the newest.
# A BERT model takes up to 1 GB.
RETAINED_VERSION_COUNTS = {
    ModelType.CRF.value: 10,
    ModelType.BERT.value: 1,
    ModelType.RELATIONS.value: 1,
}


@transaction.atomic
def add_model_version(project: Project, version: ModelVersion) -> None:
    """Save the new `version` and activate it if it improves the F1 of the suggestions.

    It is not activated if the active models changed after its baseline was measured.
    """
    is_baseline_current = lock_project_copy(project).generation == project.generation
    version.project = project
    version.number = (project.versions.aggregate(last=Max("number"))["last"] or 0) + 1
    version.save()
    if is_baseline_current and version.total_counts.f1 > version.f1_before:
        _set_active_version(project, version.model_type, version)
    _prune_versions(project, version)


@transaction.atomic
def activate_version(project: Project, version: ModelVersion) -> None:
    """Activate `version` manually. Raise ConflictError if its files were deleted.

    For an entity model this disables `auto_train`; otherwise the next batch would replace it.
    """
    lock_project_copy(project)
    version.refresh_from_db()
    if not version.archive:
        raise ConflictError(f"The files of {version} were deleted to free disk space.")
    _override_active_version(project, version.model_type, version)


@transaction.atomic
def deactivate_version(project: Project, version: ModelVersion) -> None:
    """Deactivate `version`, leaving no active model of its type.

    For an entity model this disables `auto_train`. Raise ConflictError if `version` is not active.
    """
    lock_project_copy(project)
    if not project.versions.filter(pk=version.pk, in_use=True).exists():
        raise ConflictError(f"Version {version.number} is not in use.")
    _override_active_version(project, version.model_type, None)
    version.refresh_from_db()


def format_archive_path(archive: str) -> str:
    """Return the file storage path of the model `archive`."""
    return f"models/{archive}.zip"


def open_model_archive(version: ModelVersion) -> tuple[str, IO[bytes]]:
    """Return the download filename and the open zip file of a fine-tuned BERT.

    Raise NotFoundError if `version` has another model type or its files were deleted.
    """
    if version.model_type != ModelType.BERT:
        raise NotFoundError(f"Only a fine-tuned BERT can be downloaded, and {version} is not one.")
    if not version.archive or not default_storage.exists(format_archive_path(version.archive)):
        raise NotFoundError(f"The files of {version} were deleted to free disk space.")
    name = f"{version.project.name}-model-{version.number}.zip"
    return name, default_storage.open(format_archive_path(version.archive))


def delete_version_files(version: ModelVersion) -> None:
    """Delete the archive of `version` on commit. Its metrics are kept."""
    transaction.on_commit(partial(default_storage.delete, format_archive_path(version.archive)))
    version.archive = ""
    version.save(update_fields=["archive"])


def _override_active_version(
    project: Project, model_type: str, version: ModelVersion | None
) -> None:
    _set_active_version(project, model_type, version)
    if model_type != ModelType.RELATIONS:
        Project.objects.filter(pk=project.pk).update(auto_train=False)
        project.auto_train = False
        suggestions.schedule_retagging(project)


def _set_active_version(project: Project, model_type: str, version: ModelVersion | None) -> None:
    project.versions.filter(model_type=model_type, in_use=True).update(in_use=False)
    if version:
        version.in_use = version.was_used = True
        version.save(update_fields=["in_use", "was_used"])
    if model_type != ModelType.RELATIONS:
        Project.objects.filter(pk=project.pk).update(generation=F("generation") + 1)
        project.refresh_from_db(fields=["generation"])


def _prune_versions(project: Project, newest_version: ModelVersion) -> None:
    inactive_versions = project.versions.filter(
        model_type=newest_version.model_type, in_use=False
    ).exclude(archive="")
    candidates = inactive_versions.exclude(pk=newest_version.pk).order_by("-was_used", "-number")
    for version in candidates[RETAINED_VERSION_COUNTS[newest_version.model_type] :]:
        delete_version_files(version)
