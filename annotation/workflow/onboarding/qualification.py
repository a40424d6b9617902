"""The qualification test. No return value of this module contains expected spans."""

from collections import Counter
from random import SystemRandom

import msgspec
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from annotation.core.errors import ConflictError, NotFoundError
from annotation.core.evaluation.metrics import score_sentences
from annotation.core.evaluation.span_diff import EditKind, diff_spans
from annotation.core.spans import Span, validate_spans
from annotation.core.text.tokenization import Token, tokenize_cached
from annotation.models import Attempt, Exercise, Member, Question
from annotation.workflow.onboarding import steps


class AttemptSentence(msgspec.Struct):
    """A sentence of a test attempt."""

    text: str
    tokens: list[Token]
    spans: list[Span] | None  # The worker's current answer.


class OpenAttempt(msgspec.Struct):
    """An unfinished test attempt and its sentences."""

    attempt: int
    language: str
    sentences: list[AttemptSentence]


class AttemptResult(msgspec.Struct):
    """The score and mistake counts of a finished test attempt."""

    attempt: int
    score: int
    pass_threshold: int
    passed: bool
    mistake_counts: dict[EditKind, int]


@transaction.atomic
def start_attempt(worker: Member) -> OpenAttempt:
    """Return the worker's open attempt, or start a new one.

    Raise ConflictError if the test is not the worker's next onboarding step.
    """
    steps.lock_member_progress(worker)
    if open_attempt := find_open_attempt(worker):
        return open_attempt
    if steps.find_next_step(worker) != "test":
        raise ConflictError(_("There is no test for you to take now."))
    number, pass_threshold = worker.attempts.count() + 1, worker.project.pass_threshold
    attempt = worker.attempts.create(number=number, pass_threshold=pass_threshold)
    Question.objects.bulk_create(
        Question(
            attempt=attempt,
            position=position,
            text=exercise.text,
            expected_spans=exercise.expected_spans,
        )
        for position, exercise in enumerate(_sample_exercises(worker))
    )
    return _build_open_attempt(attempt)


def find_open_attempt(worker: Member) -> OpenAttempt | None:
    """Return the unfinished attempt of `worker`, or None."""
    attempt = worker.attempts.filter(score=None).first()
    return _build_open_attempt(attempt) if attempt else None


@transaction.atomic
def submit_test_answer(worker: Member, attempt: int, position: int, spans: list[Span]) -> None:
    """Save or replace the answer at `position` in the attempt numbered `attempt`.

    Raise ConflictError if the attempt is finished.
    """
    steps.lock_member_progress(worker)
    attempt_row = _get_attempt(worker, attempt)
    if attempt_row.finished_at:
        raise ConflictError(_("This attempt has been handed in. Reload the page."))
    question = attempt_row.questions.filter(position=position).first()
    if question is None:
        raise NotFoundError(f"Attempt {attempt} has no sentence at position {position}.")
    submitted_spans = validate_spans(question.text, spans, worker.project.scheme.label_names)
    question.submitted_spans = [span.strip_provenance() for span in submitted_spans]
    question.save(update_fields=["submitted_spans"])


@transaction.atomic
def finish_attempt(worker: Member, attempt: int) -> AttemptResult:
    """Score the attempt numbered `attempt` and return its result. This is idempotent.

    Raise ConflictError if a question is unanswered.
    """
    steps.lock_member_progress(worker)
    attempt_row = _get_attempt(worker, attempt)
    if attempt_row.finished_at is None:
        questions = list(attempt_row.questions.all())
        if any(question.submitted_spans is None for question in questions):
            raise ConflictError(_("Answer every sentence before you hand the test in."))
        counts = score_sentences(
            (question.expected_spans, question.submitted_spans) for question in questions
        ).total
        span_count = counts.predicted + counts.gold
        attempt_row.score = 200 * counts.correct // span_count if span_count else 100
        attempt_row.finished_at = timezone.now()
        attempt_row.save()
        worker.qualified |= attempt_row.is_passed
        worker.attempts_failed += not attempt_row.is_passed
        worker.save(update_fields=["qualified", "attempts_failed"])
    return _build_attempt_result(attempt_row)


def list_attempt_results(worker: Member) -> list[AttemptResult]:
    """Return the results of the worker's finished attempts, oldest first."""
    finished_attempts = worker.attempts.exclude(score=None).prefetch_related("questions")
    return [_build_attempt_result(attempt) for attempt in finished_attempts]


def _sample_exercises(worker: Member) -> list[Exercise]:
    """Sample exercises at random, preferring those the worker has seen least often."""
    exposure_counts = Counter(
        Question.objects.filter(attempt__worker=worker).values_list("text", flat=True)
    )
    pool = list(worker.project.exercises.filter(step=Exercise.Step.TEST))
    rng = SystemRandom()
    rng.shuffle(pool)
    pool.sort(key=lambda exercise: exposure_counts[exercise.text])
    selected_exercises = pool[: worker.project.test_length]
    rng.shuffle(selected_exercises)
    return selected_exercises


def _get_attempt(worker: Member, number: int) -> Attempt:
    if attempt := worker.attempts.filter(number=number).first():
        return attempt
    raise NotFoundError(f"Test attempt {number} not found.")


def _build_open_attempt(attempt: Attempt) -> OpenAttempt:
    language = attempt.worker.project.language
    sentences = [
        AttemptSentence(
            question.text, tokenize_cached(question.text, language), question.submitted_spans
        )
        for question in attempt.questions.all()
    ]
    return OpenAttempt(attempt.number, language, sentences)


def _build_attempt_result(attempt: Attempt) -> AttemptResult:
    mistake_counts = Counter(
        difference.kind
        for question in attempt.questions.all()
        for difference in diff_spans(question.submitted_spans, question.expected_spans)
    )
    percent = attempt.score or 0
    return AttemptResult(
        attempt.number, percent, attempt.pass_threshold, attempt.is_passed, dict(mistake_counts)
    )
