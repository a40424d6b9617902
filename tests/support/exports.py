"""Helpers that export a project and parse the exported files."""

from annotation.core.records import hash_text
from annotation.models import State
from tests.support.jobs import parse_jsonl, run_export


def add_approved_sentence(project, text, *spans, **fields):
    return project.sentences.create(
        text=text, text_hash=hash_text(text), spans=list(spans), state=State.APPROVED, **fields
    )


def export_conll(project, **options):
    job, files = run_export(project, split="none", **options)
    return job, files["corpus.txt"]


def export_records(project, **options):
    return parse_jsonl(
        run_export(project, format="jsonl", split="none", **options)[1]["corpus.jsonl"]
    )


def export_splits(project, **options):
    job, files = run_export(project, format="jsonl", **options)
    return job, {
        name.removesuffix(".jsonl"): [record["text"] for record in parse_jsonl(text)]
        for name, text in files.items()
        if name.endswith(".jsonl")
    }
