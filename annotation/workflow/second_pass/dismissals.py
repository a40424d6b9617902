"""Dismissal of translation checks.

A dismissal is stored on the sentence, applies to all users, and survives repeated pre-tagging.
"""

from collections.abc import Collection

from django.db import transaction

from annotation.core.errors import InputError
from annotation.models import Member
from annotation.workflow.consensus.job import recompute_risk
from annotation.workflow.corpus import translation_checks
from annotation.workflow.corpus.effective_spans import (
    compute_effective_spans,
    fetch_current_answers,
)
from annotation.workflow.corpus.queries import get_sentence
from annotation.workflow.locks import lock_and_refresh


@transaction.atomic
def dismiss_checks(
    manager: Member, sentence_id: int, checks: Collection[str], undo: bool = False
) -> None:
    """Dismiss the sentence's `checks`, or restore them if `undo` is set.

    Raise InputError if a check is neither triggered by the effective spans nor already dismissed.
    """
    project = manager.project
    sentence = lock_and_refresh(get_sentence(project, sentence_id))
    dismissed_keys = set(sentence.dismissed or ())
    spans = compute_effective_spans(sentence, fetch_current_answers([sentence])[sentence.pk])
    valid_keys = dismissed_keys.union(
        translation_checks.list_triggered_check_keys(project, spans, sentence.links)
    )
    if unknown_keys := set(checks) - valid_keys:
        raise InputError(f"Sentence {sentence_id} has no check {min(unknown_keys)}.")
    new_keys = dismissed_keys.difference(checks) if undo else dismissed_keys.union(checks)
    if new_keys != dismissed_keys:
        sentence.dismissed = sorted(new_keys)
        sentence.save(update_fields=["dismissed"])
        recompute_risk(project, sentence)
