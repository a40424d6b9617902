"""The practice step: exercises in a fixed order, each explained once it is answered."""

import msgspec
from django.db import transaction
from django.utils.translation import gettext as _

from annotation.core.errors import ConflictError
from annotation.core.evaluation.span_diff import EditKind, diff_spans
from annotation.core.spans import Span, validate_spans
from annotation.core.text.tokenization import Token, tokenize_cached
from annotation.models import Exercise, Member
from annotation.workflow.onboarding import steps


class PracticeSentence(msgspec.Struct):
    """The text and tokens of a practice exercise."""

    id: int
    text: str
    tokens: list[Token]


class PracticeSession(msgspec.Struct):
    """The practice sentences and a member's position in them."""

    language: str
    sentences: list[PracticeSentence]
    position: int  # The index of the next sentence.


class Mistake(msgspec.Struct):
    """A difference between the submitted spans and the expected spans."""

    kind: EditKind
    submitted_span: Span | None
    expected_span: Span | None


class PracticeFeedback(msgspec.Struct):
    """The expected spans, mistakes and explanation for a practice answer."""

    expected_spans: list[Span]
    mistakes: list[Mistake]
    explanation: str


def build_practice_session(member: Member) -> PracticeSession:
    """Return the practice session of `member`. A completed one restarts at position 0."""
    language = member.project.language
    sentences = [
        PracticeSentence(exercise.pk, exercise.text, tokenize_cached(exercise.text, language))
        for exercise in _list_practice_exercises(member)
    ]
    position = 0 if member.practice_done else min(member.practice_count, len(sentences) - 1)
    return PracticeSession(language, sentences, max(position, 0))


@transaction.atomic
def submit_practice_answer(member: Member, sentence: int, spans: list[Span]) -> PracticeFeedback:
    """Grade `spans` for the exercise whose id is `sentence`, and save the progress.

    Raise ConflictError if the exercise no longer exists or an earlier one is unanswered.
    """
    steps.lock_member_progress(member)
    exercises = _list_practice_exercises(member)
    position = next(
        (index for index, candidate in enumerate(exercises) if candidate.pk == sentence), None
    )
    if position is None:
        raise ConflictError(_("The practice has been changed. Reload the page."))
    if position > member.practice_count and not member.practice_done:
        raise ConflictError(_("Answer the sentences before this one first."))
    exercise = exercises[position]
    submitted_spans = validate_spans(exercise.text, spans, member.project.scheme.label_names)
    member.practice_count = max(member.practice_count, position + 1)
    member.practice_done |= position + 1 == len(exercises)
    member.save(update_fields=["practice_count", "practice_done"])
    mistakes = [
        Mistake(*difference) for difference in diff_spans(submitted_spans, exercise.expected_spans)
    ]
    return PracticeFeedback(exercise.expected_spans, mistakes, exercise.explanation)


def _list_practice_exercises(member: Member) -> list[Exercise]:
    return list(member.project.exercises.filter(step=Exercise.Step.PRACTICE))
