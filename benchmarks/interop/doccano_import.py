"""Import exports with doccano's import task, and re-export each to EXPORT.back."""

# ruff: noqa: E402

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import django
from django.core.management import call_command
from protocol import Sentence, run_cases

sys.path.append(f"{sysconfig.get_path('purelib')}/backend")
os.environ.update(
    DJANGO_SETTINGS_MODULE="config.settings.production",
    DATABASE_URL=f"sqlite:///{Path.cwd()}/db.sqlite3",
    MEDIA_ROOT=f"{Path.cwd()}/media",
)
django.setup()

from data_export.celery_tasks import export_dataset
from data_import.celery_tasks import import_dataset
from django.contrib.auth.models import User
from examples.models import Example
from rest_framework.test import APIClient

call_command("migrate", verbosity=0)
call_command("create_roles")
admin, client = User.objects.create_superuser("admin"), APIClient()
client.force_authenticate(admin)


def import_file(file: Path, task: str) -> list[Sentence]:
    """Import `file` into a new project for `task`, and return the stored sentences."""
    settings = {
        "name": file.name,
        "description": file.name,
        "project_type": "SequenceLabeling",
        "resourcetype": "SequenceLabelingProject",
        "allow_overlapping": True,
        "use_relation": task == "RelationExtraction",
    }
    project_id = client.post("/v1/projects", settings, format="json").json()["id"]
    with file.open("rb") as content:
        upload_id = client.post("/v1/fp/process/", {"filepond": ["{}", content]}).content.decode()
    result = import_dataset(admin.pk, project_id, "JSONL", [upload_id], task, encoding="utf_8")
    assert not result["error"], result["error"]
    shutil.move(export_dataset(project_id, "JSONL"), f"{file}.back")
    return list(map(convert_example, Example.objects.filter(project=project_id)))


def convert_example(example: Example) -> Sentence:
    """Convert a stored doccano `example` to a Sentence."""
    spans = list(example.spans.all())
    return {
        "id": example.meta.get("spanmill", {}).get("id"),
        "text": example.text,
        "spans": [(span.start_offset, span.end_offset, span.label.text) for span in spans],
        "relations": [
            (spans.index(relation.from_id), spans.index(relation.to_id), relation.type.text)
            for relation in example.relations.all()
        ],
    }


def import_spans(file: Path, labels: list[str]) -> list[Sentence]:
    """Import `file` as a sequence labelling dataset."""
    return import_file(file, "SequenceLabeling")


def import_relations(file: Path, labels: list[str]) -> list[Sentence]:
    """Import `file` as a relation extraction dataset."""
    return import_file(file, "RelationExtraction")


run_cases(import_spans, import_relations)
