"""Manager actions on sentences: verify, correct, approve, reopen, send back, exclude.

Each action takes the version of each sentence that the manager saw, and locks the sentences. It
raises NotFoundError if one does not exist, and ConflictError if one has another version or is in
a state that the action does not apply to.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from annotation.core.errors import ConflictError, InputError, NotFoundError, format_parameter
from annotation.core.relations import Relation, remap_relations, validate_submitted_relations
from annotation.core.spans import Span, validate_spans
from annotation.db.bulk import update_rows
from annotation.models import Answer, Assignment, BatchEntry, Event, Member, Sentence, State
from annotation.models.assignments import CURRENT_PASS_ANSWERS
from annotation.models.sentences import ANNOTATED_STATES
from annotation.workflow.corpus import mentions
from annotation.workflow.corpus.batch_statistics import update_batch_statuses
from annotation.workflow.corpus.effective_spans import (
    compute_effective_relations,
    compute_effective_spans,
    fetch_current_answers,
)
from annotation.workflow.corpus.transitions import change_state, increment_version
from annotation.workflow.first_pass import queue
from annotation.workflow.locks import lock_rows

# Long enough for a weekend. After expiry, another worker gets the sentence and comment.
SENT_BACK_LEASE_DURATION = timedelta(days=3)

_MAX_REPORTED_CONFLICTS = 10
_SAMPLE_APPROVAL_COMMENT = "With its batch, by sample. No manager saw it."
_SAVED_FIELDS = (
    *("state", "spans", "relations", "in_relation_pass", "relation_model_number"),
    *("version", "checked_version", "is_reviewed", "gold"),
)

SentenceVersions = Mapping[int, int]  # Sentence id to expected version.


@transaction.atomic
def verify_sentences(manager: Member, versions: SentenceVersions) -> None:
    """Mark answered sentences as verified at their current version.

    A later change by a worker invalidates the verification.
    """
    for sentence in lock_sentences(manager, versions):
        _require_state(sentence, "checked", State.ANSWERED)
    Sentence.objects.filter(pk__in=versions).update(checked_version=F("version"))


@transaction.atomic
def correct_sentence(
    manager: Member,
    sentence_id: int,
    version: int,
    spans: list[Span],
    relations: list[Relation] | None = None,
) -> None:
    """Replace the spans of an answered or approved sentence, and mark it as verified.

    If `relations` is None, the existing relations are remapped to the new spans. Raise InputError
    if a span or relation is invalid.
    """
    [sentence] = lock_sentences(manager, {sentence_id: version})
    _require_state(sentence, "corrected", *ANNOTATED_STATES)
    scheme = manager.project.scheme
    answers = fetch_current_answers([sentence])[sentence.pk]
    old_spans = compute_effective_spans(sentence, answers)
    old_relations = compute_effective_relations(sentence, answers)
    submitted_spans = [span.strip_provenance(kept=span.kept) for span in spans]
    sentence.spans = validate_spans(sentence.text, submitted_spans, scheme.label_names)
    if relations is not None:
        relation_names = scheme.relation_names
        sentence.relations = validate_submitted_relations(
            sentence.text, spans, relations, relation_names, can_keep_diff=True
        )
    elif old_relations is not None:
        # Keep relations that lose an endpoint, so that restoring the span restores them.
        detached_relations = [
            relation
            for relation in old_relations
            if not remap_relations([relation], old_spans, sentence.spans)
        ]
        sentence.relations = [
            *remap_relations(old_relations, old_spans, sentence.spans),
            *detached_relations,
        ]
    sentence.checked_version, sentence.is_reviewed = version, True
    save_sentence_changes(manager, [sentence], Event.Kind.CORRECTED)


@transaction.atomic
def approve_sentences(
    manager: Member, versions: SentenceVersions, *, all_reviewed: bool = True
) -> None:
    """Approve answered sentences with their effective spans and relations.

    Unless `all_reviewed`, only verified sentences are marked as reviewed.
    """
    sentences = lock_sentences(manager, versions)
    answers = fetch_current_answers(sentences)
    for sentence in sentences:
        _require_state(sentence, "approved", State.ANSWERED)
        sentence.is_reviewed = all_reviewed or sentence.is_checked
        sentence.relations = compute_effective_relations(sentence, answers[sentence.pk])
        sentence.spans = compute_effective_spans(sentence, answers[sentence.pk])
        change_state(sentence, State.APPROVED)
    save_sentence_changes(manager, sentences, Event.Kind.APPROVED)


@transaction.atomic
def reopen_sentences(
    manager: Member, versions: SentenceVersions, *, keep_batch: bool = False
) -> None:
    """Undo the approval of sentences. Unless `keep_batch`, they join a later batch."""
    sentences = lock_sentences(manager, versions)
    for sentence in sentences:
        _require_state(sentence, "reopened", State.APPROVED)
        sentence.checked_version = sentence.version if sentence.is_reviewed else None
        change_state(sentence, State.ANSWERED)
    save_sentence_changes(manager, sentences, Event.Kind.REOPENED, leave_batch=not keep_batch)


@transaction.atomic
def send_back_sentences(manager: Member, versions: SentenceVersions, comment: str) -> None:
    """Reassign answered sentences to the same workers with `comment`.

    Earlier answers remain in the history but are no longer current. Raise InputError if `comment`
    is blank.
    """
    if not comment.strip():
        raise InputError(
            f"The {format_parameter('comment')} is blank. Describe what the worker should change."
        )
    sentences = lock_sentences(manager, versions)
    answers = fetch_current_answers(sentences)
    new_leases, open_requests = [], []
    for sentence in sentences:
        _require_state(sentence, "sent back", State.ANSWERED)
        workers = [answer.worker for answer in answers[sentence.pk]]
        available_workers = [worker for worker in workers if worker.user_id and not worker.removed]
        if not workers:  # It was loaded as approved.
            sentence.suggestions = sentence.spans
            sentence.suggested_relations = sentence.relations
        sentence.pending_answer_count = max(
            1, min(len(workers), manager.project.required_answer_count), len(available_workers)
        )
        change_state(sentence, State.READY)
        sentence.queued = True
        sentence.spans = sentence.spans if sentence.in_relation_pass else None
        sentence.relations = None
        new_leases += [
            _build_sent_back_assignment(sentence, worker, comment) for worker in available_workers
        ]
        open_requests += [queue.AssignmentRequest(sentence.pk, comment)] * (
            sentence.pending_answer_count - len(available_workers)
        )

    # Relation-pass answers depend on the entities.
    is_invalidated = CURRENT_PASS_ANSWERS | Q(spans=None)
    Answer.objects.filter(is_invalidated, sentence__in=sentences).update(current=False)
    answered_assignments = Assignment.objects.filter(
        sentence__in=sentences, status=Assignment.Status.ANSWERED
    )
    answered_assignments.update(status=Assignment.Status.LAPSED)
    Assignment.objects.bulk_create(new_leases)
    entries = BatchEntry.objects.filter(sentence__in=sentences, batch=F("sentence__batch"))
    entries.update(sent_back=BatchEntry.SentBack.ALONE)
    update_rows(
        Sentence,
        ["suggestions", "suggested_relations", "pending_answer_count", "queued"],
        sentences,
    )
    save_sentence_changes(manager, sentences, Event.Kind.SENT_BACK, comment, leave_batch=True)
    queue.enqueue_assignments(manager.project, open_requests)


@transaction.atomic
def exclude_sentences(manager: Member, versions: SentenceVersions, comment: str = "") -> None:
    """Exclude sentences from the queue and from every export until they are restored."""
    sentences = lock_sentences(manager, versions)
    for sentence in sentences:
        if sentence.in_relation_pass:  # Once restored, it only needs to be approved again.
            sentence.pending_answer_count = 0
        change_state(sentence, State.EXCLUDED)
    update_rows(Sentence, ["pending_answer_count"], sentences)
    queue.cancel_assignments(versions)
    save_sentence_changes(manager, sentences, Event.Kind.EXCLUDED, comment, leave_batch=True)


@transaction.atomic
def restore_sentences(manager: Member, versions: SentenceVersions) -> None:
    """Return excluded sentences to their previous state; approved ones become answered."""
    sentences = lock_sentences(manager, versions)
    for sentence in sentences:
        _require_state(sentence, "restored", State.EXCLUDED)
        change_state(sentence, _infer_state_before_exclusion(sentence))
    save_sentence_changes(manager, sentences, Event.Kind.RESTORED)
    queue.enqueue_assignments(
        manager.project,
        [
            queue.AssignmentRequest(sentence.pk)
            for sentence in sentences
            for _ in range(sentence.pending_answer_count)
        ],
    )


@transaction.atomic
def mark_as_gold(manager: Member, versions: SentenceVersions) -> None:
    """Use approved sentences to test workers. Raise ConflictError if one has a DIFF."""
    sentences = lock_sentences(manager, versions)
    for sentence in sentences:
        _require_state(sentence, "made gold", State.APPROVED)
        if sentence.has_diff:
            raise ConflictError(
                f"Sentence {sentence.pk} cannot be gold: it has a DIFF. Resolve it first."
            )
        sentence.gold = sentence.is_reviewed = True
    save_sentence_changes(manager, sentences, Event.Kind.MADE_GOLD)


@transaction.atomic
def retire_gold(manager: Member, versions: SentenceVersions) -> None:
    """Stop using sentences to test workers. They remain approved."""
    sentences = lock_sentences(manager, versions)
    for sentence in sentences:
        sentence.gold = False
    save_sentence_changes(manager, sentences, Event.Kind.RETIRED_GOLD)


def _infer_state_before_exclusion(sentence: Sentence) -> State:
    if sentence.pending_answer_count:
        return State.READY
    if sentence.queued or sentence.spans is not None or sentence.answers.exists():
        return State.ANSWERED
    return State.NEW if sentence.suggestions is None else State.READY


def _build_sent_back_assignment(sentence: Sentence, worker: Member, comment: str) -> Assignment:
    return Assignment(
        project_id=sentence.project_id,
        sentence=sentence,
        worker=worker,
        status=Assignment.Status.LEASED,
        token=queue.generate_assignment_token(),
        expires_at=timezone.now() + SENT_BACK_LEASE_DURATION,
        comment=comment,
    )


def lock_sentences(manager: Member, versions: SentenceVersions) -> list[Sentence]:
    """Lock and return the sentences in `versions`, in primary key order.

    Raise NotFoundError if one does not exist, and ConflictError if a version differs.
    """
    sentences = list(lock_rows(manager.project.sentences.filter(pk__in=versions)))
    if missing_ids := set(versions) - {sentence.pk for sentence in sentences}:
        raise NotFoundError(f"{manager.project} has no sentence {min(missing_ids)}.")
    require_current_versions(sentences, versions)
    return sentences


def require_current_versions(sentences: Iterable[Sentence], versions: SentenceVersions) -> None:
    """Raise ConflictError unless `versions` has the current version of each of `sentences`.

    The caller must hold the Sentence row locks.
    """
    conflicts = [
        f"sentence {sentence.pk}: expected version {versions.get(sentence.pk, 'none')}, "
        f"found {sentence.version}"
        for sentence in sentences
        if versions.get(sentence.pk) != sentence.version
    ]
    if conflicts:
        raise ConflictError(
            f"Version conflict on {'; '.join(conflicts[:_MAX_REPORTED_CONFLICTS])}. "
            f"Reload the {'sentence' if len(conflicts) == 1 else 'sentences'} and retry."
        )


def _require_state(sentence: Sentence, action: str, *expected_states: State) -> None:
    if sentence.state not in expected_states:
        raise ConflictError(
            f"Sentence {sentence.pk} cannot be {action}: "
            f"expected state {' or '.join(expected_states)}, found {sentence.state}."
        )


def save_sentence_changes(
    manager: Member,
    sentences: Sequence[Sentence],
    kind: Event.Kind,
    comment: str = "",
    *,
    leave_batch: bool = False,
) -> None:
    """Save `sentences` with a new version, log events, and update mentions and batches.

    The caller must hold the Sentence row locks.
    """
    sentence_ids = [sentence.pk for sentence in sentences]
    for sentence in sentences:
        is_still_verified = sentence.is_annotated and sentence.checked_version == sentence.version
        increment_version(sentence)
        sentence.checked_version = sentence.version if is_still_verified else None
        sentence.relation_model_number = 0  # The spans may have changed.
        if sentence.state != State.APPROVED and not sentence.in_relation_pass:
            sentence.is_reviewed = None
        sentence.gold &= sentence.state == State.APPROVED and not sentence.has_diff
    update_rows(Sentence, _SAVED_FIELDS, sentences)
    if leave_batch:
        Sentence.objects.filter(pk__in=sentence_ids).update(batch=None)

    should_record_spans = kind in (Event.Kind.CORRECTED, Event.Kind.APPROVED)
    Event.objects.bulk_create(
        Event(
            sentence=sentence,
            actor=manager,
            kind=kind,
            comment=_SAMPLE_APPROVAL_COMMENT
            if kind == Event.Kind.APPROVED and sentence.is_reviewed is False
            else comment,
            spans=sentence.spans if should_record_spans else None,
            relations=sentence.relations if should_record_spans else None,
        )
        for sentence in sentences
    )
    mentions.rebuild_mentions(manager.project, sentences)
    update_batch_statuses({sentence.batch_id for sentence in sentences if sentence.batch_id})
