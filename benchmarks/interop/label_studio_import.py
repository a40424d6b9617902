"""Import exports with Label Studio's import view, and re-export each to EXPORT.back."""

# ruff: noqa: E402

import os
import re
import sys
import sysconfig
from pathlib import Path

import django
from django.core.management import call_command
from protocol import Sentence, run_cases

sys.path.append(f"{sysconfig.get_path('purelib')}/label_studio")
os.environ.update(
    DJANGO_SETTINGS_MODULE="core.settings.label_studio",
    DJANGO_DB="sqlite",
    LABEL_STUDIO_BASE_DATA_DIR=str(Path.cwd()),
    DEBUG="false",
    LOG_LEVEL="WARNING",
    COLLECT_ANALYTICS="false",
    SENTRY_DSN="",
    FRONTEND_SENTRY_DSN="",
    LATEST_VERSION_CHECK="false",
    FEATURE_FLAGS_OFFLINE="true",
)
django.setup()

from label_studio_sdk.label_interface import LabelInterface
from organizations.models import Organization
from rest_framework.test import APIClient
from tasks.models import Task
from users.models import User

call_command("migrate", verbosity=0)
admin, client = User.objects.create_user("admin@example.com"), APIClient()
admin.active_organization = Organization.create_organization(created_by=admin)
admin.save()
client.force_authenticate(admin)


def build_label_config(readme: str, labels: list[str]) -> str:
    """Build a labelling configuration from `labels` and the tags quoted in `readme`."""
    labels_tag, text_tag = (re.search(f"`(<{tag} .*?>)`", readme)[1] for tag in ("Labels", "Text"))
    choices = "".join(f'<Label value="{label}"/>' for label in labels)
    return f"<View>{labels_tag}{choices}</Labels>{text_tag}</View>"


def import_file(file: Path, labels: list[str], kind: str) -> list[Sentence]:
    """Import `file` into a new project, and return its stored results of `kind`."""
    label_config = build_label_config(Path(f"{file}.README.md").read_text(), labels)
    settings = {"title": file.name, "label_config": label_config}
    project_id = client.post("/api/projects/", settings, format="json").json()["id"]
    with file.open("rb") as content:
        response = client.post(f"/api/projects/{project_id}/import", {"file": content})
    assert response.status_code == 201, response.content
    Path(f"{file}.back").write_bytes(export_project(f"/api/projects/{project_id}", kind))
    interface = LabelInterface(label_config)
    return [convert_task(task, kind, interface) for task in Task.objects.filter(project=project_id)]


def export_project(project_url: str, kind: str) -> bytes:
    """Export the project at `project_url` as JSON.

    Predictions need a snapshot, because the default export contains only their ids.
    """
    if kind == "annotations":
        return client.get(f"{project_url}/export?exportType=JSON").getvalue()
    snapshot_options = {"serialization_options": {"predictions": {"only_id": False}}}
    snapshot = client.post(f"{project_url}/exports/", snapshot_options, format="json").json()
    return client.get(f"{project_url}/exports/{snapshot['id']}/download").getvalue()


def convert_task(task: Task, kind: str, interface: LabelInterface) -> Sentence:
    """Validate the results of `kind` in `task` and convert them to a Sentence."""
    results, text = getattr(task, kind).get().result, task.data["text"]
    # Label Studio's import does not validate annotations against the configuration.
    assert interface.validate_annotation({"result": results}), results
    values = {result["id"]: result["value"] for result in results if result["type"] == "labels"}
    assert all(text[value["start"] : value["end"]] == value["text"] for value in values.values())
    return {
        "id": task.data["spanmill"]["id"],
        "text": text,
        "spans": [(value["start"], value["end"], *value["labels"]) for value in values.values()],
        "relations": [
            (list(values).index(result["from_id"]), list(values).index(result["to_id"]), label)
            for result in results
            if result["type"] == "relation"
            for label in result["labels"]
        ],
    }


def import_annotations(file: Path, labels: list[str]) -> list[Sentence]:
    """Import `file` and return its annotations."""
    return import_file(file, labels, "annotations")


def import_predictions(file: Path, labels: list[str]) -> list[Sentence]:
    """Import `file` and return its predictions."""
    return import_file(file, labels, "predictions")


run_cases(import_annotations, import_predictions)
