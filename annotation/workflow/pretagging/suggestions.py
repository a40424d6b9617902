"""Selects the sentences that need suggestions and stores pre-tagging results.

A sentence is tagged only until it is queued, so pre-tagging never changes a sentence that is being
annotated, an answer or an approval.
"""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from django.db import transaction
from django.db.models import Q, QuerySet

from annotation.core.errors import InputError, format_parameter
from annotation.core.spans import Span
from annotation.core.translation_checks import AlignmentLink
from annotation.db.bulk import update_rows
from annotation.db.chunks import iter_chunks
from annotation.models import Job, Member, Project, Screened, Sentence, State
from annotation.models.queries.sentences import fetch_id_bounds
from annotation.workflow.corpus.queries import MAX_FULL_SCAN_COUNT
from annotation.workflow.jobs import lifecycle
from annotation.workflow.locks import lock_project_copy, lock_rows
from annotation.workflow.pretagging import priority, purification, scheduling
from annotation.workflow.pretagging.payloads import IS_RETAGGING_JOB, PretagParams, TaggingCounts

_PRE_FIRST_PASS_STATES = [State.NEW, State.SET_ASIDE, State.SCREENING, State.READY]
_UNQUEUED = Q(state__in=_PRE_FIRST_PASS_STATES, queued=False, in_relation_pass=False)

# A small first chunk lets workers start immediately; large chunks have higher throughput.
INITIAL_CHUNK_SIZE, MAX_CHUNK_SIZE = 64, 512
QUEUE_HEAD_SIZE = 2_000  # A new model tags these sentences first.
_STORED_FIELDS = (
    "suggestions",
    "generated_offsets",
    "links",
    "model_spans",
    "pretagged",
    "generation",
    "uncertainty",
    "rank",
    "relation_model_number",
    *purification.PURIFICATION_FIELDS,
)


class PretagResult(NamedTuple):
    """The suggestions and purification evidence for one sentence."""

    sentence: Sentence  # As read before tagging.
    spans: list[Span]
    links: list[AlignmentLink] | None
    has_tagger_run: bool
    is_uncertain: bool
    model_spans: list[Span] | None = None
    uncertainty: float | None = None


def create_pretag_job(
    project: Project, *, until: int | None = None, actor: Member | None = None
) -> Job:
    """Create a pre-tag job, and cancel active re-tagging jobs, which can run for hours.

    With `until`, the job stops when the project has that many sentences with an entity. Raise
    InputError if `until` is less than 1.
    """
    if until is not None and until < 1:
        raise InputError(f"Invalid {format_parameter('until')}: expected 1 or more, found {until}.")
    for job in project.jobs.filter(IS_RETAGGING_JOB, status__in=Job.ACTIVE_STATUSES):
        lifecycle.cancel_job(job)
    return lifecycle.create_job(
        project, Job.Kind.PRETAG, PretagParams(target_count=until), actor=actor
    )


@transaction.atomic
def schedule_retagging(project: Project) -> None:
    """Start a job to re-tag outdated sentences, unless a pre-tag job is already active."""
    active_jobs = project.jobs.filter(kind=Job.Kind.PRETAG, status__in=Job.ACTIVE_STATUSES)
    if filter_outdated_sentences(project).exists() and not active_jobs.exists():
        project.jobs.filter(IS_RETAGGING_JOB).delete()
        _start_retagging_job(project)


def reorder_queue(project: Project) -> None:
    """Apply a change of `queue_order`: clear the ranks and start a job to assign them."""
    priority.clear_ranks(project)
    if priority.filter_upcoming_sentences(project).exists():
        _start_retagging_job(project)


def _start_retagging_job(project: Project) -> None:
    params = PretagParams(is_retagging=True)
    lifecycle.enqueue_job(lifecycle.create_job(project, Job.Kind.PRETAG, params))


def filter_pending_sentences(project: Project) -> QuerySet[Sentence]:
    """Return the sentences that need pre-tagging.

    Gold sentences are included only to align their translations; otherwise workers could identify
    them.
    """
    gold_pairs = Q(gold=True, translation__isnull=False, links=None)
    return project.sentences.filter(
        (_UNQUEUED | gold_pairs) & Q(pretagged=False) | _build_outdated_filter(project)
    )


def has_pending_sentences(project: Project, sentence_count: int) -> bool:
    """Return whether any sentence needs pre-tagging.

    If `sentence_count` is large, check only the first and last sentence of each state. A job still
    scans all of them.
    """
    if sentence_count <= MAX_FULL_SCAN_COUNT:
        return filter_pending_sentences(project).exists()
    boundary_ids = [
        pk for state in _PRE_FIRST_PASS_STATES for pk in fetch_id_bounds(project, state)
    ]
    return filter_pending_sentences(project).filter(pk__in=boundary_ids).exists()


def filter_outdated_sentences(project: Project) -> QuerySet[Sentence]:
    """Return the pending sentences that were tagged by an earlier model generation."""
    return project.sentences.filter(_build_outdated_filter(project))


def _build_outdated_filter(project: Project) -> Q:
    # New sentences are tagged only on request, and confirmed-empty ones have been screened.
    exempt = Q(state=State.NEW) | Q(screened=Screened.EMPTY)
    return _UNQUEUED & Q(generation__lt=project.generation) & ~exempt


def invalidate_suggestions(project: Project) -> None:
    """Make the next pre-tag job rerun every model on all unqueued sentences."""
    project.sentences.filter(_UNQUEUED, pretagged=True).update(pretagged=False)
    project.sentences.exclude(model_spans=None).update(model_spans=None)


