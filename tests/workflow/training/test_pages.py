from io import BytesIO
from zipfile import ZipFile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.models import Job, ModelVersion, State
from annotation.views.training import charts
from annotation.workflow.jobs import lifecycle
from annotation.workflow.pretagging.payloads import PretagParams
from annotation.workflow.projects.model_versions import list_active_entity_versions
from annotation.workflow.reports import status
from annotation.workflow.reports.model_metrics import CurvePoint, LearningCurves
from annotation.workflow.training import activation, scheduling
from tests.support.factories import add_sentence, make_client
from tests.support.forms import submit_form
from tests.support.training.model_versions import add_approved_sentences, add_version

PAGE_PATH, API = "/p/news/models/", "/api/projects/news"


def fetch_page(member, path=PAGE_PATH):
    response = make_client(member).get(path)
    assert response.status_code == 200
    return response


def test_an_empty_page_shows_how_many_sentences_are_required(project_fixture):
    add_approved_sentences(project_fixture.project, 8)
    assert "Approve 42 more sentences" in fetch_page(project_fixture.admin).text
    assert (
        "Training requires 50 approved sentences"
        in submit_form(project_fixture.admin, f"{PAGE_PATH}train/quick/").text
    )
    assert make_client(project_fixture.admin).post(f"{API}/train/").status_code == 409
    assert not Job.objects.exists()


def test_current_f1_is_compared_with_the_untrained_baseline(project_fixture):
    add_approved_sentences(project_fixture.project, 1)
    add_version(project_fixture.project, 60, 40)
    add_version(project_fixture.project, 75, 62, model_type="bert", approved_count=500)
    add_version(project_fixture.project, 70, 76, approved_count=600)
    training_status = fetch_page(project_fixture.manager, f"{API}/learning/").json()
    assert training_status["before_learning"] == {"f1": 0.4, "held": 100, "version": 2}
    assert training_status["now"] == {"f1": 0.75, "held": 100, "version": 2}
    assert [version["number"] for version in training_status["in_use"]] == [1, 2]
    assert not training_status["changed_by_hand"]
    assert "75.0 <small>F1" in fetch_page(project_fixture.manager).text
    assert "version 2 was 75.0" in fetch_page(project_fixture.manager, "/p/news/").text


def test_a_score_measured_with_other_active_models_is_marked(project_fixture):
    crf_version = add_version(project_fixture.project, 60, 40)
    add_version(project_fixture.project, 75, 62, model_type="bert")
    activation.deactivate_version(project_fixture.project, crf_version)
    assert "beside other models than are in use now" in fetch_page(project_fixture.manager).text


def test_a_manager_is_shown_no_button(project_fixture):
    add_approved_sentences(project_fixture.project, 50)
    add_version(project_fixture.project, 75, 62, model_type="bert")
    for path in (PAGE_PATH, f"{PAGE_PATH}1/"):
        assert f'action="{PAGE_PATH}' in fetch_page(project_fixture.admin, path).text
        assert f'action="{PAGE_PATH}' not in fetch_page(project_fixture.manager, path).text
    assert "/download/" not in fetch_page(project_fixture.manager, f"{PAGE_PATH}1/").text


def test_a_training_is_started_cancelled_and_resumed(project_fixture):
    add_approved_sentences(project_fixture.project, 50)
    assert 'placeholder="google-bert/bert-base-cased"' in fetch_page(project_fixture.admin).text
    page = submit_form(
        project_fixture.admin, f"{PAGE_PATH}train/", encoder="my/encoder", minutes=45
    )
    job = Job.objects.get()
    assert (job.kind, job.params["base"], job.params["minutes"]) == ("train", "my/encoder", 45)
    assert "Train both learners" not in page.text
    assert "Resume it" in submit_form(project_fixture.admin, f"/p/news/jobs/{job.pk}/cancel/").text
    submit_form(project_fixture.admin, f"{PAGE_PATH}train/resume/")
    assert Job.objects.get(status="queued").params == job.params


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"minutes": 0, "encoder": "my/encoder"}, "more than 0"),
        ({"minutes": 5, "encoder": "/some/folder"}, "Only a site admin"),
    ],
)
def test_a_rejected_training_form_keeps_its_input(project_fixture, data, message):
    add_approved_sentences(project_fixture.project, 50)
    page = submit_form(project_fixture.admin, f"{PAGE_PATH}train/", **data)
    assert page.status_code == 400
    assert message in page.text
    assert f'value="{data["encoder"]}"' in page.text
    assert (
        message in make_client(project_fixture.admin).post(f"{API}/train/", data).json()["detail"]
    )
    assert not Job.objects.exists()


def test_the_api_trains_only_the_crf(project_fixture):
    add_approved_sentences(project_fixture.project, 50)
    api = make_client(project_fixture.admin)
    assert api.post(f"{API}/train/", {"quick_only": True, "minutes": 3}).status_code == 400
    assert api.post(f"{API}/train/resume/").status_code == 409
    assert api.post(f"{API}/train/", {"quick_only": True}).json()["kind"] == "learn"


def test_auto_train_and_the_encoder_are_saved(project_fixture):
    page = submit_form(project_fixture.admin, f"{PAGE_PATH}settings/", encoder="my/encoder")
    assert "teach the models nothing" in page.text
    training_status = (
        make_client(project_fixture.admin).patch(f"{API}/learning/", {"learns": True}).json()
    )
    assert (training_status["learns"], training_status["encoder_used"]) == (True, "my/encoder")


