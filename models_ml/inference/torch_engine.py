"""The PyTorch engine, for CUDA and for models that cannot be converted to ONNX."""

import torch

from models_ml.inference.engine import FloatArray, IntArray


class TorchEngine:
    """Runs `network` with PyTorch on `device`."""

    thread_count = 1  # torch parallelizes each batch itself

    def __init__(self, network: torch.nn.Module, device: str) -> None:
        self.name = "CUDA" if device == "cuda" else "PyTorch"
        self.max_batch_tokens = 8192 if device == "cuda" else 512
        self._device = device
        self._network = network.to(device)

    def run_batch(self, ids: IntArray, mask: IntArray) -> FloatArray:
        """Return the network's output for each token of a padded batch."""
        with torch.inference_mode():
            output: torch.Tensor = self._network(
                torch.from_numpy(ids).to(self._device), torch.from_numpy(mask).to(self._device)
            )
            return output.cpu().numpy()
