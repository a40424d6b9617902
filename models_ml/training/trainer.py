"""A resumable, time-limited training loop for an encoder and its head."""

import math
import os
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from models_ml import child_process
from models_ml.conversion.cache import read_cpu_signature
from models_ml.errors import ModelUnavailableError
from models_ml.inference.engine import iter_batches
from models_ml.loader import resolve_device
from models_ml.training.types import ProgressCallback

CHECKPOINT_INTERVAL_SECONDS = 120
_WARMUP_FRACTION = 0.1
_CHECKPOINT_FILENAME = "snapshot.safetensors"


class Hyperparameters(NamedTuple):
    """The schedule, batch size and learning rates of fine-tuning."""

    epoch_count: int = 6
    min_step_count: int = 300  # a small corpus gets more epochs
    max_epoch_count: int = 30
    max_batch_tokens: int = 640
    learning_rate: float = 1e-4
    head_learning_rate: float = 1e-3
    # Lower layers encode general language knowledge, so they get lower rates.
    layer_decay: float = 0.9


class TrainingContext(NamedTuple):
    """The progress callback, deadline, device and checkpoint directory of a training run."""

    on_progress: ProgressCallback
    deadline: float  # a `time.time` timestamp
    device: str
    checkpoint_directory: Path  # a later run resumes from the checkpoint in it


@contextmanager
def open_training_context(payload_type: Any) -> Iterator[tuple[Any, str, Path, TrainingContext]]:
    """Yield the payload, base model, output directory and context of a fine-tuning run.

    Call it in the process that `child_process.run_fine_tuning` starts. A ModelUnavailableError in
    the block exits the process and is raised again in the parent.
    """
    # Ctrl-C cancels the job, which then stops this process
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    payload, output_directory, request = child_process.read_arguments(
        tuple[payload_type, str, child_process.FineTuningRequest]
    )
    try:
        print_progress, device = partial(print, flush=True), resolve_device(request.device)
        context = TrainingContext(
            print_progress, request.deadline, device, Path(request.checkpoint_directory)
        )
        yield payload, request.base_model, Path(output_directory), context
    except ModelUnavailableError as error:
        child_process.exit_with_error(error)


def configure_torch(seed: int = 0) -> None:
    """Seed torch and let it use all available cores."""
    torch.manual_seed(seed)
    torch.set_num_threads(os.process_cpu_count() or 1)


def run_training_loop(
    model: Any,
    lengths: Sequence[int],
    compute_loss: Callable[[list[int]], Tensor],
    class_names: Sequence[str],
    hyperparameters: Hyperparameters,
    context: TrainingContext,
) -> None:
    """Train `model` on sequences with the given `lengths`, resuming from any checkpoint.

    `compute_loss` receives the sequence indexes of a batch. The schedule follows the step count or
    the elapsed time, whichever is further along, so a slow machine takes fewer steps and still
    completes the learning rate decay.
    """
    model.to(context.device).train()
    steps_per_epoch = sum(1 for _ in iter_batches(lengths, hyperparameters.max_batch_tokens))
    step_count = max(
        hyperparameters.epoch_count * steps_per_epoch,
        min(hyperparameters.max_epoch_count * steps_per_epoch, hyperparameters.min_step_count),
    )
    optimizer = torch.optim.AdamW(
        _build_parameter_groups(model, hyperparameters), weight_decay=0.01, fused=True
    )
    initial_progress = progress = _restore_checkpoint(
        model, class_names, context.checkpoint_directory
    )
    start_time = last_save_time = time.time()
    time_limit = max(context.deadline - start_time, 1)
    for step, batch in enumerate(
        _iter_shuffled_batches(lengths, hyperparameters.max_batch_tokens, seed=initial_progress),
        start=1,
    ):
        if progress >= 1:
            break
        # A resumed optimizer has no moment estimates, so it also needs warmup steps.
        rate_factor = min(
            1,
            step / 10,
            (progress + 1 / step_count) / _WARMUP_FRACTION,
            (1 - progress) / (1 - _WARMUP_FRACTION),
        )
        for group in optimizer.param_groups:
            group["lr"] = group["peak_lr"] * rate_factor
        with create_autocast(context.device):
            loss = compute_loss(batch)
        loss.backward()  # type: ignore[no-untyped-call]
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        optimizer.zero_grad()
        now = time.time()
        progress = initial_progress + max(step / step_count, (now - start_time) / time_limit)
        if now - last_save_time > CHECKPOINT_INTERVAL_SECONDS:
            _save_checkpoint(model, class_names, progress, context.checkpoint_directory)
            last_save_time = now
        try:
            context.on_progress(min(progress, 1))
        except Exception:
            _save_checkpoint(model, class_names, progress, context.checkpoint_directory)
            raise


