"""The only module that changes the `state` and `version` of a stored sentence.

Every change of state is validated against `_TRANSITIONS`. `change_state` and `increment_version`
modify an instance that the caller then saves. The other changes are written to the database.
"""

from collections.abc import Iterable

from django.db.models import F, QuerySet

from annotation.core.errors import ConflictError
from annotation.models import Sentence, State
from annotation.models.queries.submissions import AssignedSentence, update_answered_sentence

_TRANSITIONS: dict[str, set[State]] = {
    State.NEW: {
        State.READY,
        State.ANSWERED,
        State.SET_ASIDE,
        State.SCREENING,
        State.APPROVED,
        State.EXCLUDED,
    },
    State.SET_ASIDE: {State.READY, State.ANSWERED, State.SCREENING, State.APPROVED, State.EXCLUDED},
    State.SCREENING: {State.READY, State.SET_ASIDE, State.APPROVED, State.EXCLUDED},
    State.READY: {State.ANSWERED, State.SET_ASIDE, State.SCREENING, State.APPROVED, State.EXCLUDED},
    State.ANSWERED: {State.READY, State.APPROVED, State.EXCLUDED},
    State.APPROVED: {State.ANSWERED, State.READY, State.EXCLUDED},  # READY: relation pass.
    State.EXCLUDED: {State.NEW, State.READY, State.ANSWERED},
}


def validate_transition(current_state: str, target_state: State) -> State:
    """Return `target_state`.

    Raise ConflictError if the transition from `current_state` is not allowed.
    """
    if target_state not in _TRANSITIONS[current_state]:
        raise ConflictError(
            f"Invalid sentence state transition from {current_state} to {target_state}."
        )
    return target_state


def get_initial_state(*, has_spans: bool, is_approved: bool) -> State:
    """Return the state in which a loaded record is inserted."""
    if not has_spans:
        return State.NEW
    return State.APPROVED if is_approved else State.READY


def change_state(sentence: Sentence, target_state: State) -> None:
    """Set the state of `sentence` without saving. Approval or exclusion ends a relation pass.

    Raise ConflictError if the transition is not allowed. The caller must hold the row lock.
    """
    sentence.state = validate_transition(sentence.state, target_state)
    if target_state in (State.APPROVED, State.EXCLUDED):
        sentence.in_relation_pass = False


def increment_version(sentence: Sentence) -> None:
    """Increment the version of `sentence` without saving, so that stale writes are rejected.

    The caller must hold the Sentence row lock.
    """
    sentence.version += 1


def change_states(
    sentences: QuerySet[Sentence], current_state: State, target_state: State, **fields: object
) -> int:
    """Store `target_state` and `fields` in those of `sentences` that are in `current_state`.

    Return the number of updated rows. Raise ConflictError if the transition is not allowed.
    """
    state = validate_transition(current_state, target_state)
    return sentences.filter(state=current_state).update(state=state, **fields)


def add_answer(sentence: AssignedSentence) -> None:
    """Decrement the pending answer count of `sentence`. At zero it becomes answered.

    This also clears the consensus and increments the version. The caller must hold the Sentence row
    lock.
    """
    state, pending_count = sentence.state, sentence.pending_answer_count - 1
    if not pending_count:
        state = validate_transition(state, State.ANSWERED).value
    update_answered_sentence(sentence.pk, state, pending_count)


def replace_answer(sentence: AssignedSentence) -> None:
    """Clear the consensus and increment the version after a worker corrects their answer.

    The caller must hold the Sentence row lock.
    """
    update_answered_sentence(sentence.pk, sentence.state, sentence.pending_answer_count)


def enter_relation_pass(sentence_ids: Iterable[int]) -> int:
    """Move approved sentences to the ready state with read-only spans, and return their count.

    The caller must hold the Sentence row locks.
    """
    return change_states(
        Sentence.objects.filter(pk__in=sentence_ids),
        State.APPROVED,
        State.READY,
        in_relation_pass=True,
        version=F("version") + 1,
        queued=False,
        pending_answer_count=0,
        **dict.fromkeys(["batch", "checked_version", "consensus", "risk", "risk_reasons"]),
    )
