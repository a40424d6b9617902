"""Loading other tools' files by command, and through the page and API previews."""

import json
from datetime import timedelta
from io import BytesIO, StringIO
from zipfile import ZipFile

import pytest
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.utils import timezone

from annotation.core.errors import format_parameter
from annotation.models import Job
from annotation.workflow.jobs import lifecycle
from annotation.workflow.loading import preview as loading_preview
from annotation.workflow.loading.job import run_load_job
from tests.support.factories import make_client
from tests.support.formats import build_zip, list_tagged_texts, read_files
from tests.support.forms import submit_form
from tests.support.jobs import make_tagged_record, run_job_inline, run_load, to_jsonl

pytestmark = pytest.mark.django_db(transaction=True)

API = "/api/projects/news"
CONLL = "Mira\tB-PERSON\nsaw\tO\nHamlet\tB-PLAY\nin\tO\nOslo\tB-loc\ntoday\tB-DATE\n"


@pytest.fixture
def run_command(project_fixture, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        call_command(*arguments, stdout=(stdout := StringIO()))
        project_fixture.project.refresh_from_db()
        return stdout.getvalue()

    return run_command


def list_stored_entities(project):
    return [
        (sentence.text[span.start : span.end], span.label)
        for sentence in project.sentences.order_by("pk")
        for span in sentence.suggestions or sentence.spans or ()
    ]


def test_unknown_labels_are_listed_and_can_be_mapped_dropped_or_added(
    project_fixture, run_command, tmp_path
):
    (tmp_path / "a.txt").write_text(CONLL)
    with pytest.raises(CommandError, match=r"'PERSON'.*'PLAY'.*'DATE'.*--map PERSON=PER .*--add"):
        run_command("load", "news", "a.txt")
    assert not project_fixture.project.sentences.exists()

    output = run_command(
        "load", "news", "a.txt", "--map", "PERSON=PER", "--map", "DATE=", "--add-labels"
    )
    assert list_stored_entities(project_fixture.project) == [
        ("Mira", "PER"),
        ("Hamlet", "PLAY"),
        ("Oslo", "LOC"),
    ]
    assert project_fixture.project.scheme.label_names == ["PER", "LOC", "ORG", "PLAY"]
    assert "another label: 2" in output and "as asked: 1" in output


def test_no_label_is_added_by_a_load_that_fails(project_fixture):
    job = run_load(project_fixture.project, CONLL, '{"text": 1}', add_labels=True)
    project_fixture.project.refresh_from_db()
    assert (job.status, len(project_fixture.project.scheme.label_names)) == ("failed", 3)


@pytest.mark.parametrize("count", [2, 120])
def test_a_directory_is_loaded_with_each_ann_paired_with_its_text(
    project_fixture, run_command, tmp_path, count
):
    for number in range(count):
        (directory := tmp_path / "corpus" / str(number)).mkdir(parents=True)
        (directory / "d.txt").write_text(f"Mira {number}")
        (directory / "d.ann").write_text("T1\tPER 0 4\tMira\n")
    (tmp_path / "corpus/README.md").write_text("About")
    output = run_command("load", "news", "corpus", "--as", "approved")
    assert list_stored_entities(project_fixture.project) == [("Mira", "PER")] * count
    assert project_fixture.project.sentences.order_by("pk").first().document == "corpus/0/d"
    assert "Read as: brat" in output and "corpus/README.md" in output


def test_skipped_records_are_returned_in_files_that_load_once_corrected(
    project_fixture, run_command, tmp_path
):
    run_load(project_fixture.project, to_jsonl({"id": "taken", "text": "Before"}))
    files = {
        "a.jsonl": to_jsonl(
            {"text": "One"}, {"text": "", "id": "x"}, {"id": "taken", "text": "Other"}
        ),
        "b.csv": "id,text\n1,Two\n2,Oslo, again\n",
        "c.txt": "Three\tO\n\nMira\tPER\nleft\tO\n\nFour\tO\n",
        "d.json": json.dumps([{"data": {"text": text}} for text in ("", "Five", " ")]),
    }
    (tmp_path / "all.zip").write_bytes(build_zip(files))
    with pytest.raises(CommandError, match=r"all.zip/a.jsonl, line 2: .*Nothing was stored"):
        run_command("load", "news", "all.zip")

    assert "Bad records skipped: 6." in run_command("load", "news", "all.zip", "--skip-bad")
    texts = list(project_fixture.project.sentences.order_by("pk").values_list("text", flat=True))
    assert texts == ["Before", "One", "Two", "Three", "Four", "Five"]
    [skipped_archive_path] = tmp_path.glob("news-skipped-*.zip")
    with ZipFile(skipped_archive_path) as archive:
        skipped_files = {name: archive.read(name).decode() for name in archive.namelist()}
    assert "all.zip/b.csv,3," in skipped_files["causes.csv"]
    assert (
        len(skipped_files["1-a.jsonl"].splitlines())
        == len(json.loads(skipped_files["4-d.json"]))
        == 2
    )
    corrected_files = {
        "b.csv": skipped_files["2-b.csv"].replace("Oslo, again", "Oslo again"),
        "c.txt": skipped_files["3-c.txt"].replace("PER", "B-PER"),
    }
    assert list_tagged_texts(read_files(corrected_files)) == [
        ("Oslo again", None),
        ("Mira left", [("Mira", "PER")]),
    ]


def test_the_projects_language_determines_the_encoding(project_fixture):
    project_fixture.project.language = "ko"
    project_fixture.project.save()
    assert (
        "encoding cp949" in run_load(project_fixture.project, "똠방 서울".encode("cp949")).message
    )
    assert project_fixture.project.sentences.get().text == "똠방 서울"


def build_upload(content, name="a.txt"):
    return SimpleUploadedFile(name, content.encode())


def test_the_preview_page_stores_nothing_until_all_errors_are_resolved(project_fixture):
    page = submit_form(
        project_fixture.admin, "/p/news/load/", files=[build_upload(CONLL + "\n<b>\tnone\n")]
    )
    preview_url, draft_job = page.request["PATH_INFO"], project_fixture.project.jobs.get()
    for expected_text in ("CoNLL", "utf-8", 'data-label="PLAY"', "a.txt, line 8", "Load as PER"):
        assert expected_text in page.text
    assert '<option value="PER" selected>' in page.text
    assert "a.txt" not in make_client(project_fixture.admin).get("/p/news/jobs/").text

    form = {"load_as": "approved", "load": "", "label:PERSON": "PER", "label:PLAY": "+ add"}
    assert "lacks: DATE" in submit_form(project_fixture.admin, preview_url, **form).text
    form["label:DATE"] = "- drop"
    assert "choose to skip them" in submit_form(project_fixture.admin, preview_url, **form).text
    assert not project_fixture.project.sentences.exists()

    submit_form(project_fixture.admin, preview_url, **form, skip_bad="on")
    job = run_job_inline(project_fixture.project.jobs.get(), run_load_job)
    assert list_stored_entities(project_fixture.project) == [
        ("Mira", "PER"),
        ("Hamlet", "PLAY"),
        ("Oslo", "LOC"),
    ]
    assert not default_storage.exists(draft_job.uploads[0]["path"])
    assert submit_form(project_fixture.admin, preview_url, **form).status_code == 404
    for url_prefix in ("/p/news", API):
        download = make_client(project_fixture.admin).get(f"{url_prefix}/jobs/{job.pk}/skipped/")
        assert ZipFile(BytesIO(download.getvalue())).read("1-a.txt") == b"<b>\tnone\n"


def test_a_label_beyond_the_preview_needs_no_second_upload(project_fixture, monkeypatch):
    monkeypatch.setattr(loading_preview, "_MAX_READ_COUNT", 7)
    content = to_jsonl(
        *(make_tagged_record(f"Line {index}") for index in range(9)),
        make_tagged_record("Hamlet", ("Hamlet", "PLAY")),
    )
    page = submit_form(project_fixture.admin, "/p/news/load/", files=[build_upload(content)])
    assert "PLAY" not in page.text
    submit_form(project_fixture.admin, page.request["PATH_INFO"], load_as="suggested", load="")
    failed_job = run_job_inline(project_fixture.project.jobs.get(), run_load_job)

    preview_url = f"/p/news/load/{failed_job.pk}/"
    assert preview_url in make_client(project_fixture.admin).get("/p/news/jobs/").text
    assert 'name="label:PLAY"' in make_client(project_fixture.admin).get(preview_url).text
    submit_form(
        project_fixture.admin, preview_url, load_as="suggested", load="", **{"label:PLAY": "+ add"}
    )
    assert (
        run_job_inline(project_fixture.project.jobs.latest("pk"), run_load_job).result["added"]
        == 10
    )
    assert make_client(project_fixture.admin).get(preview_url).status_code == 404


def test_the_api_previews_and_then_loads_with_other_options(project_fixture):
    api = make_client(project_fixture.admin)
    csv_content = "headline,story\nMira has left us,She went to Oslo.\n"
    preview = api.post(
        f"{API}/load/previews/", {"files": build_upload(csv_content, "t.csv")}, format="multipart"
    )
    assert format_parameter("text_column") in preview.json()["error"]
    assert preview.json()["first_files"][0]["choices"]["text_column"] == ["headline", "story"]

    preview_url, options = f"{API}/load/previews/{preview.json()['id']}/", {"text_column": "story"}
    [file] = api.post(preview_url, options, format="json").json()["first_files"]
    assert file["sentences"][0]["text"] == "She went to Oslo."
    assert api.post(preview_url, {"label_map": ["PER"]}, format="json").status_code == 400
    job = api.post(f"{preview_url}start/", options, format="json").json()
    assert run_job_inline(Job.objects.get(pk=job["id"]), run_load_job).result["added"] == 1


def test_an_abandoned_preview_is_deleted(project_fixture):
    submit_form(project_fixture.admin, "/p/news/load/", files=[build_upload("Mira left")])
    lifecycle.sweep_jobs()
    [path] = (uploaded_file["path"] for uploaded_file in project_fixture.project.jobs.get().uploads)
    assert default_storage.exists(path)
    Job.objects.update(lease_expires_at=timezone.now() - timedelta(hours=25))
    lifecycle.sweep_jobs()
    assert not Job.objects.exists() and not default_storage.exists(path)


@pytest.mark.parametrize(
    ("path", "size"), [(f"{API}/load/", 9 << 30), ("/p/news/load/", 9 << 30), ("/", 65 << 20)]
)
def test_an_oversized_upload_is_rejected_without_being_read(project_fixture, path, size):
    response = make_client(project_fixture.admin).generic("POST", path, CONTENT_LENGTH=str(size))
    assert response.status_code == 413 and "exceeds the limit" in response.text


def test_convert_needs_no_option_and_leaves_no_partial_output(run_command, tmp_path):
    (tmp_path / "in.txt").write_text("<PER>영희</PER>는 서울에 산다\n" * 2)
    assert "wrote 2 with 2 spans" in run_command(
        "convert", "in.txt", "out.conll", "--tags", "bioes"
    )
    assert (tmp_path / "out.conll").read_text().startswith("영희\tS-PER\n는\tO\n")

    (tmp_path / "in.txt").write_text("<PER>Mira</PER> left\n" * 3000 + "<PER>Tor\n</PER>")
    with pytest.raises(CommandError, match=r"in.txt, line 3002"):
        run_command("convert", "in.txt", "out.conll")
    assert (tmp_path / "out.conll").read_text().startswith("영희")
    run_command(
        "convert", "in.txt", "out", "--to", "huggingface", "--skip-bad", "--map", "PER=NAME"
    )
    assert "B-NAME" in (tmp_path / "out.README.md").read_text()
    assert {path.name for path in tmp_path.glob("*")} == {
        *("in.txt", "out.conll", "out", "out.README.md", "out.skipped.zip")
    }