def get_cached_links(sentence: Sentence) -> list[AlignmentLink] | None:
    """Return the alignment links of `sentence`, or None if they must be recomputed."""
    is_stale = not sentence.pretagged and sentence.state in _PRE_FIRST_PASS_STATES
    return None if is_stale else sentence.links


def list_queue_head_ids(project: Project) -> list[int]:
    """Return the ids of the outdated sentences that will be queued next."""
    ready = filter_outdated_sentences(project).filter(state=State.READY).order_by("rank", "pk")
    return list(ready.values_list("pk", flat=True)[:QUEUE_HEAD_SIZE])


def count_entity_sentences(project: Project) -> int:
    """Count the ready, answered and approved sentences with a span or a suggestion."""
    retained = project.sentences.filter(state__in=[State.READY, State.ANSWERED, State.APPROVED])
    return retained.filter_with_entity().count()


def iter_pending_id_chunks(project: Project, *, is_retagging: bool = False) -> Iterator[list[int]]:
    """Yield the pending sentence ids in chunks; only outdated ones if `is_retagging`.

    The order is the head of the queue, new sentences, the remainder of the queue, and set-aside
    sentences. The last are ordered by oldest generation, because each new model restarts the job.
    """
    filter_sentences = filter_outdated_sentences if is_retagging else filter_pending_sentences
    pending, head_ids = filter_sentences(project), list_queue_head_ids(project)
    # A sentence tagged without all models changes state but remains pending, so fetch these ids
    # before any new sentence is tagged.
    remaining = pending.exclude(pk__in=head_ids).exclude(state=State.NEW)
    ready_ids = scheduling.fetch_id_array(remaining.filter(state=State.READY).order_by("pk"))
    set_aside_ids = scheduling.fetch_id_array(
        remaining.exclude(state=State.READY).order_by("generation", "pk")
    )
    new_rounds = (
        () if is_retagging else scheduling.iter_rounds(project, pending.filter(state=State.NEW))
    )
    sizes = _iter_chunk_sizes()
    for sentence_ids in chain([np.sort(head_ids)], new_rounds, [ready_ids, set_aside_ids]):
        start = 0
        while start < len(sentence_ids):
            yield (chunk := sentence_ids[start : start + next(sizes)].tolist())
            start += len(chunk)


def iter_sentence_chunks(sentences: QuerySet[Sentence]) -> Iterator[list[Sentence]]:
    """Yield `sentences` in primary key order, in chunks of increasing size."""
    return iter_chunks(sentences, _iter_chunk_sizes())


def _iter_chunk_sizes() -> Iterator[int]:
    size = INITIAL_CHUNK_SIZE
    while True:
        yield size
        size = min(2 * size, MAX_CHUNK_SIZE)


@transaction.atomic
def update_label_map(project: Project, model_types: Sequence[str]) -> None:
    """Map each of `model_types` to a label, preserving existing `label_map` entries."""
    locked_project = lock_project_copy(project)
    default_map = project.scheme.build_label_mapping(model_types)
    project.label_map = {
        name: locked_project.label_map.get(name, label) for name, label in default_map.items()
    }
    if locked_project.model == project.model:
        Project.objects.filter(pk=project.pk).update(label_map=project.label_map)


def has_current_models(project: Project) -> bool:
    """Return whether the models and label map of `project` still match the database."""
    fields = "model", "translation_model", "label_map", "generation"
    stored_values: tuple[object, ...] = Project.objects.values_list(*fields).get(pk=project.pk)
    return stored_values == tuple(getattr(project, field) for field in fields)


def store_pretag_results(
    project: Project, results: Sequence[PretagResult], *, is_complete: bool
) -> TaggingCounts:
    """Store `results` in the caller's transaction, and count suggestions and new states.

    `is_complete` is False if a model was unavailable; the sentences then remain pending.
    """
    results_by_id = {result.sentence.pk: result for result in results}
    changed_sentences, counts = [], TaggingCounts()
    for sentence in lock_rows(filter_pending_sentences(project).filter(pk__in=results_by_id)):
        result = results_by_id[sentence.pk]
        original = result.sentence
        if (
            sentence.suggestions != original.suggestions
            or sentence.translation != original.translation
        ):
            continue  # A concurrent load changed it, so it remains pending.
        sentence.links, sentence.model_spans = result.links, result.model_spans
        sentence.pretagged = is_complete or original.pretagged
        sentence.generation = project.generation
        if not sentence.gold:
            was_set_aside = sentence.state == State.SET_ASIDE
            counts.entity_sentence_delta += bool(result.spans) - bool(sentence.suggestions)
            _apply_suggestions(project, sentence, result)
            counts.add_sentence(sentence.state, len(result.spans))
            counts.requeued_count += was_set_aside and sentence.state == State.READY
        changed_sentences.append(sentence)
    priority.assign_ranks(project, changed_sentences)
    update_rows(Sentence, _STORED_FIELDS, changed_sentences)
    return counts


def _apply_suggestions(project: Project, sentence: Sentence, result: PretagResult) -> None:
    """Set the suggestions and the state of the locked `sentence`, in memory."""
    spans = result.spans
    is_unclassified = sentence.state != State.READY or sentence.suggestions is None
    if is_unclassified or (spans and sentence.sampled_one_in):
        evidence = purification.EntityEvidence(
            bool(spans), result.has_tagger_run, result.is_uncertain
        )
        purification.classify_sentence(project, sentence, evidence)
    loaded_spans = set(sentence.loaded_suggestions)
    sentence.generated_offsets = [span.offsets for span in spans if span not in loaded_spans]
    if spans != sentence.suggestions:
        sentence.relation_model_number = 0
    sentence.suggestions, sentence.uncertainty = spans, result.uncertainty
