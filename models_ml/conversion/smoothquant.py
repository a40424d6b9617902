"""Prepares a network for quantization with SmoothQuant (Xiao et al., 2023).

A few activation channels of a transformer are far larger than the others. int8 uses one scale for
all channels, which leaves the others only a few levels. Each large channel is therefore scaled down
at the input of a linear layer, and the layer's weights are scaled up to compensate. The float
output is unchanged.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import Linear, Module


def smooth_activations(network: Module, run_samples: Callable[[], object]) -> None:
    """Rescale `network` in place, using the activations recorded during `run_samples`."""
    for layer, peaks in _measure_input_peaks(network, run_samples).items():
        # The square root divides the range evenly between activations and weights.
        scales = (peaks / peaks.median().clamp(min=1e-3)).sqrt().clamp(min=1)
        layer.weight.data = layer.weight.data * scales
        layer.register_forward_pre_hook(partial(_scale_input, 1 / scales))


def _scale_input(factors: Tensor, layer: Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0] * factors


def _measure_input_peaks(
    network: Module, run_samples: Callable[[], object]
) -> dict[Linear, Tensor]:
    peaks: dict[Linear, Tensor] = {}

    def record_peaks(layer: Linear, inputs: tuple[Tensor]) -> None:
        batch_peaks = inputs[0].abs().flatten(end_dim=-2).amax(dim=0)
        peaks[layer] = torch.maximum(peaks.get(layer, batch_peaks), batch_peaks)

    layers = [module for module in network.modules() if isinstance(module, Linear)]
    hooks = [layer.register_forward_pre_hook(record_peaks) for layer in layers]
    run_samples()
    for hook in hooks:
        hook.remove()
    return peaks
