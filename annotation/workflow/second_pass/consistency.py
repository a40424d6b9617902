"""Finds strings that are labelled inconsistently.

Finding untagged occurrences requires a scan of every sentence, so a job computes the list. The
occurrences of a single string are always queried on demand.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import batched, islice
from math import inf
from typing import Any, NamedTuple

import msgspec
from django.db import transaction
from django.db.models import Count, QuerySet

from annotation.core.counters import format_count
from annotation.core.text.matching import (
    Offsets,
    StringMatcher,
    filter_token_aligned,
    find_untagged_occurrences,
    is_whitespace_delimited,
)
from annotation.core.text.tokenization import get_default_token_unit, tokenize_texts
from annotation.db.chunks import iter_chunks
from annotation.db.text_search import build_text_filter
from annotation.models import Inconsistency, Job, Member, Mention, Project, Sentence
from annotation.models.sentences import EFFECTIVE_SPANS
from annotation.workflow.corpus.effective_spans import fetch_current_answers
from annotation.workflow.jobs import lifecycle
from annotation.workflow.jobs.runner import JobResult, Run
from annotation.workflow.locks import lock_project
from annotation.workflow.second_pass import occurrences
from annotation.workflow.second_pass.occurrences import Occurrence

MAX_CHECKED_STRINGS = 200_000  # only the most frequent are checked, to bound memory use
MAX_INCONSISTENCIES = 10_000
GROUP_PREVIEW_SIZE = 50  # sentences per group when all groups of a string are displayed
# Labels contain no spaces, so these names cannot collide with one.
UNTAGGED_GROUP, DIFF_GROUP = "not tagged", "flagged DIFF"

_SENTENCE_BATCH_SIZE = 1000
# Limits per page of untagged occurrences.
_MAX_SCANNED_SENTENCES, _MAX_TOKENIZED_SENTENCES = 50_000, 1000


class _CandidateRow(NamedTuple):
    """A sentence with the offsets of its possible untagged occurrences."""

    sentence_id: int
    text: str
    language: str | None
    offsets: list[Offsets]


class OccurrenceGroup(msgspec.Struct):
    """A page of the occurrences of a string that are annotated in the same way."""

    name: str  # a label, "flagged DIFF" or "not tagged"
    count: int | None  # None if the scan was incomplete
    occurrences: list[Occurrence]
    next_after: int | None


class Concordance(msgspec.Struct):
    """The occurrences of `text`, grouped by annotation."""

    text: str
    groups: list[OccurrenceGroup]


def list_inconsistencies(project: Project) -> QuerySet[Inconsistency]:
    """Return the stored inconsistencies, by descending `affected_count`."""
    return project.inconsistencies.filter(affected_count__gt=0).order_by("-affected_count", "pk")


def find_latest_consistency_job(project: Project) -> Job | None:
    """Return the newest consistency job of `project`, or None."""
    return project.jobs.filter(kind=Job.Kind.CONSISTENCY).order_by("pk").last()


@transaction.atomic
def create_consistency_job(project: Project, *, actor: Member | None = None) -> Job:
    """Create a job that checks the whole project, or return the active one."""
    latest_job = find_latest_consistency_job(lock_project(project))
    if latest_job and latest_job.is_active:
        return latest_job
    return lifecycle.create_job(project, Job.Kind.CONSISTENCY, actor=actor)


def run_consistency_job(run: Run) -> JobResult:
    """Find and store the inconsistencies of the job's project."""
    project = run.project
    run.start_phase("Reading the sentences", _list_annotated_sentences(project).count())
    inconsistencies = find_inconsistencies(project, run.advance)
    with run.commit():
        store_inconsistencies(project, inconsistencies)
    return JobResult(
        f"Found {format_count(len(inconsistencies), 'string')} tagged in more than one way.", {}
    )


