"""Changes the number of answers that a queued sentence requires."""

from collections import Counter
from collections.abc import Sequence
from itertools import batched

from django.db import transaction
from django.db.models import Count

from annotation.db.bulk import update_rows
from annotation.models import Answer, Assignment, Project, Sentence, State
from annotation.models.assignments import CURRENT_PASS_ANSWERS
from annotation.workflow.corpus import mentions
from annotation.workflow.corpus.batch_statistics import update_batch_statuses
from annotation.workflow.corpus.transitions import change_state, increment_version
from annotation.workflow.first_pass import queue
from annotation.workflow.locks import lock_rows

_SENTENCE_BATCH_SIZE = 2_000


def request_extra_answers(project: Project, sentences: Sequence[Sentence]) -> None:
    """Queue one more assignment for each of `sentences`, and remove them from their batches.

    The caller must hold the Sentence row locks.
    """
    if not sentences:
        return
    batch_ids = {sentence.batch_id for sentence in sentences if sentence.batch_id}
    for sentence in sentences:
        if sentence.state != State.READY:
            change_state(sentence, State.READY)
        sentence.pending_answer_count += 1
        increment_version(sentence)
        sentence.queued, sentence.consensus, sentence.batch = True, None, None
    fields = ["state", "pending_answer_count", "version", "queued", "consensus", "batch"]
    update_rows(Sentence, fields, sentences)
    mentions.rebuild_mentions(project, sentences)
    update_batch_statuses(batch_ids)
    group_by_sentence = queue.fetch_original_groups([sentence.pk for sentence in sentences])
    queue.enqueue_assignments(
        project,
        [
            queue.AssignmentRequest(sentence.pk, None, group_by_sentence.get(sentence.pk))
            for sentence in sentences
        ],
    )


def delete_surplus_assignments(project: Project) -> None:
    """Delete the open assignments in excess of `project.required_answer_count`.

    Call this after lowering the setting. Otherwise a sentence could wait indefinitely for more
    workers than the project has.
    """
    open_assignments = project.assignments.filter(status=Assignment.Status.OPEN)
    sentence_ids = sorted(set(open_assignments.values_list("sentence_id", flat=True)))
    for chunk in batched(sentence_ids, _SENTENCE_BATCH_SIZE, strict=False):
        _delete_surplus_chunk(project, chunk)


@transaction.atomic
def _delete_surplus_chunk(project: Project, sentence_ids: Sequence[int]) -> None:
    ready_sentences = Sentence.objects.filter(pk__in=sentence_ids, state=State.READY)
    sentences = {sentence.pk: sentence for sentence in lock_rows(ready_sentences, skip_locked=True)}
    current_answers = Answer.objects.filter(CURRENT_PASS_ANSWERS, sentence__in=sentences)
    answer_counts = Counter(dict(current_answers.values_list("sentence").annotate(Count("pk"))))
    open_assignments = Assignment.objects.filter(
        sentence__in=sentences, status=Assignment.Status.OPEN
    )
    surplus_ids = []
    for assignment in lock_rows(open_assignments, skip_locked=True, exclusive=True).order_by("-pk"):
        sentence = sentences[assignment.sentence_id]
        total_answer_count = answer_counts[sentence.pk] + sentence.pending_answer_count
        if total_answer_count > project.required_answer_count:
            surplus_ids.append(assignment.pk)
            sentence.pending_answer_count -= 1
            if not sentence.pending_answer_count:
                change_state(sentence, State.ANSWERED)
    Assignment.objects.filter(pk__in=surplus_ids).delete()
    update_rows(Sentence, ["state", "pending_answer_count"], sentences.values())
