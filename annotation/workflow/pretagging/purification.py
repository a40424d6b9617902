"""Purification: keeps sentences without suggestions out of the first pass.

A random sample of them still goes through the first pass, to estimate the loss.
"""

from typing import NamedTuple

from annotation.core.records import hash_text
from annotation.models import Project, Screened, Sentence, State
from annotation.workflow.corpus.transitions import change_state

PURIFICATION_FIELDS = ("state", "sampled_one_in")  # Set by `classify_sentence`.
EARLY_SAMPLING_INTERVAL, LATE_SAMPLING_INTERVAL = 10, 100


class EntityEvidence(NamedTuple):
    """The pre-tagging evidence on whether a sentence contains an entity."""

    has_suggestions: bool
    has_tagger_run: bool  # A name tagger ran on the sentence or its translation.
    is_uncertain: bool  # There is weak evidence but no suggestion.


def classify_sentence(project: Project, sentence: Sentence, evidence: EntityEvidence) -> None:
    """Set the state of the unqueued `sentence` from `evidence`, without saving it."""
    target_state, sentence.sampled_one_in = _select_target_state(project, sentence, evidence), None
    if target_state == State.SET_ASIDE and sentence.screened is None:
        sampling_interval = (
            EARLY_SAMPLING_INTERVAL
            if sentence.pk <= project.last_early_id
            else LATE_SAMPLING_INTERVAL
        )
        if hash_text(f"sample {sentence.key} {sentence.text}") % sampling_interval == 0:
            target_state, sentence.sampled_one_in = State.READY, sampling_interval
    if target_state != sentence.state:
        change_state(sentence, target_state)


def _select_target_state(project: Project, sentence: Sentence, evidence: EntityEvidence) -> State:
    if evidence.has_suggestions:
        return State.READY
    if sentence.screened is not None:
        return State.SET_ASIDE if sentence.screened == Screened.EMPTY else State.READY
    if not evidence.has_tagger_run:
        return State.READY
    if evidence.is_uncertain:
        return State.SCREENING if project.screen_uncertain else State.READY
    return State.SET_ASIDE if project.purify else State.READY
