from hashlib import sha256
from io import BytesIO, StringIO
from zipfile import ZipFile

import pytest
import yaml
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from django.utils import timezone

from annotation.models import Job, Project, Release
from annotation.workflow.exporting.job import create_export_job, run_export_job
from tests.support.factories import SCHEME, make_client
from tests.support.formats import SPAN_FORMATS
from tests.support.jobs import make_tagged_record, run_export, run_job_inline, run_load, to_jsonl

pytestmark = pytest.mark.django_db(transaction=True)

API = "/api/projects/news"


@pytest.fixture
def project(project_fixture):
    records = [
        make_tagged_record(f"Mira left Oslo {n}", ("Mira", "PER"), ("Oslo", "LOC"))
        for n in range(10)
    ]
    run_load(project_fixture.project, to_jsonl(*records), load_as="approved")
    return project_fixture.project


def run_command(*arguments):
    call_command(*arguments, stdout=(stdout := StringIO()))
    return stdout.getvalue()


@pytest.mark.parametrize("format", SPAN_FORMATS)
@pytest.mark.parametrize(
    ("output_name", "split"), [("out", "8:1:1"), ("out", "none"), ("out.zip", "9:1:0")]
)
def test_an_export_in_any_format_loads_into_another_project(
    project, tmp_path, format, output_name, split
):
    run_command("export", "news", tmp_path / output_name, "--format", format, "--split", split)
    other_project = Project.objects.create(name="other", language="en", scheme=SCHEME)
    run_command("load", "other", tmp_path / output_name, "--as", "approved")

    def list_sentences(project):
        return sorted(project.sentences.values_list("text", "spans"))

    assert list_sentences(other_project) == list_sentences(project)


def test_brat_directories_are_never_overwritten(project, tmp_path):
    for split in ("8:1:1", "none"):
        arguments = "export", "news", tmp_path / split, "--format", "brat", "--split", split
        run_command(*arguments)
        with pytest.raises(CommandError, match=r"will not be replaced|requires a new directory"):
            run_command(*arguments)


def test_the_dataset_card_names_the_splits_that_have_sentences_and_every_tag(project):
    files = run_export(project, format="huggingface", split="9:1:0", tags="bioes")[1]
    front_matter = yaml.safe_load(files["README.md"].split("---")[1])
    assert [data_file["split"] for data_file in front_matter["configs"][0]["data_files"]] == [
        "train",
        "validation",
    ]
    names = front_matter["dataset_info"]["features"][-1]["sequence"]["class_label"]["names"]
    assert len(names) == 13 and '"ner_tags":["S-PER","O","S-LOC","O"]' in files["train.jsonl"]


def test_a_release_is_unaffected_by_later_project_changes(project_fixture, project, tmp_path):
    api = make_client(project_fixture.admin)
    run_export(project)
    before = api.get(f"{API}/releases/1/download/").getvalue()
    project.sentences.update(spans=[])
    run_export(project, format="jsonl")

    second, first = api.get(f"{API}/releases/").json()
    assert (first["number"], first["spans"], second["number"], second["spans"]) == (1, 20, 2, 0)
    run_command("releases", "news", "--save", "1", str(tmp_path / "again.zip"))
    assert (tmp_path / "again.zip").read_bytes() == before
    assert (first["sha256"], first["bytes"]) == (sha256(before).hexdigest(), len(before))
    with ZipFile(BytesIO(before)) as archive:
        checksum = sha256(archive.read("train.txt")).hexdigest()
        assert checksum == first["checksums"]["train.txt"]
        assert f"{checksum}  train.txt" in archive.read("README.md").decode()
    assert first["sha256"] in run_command("releases", "news")
    assert first["sha256"] in api.get("/p/news/export/").text
    assert api.get(f"{API}/releases/3/download/").status_code == 404


def test_a_corrupted_release_is_not_served(project_fixture, project):
    job, _ = run_export(project)
    with default_storage.open(job.result["path"], "ab") as file:
        file.write(b"!")
    response = make_client(project_fixture.admin).get(f"{API}/releases/1/download/")
    assert (
        response.status_code == 409
        and "Checksum mismatch in release 1" in response.json()["detail"]
    )


def test_a_crash_while_saving_the_release_leaves_the_job_resumable(project, monkeypatch):
    save_release = Release.save

    def save_and_crash(release):
        save_release(release)
        raise SystemExit

    job = create_export_job(project)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Release, "save", save_and_crash)
        run_job_inline(job, run_export_job)
    job.refresh_from_db()
    assert (job.status, project.releases.count()) == ("running", 0)
    abandoned_path = job.checkpoint["path"]

    Job.objects.update(lease_expires_at=timezone.now())
    run_job_inline(job, run_export_job)
    release = project.releases.get()
    assert (job.status, release.number, release.created_at) == ("done", 1, job.finished_at)
    assert default_storage.exists(release.path) and not default_storage.exists(abandoned_path)


def test_an_export_that_lost_its_lease_creates_no_release(project):
    def export_and_lose_lease(run):
        result = run_export_job(run)
        Job.objects.filter(pk=run.job.pk).update(lease="other process")
        return result

    job = run_job_inline(create_export_job(project), export_and_lose_lease)
    assert (job.status, project.releases.count()) == ("running", 0)


def test_a_release_number_beyond_the_column_range_is_not_found(project_fixture):
    response = make_client(project_fixture.admin).get(f"{API}/releases/{10**30}/download/")
    assert response.status_code == 404
