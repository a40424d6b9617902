"""Converts a model to the fastest ONNX variant that is accurate on this machine."""

import shutil
import warnings
from pathlib import Path

import torch
from onnxruntime.quantization import QuantType, quantize_dynamic

from models_ml.conversion.cache import GRAPH_FILENAME, TOKENIZER_FILENAME, Manifest
from models_ml.conversion.smoothquant import smooth_activations
from models_ml.conversion.verification import (
    FLOAT_TOLERANCE,
    INT8_TOLERANCE,
    compute_output_drift,
    compute_sample_outputs,
)
from models_ml.errors import summarize_error
from models_ml.inference.calibration import CALIBRATION_TEXTS
from models_ml.inference.onnx_engine import OnnxEngine
from models_ml.inference.pretrained import InferenceModule, load_pretrained
from models_ml.inference.resolver import ModelSource
from models_ml.inference.torch_engine import TorchEngine

FLOAT_VARIANT = "float"
# Without VNNI instructions 8-bit weights saturate, and 7-bit ones do not.
WEIGHT_BITS = {"int8": 8, "int7": 7}


def convert_model(source: ModelSource, output_directory: Path) -> Manifest:
    """Write the tokenizer and the best verified graph, if any, and return the manifest.

    `output_directory` must be empty.
    """
    tokenizer, network = load_pretrained(source)
    tokenizer.backend.save(str(output_directory / TOKENIZER_FILENAME))
    torch_engine = TorchEngine(network, "cpu")
    expected = compute_sample_outputs(tokenizer, torch_engine)
    drifts: dict[str, float] = {}
    failures: dict[str, str] = {}

    for variant in (FLOAT_VARIANT, *WEIGHT_BITS):
        graph_path = output_directory / variant / GRAPH_FILENAME
        graph_path.parent.mkdir()
        try:
            if variant == FLOAT_VARIANT:
                smooth_activations(
                    network, lambda: tokenizer.run_model(CALIBRATION_TEXTS, torch_engine)
                )
                export_onnx(network, graph_path)
                network.to("meta")  # free the weights, since quantization needs the memory
            else:
                quantize_graph(
                    output_directory / FLOAT_VARIANT / GRAPH_FILENAME,
                    graph_path,
                    WEIGHT_BITS[variant],
                )
            actual = compute_sample_outputs(tokenizer, OnnxEngine(graph_path, variant))
            drifts[variant] = compute_output_drift(expected, actual, source)
        except OSError, MemoryError:
            raise  # not caused by the model, so not cached as a failure
        except Exception as error:  # the exporter and the runtime raise many exception types
            failures[variant] = summarize_error(error)
        if drifts.get(FLOAT_VARIANT, 1.0) > FLOAT_TOLERANCE:
            break

    selected_variant = _select_variant(drifts)
    for variant in {*drifts, *failures} - {selected_variant}:
        shutil.rmtree(output_directory / variant)
    return Manifest(
        selected_variant, tokenizer.max_sequence_length, tokenizer.pad_id, drifts, failures
    )


def _select_variant(drifts: dict[str, float]) -> str | None:
    if drifts.get(FLOAT_VARIANT, 1.0) > FLOAT_TOLERANCE:
        return None
    accurate_variants = [
        variant for variant in WEIGHT_BITS if drifts.get(variant, 1.0) <= INT8_TOLERANCE
    ]
    return min(accurate_variants, key=drifts.__getitem__, default=FLOAT_VARIANT)


def export_onnx(network: InferenceModule, graph_path: Path) -> None:
    """Trace `network` and write it to `graph_path` as a float ONNX graph."""
    ids = torch.ones((2, 6), dtype=torch.int64)
    mask = torch.ones_like(ids)
    mask[1, 4:] = 0  # a trace without padding could omit the mask
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            network,
            (ids, mask),
            str(graph_path),
            input_names=["ids", "mask"],
            output_names=["output"],
            dynamic_axes={name: {0: "batch", 1: "token"} for name in ("ids", "mask", "output")},
            opset_version=17,
            dynamo=False,  # tracing needs no extra package, and the result is verified
        )


def quantize_graph(float_graph_path: Path, output_path: Path, weight_bits: int) -> None:
    """Write a copy of the float graph with MatMul weights quantized to `weight_bits`."""
    quantize_dynamic(
        float_graph_path,
        output_path,
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        reduce_range=weight_bits == 7,
        weight_type=QuantType.QInt8,
        use_external_data_format=True,  # memory-mapped, so unused embeddings are never read
    )
