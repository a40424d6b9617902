import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

from models_ml.conversion import cache, onnx_export
from models_ml.conversion.smoothquant import smooth_activations
from models_ml.conversion.verification import INT8_TOLERANCE, compute_probability_drift
from models_ml.inference.resolver import resolve_model
from models_ml.inference.tags import parse_tags
from models_ml.tagger import load_tagger
from tests.support.tiny_models import LEXICON, load_tagger_in_process, predict_span_keys, save_model

EMPTY_MANIFEST = cache.Manifest(None, 8, 0, {}, {})


def patch_inaccurate_quantization(monkeypatch, tmp_path, bad_bits):
    """Simulate a CPU on which a model quantized to `bad_bits` runs but predicts incorrectly."""
    shuffled_lexicon = dict(zip(LEXICON, reversed(LEXICON.values()), strict=True))
    other_directory = save_model(tmp_path / "other", shuffled_lexicon)
    onnx_export.export_onnx(
        onnx_export.load_pretrained(resolve_model(str(other_directory)))[1],
        other_directory / "wrong.onnx",
    )
    quantize = onnx_export.quantize_graph
    monkeypatch.setattr(
        onnx_export,
        "quantize_graph",
        lambda original, graph, bits: quantize(
            other_directory / "wrong.onnx" if bits in bad_bits else original, graph, bits
        ),
    )


@pytest.mark.parametrize(
    ("bad_bits", "variant", "engine"), [({8}, "int7", "ONNX int8"), ({7, 8}, "float", "ONNX float")]
)
def test_inaccurate_int8_is_not_used(
    model_directory, cache_dir, tmp_path, monkeypatch, bad_bits, variant, engine
):
    patch_inaccurate_quantization(monkeypatch, tmp_path, bad_bits)
    tagger = load_tagger_in_process(model_directory, cache_dir)
    assert tagger.engine == engine
    assert predict_span_keys(tagger, "Mira left") == [(0, 4, "PER")]
    assert [graph.parent.name for graph in cache_dir.rglob("*.onnx")] == [variant]


def test_a_lost_entity_is_not_masked_by_many_outside_subwords():
    outside = np.tile(np.float32([1, 0]), (1000, 1))
    expected = np.concatenate([outside[1:], np.float32([[0, 1]])])
    assert compute_probability_drift(expected, outside, parse_tags(["O", "B-X"])) > INT8_TOLERANCE


def test_smoothing_shrinks_a_large_channel_and_changes_no_result():
    layer, inputs = torch.nn.Linear(3, 2), torch.tensor([[1.0, -1.0, 100.0]])
    before = layer(inputs)
    smooth_activations(layer, lambda: layer(inputs))
    observed_inputs = []
    layer.register_forward_hook(
        lambda _, layer_inputs, __: observed_inputs.extend(layer_inputs[0][0].tolist())
    )
    assert torch.allclose(layer(inputs), before, atol=1e-4)
    assert observed_inputs == pytest.approx([1, -1, 10])


def test_a_fresh_process_converts_silently_and_never_imports_torch(model_directory, cache_dir):
    script = (
        "import sys, pathlib; from models_ml.tagger import load_tagger;"
        "tagger = load_tagger(sys.argv[1], pathlib.Path(sys.argv[2]), 'cpu');"
        "print(*tagger.tag(['Mira'])[0], {'torch', 'transformers'} & set(sys.modules))"
    )
    process = subprocess.run(
        [sys.executable, "-c", script, model_directory, cache_dir],
        cwd=Path(cache.__file__).parents[2],
        capture_output=True,
        text=True,
        check=False,
    )
    assert (process.stdout, process.stderr) == ("[0,4) PER set()\n", "")


def test_a_converted_model_is_not_converted_again(model_directory, cache_dir, monkeypatch):
    load_tagger_in_process(model_directory, cache_dir)
    monkeypatch.delattr(subprocess, "Popen")
    assert predict_span_keys(load_tagger(str(model_directory), cache_dir, "cpu"), "Oslo") == [
        (0, 4, "LOC")
    ]


def test_a_changed_directory_is_converted_again(model_directory, cache_dir):
    load_tagger_in_process(model_directory, cache_dir)
    save_model(model_directory, {**LEXICON, "so": "B-PER"})
    assert predict_span_keys(load_tagger_in_process(model_directory, cache_dir), "so") == [
        (0, 2, "PER")
    ]


def test_the_cache_entry_depends_on_the_processor_and_the_runtime(
    model_directory, cache_dir, monkeypatch
):
    source = resolve_model(str(model_directory))
    entries = {cache.get_entry_directory(source, cache_dir)}
    monkeypatch.setattr(cache, "read_cpu_signature", lambda: "other")
    entries.add(cache.get_entry_directory(source, cache_dir))
    monkeypatch.setattr(cache.onnxruntime, "__version__", "0")
    entries.add(cache.get_entry_directory(source, cache_dir))
    assert len(entries) == 3


def test_a_corrupted_cache_entry_is_rebuilt(model_directory, cache_dir):
    load_tagger_in_process(model_directory, cache_dir)
    next(cache_dir.rglob("*.onnx")).write_bytes(b"truncated")
    assert predict_span_keys(load_tagger_in_process(model_directory, cache_dir), "Oslo") == [
        (0, 4, "LOC")
    ]


def test_a_crash_leaves_no_partial_entry_and_does_not_block_a_rebuild(cache_dir):
    script = (
        "import os, sys, pathlib; from models_ml.conversion.cache import create_entry;"
        "crash = lambda directory: ((directory / 'partial').touch(), os._exit(9));"
        "create_entry(pathlib.Path(sys.argv[1]), crash)"
    )
    entry = cache_dir / "entry"
    root = Path(cache.__file__).parents[2]
    assert subprocess.call([sys.executable, "-c", script, entry], cwd=root) == 9
    assert cache.read_manifest(entry) is None
    cache.create_entry(entry, lambda temporary_path: EMPTY_MANIFEST)
    assert cache.read_manifest(entry) == EMPTY_MANIFEST
    assert not list(cache_dir.rglob("partial"))


def test_concurrent_callers_build_a_cache_entry_once(cache_dir):
    builds = []

    def build_entry(temporary_path):
        builds.append(temporary_path)
        (temporary_path / "weights").write_bytes(bytes(1 << 20))
        return EMPTY_MANIFEST

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: cache.create_entry(cache_dir / "entry", build_entry), range(4)))
    assert len(builds) == 1
    assert cache.read_manifest(cache_dir / "entry").file_sizes == {"weights": 1 << 20}
