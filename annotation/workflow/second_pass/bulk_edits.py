"""Applies one decision to many occurrences of a string, and undoes it.

Rulings and the consistency view both use this module. Only the listed occurrences change, and only
in sentences that are still at the previewed version. A bulk edit does not verify the rest of a
sentence, so it neither approves it nor marks it as reviewed.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Annotated

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.core.errors import ConflictError, InputError, NotFoundError, format_parameter
from annotation.core.spans import Span, validate_spans
from annotation.models import (
    BulkEdit,
    BulkEditEntry,
    Decision,
    Event,
    Member,
    Project,
    Ruling,
    Sentence,
    State,
)
from annotation.workflow.corpus import mentions, rulings
from annotation.workflow.corpus.effective_spans import (
    compute_effective_spans,
    fetch_current_answers,
)
from annotation.workflow.locks import lock_project, lock_rows
from annotation.workflow.second_pass import consistency, occurrences
from annotation.workflow.second_pass.actions import lock_sentences, save_sentence_changes

MAX_OCCURRENCES = 5000
_DEFAULT_DIFF_REASON = "ambiguous"

_NonNegativeInt64 = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]


class OccurrenceReference(msgspec.Struct, frozen=True):
    """The offsets of an occurrence, and the sentence version that the manager saw."""

    sentence_id: _NonNegativeInt64
    version: _NonNegativeInt64
    start: _NonNegativeInt64
    end: _NonNegativeInt64


class BulkEditResult(msgspec.Struct):
    """The result of applying or undoing a bulk edit."""

    bulk_edit_id: int | None  # None if nothing changed
    changed_count: int  # occurrences
    skipped_ids: list[int]  # sentences that were skipped because they have changed


def get_bulk_edit(project: Project, bulk_edit_id: int) -> BulkEdit:
    """Return the project's bulk edit `bulk_edit_id`, or raise NotFoundError."""
    if bulk_edit := project.bulk_edits.filter(pk=bulk_edit_id).first():
        return bulk_edit
    raise NotFoundError(f"{project} has no bulk edit {bulk_edit_id}.")


def list_bulk_edits(project: Project) -> QuerySet[BulkEdit]:
    """Return the bulk edits of `project`, newest first."""
    return project.bulk_edits.select_related("manager").order_by("-pk")


def find_latest_bulk_edit(project: Project, text: str) -> BulkEdit | None:
    """Return the newest bulk edit of the string `text` that is not undone, or None."""
    return list_bulk_edits(project).filter(text=text, undone_at=None).first()


def format_decision(edit_or_ruling: BulkEdit | Ruling | rulings.RulingSummary) -> str:
    """Return the label of `edit_or_ruling`, or else the display name of its decision."""
    return edit_or_ruling.label or Decision(edit_or_ruling.decision).label


def validate_decision(project: Project, decision: str, label: str | None) -> None:
    """Raise InputError unless `label` is in the scheme and is set only for Decision.LABEL.

    Decision.LABEL requires a label.
    """
    if (decision == Decision.LABEL) != bool(label):
        raise InputError(
            f"The {format_parameter('label')} is required with the decision label and not allowed "
            f"with any other: found decision {decision} and label {label or 'none'}."
        )
    if label and label not in project.scheme.label_names:
        raise InputError(f"{project} has no label {label}.")


