"""The default guidelines, practice and qualification test of a new project."""

from collections.abc import Iterable

from annotation import schemes
from annotation.core.errors import InputError
from annotation.core.scheme import Scheme
from annotation.core.spans import Span
from annotation.core.text import inline_markup, markdown
from annotation.models import Exercise, Project
from annotation.schemes import ExerciseDefinition, OnboardingMaterial

MAX_EXPLANATION_LENGTH = 2000


def install_onboarding_defaults(project: Project, *, required: bool) -> None:
    """Create the default guidelines and exercises for the project's scheme and language.

    If `required`, enable each onboarding step that has content.
    """
    material = schemes.load_onboarding_material(project.scheme, project.language)
    material = material or OnboardingMaterial(project.language, generate_guidelines(project.scheme))
    project.guidelines.create(
        version=1, text=material.guidelines.strip(), language=material.language
    )
    Exercise.objects.bulk_create(
        build_exercises(project, Exercise.Step.PRACTICE, material.practice)
        + build_exercises(project, Exercise.Step.TEST, material.test)
    )
    project.guidelines_version = 1
    project.require_guidelines = required
    project.require_practice = required and bool(material.practice)
    project.require_test = required and bool(material.test)
    project.save()


def generate_guidelines(scheme: Scheme) -> str:
    """Return Markdown guidelines built from the descriptions and examples in `scheme`."""
    parts = []
    for label in scheme.labels:
        parts += [
            f"## {markdown.escape_markdown(label.name)}",
            markdown.escape_markdown(label.description),
        ]
        if label.examples:
            texts = (" ".join(example.split()) for example in label.examples)
            lines = (
                inline_markup.format_inline_markup(text, [Span(0, len(text), label.name)])
                for text in texts
            )
            parts.append("\n".join(["```tagged", *lines, "```"]))
    for relation_type in scheme.relations:
        parts += [
            f"## → {markdown.escape_markdown(relation_type.name)}",
            *map(markdown.escape_markdown, (relation_type.description, *relation_type.examples)),
        ]
    return "\n\n".join(filter(None, parts))


def build_exercises(
    project: Project, step: str, definitions: Iterable[ExerciseDefinition]
) -> list[Exercise]:
    """Return an unsaved Exercise for each of `definitions`.

    Raise InputError, which names the sentence, if a definition is invalid.
    """
    exercises = []
    for number, definition in enumerate(definitions, 1):
        try:
            text, expected_spans = inline_markup.parse_inline_markup(
                definition.tagged_text.strip(), project.scheme.label_names
            )
            if not text.strip():
                raise InputError("the text is empty")
            if any(span.diff for span in expected_spans):
                raise InputError("a DIFF span is not allowed, because it cannot be graded")
            if len(definition.explanation) > MAX_EXPLANATION_LENGTH:
                raise InputError(f"the explanation exceeds {MAX_EXPLANATION_LENGTH:,} characters")
        except InputError as error:
            location = f"{step.capitalize()} sentence {number} ({definition.tagged_text[:40]})"
            raise InputError(f"{location}: {error}.") from None
        explanation = " ".join(definition.explanation.split())
        exercises.append(
            Exercise(
                project=project,
                step=step,
                text=text,
                expected_spans=expected_spans,
                explanation=explanation,
            )
        )
    return exercises
