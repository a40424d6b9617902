"""Factories for model versions with known metrics, stored as a training job stores them."""

import secrets
from io import BytesIO
from zipfile import ZipFile

from django.core.files.storage import default_storage

from annotation.models import ModelVersion, State
from annotation.workflow.training import activation
from tests.support.factories import add_sentence, make_span


def add_version(project, f1, f1_before, *, model_type="quick", approved_count=100, files=None):
    """Store a model version. `f1` and `f1_before` are percentages; `f1_alone` is `f1` - 5."""
    version = ModelVersion(
        model_type=model_type,
        base_model="some/encoder" if model_type == "bert" else "",
        archive=secrets.token_hex(8),
        approved_count=approved_count,
        train_count=approved_count - approved_count // 5,
        holdout_count=approved_count // 5,
        train_span_counts={"PER": 70, "LOC": 20, "ORG": 1},
        seconds=2,
        f1_untrained=0.4,
        f1_before=f1_before / 100,
        f1_alone=(f1 - 5) / 100,
        counts={"PER": [f1 - 10, 90, 80], "LOC": [10, 10, 20]},
        confusions=[["LOC", "PER", 7], ["PER", "PER", 4], ["LOC", None, 3], [None, "PER", 2]],
    )
    buffer = BytesIO()
    with ZipFile(buffer, "w") as archive:
        for name, content in (files or {"config.json": "{}"}).items():
            archive.writestr(name, content)
    default_storage.save(activation.format_archive_path(version.archive), buffer)
    activation.add_model_version(project, version)
    return version


def add_approved_sentences(project, count):
    for number in range(count):
        text = f"Mira left {number}"
        add_sentence(project, text, state=State.APPROVED, spans=[make_span(text, "Mira", "PER")])
