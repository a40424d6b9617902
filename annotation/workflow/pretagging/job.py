"""The handlers of pre-tag and re-tagging jobs."""

import math
from collections.abc import Callable, Iterator
from itertools import takewhile

from django.db.models import QuerySet

from annotation.core.counters import format_count
from annotation.core.errors import SpanmillError
from annotation.models import Project, Sentence
from annotation.workflow.jobs.payloads import decode_params
from annotation.workflow.jobs.runner import JobResult, Run
from annotation.workflow.pretagging import priority, sharding, suggestions
from annotation.workflow.pretagging.payloads import PretagCheckpoint, PretagParams, TaggingCounts
from annotation.workflow.pretagging.relation_job import RelationModelLoader, RelationSuggester
from annotation.workflow.pretagging.tagger import EntityTagger, TaggerLoader, load_models
from annotation.workflow.projects.model_versions import list_active_entity_versions


def run_pretag_job(
    run: Run, load_tagger: TaggerLoader, load_relation_model: RelationModelLoader
) -> JobResult:
    """Tag the pending sentences, up to the job's `target_count`, and rank the queue.

    If a model cannot be loaded, tag without it and then raise SpanmillError.
    """
    project, checkpoint = run.project, run.load_checkpoint(PretagCheckpoint)
    target_count = decode_params(run.job, PretagParams).target_count
    relation_suggester = RelationSuggester(run, checkpoint, load_relation_model)
    _rank_sentences(run, priority.filter_unindexed_sentences(project))

    tagger = None
    while pending_count := _count_sentences(project, suggestions.filter_pending_sentences):
        if (missing_count := _count_missing_entity_sentences(project, target_count)) <= 0:
            break
        tagger = load_models(run, load_tagger)
        _start_tagging_phase(run, "Pre-tagging", pending_count)
        chunks = _limit_chunks(
            suggestions.iter_pending_id_chunks(project), checkpoint, missing_count
        )
        has_finished = sharding.coordinate_shards(
            run, tagger, chunks, relation_suggester.suggest_for_sentences
        )
        if has_finished and tagger.load_errors:
            raise SpanmillError(
                f"{' '.join(tagger.load_errors)} Workers can tag the sentences without it. "
                f"{_format_pretag_summary(project, tagger, checkpoint)} "
                "Run pre-tagging again when the model is available."
            )
    ranked_count = _rank_sentences(run, priority.filter_unranked_sentences(project))

    if target_count and pending_count:
        summary = _format_pretag_summary(project, tagger, checkpoint) if tagger else ""
        message = (
            f"{summary} Stopped, since {target_count:,} have an entity. "
            f"{pending_count:,} still wait to be pre-tagged."
        ).lstrip()
    elif tagger and checkpoint.sentence_count:
        message = _format_pretag_summary(project, tagger, checkpoint)
    else:
        message = _format_ranking_summary(ranked_count)
    return _finish_with_relations(message, checkpoint, relation_suggester)


def run_retagging_job(
    run: Run, load_tagger: TaggerLoader, load_relation_model: RelationModelLoader
) -> JobResult:
    """Tag the sentences whose suggestions are from earlier models, and rank the queue."""
    project, checkpoint = run.project, run.load_checkpoint(PretagCheckpoint)
    relation_suggester = RelationSuggester(run, checkpoint, load_relation_model)
    _rank_sentences(run, priority.filter_unindexed_sentences(project))

    tagger = None
    while outdated_count := _count_sentences(project, suggestions.filter_outdated_sentences):
        tagger = load_models(run, load_tagger)
        _start_tagging_phase(run, "Tagging again", outdated_count)
        chunks = suggestions.iter_pending_id_chunks(project, is_retagging=True)
        sharding.coordinate_shards(run, tagger, chunks, relation_suggester.suggest_for_sentences)
    ranked_count = _rank_sentences(run, priority.filter_unranked_sentences(project))

    if tagger and checkpoint.sentence_count:
        message = format_retagging_summary(checkpoint.sentence_count, checkpoint.requeued_count)
    else:
        message = _format_ranking_summary(ranked_count)
    return _finish_with_relations(message, checkpoint, relation_suggester)


