"""The screening pass: one member decides whether an uncertain sentence has an entity."""

from typing import Literal

from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext
from msgspec import Struct

from annotation.core.errors import ConflictError, ForbiddenError
from annotation.models import Member, Project, Screened, Screening, Sentence, State
from annotation.workflow.corpus.transitions import change_state
from annotation.workflow.first_pass import queue
from annotation.workflow.locks import lock_project_copy, lock_rows, lock_worker
from annotation.workflow.onboarding import steps

SCREENING_BATCH_SIZE = 6

BlockedReason = Literal["onboarding", "paused", "finished"]
_OUTCOMES = {True: (State.READY, Screened.ENTITY), False: (State.SET_ASIDE, Screened.EMPTY)}


class ScreeningSentence(Struct):
    """An uncertain sentence to screen, with its translation if it has one."""

    id: int
    text: str
    language: str
    translation: str | None
    translation_language: str | None


class ScreeningBatch(Struct):
    """The sentences that are leased to a member for screening."""

    sentences: list[ScreeningSentence]
    blocked_reason: BlockedReason | None  # Why the member gets no sentences.


def needs_screening(project: Project) -> bool:
    """Return whether any sentence of `project` awaits screening."""
    return project.sentences.filter_pending_screening().exists()


@transaction.atomic
def lease_screenings(worker: Member) -> ScreeningBatch:
    """Renew the screening leases of `worker` and lease up to SCREENING_BATCH_SIZE in total."""
    lock_worker(worker)
    project, worker_leases = worker.project, worker.screenings.filter(has_entity=None)
    if blocked_reason := _find_blocked_reason(worker):
        worker_leases.delete()
        return ScreeningBatch([], blocked_reason)
    # Serialize members on the project lock, so that each sees all earlier leases.
    lock_project_copy(project)
    worker_leases.exclude(sentence__state=State.SCREENING).delete()
    expires_at = queue.compute_lease_expiry(project)
    available_count = max(0, SCREENING_BATCH_SIZE - worker_leases.update(expires_at=expires_at))
    project_leases = Screening.objects.filter(worker__in=project.members.all(), has_entity=None)
    project_leases.filter(expires_at__lt=timezone.now()).delete()
    unleased_sentences = project.sentences.filter_pending_screening().filter(screening=None)
    Screening.objects.bulk_create(
        Screening(sentence_id=pk, worker=worker, expires_at=expires_at)
        for pk in unleased_sentences.order_by("pk").values_list("pk", flat=True)[:available_count]
    )
    screenings = worker_leases.select_related("sentence").order_by("sentence_id")
    return ScreeningBatch(
        [_build_screening_sentence(project, screening.sentence) for screening in screenings], None
    )


@transaction.atomic
def submit_screening_answer(
    worker: Member, sentence_id: int, *, has_entity: bool, seconds: float | None = None
) -> None:
    """Store `has_entity` for a leased sentence. Repeating the same answer is a no-op.

    Raise ConflictError if the lease is lost or the sentence is already screened, and ForbiddenError
    if `worker` is blocked.
    """
    sentence, screening = _lock_screening(worker, sentence_id)
    if screening.has_entity == has_entity:
        return
    if screening.has_entity is not None or sentence.state != State.SCREENING:
        raise _build_lease_lost_error()
    state, screened = _OUTCOMES[has_entity]
    _transition_sentence(sentence, state, screened)
    screening.has_entity, screening.answered_at = has_entity, timezone.now()
    screening.seconds, screening.expires_at = seconds, queue.compute_lease_expiry(worker.project)
    screening.save()


@transaction.atomic
def undo_screening_answer(worker: Member, sentence_id: int) -> None:
    """Delete a screening answer and lease the sentence to `worker` again.

    Raise ConflictError if the answer is too old, or if the sentence has since been queued or
    changed, and ForbiddenError if `worker` is blocked.
    """
    sentence, screening = _lock_screening(worker, sentence_id)
    if screening.has_entity is None:
        return
    is_unchanged = (sentence.state, sentence.screened) == _OUTCOMES[screening.has_entity]
    is_recent = screening.expires_at >= timezone.now()
    if not (is_unchanged and is_recent) or sentence.queued or sentence.suggestions:
        raise _build_lease_lost_error()
    _transition_sentence(sentence, State.SCREENING, None)
    screening.has_entity = screening.answered_at = screening.seconds = None
    screening.expires_at = queue.compute_lease_expiry(worker.project)
    screening.save()


def _lock_screening(worker: Member, sentence_id: int) -> tuple[Sentence, Screening]:
    lock_worker(worker)
    if _find_blocked_reason(worker):
        raise ForbiddenError(gettext("You cannot screen sentences now."))
    sentence = lock_rows(worker.project.sentences.filter(pk=sentence_id)).first()
    screening = (
        sentence and lock_rows(worker.screenings.filter(sentence=sentence), exclusive=True).first()
    )
    if not sentence or not screening:
        raise _build_lease_lost_error()
    return sentence, screening


def _transition_sentence(sentence: Sentence, state: State, screened: Screened | None) -> None:
    change_state(sentence, state)
    sentence.screened = screened
    sentence.save(update_fields=["state", "screened"])


def _build_lease_lost_error() -> ConflictError:
    return ConflictError(gettext("This sentence is no longer yours to screen."))


def _find_blocked_reason(worker: Member) -> BlockedReason | None:
    if worker.paused_at:
        return "paused"
    if worker.answer_limit is not None and worker.answer_count >= worker.answer_limit:
        return "finished"
    return "onboarding" if steps.find_next_step(worker) else None


def _build_screening_sentence(project: Project, sentence: Sentence) -> ScreeningSentence:
    translation = sentence.translation
    return ScreeningSentence(
        id=sentence.pk,
        text=sentence.text,
        language=sentence.language or project.language,
        translation=translation.text if translation else None,
        translation_language=translation.language if translation else None,
    )
