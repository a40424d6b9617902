"""The DIFF queue, and the resolution of its occurrences by rulings."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
from django.db import transaction
from django.db.models import Count, QuerySet, Window
from django.db.models.functions import RowNumber

from annotation.models import Member, Mention, Project, Ruling
from annotation.workflow.corpus import rulings
from annotation.workflow.corpus.effective_spans import fetch_current_answers
from annotation.workflow.locks import lock_project
from annotation.workflow.second_pass import bulk_edits, occurrences
from annotation.workflow.second_pass.occurrences import Occurrence

PAGE_SIZE = 20
MAX_PAGE_NUMBER = 1_000_000
MAX_EXAMPLES = 3
MAX_EXAMPLES_WITH_RULING = 20  # the preview for applying the ruling in one action


class DiffGroup(msgspec.Struct):
    """The DIFFs that have the same string and reason."""

    text: str
    reason: str
    count: int
    ruling: rulings.RulingSummary | None
    examples: list[Occurrence]


class DiffQueue(msgspec.Struct):
    """One page of DIFF groups, with the project's totals."""

    open_count: int
    kept_count: int
    groups: list[DiffGroup]
    next_page: int | None


class RulingPreview(msgspec.Struct):
    """One page of the occurrences that a ruling on `text` could change."""

    text: str
    ruling: rulings.RulingSummary | None
    open_occurrences: list[Occurrence]
    kept_occurrences: list[Occurrence]
    resolved_occurrences: list[Occurrence]  # by the active ruling, and unchanged since
    next_after: int | None


def list_diff_mentions(project: Project) -> QuerySet[Mention]:
    """Return the mentions that are flagged as DIFF, open or kept."""
    return project.mentions.filter(diff__isnull=False)


def build_diff_queue(project: Project, *, kept: bool = False, page: int = 1) -> DiffQueue:
    """Return a page of the open or `kept` DIFFs by string and reason, most frequent first."""
    totals = dict(list_diff_mentions(project).values_list("kept").annotate(Count("pk")))
    diff_mentions = list_diff_mentions(project).filter(kept=kept)
    group_counts = diff_mentions.values_list("text", "diff").annotate(count=Count("pk"))
    offset = (page - 1) * PAGE_SIZE
    rows = list(group_counts.order_by("-count", "text", "diff")[offset : offset + PAGE_SIZE + 1])
    page_rows = rows[:PAGE_SIZE]
    texts = {text for text, _, _ in page_rows}
    rulings_by_text = {
        ruling.text: ruling
        for ruling in rulings.list_active_rulings(project).filter(text__in=texts)
    }

    row_number = Window(RowNumber(), partition_by=["text", "diff"], order_by="sentence_id")
    numbered_mentions = diff_mentions.filter(text__in=texts).annotate(row_number=row_number)
    example_mentions = numbered_mentions.filter(row_number__lte=MAX_EXAMPLES_WITH_RULING)
    examples = defaultdict(list)
    for occurrence in occurrences.list_occurrences(project, example_mentions):
        mention_text = occurrences.normalize_mention_text(occurrence.text)
        examples[mention_text, occurrence.diff].append(occurrence)
    groups = [
        DiffGroup(
            text,
            reason,
            count,
            rulings.summarize_ruling(rulings_by_text[text]) if text in rulings_by_text else None,
            examples[text, reason][
                : MAX_EXAMPLES_WITH_RULING if text in rulings_by_text and not kept else MAX_EXAMPLES
            ],
        )
        for text, reason, count in page_rows
    ]
    has_next_page = len(rows) > PAGE_SIZE
    return DiffQueue(
        totals.get(False, 0), totals.get(True, 0), groups, page + 1 if has_next_page else None
    )


