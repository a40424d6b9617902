"""Stores imported answers. Their workers become members without a user account."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from django.db.models import F
from django.utils import timezone

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.records import WorkerAnswer
from annotation.core.relations import to_offset_relations
from annotation.db.backend import to_sql_timestamp
from annotation.db.bulk import insert_rows, update_rows
from annotation.models import Answer, Member, Project, Role, Sentence, State
from annotation.models.fields import encode_column
from annotation.models.queries.answers import EncodedAnswer, fetch_encoded_answers
from annotation.workflow.corpus.transitions import change_state, increment_version
from annotation.workflow.locks import lock_rows


class AnswerImportResult(NamedTuple):
    """Ids of the sentences that gained an answer, and of those with a conflicting one."""

    updated_ids: set[int]
    conflicting_ids: set[int]  # a worker's stored answer differs from the imported one


def store_imported_answers(
    project: Project,
    sentence_answers: Sequence[tuple[int, list[WorkerAnswer]]],
    counters: ReportCounters,
) -> AnswerImportResult:
    """Store the answers of workers who have not yet answered the sentence.

    `sentence_answers` holds (sentence id, answers) pairs. The caller must be in a transaction.
    """
    if not sentence_answers:
        return AnswerImportResult(set(), set())
    sentence_ids = sorted({pk for pk, _ in sentence_answers})
    sentences = lock_rows(Sentence.objects.all()).in_bulk(sentence_ids)
    stored_rows = fetch_encoded_answers(sentence_ids)
    answered_pairs = {(row.sentence_id, row.worker_name) for row in stored_rows}
    new_rows, conflicting_ids = [], set()
    for pk, answers in sentence_answers:
        for answer in answers:
            offset_relations = answer.relations and to_offset_relations(
                answer.relations, answer.spans
            )
            row = EncodedAnswer(
                pk, answer.worker, encode_column(answer.spans), encode_column(offset_relations)
            )
            if (pk, answer.worker) not in answered_pairs:
                answered_pairs.add((pk, answer.worker))
                stored_rows.add(row)
                new_rows.append(row)
            elif row not in stored_rows:
                conflicting_ids.add(pk)

    worker_ids = _upsert_workers(project, Counter(row.worker_name for row in new_rows))
    now = to_sql_timestamp(timezone.now())
    insert_rows(
        Answer,
        ["sentence_id", "worker_id", "spans", "relations", "current", "created_at"],
        (
            (pk, worker_ids[name], *annotation_columns, True, now)
            for pk, name, *annotation_columns in new_rows
        ),
    )
    updated_ids = {row.sentence_id for row in new_rows}
    _mark_answered(sentences[pk] for pk in updated_ids)
    counters[ReportCounter.ANSWERS_LOADED] += len(new_rows)
    return AnswerImportResult(updated_ids, conflicting_ids)


def _upsert_workers(project: Project, answer_counts: Counter[str]) -> dict[str, int]:
    """Add `answer_counts` to the named members, creating any missing. Return ids by name."""
    worker_ids = dict(
        project.members.filter(user=None, name__in=answer_counts).values_list("name", "pk")
    )
    for name, answer_count in answer_counts.items():
        if name in worker_ids:
            Member.objects.filter(pk=worker_ids[name]).update(
                answer_count=F("answer_count") + answer_count
            )
        else:
            worker_ids[name] = project.members.create(
                name=name, role=Role.WORKER, answer_count=answer_count
            ).pk
    return worker_ids


def _mark_answered(sentences: Iterable[Sentence]) -> None:
    decided_states = State.APPROVED, State.EXCLUDED
    undecided_sentences = [
        sentence
        for sentence in sentences
        if sentence.state not in decided_states and not sentence.in_relation_pass
    ]
    for sentence in undecided_sentences:
        sentence.consensus = None
        increment_version(sentence)
        if sentence.state != State.ANSWERED and not sentence.pending_answer_count:
            change_state(sentence, State.ANSWERED)
    update_rows(Sentence, ["state", "consensus", "version"], undecided_sentences)
