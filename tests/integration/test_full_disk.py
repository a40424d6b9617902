"""A full disk gives a clear error message and leaves no partial data."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from annotation.config.storage import AtomicFileStorage
from annotation.core.errors import SpanmillError
from annotation.db.errors import describe_disk_full_error, is_database_unavailable
from annotation.models import Answer, Job, Sentence
from annotation.workflow.backup import files
from annotation.workflow.exporting import extraction, releases
from annotation.workflow.exporting import job as exporting_job
from annotation.workflow.first_pass import assignments
from annotation.workflow.loading.job import run_load_job
from tests.support.disk import limit_file_size, simulate_full_database
from tests.support.factories import add_sentence, make_client
from tests.support.jobs import (
    make_load_job,
    make_tagged_record,
    run_export,
    run_job_inline,
    run_load,
    to_jsonl,
)

pytestmark = pytest.mark.django_db(transaction=True)

TEXT = to_jsonl(
    *(make_tagged_record(f"Mira left on day {number}.", ("Mira", "PER")) for number in range(300))
)


@pytest.fixture(autouse=True)
def storage(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "storage"


def read_files(directory):
    return {path: path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def simulate_full_disk(monkeypatch, owner, name):
    """Limit file sizes only while `owner.name` runs, since the limit also affects SQLite."""
    function = getattr(owner, name)

    def call_with_limit(*arguments):
        with limit_file_size(100):
            return function(*arguments)

    monkeypatch.setattr(owner, name, call_with_limit)


@pytest.mark.parametrize(
    "patch_target",
    [(exporting_job, "_write_files"), (AtomicFileStorage, "_save")],
    ids=["temp", "storage"],
)
def test_an_export_fails_with_the_cause_and_leaves_no_file(
    project_fixture, patch_target, tmp_path, monkeypatch
):
    run_load(project_fixture.project, TEXT)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    job = exporting_job.create_export_job(project_fixture.project, stage="suggested", split="none")
    with monkeypatch.context() as patch:
        simulate_full_disk(patch, *patch_target)
        run_job_inline(job, exporting_job.run_export_job)
    assert job.status == "failed"
    assert job.message.startswith("The disk is full")
    assert read_files(tmp_path) == {}
    assert not releases.list_releases(project_fixture.project).exists()
    assert run_export(project_fixture.project, stage="suggested")[0].result["number"] == 1


@pytest.mark.parametrize(("name", "split"), [("a", "8:1:1"), ("a.zip", "8:1:1"), ("a", "none")])
def test_the_export_destination_is_unchanged(project_fixture, tmp_path, name, split):
    run_load(project_fixture.project, TEXT)
    job, _ = run_export(project_fixture.project, stage="suggested", split=split)
    output_path = tmp_path / "out" / name
    for should_exist in (False, True):
        before = read_files(output_path.parent)
        with limit_file_size(1000), pytest.raises(SpanmillError, match=r"disk is full.*release 1"):
            extraction.extract_release(job.release, output_path)
        assert (read_files(output_path.parent), output_path.parent.exists()) == (
            before,
            should_exist,
        )
        extraction.extract_release(job.release, output_path)


def test_a_partial_file_is_not_listed_and_is_deleted_with_its_final_name():
    default_storage.save("exports/whole.zip", ContentFile(b"whole"))
    (partial_path := Path(default_storage.path("exports/half.zip.part"))).write_bytes(b"ha")
    assert list(files.iter_stored_files()) == ["exports/whole.zip"]
    default_storage.delete("exports/half.zip")
    assert not partial_path.exists()


def test_an_upload_gets_a_503_and_starts_no_job(project_fixture, tmp_path, monkeypatch):
    simulate_full_disk(monkeypatch, AtomicFileStorage, "_save")
    upload = {"files": SimpleUploadedFile("news.txt", TEXT.encode())}
    response = make_client(project_fixture.admin).post(
        "/api/projects/news/load/", upload, format="multipart"
    )
    assert response.status_code == 503
    assert "disk is full" in response.json()["detail"]
    assert (read_files(tmp_path), Job.objects.count()) == ({}, 0)


def test_a_job_fails_with_the_cause_when_the_database_is_full(project_fixture):
    job = make_load_job(project_fixture.project, TEXT)
    with simulate_full_database("annotation_sentence"):
        run_job_inline(job, run_load_job)
    assert (job.status, Sentence.objects.count()) == ("failed", 0)
    assert job.message.startswith("The database's disk is full")
    assert run_load(project_fixture.project, TEXT).result["added"] == 300


def test_an_answer_gets_a_503_and_is_stored_once_on_retry(project_fixture):
    add_sentence(project_fixture.project, "Mira " * 200)
    [assignment] = assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments
    spans = [{"start": start, "end": start + 4, "label": "PER"} for start in range(0, 1000, 5)]
    client = make_client(project_fixture.worker)
    url = f"/api/projects/news/assignments/{assignment.token}/answer/"
    with simulate_full_database("annotation_answer"):
        response = client.post(url, {"spans": spans, "key": "k"})
    assert (response.status_code, response["Retry-After"], Answer.objects.count()) == (503, "5", 0)
    assert "disk is full" in response.json()["detail"]
    assert client.post(url, {"spans": spans, "key": "k"}).json()["counted"]
    assert len(Answer.objects.get().spans) == 200


def test_a_sqlite_write_error_is_classified_as_a_full_disk(tmp_path):
    with closing(sqlite3.connect(tmp_path / "store")) as database:
        with pytest.raises(sqlite3.OperationalError) as query_error:
            database.execute("SELECT * FROM nowhere")
        with limit_file_size(100), pytest.raises(sqlite3.OperationalError) as write_error:
            database.execute("CREATE TABLE notes (text)")
    assert describe_disk_full_error(write_error.value)
    assert not (
        describe_disk_full_error(query_error.value) or is_database_unavailable(query_error.value)
    )
