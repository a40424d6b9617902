from io import BytesIO
from zipfile import ZipFile

import pytest
from django.core.files.base import ContentFile
from django.core.management import call_command

from annotation.models import Job, Project, State
from annotation.workflow.exporting.job import run_export_job
from annotation.workflow.jobs import lifecycle, runner
from annotation.workflow.loading.job import run_load_job
from tests.support.factories import SCHEME, add_sentence, make_client, make_span
from tests.support.forms import submit_form

API = "/api/projects/news"


def make_upload(name="a.txt"):
    return ContentFile(b"Mira left.\n", name)


def test_the_load_page_also_requests_pretagging(project_fixture):
    submit_form(project_fixture.admin, "/p/news/load/", files=[make_upload(), make_upload("b.txt")])
    preview_path = f"/p/news/load/{project_fixture.project.jobs.get().pk}/"
    page = submit_form(project_fixture.admin, preview_path, load_as="text", load="")
    job = Job.objects.get()
    assert (job.params["then_pretag"], job.params["load_as"]) == (True, "text")
    assert "b.txt" in page.text


def test_a_load_without_files_is_rejected(project_fixture):
    assert (
        "at least one file"
        in submit_form(project_fixture.admin, "/p/news/load/", load_as="text").text
    )
    assert (
        make_client(project_fixture.admin).post(f"{API}/load/", {}, format="multipart").status_code
        == 400
    )


@pytest.mark.django_db(transaction=True)
def test_a_load_through_the_api_can_be_polled_until_done(project_fixture):
    api = make_client(project_fixture.admin)
    job = api.post(f"{API}/load/", {"files": make_upload()}, format="multipart").json()
    runner.run_job(job["id"], run_load_job)
    assert api.get(f"{API}/jobs/{job['id']}/").json()["status"] == "done"
    assert project_fixture.project.sentences.get().text == "Mira left."


@pytest.mark.django_db(transaction=True)
def test_an_export_can_be_downloaded_once_done(project_fixture):
    add_sentence(
        project_fixture.project,
        "Mira",
        state=State.APPROVED,
        spans=[make_span("Mira", "Mira", "PER")],
    )
    api = make_client(project_fixture.admin)
    job_id = api.post(f"{API}/export/", {"split": "none"}).json()["id"]
    assert api.get(f"{API}/jobs/{job_id}/download/").status_code == 404
    runner.run_job(job_id, run_export_job)
    assert f"/p/news/jobs/{job_id}/download/" in api.get("/p/news/export/").text
    for root in (API, "/p/news"):
        archive = ZipFile(BytesIO(api.get(f"{root}/jobs/{job_id}/download/").getvalue()))
        assert archive.read("corpus.txt").split() == [b"Mira", b"B-PER"]


def test_an_empty_export_reports_the_reason(project_fixture):
    options = {"format": "conll", "stage": "approved", "split": "8:1:1", "tokens": "word"}
    assert (
        "no sentence is approved"
        in submit_form(project_fixture.admin, "/p/news/export/", **options).text
    )


def test_pretagging_starts_from_the_page_and_is_cancelled_through_the_api(project_fixture):
    add_sentence(project_fixture.project, "One", state=State.NEW)
    submit_form(project_fixture.admin, "/p/news/pretag/")
    api = make_client(project_fixture.admin)
    (job,) = api.get(f"{API}/jobs/").json()
    assert api.post(f"{API}/jobs/{job['id']}/cancel/").json()["status"] == "cancelled"
    assert api.post(f"{API}/pretag/").status_code == 202


def test_progress_shows_remaining_time_and_reloads_the_page_at_the_end(project_fixture):
    job = lifecycle.create_job(project_fixture.project, Job.Kind.PRETAG)
    page_client = make_client(project_fixture.admin)
    Job.objects.update(
        status="running", phase="Tagging", done_count=1, total_count=4, remaining_seconds=300
    )
    job_path = f"/p/news/jobs/{job.pk}"
    assert "25% · 5 min left" in page_client.get(f"{job_path}/progress/").text
    assert "Stopping" in submit_form(project_fixture.admin, f"{job_path}/cancel/").text
    lifecycle.finish_job(job, Job.Status.CANCELLED, "Cancelled.")
    assert page_client.get(f"{job_path}/progress/")["HX-Refresh"] == "true"


def test_another_projects_job_is_not_found(project_fixture):
    other_project = Project.objects.create(name="other", language="en", scheme=SCHEME)
    job = lifecycle.create_job(other_project, Job.Kind.EXPORT)
    assert (
        make_client(project_fixture.admin).post(f"{API}/jobs/{job.pk}/cancel/").status_code == 404
    )


def test_the_openapi_document_is_valid_and_has_no_warnings(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", file=str(tmp_path / "api.yaml"))
    assert "/api/projects/{project}/load/" in (tmp_path / "api.yaml").read_text()
