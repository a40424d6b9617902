"""Compares one worker's answers with the expected annotations.

The worker sees the result of `build_worker_feedback`, so it must not reveal hidden gold. Its counts
include gold as ordinary work, and its lists contain only a manager's corrections and comments, so a
sentence's absence from them discloses nothing.
"""

from collections import Counter
from datetime import date, timedelta
from itertools import islice

import msgspec
from django.db.models import F, Min, Q, QuerySet
from django.utils import timezone

from annotation.core.evaluation.gold import SentenceAnnotations
from annotation.core.evaluation.span_diff import EditKind, diff_relations, diff_spans
from annotation.core.relations import remap_relations
from annotation.core.spans import Span
from annotation.models import Answer, Event, GoldAnswer, Member, Sentence, State

MAX_LIST_LENGTH = 30
MAX_SCANNED_ANSWERS = 2000  # reviewed answers scanned for corrections
HISTORY_DAYS = 14


class Edit(msgspec.Struct):
    """One difference between an answer and the expected annotation."""

    kind: EditKind
    text: str


class AnswerComparison(msgspec.Struct):
    """An answer, the expected spans and the edits between them."""

    text: str
    language: str
    submitted_spans: list[Span]
    expected_spans: list[Span]
    edits: list[Edit]


class GoldComparison(AnswerComparison):
    """The comparison of a gold answer, with its grade."""

    passed: bool | None


class SendBackComment(msgspec.Struct):
    """A manager's comment on an answer that was sent back."""

    text: str
    language: str
    submitted_spans: list[Span]  # the answer that was sent back
    comment: str


class WorkerFeedback(msgspec.Struct):
    """The progress, corrections and comments that a worker can see."""

    answer_count: int
    answer_limit: int | None
    daily_counts: dict[date, int]  # sentences first answered on each of the last HISTORY_DAYS
    corrections: list[AnswerComparison]
    send_back_comments: list[SendBackComment]


def build_worker_feedback(worker: Member) -> WorkerFeedback:
    """Return the feedback that `worker` can see about their own work."""
    return WorkerFeedback(
        worker.answer_count,
        worker.answer_limit,
        _count_daily_answers(worker),
        list_corrections(worker),
        list_send_back_comments(worker),
    )


def list_reviewed_answers(worker: Member) -> QuerySet[Answer]:
    """Return the worker's current answers to approved, reviewed sentences, newest first."""
    current_answers = worker.answers.filter(current=True).order_by("-pk")
    return current_answers.filter(sentence__state=State.APPROVED, sentence__is_reviewed=True)


def list_corrections(worker: Member) -> list[AnswerComparison]:
    """Return comparisons for the newest reviewed answers that differ from the approved ones."""
    differing_answers = list_reviewed_answers(worker).filter(
        Q(spans__isnull=False) & ~Q(spans=F("sentence__spans"))
        | Q(relations__isnull=False) & ~Q(relations=F("sentence__relations"))
    )
    scanned_answers = differing_answers.select_related("sentence")[:MAX_SCANNED_ANSWERS]
    comparisons = (
        _compare_answer(
            worker, answer, SentenceAnnotations(answer.sentence.spans, answer.sentence.relations)
        )
        for answer in scanned_answers.iterator(MAX_LIST_LENGTH)
    )
    return list(
        islice((comparison for comparison in comparisons if comparison.edits), MAX_LIST_LENGTH)
    )


def list_send_back_comments(worker: Member) -> list[SendBackComment]:
    """Return the newest send-back comments, each with the worker's last answer before it."""
    returned_assignments = worker.assignments.filter(comment__isnull=False).order_by("-pk")
    comments = set(returned_assignments.values_list("sentence", "comment")[:MAX_LIST_LENGTH])
    sentence_ids = [sentence_id for sentence_id, _ in comments]
    spans_by_answer_key = {
        (answer.sentence_id, answer.created_at): answer.spans
        for answer in worker.answers.filter(sentence__in=sentence_ids)
    }
    events = Event.objects.filter(sentence__in=sentence_ids, kind=Event.Kind.SENT_BACK)
    results = []
    for event in events.select_related("sentence").order_by("-pk"):
        sentence = event.sentence
        earlier_keys = [
            key
            for key in spans_by_answer_key
            if key[0] == sentence.pk and key[1] <= event.created_at
        ]
        if earlier_keys and (sentence.pk, event.comment) in comments:
            submitted_spans = spans_by_answer_key[max(earlier_keys)] or []
            results.append(
                SendBackComment(
                    sentence.text, _get_language(worker, sentence), submitted_spans, event.comment
                )
            )
    return results[:MAX_LIST_LENGTH]


def list_gold_comparisons(worker: Member) -> list[GoldComparison]:
    """Return comparisons for the worker's newest gold answers. Only managers may see them."""
    comparisons = []
    for answer in worker.gold_answers.select_related("sentence").order_by("-pk")[:MAX_LIST_LENGTH]:
        expected = SentenceAnnotations(answer.expected_spans, answer.expected_relations)
        fields = msgspec.structs.asdict(_compare_answer(worker, answer, expected))
        comparisons.append(GoldComparison(**fields, passed=answer.passed))
    return comparisons


def _compare_answer(
    worker: Member, answer: Answer | GoldAnswer, expected: SentenceAnnotations
) -> AnswerComparison:
    text = answer.sentence.text
    # Strip DIFF reasons and comments: another worker may have written them.
    expected_spans = [Span(*span.key) for span in expected.spans if span.label]
    submitted_spans = expected_spans if answer.spans is None else answer.spans
    edits = [
        Edit(kind, text[span.start : span.end])
        for kind, submitted_span, expected_span in diff_spans(submitted_spans, expected_spans)
        if (span := expected_span or submitted_span)
    ]
    if answer.relations is not None and expected.relations is not None:
        for kind, relation in diff_relations(
            remap_relations(answer.relations, submitted_spans, expected_spans), expected.relations
        ):
            head, tail = (text[start:end] for start, end in relation.offsets)
            edits.append(Edit(kind, f"{head} –{relation.label}→ {tail}"))
    return AnswerComparison(
        text, _get_language(worker, answer.sentence), submitted_spans, expected_spans, edits
    )


def _get_language(worker: Member, sentence: Sentence) -> str:
    return sentence.language or worker.project.language


def _count_daily_answers(worker: Member) -> dict[date, int]:
    start_time = timezone.now() - timedelta(days=HISTORY_DAYS)
    counts: Counter[date] = Counter()
    for answers in (worker.answers.all(), worker.gold_answers.all()):
        rows = answers.values("sentence").annotate(first_answered_at=Min("created_at"))
        recent_rows = rows.filter(first_answered_at__gte=start_time)
        counts.update(row["first_answered_at"].date() for row in recent_rows)
    days = (
        start_time.date() + timedelta(days=day_offset + 1) for day_offset in range(HISTORY_DAYS)
    )
    return {day: counts[day] for day in days}