@transaction.atomic
def apply_bulk_edit(
    manager: Member,
    *,
    text: str,
    decision: str,
    label: str | None = None,
    cases: Sequence[OccurrenceReference],
    ruling: Ruling | None = None,
) -> BulkEditResult:
    """Apply `decision` to the occurrences of `text` in `cases`.

    Sentences whose version has changed are skipped. Raise InputError if the decision or an
    occurrence is invalid, or if there are more than MAX_OCCURRENCES.
    """
    project, text = lock_project(manager.project), occurrences.normalize_mention_text(text)
    validate_decision(project, decision, label)
    if len(cases) > MAX_OCCURRENCES:
        raise InputError(
            f"Invalid {format_parameter('cases')}: expected at most {MAX_OCCURRENCES:,} "
            f"occurrences, found {len(cases):,}."
        )
    references_by_sentence = defaultdict(list)
    for reference in dict.fromkeys(cases):
        references_by_sentence[reference.sentence_id].append(reference)
    sentences = [
        sentence
        for sentence in _lock_annotated_sentences(manager, references_by_sentence)
        if all(
            reference.version == sentence.version
            for reference in references_by_sentence[sentence.pk]
        )
    ]
    skipped_ids = sorted(set(references_by_sentence) - {sentence.pk for sentence in sentences})

    bulk_edit = BulkEdit(
        project=project, ruling=ruling, text=text, decision=decision, label=label, manager=manager
    )
    answers = fetch_current_answers(sentences)
    previous_diffs = _collect_previous_diffs(bulk_edit, sentences)
    entries = []
    for sentence in sentences:
        old_spans = compute_effective_spans(sentence, answers[sentence.pk])
        new_spans = _compute_edited_spans(
            bulk_edit,
            sentence,
            old_spans,
            references_by_sentence[sentence.pk],
            previous_diffs[sentence.pk],
        )
        entry = BulkEditEntry(
            bulk_edit=bulk_edit, sentence=sentence, old_spans=old_spans, new_spans=new_spans
        )
        if changed_offsets := compute_changed_offsets(entry):
            bulk_edit.occurrence_count += len(changed_offsets)
            entry.was_consensus = sentence.spans is None
            entries.append(entry)
            sentence.spans = new_spans
    if entries:
        bulk_edit.save()
        BulkEditEntry.objects.bulk_create(entries)
        comment = f"{'Ruling' if ruling else 'Bulk fix'} on “{text}”: {format_decision(bulk_edit)}"
        save_sentence_changes(
            manager, [entry.sentence for entry in entries], Event.Kind.CORRECTED, comment
        )
        consistency.update_inconsistency_counts(
            project, text, untagged_delta=sum(map(_count_removed_spans, entries))
        )
    return BulkEditResult(bulk_edit.pk, bulk_edit.occurrence_count, skipped_ids)


@transaction.atomic
def undo_bulk_edit(manager: Member, bulk_edit: BulkEdit) -> BulkEditResult:
    """Revert `bulk_edit` in each sentence where the edited spans have not changed since.

    Raise ConflictError if it is already undone.
    """
    project = lock_project(manager.project)
    active_edit = project.bulk_edits.filter(pk=bulk_edit.pk, undone_at=None)
    if not active_edit.update(undone_at=timezone.now()):
        raise ConflictError(f"The bulk edit of “{bulk_edit.text}” is already undone.")
    entries_by_sentence = {entry.sentence_id: entry for entry in bulk_edit.entries.all()}
    sentences = _lock_annotated_sentences(manager, entries_by_sentence)
    send_back_events = Event.objects.filter(
        sentence__in=sentences, kind=Event.Kind.SENT_BACK, created_at__gte=bulk_edit.created_at
    )
    sent_back_ids = set(send_back_events.values_list("sentence_id", flat=True))
    restored_sentences = [
        sentence
        for sentence in sentences
        if sentence.pk not in sent_back_ids
        and _restore_spans(project, sentence, entries_by_sentence[sentence.pk])
    ]
    undone_entries = [entries_by_sentence.pop(sentence.pk) for sentence in restored_sentences]
    save_sentence_changes(
        manager, restored_sentences, Event.Kind.CORRECTED, f"Undid the change to “{bulk_edit.text}”"
    )
    consistency.update_inconsistency_counts(
        project, bulk_edit.text, untagged_delta=-sum(map(_count_removed_spans, undone_entries))
    )
    changed_count = sum(len(compute_changed_offsets(entry)) for entry in undone_entries)
    return BulkEditResult(bulk_edit.pk, changed_count, sorted(entries_by_sentence))


def list_ruling_entries(ruling: Ruling) -> QuerySet[BulkEditEntry]:
    """Return the entries of the bulk edits of `ruling` that are not undone."""
    return BulkEditEntry.objects.filter(bulk_edit__ruling=ruling, bulk_edit__undone_at=None)


