"""Response schemas of onboarding: exercises, practice and the qualifying test."""

from typing import Self

from msgspec import Struct, field

from annotation import schemes
from annotation.api.schemas.common import EditKind, Offsets
from annotation.core.spans import Span
from annotation.workflow.onboarding import practice, qualification


class ExerciseResponse(Struct):
    """A practice or test sentence in the inline notation."""

    tagged_text: str = field(name="tagged")
    explanation: str = field(name="why")

    @classmethod
    def from_result(cls, result: schemes.ExerciseDefinition) -> Self:
        return cls(tagged_text=result.tagged_text, explanation=result.explanation)


class PracticeSentenceResponse(Struct):
    """A practice sentence without its expected spans."""

    id: int
    text: str
    tokens: list[Offsets]

    @classmethod
    def from_result(cls, result: practice.PracticeSentence) -> Self:
        return cls(id=result.id, text=result.text, tokens=result.tokens)


class PracticeResponse(Struct):
    """The practice sentences and the worker's position in them."""

    language: str
    sentences: list[PracticeSentenceResponse]
    position: int  # index of the next sentence

    @classmethod
    def from_result(cls, result: practice.PracticeSession) -> Self:
        return cls(
            language=result.language,
            sentences=[
                PracticeSentenceResponse.from_result(sentence) for sentence in result.sentences
            ],
            position=result.position,
        )


class PracticeErrorResponse(Struct):
    """A difference between the submitted and the expected spans."""

    kind: EditKind
    submitted_span: Span | None = field(name="given")
    expected_span: Span | None = field(name="right")

    @classmethod
    def from_result(cls, result: practice.Mistake) -> Self:
        return cls(
            kind=result.kind,
            submitted_span=result.submitted_span,
            expected_span=result.expected_span,
        )


class PracticeFeedbackResponse(Struct):
    """The feedback on an answer to a practice sentence."""

    expected_spans: list[Span] = field(name="right")
    errors: list[PracticeErrorResponse] = field(name="mistakes")
    explanation: str = field(name="why")

    @classmethod
    def from_result(cls, result: practice.PracticeFeedback) -> Self:
        return cls(
            expected_spans=result.expected_spans,
            errors=[PracticeErrorResponse.from_result(mistake) for mistake in result.mistakes],
            explanation=result.explanation,
        )


class TestQuestionResponse(Struct):
    """A test sentence with the worker's current answer."""

    text: str
    tokens: list[Offsets]
    submitted_spans: list[Span] | None = field(name="spans")

    @classmethod
    def from_result(cls, result: qualification.AttemptSentence) -> Self:
        return cls(text=result.text, tokens=result.tokens, submitted_spans=result.spans)


class TestAttemptResponse(Struct):
    """An open attempt at the qualifying test."""

    attempt_number: int = field(name="attempt")
    language: str
    questions: list[TestQuestionResponse] = field(name="sentences")

    @classmethod
    def from_result(cls, result: qualification.OpenAttempt) -> Self:
        return cls(
            attempt_number=result.attempt,
            language=result.language,
            questions=[TestQuestionResponse.from_result(question) for question in result.sentences],
        )


class TestResultResponse(Struct):
    """The result of a finished attempt."""

    attempt_number: int = field(name="attempt")
    score: int
    pass_threshold: int = field(name="pass_mark")
    has_passed: bool = field(name="passed")
    error_counts: dict[EditKind, int] = field(name="mistakes")

    @classmethod
    def from_result(cls, result: qualification.AttemptResult) -> Self:
        return cls(
            attempt_number=result.attempt,
            score=result.score,
            pass_threshold=result.pass_threshold,
            has_passed=result.passed,
            error_counts=result.mistake_counts,
        )


class OnboardingProgressResponse(Struct):
    """A worker's progress through the guidelines, the practice and the test."""

    next_step: str | None
    read_guidelines_version: int = field(name="guidelines_read")
    guidelines_version: int
    remaining_attempt_count: int = field(name="attempts_left")
    results: list[TestResultResponse]