def test_rollback_warns_before_and_after_that_auto_train_is_disabled(project_fixture):
    add_version(project_fixture.project, 60, 40)
    add_version(project_fixture.project, 70, 60)
    assert (
        "switches learning by itself off"
        in fetch_page(project_fixture.admin, f"{PAGE_PATH}1/").text
    )
    assert (
        "Learning by itself is now off"
        in submit_form(project_fixture.admin, f"{PAGE_PATH}1/use/").text
    )
    assert [version.number for version in list_active_entity_versions(project_fixture.project)] == [
        1
    ]
    assert (
        "Version 2 is not in use"
        in submit_form(project_fixture.admin, f"{PAGE_PATH}2/stop-using/").text
    )
    assert (
        "No trained model is in use"
        in submit_form(project_fixture.admin, f"{PAGE_PATH}1/stop-using/").text
    )

    api = make_client(project_fixture.admin)
    assert api.post(f"{API}/models/2/use/").json()["now"]["version"] == 2
    assert api.post(f"{API}/models/2/stop-using/").json()["in_use"] == []


def test_a_version_shows_its_label_metrics_and_confusions(project_fixture):
    add_version(project_fixture.project, 90, 40)
    summary = fetch_page(project_fixture.manager, f"{API}/models/1/").json()
    assert [label_metrics["label"] for label_metrics in summary["labels"]] == ["LOC", "PER", "ORG"]
    weakest = summary["labels"][0]
    assert (weakest["precision"], weakest["recall"], weakest["spans_learned"]) == (1, 0.5, 20)
    assert summary["confusions"][0] == {"row": "LOC", "column": "PER", "count": 7}
    page = fetch_page(project_fixture.manager, f"{PAGE_PATH}1/").text
    assert "66.7" in page
    assert 'class="agrees"' not in page  # a boundary error is not counted as agreement
    assert make_client(project_fixture.manager).get(f"{PAGE_PATH}2/").status_code == 404


def test_only_a_bert_that_has_its_files_downloads(project_fixture):
    add_version(project_fixture.project, 60, 40)
    bert = add_version(project_fixture.project, 75, 62, model_type="bert")
    client = make_client(project_fixture.admin)
    for url_prefix in (API, "/p/news"):
        assert client.get(f"{url_prefix}/models/1/download/").status_code == 404
        response = client.get(f"{url_prefix}/models/2/download/")
        assert response.filename == "news-model-2.zip"
        assert ZipFile(BytesIO(response.getvalue())).namelist() == ["config.json"]
    activation.delete_version_files(bert)
    assert "/download/" not in fetch_page(project_fixture.admin, f"{PAGE_PATH}2/").text


def test_a_long_history_is_paginated_and_its_curve_downsampled(project_fixture):
    version = add_version(project_fixture.project, 60, 40, approved_count=200)
    for number in range(2, 301):
        version.pk, version.in_use = None, False
        version.number, version.approved_count = number, 200 * number
        ModelVersion.objects.bulk_create([version])
    second_page = fetch_page(project_fixture.manager, f"{PAGE_PATH}?page=2").text
    assert [
        number for number in range(301) if f'"{PAGE_PATH}{number}/">{number} ·' in second_page
    ] == list(range(261, 281))
    listing = fetch_page(project_fixture.manager, f"{API}/models/").json()
    assert (listing["count"], listing["versions"][0]["number"]) == (300, 300)
    curves = fetch_page(project_fixture.manager, f"{API}/learning/curve/").json()
    assert len(curves["quick"]) < 40
    assert curves["quick"][-1] == {"version": 300, "corpus": 60_000, "f1": 0.55}
    assert (curves["together"][0]["f1"], curves["bert"]) == (0.6, [])


@given(st.lists(st.tuples(st.integers(50, 5_000_000), st.floats(0, 1)), min_size=1))
def test_every_point_lies_inside_the_chart(metrics):
    points = [CurvePoint(1, *values) for values in metrics]
    [line] = charts.build_line_chart(LearningCurves([], points, [])).lines
    assert all(0 <= marker.x <= 100 and 0 <= marker.y <= 100 for marker in line.markers)


def test_automatic_training_jobs_appear_only_on_the_models_page_unless_they_fail(project_fixture):
    add_approved_sentences(project_fixture.project, 50)
    add_sentence(project_fixture.project, "Oslo")
    export_job = lifecycle.create_job(
        project_fixture.project, Job.Kind.EXPORT, actor=project_fixture.admin
    )
    training_job = scheduling.create_training_job(project_fixture.project, quick_only=True)
    lifecycle.create_job(project_fixture.project, Job.Kind.PRETAG, PretagParams(is_retagging=True))
    assert list(status.list_visible_jobs(project_fixture.project)) == [export_job]
    assert "Pre-tag again" not in fetch_page(project_fixture.admin, "/p/news/").text
    page = fetch_page(project_fixture.manager).text
    assert "Quick learning" in page
    assert "Tagging again" in page

    lifecycle.finish_job(training_job, Job.Status.FAILED, "The disk is full.")
    for path in (PAGE_PATH, "/p/news/"):
        assert "The disk is full." in fetch_page(project_fixture.manager, path).text


@pytest.mark.parametrize(("state", "step"), [(State.APPROVED, "export"), (State.NEW, "pretag")])
def test_a_training_job_does_not_block_the_next_step(project_fixture, state, step):
    add_approved_sentences(project_fixture.project, 50)
    add_sentence(project_fixture.project, "Oslo", state=state)
    scheduling.create_training_job(project_fixture.project)
    assert status.build_project_status(project_fixture.project)["next_step"] == step
