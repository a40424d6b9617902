"""Fine-tuning a tiny BERT whose embeddings already separate the word classes."""

import json
import time
from random import Random
from zipfile import ZipFile

import pytest

from annotation.core.spans import Span
from models_ml.child_process import FineTuningRequest
from models_ml.errors import ModelUnavailableError
from models_ml.training import bert
from models_ml.training.types import Example
from tests.support.jobs import parse_jsonl, to_jsonl

LABEL_BY_TAG = {"O": None, "B-X": "PER", "B-Y": "LOC"}


@pytest.fixture(scope="module")
def lexicon():
    """Return a lexicon so large that the CRF has not seen most words of a new sentence."""
    random = Random(0)
    return {
        "".join(random.choices("abcdefgh", k=7)): random.choice([*LABEL_BY_TAG])
        for _ in range(9000)
    }


@pytest.fixture(scope="module")
def encoder(lexicon, tmp_path_factory):
    from tests.support.tiny_models import save_model

    return str(save_model(tmp_path_factory.mktemp("encoder"), lexicon))


def iter_records(lexicon, count, seed):
    random, words = Random(seed), list(lexicon)
    for _ in range(count):
        sampled_words = random.sample(words, 8)
        labels = [LABEL_BY_TAG[lexicon[word]] for word in sampled_words]
        spans = [
            {"start": 8 * index, "end": 8 * index + 7, "label": label}
            for index, label in enumerate(labels)
            if label
        ]
        yield {"text": " ".join(sampled_words), "spans": spans}


def test_train_gives_a_bert_that_pre_tags_and_that_the_pipeline_loads(spanmill, lexicon, encoder):
    from transformers import pipeline

    unseen = list(iter_records(lexicon, 20, seed=2))
    (spanmill.directory / "approved.jsonl").write_text(
        to_jsonl(*iter_records(lexicon, 800, seed=1))
    )
    (spanmill.directory / "new.jsonl").write_text(
        to_jsonl(*({**item, "spans": []} for item in unseen))
    )
    spanmill.run("create", "p", "--language", "en", "--scheme", "conll", "--model", "none")
    spanmill.run("load", "p", "approved.jsonl", "--as", "approved")
    spanmill.run("load", "p", "new.jsonl")

    output = spanmill.run("train", "p", "--encoder", encoder).stdout
    assert "BERT, version 2" in output and output.count("It is now in use.") == 2
    options = "--format", "jsonl", "--stage", "suggested", "--split", "none"
    spanmill.run("export", "p", "out.jsonl", *options)
    exported_records = parse_jsonl((spanmill.directory / "out.jsonl").read_text())
    for expected, actual in zip(unseen, exported_records, strict=True):
        assert [Span(**item).key for item in actual["spans"]] == [
            Span(**item).key for item in expected["spans"]
        ]

    [archive_path] = (spanmill.directory / "home/files/models").glob("*-bert.zip")
    with ZipFile(archive_path) as archive:
        archive.extractall(model_directory := spanmill.directory / "downloaded")
    classifier = pipeline(
        "token-classification", str(model_directory), aggregation_strategy="simple"
    )
    predicted = [
        (item["start"], item["end"], item["entity_group"]) for item in classifier(unseen[0]["text"])
    ]
    assert predicted == [Span(**item).key for item in unseen[0]["spans"]]
    assert {path.suffix for path in model_directory.iterdir()} <= {".json", ".safetensors", ".txt"}


class StopError(Exception):
    pass


def fine_tune(lexicon, directory, base_model, progress, timeout_seconds=600):
    examples = [
        Example(record["text"], "en", {}, [Span(**span) for span in record["spans"]])
        for record in iter_records(lexicon, 800, seed=1)
    ]
    request = FineTuningRequest(base_model, time.time() + timeout_seconds, "cpu", str(directory))
    bert.train_bert(examples, directory / "model", progress, request)


def test_an_interrupted_training_resumes_from_its_checkpoint(lexicon, encoder, tmp_path):
    def stop_after_first_tenth(fraction):
        if fraction > 0.1:
            raise StopError

    with pytest.raises(StopError):
        fine_tune(lexicon, tmp_path, encoder, stop_after_first_tenth)
    assert not (tmp_path / "model").exists()
    fractions = []
    fine_tune(lexicon, tmp_path, encoder, fractions.append)
    assert fractions[0] > 0.1 and fractions[-1] == 1
    config = json.loads((tmp_path / "model/config.json").read_text())
    assert set(config["label2id"]) == {"O", "B-PER", "I-PER", "B-LOC", "I-LOC"}


def test_custom_model_code_is_never_run(lexicon, tmp_path):
    (base_directory := tmp_path / "base").mkdir()
    (base_directory / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoTokenizer": ["own.Tokenizer", None]}
    (base_directory / "config.json").write_text(
        json.dumps({"model_type": "own", "auto_map": classes})
    )
    with pytest.raises(ModelUnavailableError, match="base"):
        fine_tune(lexicon, tmp_path, str(base_directory), print)
    assert not (tmp_path / "ran").exists()
