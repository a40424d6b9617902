import json
import os
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
import torch
from huggingface_hub import constants
from transformers import BertModel

from models_ml.tagger import ModelUnavailableError, load_tagger
from tests.support.tiny_models import load_tagger_in_process


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.fixture
def mock_hub(monkeypatch, tmp_path):
    """Serve a mock model hub that responds to `owner/NNN` with HTTP status NNN."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            name = self.path.split("/")[2]
            self.send_error(int(name) if name.isdigit() else 404)

        do_GET = do_HEAD  # noqa: N815

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        endpoint = f"http://127.0.0.1:{server.server_port}"
        template = endpoint + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("owner/404", "no public model of that name"),
        ("owner/401", "no public model of that name"),
        ("owner/403", "The hub denied access"),
        ("/no/such/directory", "There is no directory"),
        ("", "There is no directory"),
    ],
)
def test_an_unavailable_model_reports_the_cause(mock_hub, cache_dir, name, message):
    with pytest.raises(ModelUnavailableError, match=message):
        load_tagger(name, cache_dir)


def test_a_hub_that_is_down_says_to_check_the_connection(mock_hub, cache_dir, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    mock_hub.shutdown()
    mock_hub.server_close()
    with pytest.raises(ModelUnavailableError, match="Check the connection"):
        load_tagger("owner/model", cache_dir)


def test_a_directory_without_a_model_is_rejected(tmp_path, cache_dir):
    with pytest.raises(ModelUnavailableError, match=r"no readable config\.json"):
        load_tagger(str(tmp_path), cache_dir)


def test_a_model_without_entity_labels_is_rejected(model_directory, cache_dir):
    edit_json(model_directory / "config.json", id2label={0: "NEGATIVE", 1: "POSITIVE"})
    with pytest.raises(ModelUnavailableError, match="not an entity tagger"):
        load_tagger(str(model_directory), cache_dir)


def test_an_encoder_without_a_trained_head_is_rejected(model_directory, cache_dir):
    BertModel.from_pretrained(model_directory).save_pretrained(model_directory)
    with pytest.raises(ModelUnavailableError, match="not trained for token classification"):
        load_tagger_in_process(model_directory, cache_dir)


def test_a_model_without_a_tokenizer_is_rejected(model_directory, cache_dir):
    for path in model_directory.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(ModelUnavailableError, match=r"^The model .* no fast tokenizer"):
        load_tagger(str(model_directory), cache_dir, "cpu")


def test_custom_model_code_is_never_run(model_directory, cache_dir, tmp_path):
    (model_directory / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "custom.Config", "AutoModelForTokenClassification": "custom.Model"}
    edit_json(model_directory / "config.json", model_type="custom", auto_map=classes)
    with pytest.raises(ModelUnavailableError, match="requires custom code"):
        load_tagger_in_process(model_directory, cache_dir)
    assert not (tmp_path / "ran").exists()


def test_a_pickle_that_contains_code_is_never_run(model_directory, cache_dir, tmp_path):
    class DirectoryCreatingPayload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (model_directory / "model.safetensors").unlink()
    torch.save({"weight": DirectoryCreatingPayload()}, model_directory / "pytorch_model.bin")
    with pytest.raises(ModelUnavailableError, match="not safe to open"):
        load_tagger_in_process(model_directory, cache_dir)
    assert not (tmp_path / "ran").exists()


def test_an_unwritable_cache_is_reported(model_directory, cache_dir):
    cache_dir.touch()
    with pytest.raises(ModelUnavailableError, match=r"model cache .* cannot be written"):
        load_tagger(str(model_directory), cache_dir, "cpu")


@pytest.mark.parametrize(("device", "message"), [("cuda", "No CUDA"), ("tpu", "auto, cpu or cuda")])
def test_a_missing_device_is_rejected(model_directory, cache_dir, monkeypatch, device, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ModelUnavailableError, match=message):
        load_tagger(str(model_directory), cache_dir, device)
