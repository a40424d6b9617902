"""Keeps the consensus current, and requests extra answers where it is uncertain.

Submitting an answer only clears the sentence's consensus. A job recomputes it, so workers never
wait for it.
"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, Sum
from django.utils import timezone

from annotation.core.consensus import ConsensusModel, ConsensusResult, relations
from annotation.core.consensus.majority import compute_majority_spans
from annotation.core.counters import format_count
from annotation.core.relations import OffsetRelation
from annotation.core.translation_checks import adjust_risk, format_check_reasons
from annotation.db.bulk import update_rows
from annotation.db.chunks import iter_chunks
from annotation.models import CrowdModel, Job, Project, Sentence, State
from annotation.models.sentences import UNCORRECTED
from annotation.workflow.consensus.inputs import (
    build_consensus_inputs,
    fetch_relation_answers,
    load_consensus_model,
    train_consensus_model,
)
from annotation.workflow.corpus import mentions
from annotation.workflow.corpus.transitions import increment_version
from annotation.workflow.corpus.translation_checks import compare_with_translation
from annotation.workflow.first_pass import queue, redundancy
from annotation.workflow.jobs import lifecycle
from annotation.workflow.jobs.runner import JobResult, Run
from annotation.workflow.locks import lock_rows

RETRAIN_GROWTH_FACTOR = 1.2  # retrain when the answer count has grown by this factor
RETRAIN_COOLDOWN_FACTOR = 10  # minimum delay, as a multiple of the last training time
MIN_JOB_INTERVAL = timedelta(seconds=3)
FAILURE_RETRY_DELAY = timedelta(minutes=5)
_SENTENCE_BATCH_SIZE = 500

TransactionFactory = Callable[[], AbstractContextManager[object]]


def schedule_consensus_jobs() -> None:
    """Start a job for each project that has new answers or is due for retraining.

    The project's earlier consensus jobs are deleted.
    """
    now = timezone.now()
    recent_jobs = Job.objects.filter(project=OuterRef("pk"), kind=Job.Kind.CONSENSUS).filter(
        Q(status__in=Job.ACTIVE_STATUSES)
        | Q(finished_at__gt=now - MIN_JOB_INTERVAL)
        | Q(status=Job.Status.FAILED, finished_at__gt=now - FAILURE_RETRY_DELAY)
    )
    pending_sentences = Sentence.objects.filter(project=OuterRef("pk")).filter_without_consensus()
    needs_retraining = Q(crowd_model__is_stale=True, crowd_model__retrain_after__lt=now)
    for project in Project.objects.filter(
        Q(Exists(pending_sentences)) | needs_retraining, ~Exists(recent_jobs)
    ):
        earlier_jobs = project.jobs.filter(kind=Job.Kind.CONSENSUS)
        earlier_jobs.exclude(status__in=Job.ACTIVE_STATUSES).delete()
        lifecycle.enqueue_job(lifecycle.create_job(project, Job.Kind.CONSENSUS))


def run_consensus_job(run: Run) -> JobResult:
    """Run `update_consensus` as a job."""
    run.start_phase("Working out the consensus")
    sentence_count = update_consensus(run.project, run.commit, run.advance)
    return JobResult(f"Worked out the consensus of {format_count(sentence_count, 'sentence')}.", {})


def update_consensus(
    project: Project,
    commit: TransactionFactory = transaction.atomic,
    report_progress: Callable[[int], None] = lambda _: None,
) -> int:
    """Retrain the model if that is due, and compute each missing or outdated consensus.

    Each chunk of sentences is stored inside `commit()`. Return the number of sentences processed.
    """
    start_time = time.monotonic()
    answer_count = project.members.aggregate(total=Sum("answer_count"))["total"] or 0
    crowd_models = CrowdModel.objects.filter(project=project)
    last_model = crowd_models.defer("parameters").first()
    is_stale = last_model is None or answer_count > RETRAIN_GROWTH_FACTOR * last_model.answer_count
    should_retrain = is_stale and (last_model is None or last_model.retrain_after < timezone.now())
    model = (
        train_consensus_model(project, report_progress)
        if should_retrain
        else load_consensus_model(project)
    )

    # The consensus of a sentence in a batch must not change while a manager reviews it.
    needs_update = (
        Q(consensus=None) | Q(UNCORRECTED, batch=None) if should_retrain else Q(consensus=None)
    )
    sentences = project.sentences.filter_answered().filter(needs_update)
    sentence_count = 0
    for rows in iter_chunks(sentences.only("pk", "project"), _SENTENCE_BATCH_SIZE):
        sentence_ids = [row.pk for row in rows]
        with commit():
            chunk = lock_rows(sentences.filter(pk__in=sentence_ids), skip_locked=True)
            uncertain_answer_counts = _store_consensus(project, model, list(chunk))
            redundancy.request_extra_answers(
                project, _select_for_extra_answer(project, uncertain_answer_counts)
            )
        report_progress(len(sentence_ids))
        sentence_count += len(sentence_ids)

    if should_retrain:
        cooldown = timedelta(seconds=RETRAIN_COOLDOWN_FACTOR * (time.monotonic() - start_time))
        model_fields = {
            "parameters": model.to_bytes(),
            "answer_count": answer_count,
            "retrain_after": timezone.now() + cooldown,
            "is_stale": False,
        }
        crowd_models.update_or_create(project=project, defaults=model_fields)
    elif is_stale:
        crowd_models.update(is_stale=True)
    return sentence_count


def fill_missing_consensus(project: Project, sentences: Sequence[Sentence]) -> None:
    """Compute the consensus of the answered `sentences` that the job has not processed yet.

    The caller must hold the Sentence row locks.
    """
    pending_sentences = [
        sentence
        for sentence in sentences
        if sentence.state == State.ANSWERED and sentence.consensus is None
    ]
    if pending_sentences:
        _store_consensus(project, load_consensus_model(project), pending_sentences)


def recompute_risk(project: Project, sentence: Sentence) -> None:
    """Recompute the consensus and risk of `sentence`, unless it is under review in a batch.

    The caller must hold the Sentence row lock.
    """
    has_consensus = sentence.state == State.ANSWERED and sentence.consensus is not None
    if has_consensus and sentence.batch_id is None:
        _store_consensus(project, load_consensus_model(project), [sentence])


def _store_consensus(
    project: Project, model: ConsensusModel, sentences: list[Sentence]
) -> dict[Sentence, int]:
    """Compute and store each consensus. Return the answer count of each uncertain sentence."""
    inputs_by_sentence = build_consensus_inputs(
        [sentence for sentence in sentences if not sentence.in_relation_pass]
    )
    results = dict(
        zip(inputs_by_sentence, model.judge(list(inputs_by_sentence.values())), strict=True)
    )
    relation_answers_by_sentence = fetch_relation_answers(
        project, [sentence.pk for sentence in sentences]
    )
    uncertain_answer_counts, changed_sentences = {}, []
    for sentence in sentences:
        consensus_input = inputs_by_sentence.get(sentence.pk)
        relation_answers = list(relation_answers_by_sentence.get(sentence.pk, {}).values())
        result = results.get(sentence.pk) or ConsensusResult(sentence.spans or [], 0, [], False)
        stored_annotation = displayed_annotation = sentence.consensus, sentence.consensus_relations
        if sentence.consensus is None:
            spans = (
                compute_majority_spans([spans for _, spans in consensus_input.answers])
                if consensus_input
                else result.spans
            )
            displayed_annotation = (
                spans,
                relations.compute_relation_consensus(spans, relation_answers).relations
                if relation_answers
                else None,
            )
        result, consensus_relations = _add_relation_consensus(result, relation_answers)
        new_annotation = result.spans, consensus_relations
        if stored_annotation != new_annotation:
            changed_sentences.append(sentence)
        if not sentence.is_corrected and displayed_annotation != new_annotation:
            increment_version(sentence)  # a manager's page may display the previous consensus
        sentence.consensus, sentence.consensus_relations = new_annotation
        sentence.risk, sentence.risk_reasons = _compute_risk(project, sentence, result)
        if result.unsure and sentence.batch_id is None and not sentence.is_corrected:
            uncertain_answer_counts[sentence] = len(
                consensus_input.answers if consensus_input else relation_answers
            )
    fields = ["consensus", "consensus_relations", "risk", "risk_reasons", "version"]
    update_rows(Sentence, fields, sentences)
    mentions.rebuild_mentions(project, changed_sentences)
    return uncertain_answer_counts


def _add_relation_consensus(
    span_result: ConsensusResult, relation_answers: list[relations.RelationAnswer]
) -> tuple[ConsensusResult, list[OffsetRelation] | None]:
    if not relation_answers:
        return span_result, None
    consensus_relations, risk, reasons, is_uncertain = relations.compute_relation_consensus(
        span_result.spans, relation_answers
    )
    combined_risk = 1 - (1 - span_result.risk) * (1 - risk)
    combined_result = ConsensusResult(
        span_result.spans,
        combined_risk,
        span_result.reasons + reasons,
        span_result.unsure or is_uncertain,
    )
    return combined_result, consensus_relations


def _compute_risk(
    project: Project, sentence: Sentence, result: ConsensusResult
) -> tuple[float, list[str]]:
    """Return the risk and reasons of `result`, combined with the translation checks."""
    comparison = compare_with_translation(project, result.spans, sentence.links, sentence.dismissed)
    if comparison is None or sentence.translation is None or sentence.in_relation_pass:
        return result.risk, result.reasons
    reasons = format_check_reasons(comparison.checks, sentence.text, sentence.translation.text)
    return adjust_risk(result.risk, comparison.checks), [*result.reasons, *reasons]


def _select_for_extra_answer(
    project: Project, uncertain_answer_counts: dict[Sentence, int]
) -> list[Sentence]:
    """Return the sentences below the answer limit that have more workers than answers."""
    max_answer_count = project.required_answer_count + project.extra_answer_count
    below_limit = {
        sentence: answer_count
        for sentence, answer_count in uncertain_answer_counts.items()
        if project.extra_answer_count and answer_count < max_answer_count
    }
    if not below_limit:
        return []
    active_workers = project.members.filter(
        user__isnull=False, removed=False, paused_at=None, lease_count__gt=0
    )
    worker_counts: Counter[int | None] = Counter(active_workers.values_list("group_id", flat=True))
    worker_counts[None] = worker_counts.total()
    group_by_sentence = queue.fetch_original_groups([sentence.pk for sentence in below_limit])
    return [
        sentence
        for sentence, answer_count in below_limit.items()
        if worker_counts[group_by_sentence.get(sentence.pk)] > answer_count
    ]
