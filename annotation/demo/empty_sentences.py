"""English demo sentences without suggestions, in the screening and set-aside states."""

from annotation.core.records import hash_text
from annotation.models import Project, State
from annotation.workflow.pretagging import requeue

_TEXTS_BY_STATE = {
    State.SCREENING: (
        "Hope said the ferry would be late again.",
        "The Board meets on the first floor.",
        "We stopped at the Anchor for lunch.",
        "Spring came early, and the nets were mended in time.",
        "nobody in tarnwick had heard the siren.",
        "A sign on the gate read No Entry.",
        "The Harbour Master's office was shut.",
    ),
    State.SET_ASIDE: (
        "It rained for most of the afternoon.",
        "Nobody was hurt.",
        "The talks will go on after a short break.",
    ),
}


def add_empty_sentences(project: Project) -> None:
    """Enable screening in `project` and add the sentences without suggestions."""
    requeue.configure_purification(project, screen_uncertain=True)
    for state, texts in _TEXTS_BY_STATE.items():
        for text in texts:
            project.sentences.create(
                text=text, text_hash=hash_text(text), suggestions=[], pretagged=True, state=state
            )
