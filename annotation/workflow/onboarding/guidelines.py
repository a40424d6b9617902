"""Versioned project guidelines. Saving a new version revokes no qualification."""

import re
import unicodedata

from django.db import transaction
from django.db.models import QuerySet

from annotation.core.errors import ConflictError, InputError, NotFoundError
from annotation.core.text import markdown
from annotation.models import Guidelines, Member, Project
from annotation.workflow.locks import lock_project
from annotation.workflow.projects.validation import validate_length

MAX_TEXT_LENGTH = 200_000
MAX_NOTE_LENGTH = 300


def list_guideline_versions(project: Project) -> QuerySet[Guidelines]:
    """Return the versions of the guidelines, newest first, with `text` deferred."""
    return project.guidelines.select_related("author").defer("text").order_by("-version")


def find_current_guidelines(project: Project) -> Guidelines | None:
    """Return the newest version of the guidelines, or None."""
    return list_guideline_versions(project).defer(None).first()


def get_guidelines(project: Project, version: int) -> Guidelines:
    """Return `version` of the guidelines, or raise NotFoundError."""
    if guidelines := list_guideline_versions(project).defer(None).filter(version=version).first():
        return guidelines
    raise NotFoundError(f"Guidelines version {version} not found in project {project}.")


def compute_guidelines_diff(
    guidelines: Guidelines, base_version: int
) -> list[list[markdown.DiffLine]]:
    """Return the diff hunks from `base_version` to `guidelines`, or [] if it does not exist."""
    base_guidelines = guidelines.project.guidelines.filter(version=base_version).first()
    return markdown.diff_lines(base_guidelines.text, guidelines.text) if base_guidelines else []


def validate_guidelines(project: Project, text: str) -> str:
    """Return `text` normalized.

    Raise InputError if it is empty, is too long or has an invalid example.
    """
    validate_length("text", text, MAX_TEXT_LENGTH)
    text = unicodedata.normalize("NFC", re.sub("\r\n?", "\n", text.removeprefix("\ufeff")))
    if not text.strip():
        raise InputError("The guidelines are empty. To omit them, disable the guidelines step.")
    markdown.extract_examples(text, project.scheme.label_names)
    return text.strip("\n")


@transaction.atomic
def save_guidelines(author: Member, *, text: str, based_on: int, note: str = "") -> Guidelines:
    """Store `text` as a new version, unless it equals the current one.

    `based_on` is the version that `author` edited, or 0 if there was none. Raise ConflictError if
    it is not the current version.
    """
    project = lock_project(author.project)
    text, latest_guidelines = validate_guidelines(project, text), find_current_guidelines(project)
    validate_length("note", note, MAX_NOTE_LENGTH)
    if latest_guidelines and latest_guidelines.text == text:
        return latest_guidelines
    if based_on != project.guidelines_version:
        raise ConflictError(
            f"Version conflict on the guidelines: expected version {based_on}, found "
            f"{project.guidelines_version}. Merge the changes into your text, then save again."
        )
    project.guidelines_version += 1
    project.save(update_fields=["guidelines_version"])
    return project.guidelines.create(
        version=project.guidelines_version,
        text=text,
        language=latest_guidelines.language if latest_guidelines else project.language,
        note=note.strip(),
        author=author,
    )


def mark_guidelines_read(member: Member, version: int) -> None:
    """Record that `member` has read `version`, unless they have read a later one."""
    get_guidelines(member.project, version)
    Member.objects.filter(pk=member.pk, guidelines_read__lt=version).update(guidelines_read=version)
    member.refresh_from_db(fields=["guidelines_read"])
