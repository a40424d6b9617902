"""Onboarding material for the project fixture, and helpers that complete its steps."""

from annotation.core.text import inline_markup
from annotation.schemes import ExerciseDefinition
from annotation.workflow.onboarding import exercises, guidelines, qualification
from annotation.workflow.onboarding.steps import configure_onboarding

GUIDELINES_TEXT = "# Rules\n\nTag names.\n\n```tagged\n<PER>Mira</PER> met <DIFF>Gulls</DIFF>.\n```"
PRACTICE_EXERCISES = [
    ExerciseDefinition(
        "<PER>Mira Berg</PER> left <LOC>Oslo</LOC> for <ORG>Acme</ORG> today.", "All names."
    ),
    ExerciseDefinition("It rained."),
]
TEST_EXERCISES = [
    ExerciseDefinition(f"<PER>{person}</PER> saw <LOC>{location}</LOC>.", "A secret reason.")
    for person, location in [("Ann", "Rome"), ("Bo", "Bern"), ("Cy", "Riga"), ("Di", "Graz")]
]
EXPECTED_SPANS = dict(
    inline_markup.parse_inline_markup(definition.tagged_text)
    for definition in PRACTICE_EXERCISES + TEST_EXERCISES
)


def configure_test_onboarding(project_fixture, *steps, **settings):
    guidelines.save_guidelines(project_fixture.admin, text=GUIDELINES_TEXT, based_on=0)
    exercises.replace_exercises(
        project_fixture.project, practice=PRACTICE_EXERCISES, test=TEST_EXERCISES
    )
    required_steps = {f"require_{step}": True for step in steps}
    configure_onboarding(
        project_fixture.project, **{"test_length": 2, **required_steps, **settings}
    )


def take_qualification_test(worker, get_answer=EXPECTED_SPANS.get):
    test_attempt = qualification.start_attempt(worker)
    for position, sentence in enumerate(test_attempt.sentences):
        qualification.submit_test_answer(
            worker, test_attempt.attempt, position, get_answer(sentence.text)
        )
    return qualification.finish_attempt(worker, test_attempt.attempt)
