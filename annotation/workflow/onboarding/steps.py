"""The onboarding steps: guidelines, practice and the qualification test."""

from django.db import transaction

from annotation.core.errors import ConflictError, InputError
from annotation.models import Exercise, Member, Project
from annotation.workflow.locks import lock_and_refresh, lock_project
from annotation.workflow.projects.validation import validate_range

STEP_FLAGS = ("require_guidelines", "require_practice", "require_test")
SETTING_MAXIMUMS = {"pass_threshold": 100, "test_attempts": 20, "test_length": 100}
ONBOARDING_SETTINGS = (*STEP_FLAGS, *SETTING_MAXIMUMS)
_PROGRESS_FIELDS = (
    *("guidelines_read", "practice_count", "practice_done"),
    *("attempts_failed", "attempts_granted", "qualified"),
)


def find_next_step(member: Member) -> str | None:
    """Return "guidelines", "practice", "test" or "failed", or None if `member` may work.

    This runs on every answer, so it makes no query.
    """
    project = member.project
    if member.qualified or member.is_manager:
        return None
    if project.require_guidelines and not member.guidelines_read:
        return "guidelines"
    if project.require_practice and not member.practice_done:
        return "practice"
    if project.require_test:
        return "test" if count_remaining_attempts(member) else "failed"
    return None


def count_remaining_attempts(member: Member) -> int:
    """Return how many more times `member` may attempt the test."""
    allowed_count = member.project.test_attempts + member.attempts_granted
    return max(0, allowed_count - member.attempts_failed)


@transaction.atomic
def configure_onboarding(project: Project, **settings: int) -> None:
    """Update any of ONBOARDING_SETTINGS.

    Raise InputError if a value is out of range or an enabled step has no content.
    """
    lock_project(project)
    for setting, value in settings.items():
        if setting in SETTING_MAXIMUMS:
            validate_range(setting, value, 1, SETTING_MAXIMUMS[setting])
        setattr(project, setting, value)
    if project.require_guidelines and not project.guidelines_version:
        raise InputError("Cannot enable the guidelines step: the project has no guidelines.")
    for step in Exercise.Step:
        if getattr(project, f"require_{step}") and not project.exercises.filter(step=step).exists():
            raise InputError(f"Cannot enable the {step} step: it has no sentences.")
    project.save(update_fields=list(settings))


@transaction.atomic
def grant_attempt(worker: Member) -> None:
    """Grant `worker` one more test attempt. Raise ConflictError unless they have failed."""
    lock_member_progress(worker)
    if find_next_step(worker) != "failed":
        raise ConflictError(f"Cannot grant an attempt: {worker} has not failed all test attempts.")
    worker.attempts_granted = worker.attempts_failed - worker.project.test_attempts + 1
    worker.save(update_fields=["attempts_granted"])


def qualify_worker(worker: Member) -> None:
    """Mark `worker` as qualified, which skips every onboarding step."""
    worker.qualified = True
    worker.save(update_fields=["qualified"])


def lock_member_progress(member: Member) -> None:
    """Lock the Member row and reload the onboarding progress of `member`."""
    lock_and_refresh(member, _PROGRESS_FIELDS)
