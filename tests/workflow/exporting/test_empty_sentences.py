import pytest
from django.core.management import call_command

from annotation.core.errors import InputError
from annotation.core.spans import Span
from annotation.models import State
from annotation.workflow.exporting.job import create_export_job
from annotation.workflow.first_pass import screening, suspension
from tests.support.exports import add_approved_sentence, export_records, export_splits
from tests.support.factories import add_sentence, make_client
from tests.support.jobs import run_export

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def project(project_fixture):
    """Add eight sentences with an entity, six screened as empty, and one unscreened set-aside."""
    for index in range(8):
        add_approved_sentence(project_fixture.project, f"Mira {index}", Span(0, 4, "PER"))
        if index < 6:
            add_sentence(project_fixture.project, f"Empty {index}", state=State.SCREENING)
    add_sentence(project_fixture.project, "Unconfirmed", state=State.SET_ASIDE)
    for sentence in screening.lease_screenings(project_fixture.worker).sentences:
        screening.submit_screening_answer(project_fixture.worker, sentence.id, has_entity=False)
    return project_fixture.project


def export_empty_texts(project, percent):
    return {
        record["text"] for record in export_records(project, empty=percent) if record["spans"] == []
    }


def test_the_empty_percentage_is_met_deterministically(project):
    texts_at_0, texts_at_20, texts_at_33 = (
        export_empty_texts(project, percent) for percent in (0, 20, 33)
    )
    assert (len(texts_at_0), len(texts_at_20), len(texts_at_33)) == (0, 2, 4)
    assert texts_at_20 == export_empty_texts(project, 20) < texts_at_33


def test_sentences_approved_as_empty_count_and_are_never_dropped(project):
    add_approved_sentence(project, "Approved")
    assert len(export_empty_texts(project, 20)) == 2
    assert export_empty_texts(project, 1) == {"Approved"}


def test_a_shortfall_is_reported_and_never_filled_with_unconfirmed_sentences(project):
    job, files = run_export(project, split="none", empty=50)
    assert "Unconfirmed" not in files["corpus.txt"]
    assert files["corpus.txt"].count("Empty\tO") == files["seen.csv"].count("screened") == 6
    for text in (job.message, files["README.md"]):
        assert "Mixed in from screening: 6." in text
        assert "for the share asked; missing: 2." in text


def test_a_paused_workers_screening_decisions_are_ignored(project, project_fixture):
    suspension.pause_worker(project_fixture.worker)
    assert export_empty_texts(project, 50) == set()


def test_an_empty_sentence_is_in_the_same_split_as_its_document(project):
    project.sentences.filter(text__in=["Mira 0", "Empty 3", "Empty 4"]).update(document="d")
    [document_split] = [
        texts
        for texts in export_splits(project, split="1:1:1", empty=50)[1].values()
        if "Mira 0" in texts
    ]
    assert {"Empty 3", "Empty 4"} < set(document_split)


@pytest.mark.parametrize(
    "options", [{"empty": -1}, {"empty": 100}, {"empty": 5, "stage": "suggested"}]
)
def test_an_invalid_empty_percentage_is_rejected(project, options):
    with pytest.raises(InputError, match="mpty sentences"):
        create_export_job(project, **options)


def test_the_command_and_the_api_accept_the_empty_percentage(project, project_fixture, tmp_path):
    call_command("export", "news", tmp_path / "out.txt", "--split=none", "--empty=20")
    assert (tmp_path / "out.txt").read_text().count("Empty") == 2
    response = make_client(project_fixture.admin).post(
        "/api/projects/news/export/", {"empty": 95}, format="json"
    )
    assert "from 0 to 90%" in response.json()["detail"]
