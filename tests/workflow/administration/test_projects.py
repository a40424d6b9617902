import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from annotation.models import Job, Project, State
from annotation.workflow.corpus import mentions
from annotation.workflow.jobs import lifecycle
from annotation.workflow.projects.model_names import ENGLISH_MODEL, MULTILINGUAL_MODEL
from annotation.workflow.reports.status import build_project_status
from tests.support.factories import add_sentence, make_client, make_span
from tests.support.forms import submit_form

pytestmark = pytest.mark.django_db


def run_command(*arguments):
    call_command(*arguments, stdout=(stdout := StringIO()))
    return stdout.getvalue()


@pytest.mark.parametrize(
    ("options", "language", "model"),
    [
        (["--language=EN_gb"], "en-GB", ENGLISH_MODEL),
        (["--language=zh-hant"], "zh-Hant", MULTILINGUAL_MODEL),
        (["--language=ko", "--model=none"], "ko", ""),
    ],
)
def test_create_chooses_a_model_by_language(options, language, model):
    run_command("create", "뉴스", *options)
    assert Project.objects.values_list("language", "model").get() == (language, model)


def test_a_relative_model_directory_is_stored_as_an_absolute_path(tmp_path, monkeypatch):
    (tmp_path / "tagger").mkdir()
    monkeypatch.chdir(tmp_path)
    run_command("create", "a", "--language=en", "--model=tagger")
    assert Project.objects.get().model == str(tmp_path / "tagger")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["news"], "already a project"),
        (["a/b"], "Invalid project name 'a/b'"),
        (["a", "--language=Korean"], "not a language code"),
        (["a", "--scheme=missing"], "neither a file nor"),
        (["a", "--model=./missing"], "'./missing' is neither an existing directory"),
        (["a", "--answers=0"], "--answers: expected 1 to 20, found 0"),
    ],
)
def test_create_reports_the_invalid_argument(project_fixture, arguments, message):
    with pytest.raises(CommandError, match=message):
        run_command("create", "--language=en", *arguments)
    assert Project.objects.count() == 1


def test_the_form_accepts_custom_labels_and_preserves_input_on_error(site_admin):
    fields = {"name": "drugs", "language": "en", "scheme": "own", "required_answer_count": 2}
    response = submit_form(site_admin, "/projects/new/", labels="A B", **fields)
    assert (response.status_code, 'value="drugs"' in response.text) == (400, True)
    assert (
        "Load some text" in submit_form(site_admin, "/projects/new/", labels="A\nB", **fields).text
    )
    assert Project.objects.get().scheme.label_names == ["A", "B"]


def test_only_a_site_admin_creates_through_the_api(project_fixture, site_admin):
    body = {"name": "drugs", "language": "en", "labels": [{"name": "DRUG"}]}
    assert make_client(project_fixture.admin).post("/api/projects/", body).status_code == 403
    assert make_client(site_admin).post("/api/projects/", body).json()["labels"][0]["key"] == "1"
    assert [
        project["name"]
        for project in make_client(project_fixture.admin).get("/api/projects/").json()
    ] == ["news"]


def test_a_worker_is_redirected_to_the_first_pass(project_fixture):
    assert make_client(project_fixture.worker).get("/").url == "/p/news/work/"


def test_the_home_page_lists_pending_manager_work(project_fixture):
    add_sentence(project_fixture.project, "One", state=State.ANSWERED)
    assert "1 to review" in make_client(project_fixture.manager).get("/").text
    assert "No projects yet" in make_client(project_fixture.outsider).get("/").text


def test_page_command_and_api_report_the_same_counts(project_fixture):
    spans = [make_span("Mira left", "Mira", "PER")]
    approved = add_sentence(project_fixture.project, "Mira left", state=State.APPROVED, spans=spans)
    mentions.insert_mentions(project_fixture.project, [(approved.pk, approved.text, spans)])
    add_sentence(project_fixture.project, "Oslo", [make_span("Oslo", "Oslo", "LOC")])
    add_sentence(project_fixture.project, "Later", state=State.NEW)
    status = json.loads(run_command("status", "news", "--json"))
    manager = make_client(project_fixture.manager)
    assert status["funnel"] == {"loaded": 3, "ready": 2, "answered": 1, "approved": 1}
    assert status["labels"] == {"PER": 1, "LOC": 0, "ORG": 0}
    assert manager.get("/api/projects/news/status/").json() == status
    page = manager.get("/p/news/")
    assert [row[1:] for row in page.context["label_rows"]] == [(1, 0), (0, 1), (0, 0)]
    assert "sample of 1 waiting sentence" in page.text
    assert "spanmill pretag news" in run_command("status", "news")


@pytest.mark.parametrize(
    ("states", "step"),
    [
        ([], "load"),
        (["new", "ready"], "pretag"),
        (["ready", "approved"], "tag"),
        (["new", "answered"], "review"),
        (["approved", "excluded"], "export"),
    ],
)
def test_the_next_step_depends_on_sentence_states(project_fixture, states, step):
    for state in states:
        add_sentence(project_fixture.project, state, state=state)
    assert build_project_status(project_fixture.project)["next_step"] == step


def test_the_page_reports_an_unavailable_model(project_fixture):
    add_sentence(project_fixture.project, "One")
    lifecycle.finish_job(
        lifecycle.create_job(project_fixture.project, Job.Kind.PRETAG),
        Job.Status.FAILED,
        "No such model.",
    )
    page = make_client(project_fixture.admin).get("/p/news/").text
    assert "No such model." in page
    assert "Tag sentences" in page
