"""Helpers that run the real load and export jobs in the test process."""

import json
from zipfile import ZipFile

from django.core.files.base import ContentFile

from annotation.workflow.exporting import releases
from annotation.workflow.exporting.job import create_export_job, run_export_job
from annotation.workflow.jobs import runner
from annotation.workflow.loading.job import create_load_job
from tasks.loading import load_and_start_next_job


def to_jsonl(*records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def make_tagged_record(text, *entities, **fields):
    """Return a record with one span per (substring, label) pair in `entities`."""
    spans = [
        {
            "start": text.index(substring),
            "end": text.index(substring) + len(substring),
            "label": label,
        }
        for substring, label in entities
    ]
    return {"text": text, "spans": spans, **fields}


def make_load_job(project, *contents, **options):
    files = [
        ContentFile(content.encode() if isinstance(content, str) else content, f"file{number}.txt")
        for number, content in enumerate(contents, 1)
    ]
    return create_load_job(project, files, **options)


def run_job_inline(job, handler):
    """Run `job` with `handler` in this process, and return the refreshed job."""
    runner.run_job(job.pk, handler)
    job.refresh_from_db()
    return job


def run_load(project, *contents, **options):
    return run_job_inline(make_load_job(project, *contents, **options), load_and_start_next_job)


def run_export(project, **options):
    """Run an export. Return the job and the text of each exported file, by name."""
    job = run_job_inline(create_export_job(project, **options), run_export_job)
    assert job.status == "done", job.message
    with (
        releases.open_release_zip(releases.get_job_release(job))[1] as file,
        ZipFile(file) as archive,
    ):
        return job, {name: archive.read(name).decode() for name in archive.namelist()}


def parse_jsonl(text):
    return [json.loads(line) for line in text.split("\n") if line]
