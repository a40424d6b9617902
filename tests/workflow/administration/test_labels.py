import pytest

from annotation.core.translation_checks import AlignmentLink
from annotation.models import Project, State
from annotation.workflow.administration import labels
from tests.support.factories import add_sentence, make_client, make_span
from tests.support.forms import submit_form

API = "/api/projects/news/labels/"


@pytest.fixture
def label_with_three_uses(project_fixture):
    spans = [make_span("Mira left", "Mira", "PER")]
    sentence = add_sentence(
        project_fixture.project, "Mira left", spans, State.APPROVED, spans=spans
    )
    sentence.answers.create(worker=project_fixture.worker, spans=spans)


def test_deleting_a_label_in_use_is_rejected_with_the_use_count(
    project_fixture, label_with_three_uses
):
    message = "it has 3 uses (1 in suggestions, 1 in answers, 1 corrected or approved)"
    assert message in submit_form(project_fixture.admin, "/p/news/labels/PER/", delete="").text
    response = make_client(project_fixture.admin).delete(f"{API}PER/")
    assert (response.status_code, message in response.json()["detail"]) == (409, True)
    assert "PER" in Project.objects.get().scheme.label_names


def test_a_label_in_use_can_be_described_but_not_renamed(project_fixture, label_with_three_uses):
    api = make_client(project_fixture.admin)
    assert api.patch(f"{API}PER/", {"name": "PERSON"}).status_code == 409
    api.patch(f"{API}PER/", {"description": "Someone"})
    label = api.get(API).json()[0]
    assert (label["name"], label["description"], label["key"]) == ("PER", "Someone", "p")


def test_only_exact_label_matches_count_as_uses(project_fixture):
    spans = [
        make_span("a b", "a", "사람", diff="nested", comment='"label":"PER"'),
        make_span("a b", "b", "사람"),
    ]
    add_sentence(project_fixture.project, "a b", spans)
    add_sentence(project_fixture.project, "c", [make_span("c", "c", "PERSON")])
    counts = [
        sum(labels.count_label_uses(project_fixture.project, name).values())
        for name in ("PER", "사람")
    ]
    assert counts == [0, 2]


def test_the_mapping_follows_a_renamed_or_deleted_label(project_fixture):
    Project.objects.update(label_map={"PER": "PER", "LOC": "LOC"})
    api = make_client(project_fixture.admin)
    api.patch(f"{API}PER/", {"name": "WHO"})
    api.delete(f"{API}LOC/")
    assert Project.objects.get().label_map == {"PER": "WHO", "LOC": None}


def test_adding_and_editing_in_the_page(project_fixture):
    submit_form(
        project_fixture.admin, "/p/news/labels/", name="약/drug", examples="aspirin\r\n\r\ninsulin"
    )
    label = Project.objects.get().scheme.labels[-1]
    assert (label.examples, label.key) == (("aspirin", "insulin"), "1")
    fields = {"name": "약/drug", "colour": "#123456"}
    assert (
        "both have the key"
        in submit_form(project_fixture.admin, "/p/news/labels/약/drug/", key="p", **fields).text
    )
    submit_form(project_fixture.admin, "/p/news/labels/약/drug/", key="m", **fields)
    assert Project.objects.get().scheme.labels[-1].colour == "#123456"


def test_a_reserved_name_is_rejected(project_fixture):
    api = make_client(project_fixture.admin)
    assert api.post(API, {"name": "O"}).status_code == 400
    assert api.post(API, {"name": "MISC"}).status_code == 201


def test_a_label_in_a_link_to_the_translation_is_in_use(project_fixture):
    add_sentence(
        project_fixture.project,
        "미라가 떠났다",
        links=[AlignmentLink(make_span("Mira left", "Mira", "PER"))],
    )
    assert labels.count_label_uses(project_fixture.project, "PER")["in suggestions"] == 1
