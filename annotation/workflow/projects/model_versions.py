"""Queries on a project's trained model versions."""

from django.db.models import QuerySet

from annotation.core.errors import NotFoundError
from annotation.models import ModelType, ModelVersion, Project

RELATION_SOURCE_PREFIX = f"{ModelType.RELATIONS.value}:"  # Followed by the version.


def get_model_version(project: Project, number: int) -> ModelVersion:
    """Return the model version `number`. Raise NotFoundError if there is none."""
    try:
        return project.versions.get(number=number)
    except ModelVersion.DoesNotExist:
        raise NotFoundError(f"{project} has no model version {number}.") from None


def list_active_entity_versions(project: Project) -> list[ModelVersion]:
    """Return the active entity model versions, oldest first."""
    return list(filter_entity_versions(project).filter(in_use=True))


def filter_entity_versions(project: Project) -> QuerySet[ModelVersion]:
    """Return all entity model versions, oldest first."""
    return project.versions.exclude(model_type=ModelType.RELATIONS).order_by("number")


def find_active_relation_version(project: Project) -> ModelVersion | None:
    """Return the active relation model version, or None."""
    return project.versions.filter(model_type=ModelType.RELATIONS, in_use=True).first()
