"""Idempotent storage of workers' answers. An answer that does not count is stored too."""

from collections.abc import Collection

from django.db import transaction
from django.utils.translation import gettext as _
from msgspec.structs import asdict

from annotation.core.errors import InputError, format_parameter
from annotation.core.relations import Relation, validate_submitted_relations
from annotation.core.spans import Span, validate_spans
from annotation.models import Answer, Assignment, Member, State
from annotation.models.queries.leases import complete_lease
from annotation.models.queries.submissions import AssignedSentence, Submission, insert_answer
from annotation.models.sentences import UNDECIDED_STATES
from annotation.workflow.corpus import translation_checks
from annotation.workflow.corpus.transitions import add_answer, replace_answer
from annotation.workflow.first_pass import assignments, gold
from annotation.workflow.locks import lock_assigned_sentence, lock_rows, lock_worker

Status = Assignment.Status


class SubmissionResult(assignments.LeasedAssignments):
    """The worker's leased assignments after a submission, and whether it was accepted."""

    is_accepted: bool
    rejection_reason: str | None  # set if the answer was stored but not accepted


@transaction.atomic
def submit_answer(
    worker: Member,
    token: str,
    spans: list[Span],
    *,
    relations: list[Relation] | None = None,
    key: str | None = None,
    seconds: float | None = None,
    prefetch_count: int = 0,
    dismissed: Collection[str] = (),
) -> SubmissionResult:
    """Store the answer to assignment `token`, and lease up to `prefetch_count` assignments.

    Repeating an idempotency `key` or an identical answer changes nothing; a different answer is a
    correction. If the answer is accepted, the translation checks in `dismissed` are dismissed for
    all users. Raise NotFoundError if `token` is unknown, and InputError if the answer is invalid.
    """
    lock_worker(worker)
    sentence = lock_assigned_sentence(worker, token)
    if sentence is None:
        raise assignments.build_assignment_not_found_error(token)
    scheme = worker.project.scheme
    validated_spans = validate_spans(
        sentence.text, [span.strip_provenance() for span in spans], scheme.label_names
    )
    submission = Submission(validated_spans, None, key, seconds)
    if relations is not None:
        validated_relations = validate_submitted_relations(
            sentence.text, spans, relations, scheme.relation_names
        )
        submission = Submission(
            None if sentence.in_relation_pass else validated_spans,
            validated_relations,
            key,
            seconds,
        )
    elif (
        sentence.in_relation_pass
        and assignments.get_assignment(worker, token).status != Status.LAPSED
    ):
        raise InputError(
            f"Missing {format_parameter('relations')}: this assignment asks for relations. "
            "Send an empty list if there are none."
        )

    rejection_reason = None
    if worker.paused_at:
        rejection_reason = _submit_while_paused(worker, sentence, submission)
    elif sentence.is_gold:
        gold.grade_gold_answer(worker, token, *submission)
    elif complete_lease(worker, token):
        _accept_answer(worker, sentence, submission)
    else:
        rejection_reason = _submit_without_lease(worker, token, sentence, submission)
    if dismissed and not rejection_reason and not sentence.is_gold:
        _dismiss_checks(worker, sentence.pk, validated_spans, dismissed)
    return SubmissionResult(
        **asdict(assignments.lease_assignments(worker, prefetch_count)),
        is_accepted=not rejection_reason,
        rejection_reason=rejection_reason,
    )


def _dismiss_checks(
    worker: Member, sentence_id: int, spans: list[Span], keys: Collection[str]
) -> None:
    """Dismiss those of the translation checks `keys` that the answer's `spans` trigger."""
    sentence = worker.project.sentences.get(pk=sentence_id)
    triggered_keys = translation_checks.list_triggered_check_keys(
        worker.project, spans, sentence.links
    )
    dismissed_keys = set(sentence.dismissed or ())
    if new_keys := set(keys).intersection(triggered_keys) - dismissed_keys:
        sentence.dismissed = sorted(dismissed_keys | new_keys)
        if sentence.state == State.ANSWERED and sentence.batch_id is None:
            sentence.consensus = None  # the risk depends on the checks, so the job recomputes it
        sentence.save(update_fields=["dismissed", "consensus"])


def _submit_while_paused(worker: Member, sentence: AssignedSentence, submission: Submission) -> str:
    previous_answers = Answer.objects.filter(sentence=sentence.pk, worker=worker)
    if not sentence.is_gold and not any(map(submission.matches_answer, previous_answers)):
        insert_answer(worker, sentence, submission, current=False)
    return _("Your work is paused, so this answer does not count.")


def _submit_without_lease(
    worker: Member, token: str, sentence: AssignedSentence, submission: Submission
) -> str | None:
    """Handle a retry, a correction or a late answer. Return the rejection reason, if any."""
    previous_answers = list(
        Answer.objects.filter(sentence=sentence.pk, worker=worker).order_by("pk")
    )
    is_retry = submission.key is not None and any(
        answer.key == submission.key for answer in previous_answers
    )
    is_undecided = sentence.state in UNDECIDED_STATES
    is_decided = not is_undecided or (sentence.in_relation_pass and submission.spans is not None)
    is_duplicate = bool(previous_answers) and submission.matches_answer(previous_answers[-1])
    same_pass_answers = (
        answer
        for answer in previous_answers
        if (answer.spans is None) == (submission.spans is None)
    )
    current_answer = next((answer for answer in same_pass_answers if answer.current), None)
    if current_answer and (
        submission.matches_answer(current_answer) or (is_retry and not is_decided)
    ):
        return None

    if is_decided:
        rejection_reason = _("A manager has already approved or excluded this sentence.")
    elif current_answer:
        Answer.objects.filter(pk=current_answer.pk).update(current=False)
        insert_answer(worker, sentence, submission, current=True)
        replace_answer(sentence)
        return None
    elif not (is_retry or is_duplicate) and _reclaim_assignment(worker, token, sentence):
        _accept_answer(worker, sentence, submission)
        return None
    else:
        rejection_reason = _("This sentence has been handed out again since you received it.")
    if not (is_retry or is_duplicate):
        insert_answer(worker, sentence, submission, current=False)
    return rejection_reason


def _reclaim_assignment(worker: Member, token: str, sentence: AssignedSentence) -> bool:
    """Reclaim an expired lease for a late answer. Return False if another worker has it."""
    sentence_assignments = Assignment.objects.filter(sentence=sentence.pk)
    newer_leases = sentence_assignments.filter(worker=worker, status=Status.LEASED)
    if not newer_leases.update(status=Status.LAPSED):
        open_assignment = lock_rows(
            sentence_assignments.filter(status=Status.OPEN), skip_locked=True, exclusive=True
        ).first()
        if open_assignment is None:
            return False
        open_assignment.delete()
    sentence_assignments.filter(worker=worker, token=token).update(status=Status.ANSWERED)
    return True


def _accept_answer(worker: Member, sentence: AssignedSentence, submission: Submission) -> None:
    insert_answer(worker, sentence, submission, current=True)
    add_answer(sentence)
    worker.answer_count += 1