def compute_changed_offsets(entry: BulkEditEntry) -> set[tuple[int, int]]:
    """Return the (start, end) of each span that `entry` added, removed or changed."""
    return {span.offsets for span in set(entry.old_spans) ^ set(entry.new_spans)}


def _collect_previous_diffs(
    bulk_edit: BulkEdit, sentences: list[Sentence]
) -> defaultdict[int, list[Span]]:
    """Return the spans from before the ruling's earlier edits, by sentence id.

    A ruling that is changed to "keep as DIFF" restores the DIFFs that it had removed.
    """
    spans_by_sentence: defaultdict[int, list[Span]] = defaultdict(list)
    if bulk_edit.ruling and bulk_edit.decision == Decision.KEEP:
        for entry in list_ruling_entries(bulk_edit.ruling).filter(sentence__in=sentences):
            spans_by_sentence[entry.sentence_id] += entry.old_spans
    return spans_by_sentence


def _lock_annotated_sentences(manager: Member, sentence_ids: Iterable[int]) -> list[Sentence]:
    """Lock and return the answered or approved sentences in `sentence_ids`, at any version."""
    locked_sentences = lock_rows(
        manager.project.sentences.filter_annotated().filter(pk__in=sentence_ids)
    )
    return lock_sentences(manager, dict(locked_sentences.values_list("pk", "version")))


def _compute_edited_spans(
    bulk_edit: BulkEdit,
    sentence: Sentence,
    spans: list[Span],
    references: list[OccurrenceReference],
    previous_diffs: list[Span],
) -> list[Span]:
    spans_by_offsets = {span.offsets: span for span in spans}
    for reference in references:
        new_span = Span(reference.start, reference.end, bulk_edit.label)
        if (
            new_span.end > len(sentence.text)
            or mentions.extract_mention_text(sentence.text, new_span) != bulk_edit.text
        ):
            raise InputError(
                f"Sentence {sentence.pk} does not contain “{bulk_edit.text}” "
                f"at offsets [{new_span.start},{new_span.end})."
            )
        old_span = spans_by_offsets.pop(new_span.offsets, None)
        if bulk_edit.decision == Decision.LABEL:
            spans_by_offsets[new_span.offsets] = new_span
        elif bulk_edit.decision == Decision.KEEP:
            matching_diffs = (
                span
                for span in [old_span, *previous_diffs]
                if span and span.diff and span.offsets == new_span.offsets
            )
            diff_span = next(matching_diffs, Span(*new_span.offsets, None, _DEFAULT_DIFF_REASON))
            spans_by_offsets[new_span.offsets] = diff_span.strip_provenance(kept=True)
    try:
        return validate_spans(sentence.text, spans_by_offsets.values())
    except InputError as error:
        raise InputError(f"In sentence {sentence.pk}, {error}.") from None


def _restore_spans(project: Project, sentence: Sentence, entry: BulkEditEntry) -> bool:
    """Revert `entry` in `sentence` without saving. Return False if it cannot be reverted."""
    edited_ranges = [Span(*offsets, None) for offsets in compute_changed_offsets(entry)]

    def filter_overlapping(spans: Iterable[Span]) -> set[Span]:
        return {span for span in spans if any(map(span.overlaps, edited_ranges))}

    edited_spans = filter_overlapping(entry.new_spans)
    if sentence.spans is None or filter_overlapping(sentence.spans) != edited_spans:
        return False
    restored_spans = filter_overlapping(entry.old_spans)
    if any(span.label and span.label not in project.scheme.label_names for span in restored_spans):
        return False
    spans = validate_spans(sentence.text, (set(sentence.spans) - edited_spans) | restored_spans)
    should_follow_consensus = (
        entry.was_consensus and sentence.state == State.ANSWERED and spans == sentence.consensus
    )
    sentence.spans = None if should_follow_consensus else spans
    return True


def _count_removed_spans(entry: BulkEditEntry) -> int:
    return len(entry.old_spans) - len(entry.new_spans)
