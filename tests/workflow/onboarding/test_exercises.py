import pytest

from annotation.models import Project, State
from annotation.workflow.onboarding import exercises
from tests.support.factories import add_sentence, make_client, make_span
from tests.support.forms import submit_form
from tests.support.onboarding import PRACTICE_EXERCISES, TEST_EXERCISES, configure_test_onboarding

EDIT_PATH, SETTINGS_PATH = "/p/news/guidelines/edit/", "/api/projects/news/settings/"


def test_saving_the_page_as_it_is_changes_nothing(project_fixture):
    configure_test_onboarding(project_fixture)
    before = list(project_fixture.project.exercises.values())
    form_data = make_client(project_fixture.admin).get(EDIT_PATH).context["exercises_form"].initial
    form_data = {step: text.replace("\n", "\r\n") for step, text in form_data.items()}
    assert (
        "The sentences are saved"
        in submit_form(project_fixture.admin, EDIT_PATH, action="sentences", **form_data).text
    )
    assert list(project_fixture.project.exercises.values()) == before


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("Fine.\n<PER>Ann", "Test sentence 2"),
        ("<DIFF>Ann</DIFF>", "a DIFF span is not allowed"),
        ("> Why\nAnn", "The first line is an explanation"),
        ("New.", "Duplicate sentence"),
        ("", "is enabled, so it requires at least one sentence"),
    ],
)
def test_a_bad_sentence_is_named_and_nothing_is_stored(project_fixture, test, message):
    configure_test_onboarding(project_fixture, "test")
    assert (
        message
        in submit_form(
            project_fixture.admin, EDIT_PATH, action="sentences", practice="New.", test=test
        ).text
    )
    assert (
        exercises.list_exercise_definitions(project_fixture.project, "practice")
        == PRACTICE_EXERCISES
    )
    assert exercises.list_exercise_definitions(project_fixture.project, "test") == TEST_EXERCISES


def test_gold_sentences_become_test_sentences_once(project_fixture):
    fields = {"state": State.APPROVED, "spans": [make_span("Mira\nleft", "Mira", "PER")]}
    add_sentence(project_fixture.project, "Mira\nleft", gold=True, **fields)
    add_sentence(project_fixture.project, "Mira stayed", **fields)
    fields["spans"] = [make_span("Gulls", "Gulls", None, diff="nickname", kept=True)]
    add_sentence(project_fixture.project, "Gulls", gold=True, **fields)
    assert (
        "Added 1 gold sentence "
        in submit_form(project_fixture.admin, EDIT_PATH, action="gold").text
    )
    result = (
        make_client(project_fixture.admin).post("/api/projects/news/exercises/from-gold/").json()
    )
    assert result == {"test": [{"tagged": "<PER>Mira</PER>&#10;left", "why": ""}]}


def test_a_step_needs_material_before_it_is_enabled(project_fixture):
    api = make_client(project_fixture.admin)
    for change in ({"require_guidelines": True}, {"require_test": True}, {"pass_mark": 101}):
        assert api.patch(SETTINGS_PATH, change).status_code == 400
    api.put("/api/projects/news/exercises/", {"test": [{"tagged": "<PER>Ann</PER>"}]})
    assert api.patch(SETTINGS_PATH, {"require_test": True}).json()["require_test"]
    submit_form(
        project_fixture.admin,
        EDIT_PATH,
        action="steps",
        pass_threshold=80,
        test_attempts=3,
        test_length=5,
    )
    assert Project.objects.values_list("require_test", "pass_threshold").get() == (False, 80)