def find_inconsistencies(
    project: Project, report_progress: Callable[[int], None]
) -> list[Inconsistency]:
    """Return unsaved Inconsistency rows, by descending `affected_count`.

    `report_progress` is called with the number of sentences in each chunk.
    """
    label_counts = _count_labels(project.mentions.all())
    matcher = StringMatcher(label_counts)
    untagged_counts: Counter[str] = Counter()
    for chunk in iter_chunks(_list_annotated_sentences(project), _SENTENCE_BATCH_SIZE):
        rows = []
        for pk, text, language, spans in chunk:
            strings = {text[start:end] for start, end in matcher.iter_offsets(text)}
            candidate_offsets = [
                offsets
                for string in strings
                for offsets in find_untagged_occurrences(text, string, spans)
            ]
            rows.append(_CandidateRow(pk, text, language, candidate_offsets))
        for row in _filter_token_aligned(project, rows):
            untagged_counts.update(row.text[start:end] for start, end in row.offsets)
        report_progress(len(chunk))
    candidates = (
        Inconsistency(
            project=project, text=text, **_build_count_fields(text, counts, untagged_counts[text])
        )
        for text, counts in label_counts.items()
        if len(counts) > 1 or untagged_counts[text]
    )
    inconsistencies = (
        inconsistency for inconsistency in candidates if inconsistency.affected_count
    )
    return sorted(
        inconsistencies,
        key=lambda inconsistency: (-inconsistency.affected_count, inconsistency.text),
    )[:MAX_INCONSISTENCIES]


@transaction.atomic
def store_inconsistencies(project: Project, inconsistencies: Sequence[Inconsistency]) -> None:
    """Replace the stored inconsistencies of `project`."""
    lock_project(project).inconsistencies.all().delete()
    Inconsistency.objects.bulk_create(inconsistencies, batch_size=_SENTENCE_BATCH_SIZE)


def update_inconsistency_counts(project: Project, text: str, *, untagged_delta: int) -> None:
    """Update the stored counts for `text` after a bulk edit.

    `untagged_delta` is the change in the number of untagged occurrences. The caller must hold the
    Project row lock.
    """
    matching_rows = project.inconsistencies.filter(text=text)
    untagged_count = matching_rows.values_list("untagged_count", flat=True).first()
    if untagged_count is not None:
        label_counts = _count_labels(project.mentions.filter(text=text)).get(text, {})
        matching_rows.update(
            **_build_count_fields(text, label_counts, max(0, untagged_count + untagged_delta))
        )


def build_concordance(
    project: Project, *, text: str, group: str = "", after: int = 0
) -> Concordance:
    """Return the occurrences of `text` grouped by label, smallest group first.

    If `group` is set, return one page of that group, starting after the sentence id `after`.
    Otherwise return a preview of every group.
    """
    text = occurrences.normalize_mention_text(text)
    page_size = occurrences.PAGE_SIZE if group else GROUP_PREVIEW_SIZE
    text_mentions = project.mentions.filter(text=text)
    counts = _count_labels(text_mentions).get(text, {})
    mentions_by_group = {label: text_mentions.filter(label=label, diff=None) for label in counts}
    diff_mentions = text_mentions.exclude(diff=None)
    if diff_count := diff_mentions.count():
        counts[DIFF_GROUP], mentions_by_group[DIFF_GROUP] = diff_count, diff_mentions
    groups = [
        OccurrenceGroup(
            name,
            count,
            *occurrences.paginate_occurrences(project, mentions_by_group[name], after, page_size),
        )
        for name, count in counts.items()
        if group in ("", name)
    ]
    if group in ("", UNTAGGED_GROUP):
        untagged_occurrences, next_after = _find_untagged_occurrences(
            project, text, after, page_size
        )
        if untagged_occurrences or next_after:
            count = None if after or next_after else len(untagged_occurrences)
            groups.append(OccurrenceGroup(UNTAGGED_GROUP, count, untagged_occurrences, next_after))
    return Concordance(
        text, sorted(groups, key=lambda occurrence_group: occurrence_group.count or inf)
    )