def format_retagging_summary(sentence_count: int, requeued_count: int) -> str:
    """Return the job message for sentences that were tagged again with a new model."""
    message = f"Tagged {format_count(sentence_count, 'sentence')} again."
    if requeued_count:
        message += f" Found something in {requeued_count:,} that had been set aside."
    return message


def _count_sentences(
    project: Project, filter_sentences: Callable[[Project], QuerySet[Sentence]]
) -> int:
    project.refresh_from_db()  # The filters depend on the current model generation.
    return filter_sentences(project).count()


def _count_missing_entity_sentences(project: Project, target_count: int | None) -> float:
    """Return how many more sentences need an entity; infinity without a `target_count`."""
    return target_count - suggestions.count_entity_sentences(project) if target_count else math.inf


def _limit_chunks(
    chunks: Iterator[list[int]], totals: TaggingCounts, missing_count: float
) -> Iterator[list[int]]:
    """Yield `chunks` until `totals` has gained `missing_count` sentences with an entity."""
    target_delta = totals.entity_sentence_delta + missing_count
    return takewhile(lambda _: totals.entity_sentence_delta < target_delta, chunks)


def _start_tagging_phase(run: Run, name: str, remaining_count: int) -> None:
    done_count = run.load_checkpoint(PretagCheckpoint).sentence_count
    run.start_phase(name, total_count=done_count + remaining_count, done_count=done_count)


def _rank_sentences(run: Run, sentences: QuerySet[Sentence]) -> int:
    if not priority.is_ranking_enabled(run.project):
        # A chunk may have been stored while the queue order was being changed.
        priority.clear_ranks(run.project)
        return 0
    if total_count := sentences.count():
        run.start_phase("Ordering the queue", total_count)
        for chunk in suggestions.iter_sentence_chunks(sentences.only("pk")):
            priority.assign_missing_ranks(run.project, chunk)
            run.advance(len(chunk))
    return total_count


def _finish_with_relations(
    message: str, checkpoint: PretagCheckpoint, relation_suggester: RelationSuggester
) -> JobResult:
    relation_suggester.suggest_for_remaining()
    messages = [message, *relation_suggester.list_messages()]
    return JobResult(" ".join(messages), checkpoint.build_result())


def _format_ranking_summary(ranked_count: int) -> str:
    if not ranked_count:
        return "No sentence was waiting to be pre-tagged."
    return f"Put {format_count(ranked_count, 'sentence')} in order, the most useful first."


def _format_pretag_summary(project: Project, tagger: EntityTagger, counts: TaggingCounts) -> str:
    ready_phrase = format_count(counts.ready_count, "sentence")
    suggestion_phrase = format_count(counts.suggestion_count, "suggestion")
    messages = [f"Made {ready_phrase} ready for workers, with {suggestion_phrase}."]
    if counts.set_aside_count:
        messages.append(f"Set aside {counts.set_aside_count:,} in which nothing was found.")
    if counts.screening_count:
        messages.append(f"Sent {counts.screening_count:,} doubtful ones to screening.")
    if model := tagger.describe_pretrained_model():
        messages.append(f"The model was {project.model} ({model.engine}).")
        unmapped_labels = [name for name, label in project.label_map.items() if label is None]
        if unmapped_labels and not model.refines_labels:
            label_list = ", ".join(unmapped_labels)
            messages.append(f"Dropped, for want of a label in the scheme: {label_list}.")
    if version_names := [
        f"{version.get_model_type_display()}, {version}"
        for version in list_active_entity_versions(project)
    ]:
        messages.append(f"Trained models took part: {'; '.join(version_names)}.")
    return " ".join(messages)
