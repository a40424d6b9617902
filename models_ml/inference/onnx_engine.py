"""The ONNX Runtime engine: the fast path on the CPU."""

import os
from pathlib import Path

import onnxruntime

from models_ml.inference.engine import FloatArray, IntArray


class OnnxEngine:
    """Runs one single-threaded batch on each core, with one shared copy of the weights.

    Sentences are too short for intra-op parallelism to be efficient.
    """

    max_batch_tokens = 256  # small enough that a layer's activations stay in the core's cache

    def __init__(self, graph_path: Path, name: str) -> None:
        self.name = name
        self.thread_count = os.process_cpu_count() or 1
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 4  # failures are raised anyway
        self._session = onnxruntime.InferenceSession(
            graph_path,
            options,
            providers=["CPUExecutionProvider"],
            # This fused kernel is several times slower than the two that it replaces.
            disabled_optimizers=["SkipLayerNormFusion"],
        )

    def run_batch(self, ids: IntArray, mask: IntArray) -> FloatArray:
        """Return the network's output for each token of a padded batch."""
        output: FloatArray = self._session.run(None, {"ids": ids, "mask": mask})[0]
        return output
