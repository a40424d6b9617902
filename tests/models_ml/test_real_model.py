import os
import socket
from pathlib import Path

import platformdirs
import pytest

from models_ml.tagger import load_tagger

pytestmark = pytest.mark.model

MODEL = "dslim/bert-base-NER"
CACHE_DIRECTORY = Path(
    os.environ.get("SPANMILL_MODEL_CACHE") or platformdirs.user_cache_path("spanmill") / "models"
)


@pytest.fixture(scope="module")
def tagger():
    return load_tagger(MODEL, CACHE_DIRECTORY, "cpu")


def predict_entities(tagger, text):
    return [(text[span.start : span.end], span.label) for span in tagger.tag([text])[0]]


def test_bert_runs_as_int8(tagger):
    assert tagger.engine == "ONNX int8"
    assert sorted(tagger.labels) == ["LOC", "MISC", "ORG", "PER"]


def test_multiword_names_are_tagged_completely(tagger):
    assert predict_entities(tagger, "🚲 Ingrid Haldorsen joined Nokia in Helsinki.") == [
        ("Ingrid Haldorsen", "PER"),
        ("Nokia", "ORG"),
        ("Helsinki", "LOC"),
    ]


def test_names_are_tagged_throughout_a_long_text(tagger):
    filler = "It rained all week, and the roads were closed. Nobody went out. " * 5
    cities = ["Oslo", "Madrid", "Cairo", "Lima", "Dublin", "Athens", "Berlin", "Paris", "Rome"]
    text = "".join(f"{filler}Then we flew to {city}. " for city in cities)
    assert predict_entities(tagger, text) == [(city, "LOC") for city in cities]


def test_a_model_used_before_loads_without_the_network(tagger, monkeypatch):
    calls = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: calls.append(args))
    monkeypatch.setattr(socket.socket, "connect", lambda *args: calls.append(args))
    monkeypatch.delattr("subprocess.Popen")
    assert predict_entities(load_tagger(MODEL, CACHE_DIRECTORY, "cpu"), "We left Oslo.") == [
        ("Oslo", "LOC")
    ]
    assert calls == []


def test_a_name_after_a_long_repeat_is_found_once(tagger):
    assert [span.offsets for span in tagger.tag(["so " * 600 + "Oslo"])[0]] == [(1800, 1804)]