def _find_untagged_occurrences(
    project: Project, string: str, after_id: int, page_size: int
) -> occurrences.OccurrencePage:
    matching_sentences = _list_annotated_sentences(project).filter(
        build_text_filter("text", string, ignore_case=False)
    )
    offsets_by_sentence: dict[int, list[Offsets]] = {}
    scanned_count = tokenized_count = 0
    next_after = None
    for chunk in iter_chunks(matching_sentences.filter(pk__gt=after_id), _SENTENCE_BATCH_SIZE):
        candidates = [
            _CandidateRow(pk, text, language, candidate_offsets)
            for pk, text, language, spans in chunk
            if (candidate_offsets := find_untagged_occurrences(text, string, spans))
        ]
        for candidate_chunk in batched(candidates, page_size + 1, strict=False):
            aligned_rows = _filter_token_aligned(project, candidate_chunk)
            offsets_by_sentence |= {
                row.sentence_id: row.offsets for row in aligned_rows if row.offsets
            }
            tokenized_count += len(candidate_chunk)
            if len(offsets_by_sentence) > page_size or tokenized_count >= _MAX_TOKENIZED_SENTENCES:
                next_after = (
                    list(offsets_by_sentence)[page_size - 1]
                    if len(offsets_by_sentence) > page_size
                    else candidate_chunk[-1].sentence_id
                )
                break
        scanned_count += len(chunk)
        next_after = next_after or (
            chunk[-1].pk if scanned_count >= _MAX_SCANNED_SENTENCES else None
        )
        if next_after:
            break
    sentences = list(
        Sentence.objects.filter(pk__in=islice(offsets_by_sentence, page_size)).order_by("pk")
    )
    answers = fetch_current_answers(sentences)
    page_occurrences = [
        occurrences.build_occurrence(project, sentence, offsets, answers[sentence.pk])
        for sentence in sentences
        for offsets in offsets_by_sentence[sentence.pk]
    ]
    # A span may have been added since the sentence was scanned.
    return occurrences.OccurrencePage(
        [
            occurrence
            for occurrence in page_occurrences
            if not (occurrence.label or occurrence.diff)
        ],
        next_after,
    )


def _list_annotated_sentences(project: Project) -> QuerySet[Sentence, Any]:
    sentences = project.sentences.filter_annotated().annotate(effective=EFFECTIVE_SPANS)
    columns = "pk", "text", "language", "effective"
    return sentences.filter(effective__isnull=False).values_list(*columns, named=True)


def _filter_token_aligned(
    project: Project, rows: Sequence[_CandidateRow]
) -> Iterable[_CandidateRow]:
    """Return `rows` without the candidates that start or end inside a token."""
    rows_by_id = {row.sentence_id: row for row in rows}
    ambiguous_rows_by_unit = defaultdict(list)
    for row in rows:
        if not all(is_whitespace_delimited(row.text, offsets) for offsets in row.offsets):
            unit = get_default_token_unit(row.language or project.language)
            ambiguous_rows_by_unit[unit].append(row)
    for unit, ambiguous_rows in ambiguous_rows_by_unit.items():
        token_lists = tokenize_texts([row.text for row in ambiguous_rows], unit)
        for row, tokens in zip(ambiguous_rows, token_lists, strict=True):
            aligned_offsets = filter_token_aligned(row.offsets, tokens)
            rows_by_id[row.sentence_id] = row._replace(offsets=aligned_offsets)
    return rows_by_id.values()


def _count_labels(mentions: QuerySet[Mention]) -> dict[str, dict[str, int]]:
    """Return the label counts of each string, most frequent first. DIFFs are excluded."""
    rows = mentions.filter(diff=None).values_list("text", "label").annotate(count=Count("*"))
    counts: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for text, label, count in rows.order_by("-count", "label").iterator():
        if text in counts or len(counts) < MAX_CHECKED_STRINGS:
            counts[text][str(label)] = count
    return counts


def _build_count_fields(
    text: str, label_counts: dict[str, int], untagged_count: int
) -> dict[str, object]:
    # A single character that is usually untagged is probably a homograph: 이 means both "this" and
    # "Lee".
    is_homograph = len(text) == 1 and untagged_count > sum(label_counts.values())
    variant_counts = [*label_counts.values(), 0 if is_homograph else untagged_count]
    return {
        "label_counts": label_counts,
        "untagged_count": untagged_count,
        "affected_count": sum(variant_counts) - max(variant_counts),
    }
