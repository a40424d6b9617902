"""Configures purification and requeues set-aside sentences for the first pass."""

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from annotation.core.counters import format_count
from annotation.core.errors import ConflictError, NotFoundError
from annotation.db.backend import to_sql_timestamp
from annotation.db.bulk import insert_rows
from annotation.models import Event, Job, Member, Project, Screened, Sentence, State
from annotation.workflow.corpus.queries import count_sentences_by_state
from annotation.workflow.corpus.transitions import change_states
from annotation.workflow.jobs import lifecycle
from annotation.workflow.jobs.runner import JobResult, Run
from annotation.workflow.locks import lock_rows
from annotation.workflow.pretagging import suggestions
from annotation.workflow.pretagging.payloads import RequeueCheckpoint

REQUEUE_BATCH_SIZE = 5_000


@transaction.atomic
def configure_purification(project: Project, **flags: bool) -> int:
    """Set `purify` and `screen_uncertain`; return the count of sentences to reclassify.

    If screening is disabled, sentences that await it become ready for the first pass.
    """
    is_newly_enabled = any(value and not getattr(project, name) for name, value in flags.items())
    for name, value in flags.items():
        setattr(project, name, value)
    project.save(update_fields=flags)
    if not project.screen_uncertain:
        change_states(project.sentences.all(), State.SCREENING, State.READY)
    return _schedule_reclassification(project) if is_newly_enabled else 0


def _schedule_reclassification(project: Project) -> int:
    """Start a pre-tag job for ready sentences without suggestions, and count them.

    The reason for retaining them is not stored, so only pre-tagging can reclassify them.
    """
    unqueued = project.sentences.filter(state=State.READY, queued=False, pretagged=True)
    without_suggestions = unqueued.filter(suggestions=[], screened=None, sampled_one_in=None)
    if count := without_suggestions.update(suggestions=None, pretagged=False):
        lifecycle.enqueue_job(suggestions.create_pretag_job(project))
    return count


def list_set_aside_sentences(project: Project, after_id: int, *, limit: int) -> list[Sentence]:
    """Return the first `limit` set-aside sentences with an id above `after_id`."""
    set_aside = project.sentences.filter(state=State.SET_ASIDE, pk__gt=after_id)
    return list(set_aside.order_by("pk")[:limit])


def requeue_sentence(manager: Member, sentence_id: int) -> None:
    """Send one set-aside sentence to the first pass.

    Raise NotFoundError if it does not exist, and ConflictError if it is not set aside.
    """
    sentence = manager.project.sentences.filter(pk=sentence_id)
    if not sentence.exists():
        raise NotFoundError(f"There is no sentence {sentence_id} in {manager.project}.")
    if not _requeue_chunk(manager, sentence):
        raise ConflictError(f"Sentence {sentence_id} is not set aside.")


def create_requeue_job(manager: Member) -> Job:
    """Create a job that requeues all set-aside sentences, of which there may be millions."""
    return lifecycle.create_job(manager.project, Job.Kind.REQUEUE, actor=manager)


def run_requeue_job(run: Run) -> JobResult:
    """Requeue all set-aside sentences, with a checkpoint after each chunk."""
    project, manager = run.project, run.job.started_by
    assert manager is not None
    set_aside = project.sentences.filter(state=State.SET_ASIDE)
    run.start_phase("Sending", count_sentences_by_state([project])[project.pk][State.SET_ASIDE])
    checkpoint = run.load_checkpoint(RequeueCheckpoint)
    while True:
        with run.commit():
            remaining = set_aside.filter(pk__gt=checkpoint.last_sentence_id)
            sentence_ids = _requeue_chunk(manager, remaining)
            checkpoint.requeued_count += len(sentence_ids)
            checkpoint.last_sentence_id = max(sentence_ids, default=0)
        if not sentence_ids:
            sentence_phrase = format_count(checkpoint.requeued_count, "sentence")
            message = f"Sent {sentence_phrase} to the first pass."
            return JobResult(message, {"recalled": checkpoint.requeued_count})
        run.advance(len(sentence_ids))


@transaction.atomic
def _requeue_chunk(manager: Member, sentences: QuerySet[Sentence]) -> list[int]:
    set_aside = lock_rows(sentences.filter(state=State.SET_ASIDE))
    sentence_ids = list(set_aside.values_list("pk", flat=True)[:REQUEUE_BATCH_SIZE])
    change_states(
        Sentence.objects.filter(pk__in=sentence_ids),
        State.SET_ASIDE,
        State.READY,
        screened=Screened.REQUEUED,
    )
    event_values = manager.pk, Event.Kind.REQUEUED.value, "", to_sql_timestamp(timezone.now())
    columns = ["sentence_id", "actor_id", "kind", "comment", "created_at"]
    insert_rows(Event, columns, [(pk, *event_values) for pk in sentence_ids])
    return sentence_ids