def pad_sequences(sequences: Iterable[Sequence[int]], padding_value: int, device: str) -> Tensor:
    """Return `sequences` as one right-padded tensor on `device`."""
    tensors = [torch.tensor(sequence) for sequence in sequences]
    return pad_sequence(tensors, batch_first=True, padding_value=padding_value).to(device)


def create_autocast(device: str) -> torch.autocast:
    """Return a bfloat16 autocast context, enabled only with native hardware support.

    Emulated bfloat16 is slower than float32.
    """
    if device == "cuda":
        has_native_bfloat16 = bool(torch.cuda.is_bf16_supported(including_emulation=False))
    else:
        has_native_bfloat16 = "avx512_bf16" in read_cpu_signature()
    return torch.autocast(device, torch.bfloat16, enabled=has_native_bfloat16)


def _build_parameter_groups(
    model: Any, hyperparameters: Hyperparameters
) -> list[dict[str, object]]:
    """Group parameters by learning rate, and freeze the word embeddings.

    The embeddings are half of the weights, and most never occur in the training data.
    """
    encoder = getattr(model, model.base_model_prefix)
    encoder.get_input_embeddings().requires_grad_(False)
    layer_count = encoder.config.num_hidden_layers
    weights_by_rate: dict[float, list[Tensor]] = {}
    for name, weights in model.named_parameters():
        layer_index = next((int(part) for part in name.split(".") if part.isdigit()), 0)
        is_in_encoder = name.startswith(model.base_model_prefix)
        decayed_rate = hyperparameters.learning_rate * hyperparameters.layer_decay ** (
            layer_count - 1 - layer_index
        )
        if weights.requires_grad:
            weights_by_rate.setdefault(
                decayed_rate if is_in_encoder else hyperparameters.head_learning_rate, []
            ).append(weights)
    return [{"params": weights, "peak_lr": rate} for rate, weights in weights_by_rate.items()]


def _iter_shuffled_batches(
    lengths: Sequence[int], max_batch_tokens: int, seed: float
) -> Iterator[list[int]]:
    """Yield batches of similar-length sequences indefinitely, regrouped in each epoch."""
    random = Random(seed)
    while True:
        jittered_lengths = [math.ceil(length * random.uniform(0.95, 1.05)) for length in lengths]
        epoch_batches = list(iter_batches(jittered_lengths, max_batch_tokens))
        random.shuffle(epoch_batches)
        yield from epoch_batches


def _save_checkpoint(
    model: torch.nn.Module, class_names: Sequence[str], progress: float, checkpoint_directory: Path
) -> None:
    weights = {
        name: parameter.data
        for name, parameter in model.named_parameters()
        if parameter.requires_grad
    }
    # A stopped process may still be writing its own file.
    temporary_path = checkpoint_directory / f"draft-{os.getpid()}"
    save_file(weights, temporary_path, {"classes": repr(class_names), "share": str(progress)})
    temporary_path.replace(checkpoint_directory / _CHECKPOINT_FILENAME)


def _restore_checkpoint(
    model: torch.nn.Module, class_names: Sequence[str], checkpoint_directory: Path
) -> float:
    """Load the checkpoint into `model` and return its progress, from 0 to 1.

    Return 0 if there is no checkpoint or if it has different `class_names`.
    """
    if not (checkpoint_directory / _CHECKPOINT_FILENAME).exists():
        return 0
    with safe_open(checkpoint_directory / _CHECKPOINT_FILENAME, "pt") as checkpoint:
        metadata = checkpoint.metadata()
    if metadata["classes"] != repr(class_names):
        return 0
    model.load_state_dict(load_file(checkpoint_directory / _CHECKPOINT_FILENAME), strict=False)
    return float(metadata["share"])
