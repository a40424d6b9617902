"""Loads a model on the fastest engine that runs it accurately."""

import ctypes
import sys
from pathlib import Path

from tokenizers import Tokenizer

from models_ml.conversion.cache import GRAPH_FILENAME, TOKENIZER_FILENAME, get_entry_directory
from models_ml.conversion.prepare import ensure_converted
from models_ml.errors import ModelUnavailableError, summarize_error
from models_ml.inference.engine import Engine
from models_ml.inference.onnx_engine import OnnxEngine
from models_ml.inference.resolver import ModelSource
from models_ml.inference.tokenization import WindowTokenizer


def load_model(source: ModelSource, cache_dir: Path, device: str) -> tuple[WindowTokenizer, Engine]:
    """Return the tokenizer and the inference engine for `source`.

    The first load on a machine downloads, converts and verifies the model. Later loads on the CPU
    need neither torch nor network access. Raise ModelUnavailableError, with a user-facing message,
    on failure.
    """
    if resolve_device(device) == "cuda":
        return _load_with_torch(source, "cuda")
    entry_directory = get_entry_directory(source, cache_dir)
    manifest = ensure_converted(source, entry_directory)
    if manifest.variant is None:
        return _load_with_torch(source, "cpu")
    tokenizer = Tokenizer.from_file(str(entry_directory / TOKENIZER_FILENAME))
    engine_name = "ONNX float" if manifest.variant == "float" else "ONNX int8"
    return (
        WindowTokenizer(tokenizer, manifest.max_sequence_length, manifest.pad_id),
        OnnxEngine(entry_directory / manifest.variant / GRAPH_FILENAME, engine_name),
    )


def resolve_device(device: str) -> str:
    """Resolve `device` (auto, cpu or cuda) to cpu or cuda.

    Raise ModelUnavailableError if the device is unknown or unavailable.
    """
    if device not in ("auto", "cpu", "cuda"):
        raise ModelUnavailableError(f'Unknown device "{device}". Expected auto, cpu or cuda.')
    if device != "cpu" and _has_cuda():
        return "cuda"
    if device == "cuda":
        raise ModelUnavailableError(
            "No CUDA device is available. It requires an NVIDIA driver and a CUDA build of torch."
        )
    return "cpu"


def _load_with_torch(source: ModelSource, device: str) -> tuple[WindowTokenizer, Engine]:
    from models_ml.inference.pretrained import load_pretrained
    from models_ml.inference.torch_engine import TorchEngine

    tokenizer, network = load_pretrained(source)
    try:
        engine = TorchEngine(network, device)
    except RuntimeError as error:
        raise ModelUnavailableError(
            f'The model "{source.name}" cannot be moved to {device}: {summarize_error(error)}.'
        ) from error
    return tokenizer, engine


def _has_cuda() -> bool:
    try:  # importing torch takes seconds, so check for the driver first
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
