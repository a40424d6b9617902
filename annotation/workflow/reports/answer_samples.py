"""Bounded samples of recent answers, so statistics have a constant cost."""

from typing import NamedTuple

from django.db.models import Exists, OuterRef, Q, Subquery

from annotation.core.spans import Span
from annotation.models import Answer, Project, State
from annotation.models.assignments import CURRENT_SPAN_ANSWERS
from annotation.models.sentences import ANNOTATED_STATES
from annotation.workflow.consensus.inputs import fetch_span_answers

MAX_SCANNED_SENTENCES = 25_000  # Per state, when searching for multiple answers.


class ReviewedAnswer(NamedTuple):
    """A worker's spans and the spans that a manager approved for the same sentence."""

    worker_id: int
    submitted_spans: list[Span]
    approved_spans: list[Span]


def sample_reviewed_answers(project: Project, max_count: int) -> list[ReviewedAnswer]:
    """Return the current answers to the newest `max_count` reviewed, approved sentences."""
    has_answer = Exists(Answer.objects.filter(CURRENT_SPAN_ANSWERS, sentence=OuterRef("pk")))
    reviewed_sentences = project.sentences.filter(
        has_answer, state=State.APPROVED, is_reviewed=True
    )
    approved_spans_by_id = dict(
        reviewed_sentences.order_by("-pk").values_list("pk", "spans")[:max_count]
    )
    return [
        ReviewedAnswer(worker_id, spans, approved_spans_by_id[sentence_id])
        for sentence_id, answers in fetch_span_answers(list(approved_spans_by_id)).items()
        for worker_id, spans in answers
    ]


def sample_multi_answer_sentence_ids(
    project: Project, max_count: int, answer_filter: Q = CURRENT_SPAN_ANSWERS
) -> list[int]:
    """Return the newest `max_count` sentence ids with several `answer_filter` matches."""
    answers = Answer.objects.filter(answer_filter, sentence=OuterRef("pk"))
    sentence_ids: list[int] = []
    for state in ANNOTATED_STATES:
        newest_ids = (
            project.sentences.filter(state=state).order_by("-pk").values_list("pk", flat=True)
        )
        cutoff_id = next(iter(newest_ids[MAX_SCANNED_SENTENCES : MAX_SCANNED_SENTENCES + 1]), 0)
        candidates = newest_ids.alias(second_answer_id=Subquery(answers.values("pk")[1:2]))
        matching_ids = candidates.filter(pk__gt=cutoff_id, second_answer_id__isnull=False)
        sentence_ids += matching_ids[:max_count]
    return sorted(sentence_ids)[-max_count:]