def preview_ruling(project: Project, *, text: str, after: int = 0) -> RulingPreview:
    """Return a page of the occurrences that a ruling on `text` could change.

    The page starts after the sentence id `after`.
    """
    text, page_size = occurrences.normalize_mention_text(text), occurrences.PAGE_SIZE
    ruling = rulings.list_active_rulings(project).filter(text=text).first()
    diff_page = occurrences.paginate_occurrences(
        project, list_diff_mentions(project).filter(text=text), after, page_size
    )
    resolved_page = (
        _list_resolved_occurrences(project, ruling, after)
        if ruling
        else occurrences.OccurrencePage([], None)
    )
    next_after = min(filter(None, [diff_page.next_after, resolved_page.next_after]), default=None)
    unresolved_occurrences, resolved_occurrences = (
        [
            occurrence
            for occurrence in page.occurrences
            if next_after is None or occurrence.sentence_id <= next_after
        ]
        for page in (diff_page, resolved_page)
    )
    return RulingPreview(
        text=text,
        ruling=rulings.summarize_ruling(ruling) if ruling else None,
        open_occurrences=[
            occurrence for occurrence in unresolved_occurrences if not occurrence.kept
        ],
        kept_occurrences=[occurrence for occurrence in unresolved_occurrences if occurrence.kept],
        resolved_occurrences=resolved_occurrences,
        next_after=next_after,
    )


@transaction.atomic
def save_and_apply_ruling(
    manager: Member,
    *,
    text: str,
    decision: str,
    label: str | None = None,
    note: str = "",
    cases: Sequence[bulk_edits.OccurrenceReference] = (),
) -> bulk_edits.BulkEditResult:
    """Create or update the ruling on `text`, and apply it to the occurrences in `cases`.

    Raise InputError if `text`, the decision, `note` or an occurrence is invalid.
    """
    text = occurrences.normalize_mention_text(text)
    bulk_edits.validate_decision(lock_project(manager.project), decision, label)
    ruling = rulings.upsert_ruling(manager, text=text, decision=decision, label=label, note=note)
    return bulk_edits.apply_bulk_edit(
        manager, text=text, decision=decision, label=label, cases=cases, ruling=ruling
    )


@transaction.atomic
def apply_ruling(
    manager: Member,
    ruling: Ruling,
    *,
    decision: str,
    label: str | None,
    cases: Sequence[bulk_edits.OccurrenceReference],
) -> bulk_edits.BulkEditResult:
    """Apply an existing `ruling` to the occurrences in `cases`.

    Raise ConflictError if the ruling no longer has the `decision` and `label` that the manager saw.
    """
    rulings.require_unchanged_ruling(lock_project(manager.project), ruling, decision, label)
    return bulk_edits.apply_bulk_edit(
        manager, text=ruling.text, decision=decision, label=label, cases=cases, ruling=ruling
    )


@transaction.atomic
def undo_ruling(manager: Member, ruling: Ruling) -> bulk_edits.BulkEditResult:
    """Withdraw `ruling`, and undo its bulk edits, newest first."""
    rulings.withdraw_ruling(ruling)
    active_edits = ruling.bulk_edits.filter(undone_at=None).order_by("-pk")
    results = [bulk_edits.undo_bulk_edit(manager, bulk_edit) for bulk_edit in active_edits]
    skipped_ids = {sentence_id for result in results for sentence_id in result.skipped_ids}
    return bulk_edits.BulkEditResult(
        None, sum(result.changed_count for result in results), sorted(skipped_ids)
    )


def _list_resolved_occurrences(
    project: Project, ruling: Ruling, after_id: int
) -> occurrences.OccurrencePage:
    page_size = occurrences.PAGE_SIZE
    entries = (
        bulk_edits.list_ruling_entries(ruling)
        .filter(sentence_id__gt=after_id)
        .order_by("sentence_id")
    )
    sentence_ids = list(entries.values_list("sentence_id", flat=True).distinct()[: page_size + 1])
    labels_after_edit = {  # a later bulk edit overrides an earlier one
        (entry.sentence_id, offsets): next(
            (span.label for span in entry.new_spans if span.offsets == offsets), None
        )
        for entry in entries.filter(sentence_id__in=sentence_ids[:page_size]).order_by("pk")
        for offsets in bulk_edits.compute_changed_offsets(entry)
    }
    sentences = project.sentences.filter_annotated().in_bulk(sentence_ids[:page_size])
    answers = fetch_current_answers(list(sentences.values()))
    candidates = (
        (occurrences.build_occurrence(project, sentences[pk], offsets, answers[pk]), label)
        for (pk, offsets), label in sorted(labels_after_edit.items())
        if pk in sentences
    )
    unchanged_occurrences = [
        occurrence
        for occurrence, label in candidates
        if occurrence.label == label and not occurrence.diff
    ]
    return occurrences.OccurrencePage(
        unchanged_occurrences,
        sentence_ids[page_size - 1] if len(sentence_ids) > page_size else None,
    )
