"""Rulings: a manager's decision on a string, displayed to workers wherever it occurs."""

import unicodedata
from datetime import datetime
from functools import lru_cache

import msgspec
from django.db import transaction
from django.db.models import F, Q, QuerySet, Sum
from django.utils import timezone

from annotation.core.errors import ConflictError, InputError, NotFoundError, format_parameter
from annotation.core.text.matching import StringMatcher
from annotation.db.text_search import build_text_filter
from annotation.models import Decision, Member, Project, Ruling

MAX_NOTE_LENGTH = 2000
_KEPT_DIFF_LABEL = "DIFF"


class WorkerRuling(msgspec.Struct, frozen=True):
    """A ruling for display to a worker.

    `label` is None for no entity and "DIFF" for a kept DIFF.
    """

    text: str
    label: str | None
    note: str


class RulingSummary(msgspec.Struct):
    """A ruling for display to a manager."""

    id: int
    text: str
    decision: str
    label: str | None
    note: str
    manager: str
    created_at: datetime
    withdrawn_at: datetime | None


def find_rulings_in_text(project: Project, text: str) -> list[WorkerRuling]:
    """Return the active rulings on strings that occur in `text`.

    The rulings are cached until `rulings_version` changes.
    """
    if not project.rulings_version:
        return []
    matcher, by_text = _load_ruling_index(project.pk, project.created_at, project.rulings_version)
    matches = (by_text[string] for string in dict.fromkeys(matcher.iter_longest_matches(text)))
    return [
        ruling
        for ruling in matches
        if ruling.label in (None, _KEPT_DIFF_LABEL, *project.scheme.label_names)
    ]


def list_rulings(project: Project) -> QuerySet[Ruling]:
    """Return all rulings of `project`, including withdrawn ones, newest first."""
    return project.rulings.select_related("manager").order_by("-pk")


def search_rulings(project: Project, text: str) -> QuerySet[Ruling]:
    """Return the rulings whose string contains `text`.

    Each is annotated with `change_count`, the number of edited occurrences that can be undone.
    """
    matches = list_rulings(project).filter(
        build_text_filter("text", unicodedata.normalize("NFC", text))
    )
    return matches.annotate(
        change_count=Sum("bulk_edits__occurrence_count", filter=Q(bulk_edits__undone_at=None))
    )


def list_active_rulings(project: Project) -> QuerySet[Ruling]:
    """Return the rulings of `project` that are not withdrawn, newest first."""
    return list_rulings(project).filter(withdrawn_at=None)


def get_ruling(project: Project, ruling_id: int) -> Ruling:
    """Return the ruling with `ruling_id`. Raise NotFoundError if there is none."""
    if ruling := list_rulings(project).filter(pk=ruling_id).first():
        return ruling
    raise NotFoundError(f"{project} has no ruling {ruling_id}.")


def summarize_ruling(ruling: Ruling) -> RulingSummary:
    """Return the summary of `ruling`."""
    return RulingSummary(
        id=ruling.pk,
        text=ruling.text,
        decision=ruling.decision,
        label=ruling.label,
        note=ruling.note,
        manager=ruling.manager.name,
        created_at=ruling.created_at,
        withdrawn_at=ruling.withdrawn_at,
    )


@transaction.atomic
def upsert_ruling(
    manager: Member, *, text: str, decision: str, label: str | None, note: str
) -> Ruling:
    """Create or update the active ruling on `text`.

    `diff_queue` validates the decision and applies it to occurrences. Raise InputError if `note`
    exceeds MAX_NOTE_LENGTH.
    """
    if len(note) > MAX_NOTE_LENGTH:
        raise InputError(
            f"Invalid {format_parameter('note')}: expected at most {MAX_NOTE_LENGTH:,} characters, "
            f"found {len(note):,}."
        )
    _increment_rulings_version(manager.project)
    fields = {"decision": decision, "label": label, "note": note.strip(), "manager": manager}
    rulings = manager.project.rulings
    ruling, _ = rulings.update_or_create(defaults=fields, text=text, withdrawn_at=None)
    return ruling


@transaction.atomic
def withdraw_ruling(ruling: Ruling) -> None:
    """Stop displaying `ruling`. The occurrences that it resolved are not changed."""
    _increment_rulings_version(ruling.project)
    list_active_rulings(ruling.project).filter(pk=ruling.pk).update(withdrawn_at=timezone.now())


def require_unchanged_ruling(
    project: Project, ruling: Ruling, decision: str, label: str | None
) -> None:
    """Raise ConflictError unless `ruling` is active with this `decision` and `label`."""
    matches = list_active_rulings(project).filter(pk=ruling.pk, decision=decision, label=label)
    if not matches.exists():
        raise ConflictError(
            f"The ruling on “{ruling.text}” was changed or withdrawn: expected an active ruling "
            f"with the decision {label or decision}. Reload the ruling and retry."
        )


def _increment_rulings_version(project: Project) -> None:
    Project.objects.filter(pk=project.pk).update(rulings_version=F("rulings_version") + 1)
    project.refresh_from_db(fields=["rulings_version"])


@lru_cache(maxsize=32)
def _load_ruling_index(
    project_id: int, _created_at: datetime, _version: int
) -> tuple[StringMatcher, dict[str, WorkerRuling]]:
    rulings = Ruling.objects.filter(project_id=project_id, withdrawn_at=None)
    by_text = {
        text: WorkerRuling(text, _KEPT_DIFF_LABEL if decision == Decision.KEEP else label, note)
        for text, label, note, decision in rulings.values_list("text", "label", "note", "decision")
    }
    return StringMatcher(by_text), by_text
