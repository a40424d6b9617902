"""Edits the exercises of the practice and the qualification test."""

from collections.abc import Iterable, Sequence

from django.db import transaction
from msgspec.structs import replace

from annotation.core.errors import ConflictError, InputError
from annotation.core.spans import Span
from annotation.core.text import inline_markup
from annotation.models import Exercise, Project, Question
from annotation.schemes import ExerciseDefinition
from annotation.workflow.locks import lock_project
from annotation.workflow.onboarding import defaults

MAX_EXERCISES_PER_STEP = 200
Step = Exercise.Step


def list_exercise_definitions(project: Project, step: str) -> list[ExerciseDefinition]:
    """Return the exercises of `step` in inline markup."""
    return _convert_to_definitions(project.exercises.filter(step=step))


@transaction.atomic
def replace_exercises(
    project: Project, **definitions_by_step: Sequence[ExerciseDefinition]
) -> None:
    """Replace the exercises of the steps named by keyword: `practice`, `test` or both.

    Raise InputError if a step has too many exercises, a required step has none, or a text is
    duplicated.
    """
    lock_project(project)
    for step, definitions in definitions_by_step.items():
        if len(definitions) > MAX_EXERCISES_PER_STEP:
            raise InputError(
                f"Too many {step} sentences: expected at most {MAX_EXERCISES_PER_STEP}, "
                f"found {len(definitions):,}."
            )
        if not definitions and getattr(project, f"require_{step}"):
            raise InputError(f"The {step} step is enabled, so it requires at least one sentence.")
        exercises = defaults.build_exercises(project, step, definitions)
        if _convert_to_definitions(exercises) != list_exercise_definitions(project, step):
            project.exercises.filter(step=step).delete()
            Exercise.objects.bulk_create(exercises)
    seen_texts: set[str] = set()
    for text in project.exercises.values_list("text", flat=True):
        if text in seen_texts:
            raise InputError(f"Duplicate sentence in the practice and the test: {text[:80]!r}.")
        seen_texts.add(text)


@transaction.atomic
def add_gold_to_test(project: Project) -> int:
    """Add gold sentences to the test, up to its limit, and return the number added.

    Raise ConflictError if the test is already full.
    """
    existing_texts = set(lock_project(project).exercises.values_list("text", flat=True))
    remaining_capacity = MAX_EXERCISES_PER_STEP - project.exercises.filter(step=Step.TEST).count()
    if not remaining_capacity:
        raise ConflictError(
            f"The test already has {MAX_EXERCISES_PER_STEP} sentences, which is the limit."
        )
    new_exercises: list[Exercise] = []
    gold_rows = project.sentences.filter_gold().order_by("pk").values_list("text", "spans")
    for text, spans in gold_rows.iterator():
        if len(new_exercises) == remaining_capacity:
            break
        if text not in existing_texts and not any(span.diff for span in spans):
            existing_texts.add(text)
            expected_spans = [span.strip_provenance() for span in spans]
            new_exercises.append(
                Exercise(project=project, step=Step.TEST, text=text, expected_spans=expected_spans)
            )
    return len(Exercise.objects.bulk_create(new_exercises))


def relabel_exercises(project: Project, old_label: str, new_label: str | None) -> None:
    """Rename `old_label` to `new_label` in exercises and unfinished attempts.

    If `new_label` is None, delete the spans that have `old_label`.
    """

    def relabel_spans(spans: list[Span]) -> list[Span]:
        retained_spans = (span for span in spans if new_label or span.label != old_label)
        return [
            replace(span, label=new_label) if span.label == old_label else span
            for span in retained_spans
        ]

    exercises = list(project.exercises.all())
    for exercise in exercises:
        exercise.expected_spans = relabel_spans(exercise.expected_spans)
    Exercise.objects.bulk_update(exercises, ["expected_spans"])
    for question in Question.objects.filter(attempt__worker__project=project, attempt__score=None):
        question.expected_spans = relabel_spans(question.expected_spans)
        question.submitted_spans = question.submitted_spans and relabel_spans(
            question.submitted_spans
        )
        question.save()


def format_definitions(definitions: Iterable[ExerciseDefinition]) -> str:
    """Format `definitions` one per line, with any explanation on the next line after `>`."""
    return "\n\n".join(
        definition.tagged_text + (f"\n> {definition.explanation}" if definition.explanation else "")
        for definition in definitions
    )


def parse_definitions(text: str) -> list[ExerciseDefinition]:
    """Parse the format of `format_definitions`.

    Raise InputError if `text` starts with an explanation.
    """
    definitions: list[ExerciseDefinition] = []
    for line in filter(None, map(str.strip, text.removeprefix("\ufeff").split("\n"))):
        if not line.startswith(">"):
            definitions.append(ExerciseDefinition(line))
        elif definitions:
            definitions[-1].explanation += f" {line[1:]}"
        else:
            raise InputError("The first line is an explanation. Put its sentence above it.")
    return definitions


def _convert_to_definitions(exercises: Iterable[Exercise]) -> list[ExerciseDefinition]:
    return [
        ExerciseDefinition(
            inline_markup.format_inline_markup(exercise.text, exercise.expected_spans),
            exercise.explanation,
        )
        for exercise in exercises
    ]
