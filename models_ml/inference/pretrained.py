"""Loads models with transformers. This takes seconds, so the fast path avoids it."""

import math
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from tokenizers import Tokenizer, normalizers
from transformers import AutoConfig, AutoModel, AutoModelForTokenClassification, AutoTokenizer
from transformers.utils.logging import disable_progress_bar

from models_ml.errors import ModelUnavailableError, summarize_error
from models_ml.inference.calibration import KOREAN_TEXTS
from models_ml.inference.resolver import ModelSource
from models_ml.inference.tokenization import WindowTokenizer

# Taggers are trained on sentences, and their recall drops on much longer sequences.
MAX_SEQUENCE_LENGTH = 256
# The fraction of an encoder's layers to run. Cross-lingual similarity peaks at this depth (Sabet et
# al., 2020).
ENCODER_LAYER_FRACTION = 2 / 3


class InferenceModule(torch.nn.Module):
    """Wraps a model as a function of `ids` and `mask`, for engines and ONNX export."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        output: torch.Tensor = self.model(input_ids=ids, attention_mask=mask, return_dict=True)[0]
        return output


def load_pretrained(source: ModelSource) -> tuple[WindowTokenizer, InferenceModule]:
    """Load `source` for inference, downloading any missing files.

    No code from the model is run, and only tensors are unpickled. Raise ModelUnavailableError if
    the model cannot be loaded or lacks weights for its task.
    """
    tokenizer = _load_tokenizer(source)
    config = _load_component(AutoConfig, source)
    if source.is_encoder:
        _require_encoder(source, config)
        config.num_hidden_layers = math.ceil(config.num_hidden_layers * ENCODER_LAYER_FRACTION)
    model, loading_info = _load_component(
        AutoModel if source.is_encoder else AutoModelForTokenClassification,
        source,
        config=config,
        dtype=torch.float32,
        weights_only=True,
        output_loading_info=True,
        attn_implementation="eager",  # exportable, and stops a config from naming a hub kernel
    )
    # transformers initializes missing weights randomly. Token outputs do not use the pooler.
    if missing_keys := [
        key for key in loading_info["missing_keys"] if not key.startswith("pooler.")
    ]:
        task_name = "encoding text" if source.is_encoder else "token classification"
        raise ModelUnavailableError(
            f'The model "{source.name}" was not trained for {task_name}: '
            f"it has no weights for {min(missing_keys)}."
        )
    return _build_window_tokenizer(tokenizer, model.config), InferenceModule(model).eval()


class TrainableModel(NamedTuple):
    """A transformers model with its tokenizer, for fine-tuning."""

    model: Any
    tokenizer: Any
    window_tokenizer: WindowTokenizer

    def save(self, output_directory: Path) -> None:
        """Write the model and its tokenizer to `output_directory`."""
        self.model.save_pretrained(output_directory)
        self.tokenizer.save_pretrained(output_directory)


def load_trainable_tagger(source: ModelSource, tags: Sequence[str]) -> TrainableModel:
    """Load an encoder or a tagger with a new classification head for `tags`."""
    tokenizer, config = _load_tokenizer(source), _load_component(AutoConfig, source)
    _require_encoder(source, config)
    config.id2label = dict(enumerate(tags))
    config.label2id = {tag: index for index, tag in enumerate(tags)}
    model = _load_component(
        AutoModelForTokenClassification,
        source,
        config=config,
        dtype=torch.float32,
        weights_only=True,
        ignore_mismatched_sizes=True,
        attn_implementation="eager",
    )
    for layer in model.children():  # a tagger with the same tag count still has its old head
        if isinstance(layer, torch.nn.Linear) and layer.out_features == len(tags):
            torch.nn.init.normal_(layer.weight, std=0.02)
            torch.nn.init.zeros_(layer.bias)
    return TrainableModel(model, tokenizer, _build_window_tokenizer(tokenizer, config))


def load_encoder(source: ModelSource) -> TrainableModel:
    """Load an encoder with all of its layers and no head."""
    tokenizer, config = _load_tokenizer(source), _load_component(AutoConfig, source)
    _require_encoder(source, config)
    options = {"dtype": torch.float32, "weights_only": True, "attn_implementation": "eager"}
    model = _load_component(AutoModel, source, config=config, **options)
    return TrainableModel(model, tokenizer, _build_window_tokenizer(tokenizer, config))


def _load_tokenizer(source: ModelSource) -> Any:
    disable_progress_bar()  # type: ignore[no-untyped-call]
    tokenizer = _load_component(AutoTokenizer, source)
    # Without tokenizer files, transformers creates a tokenizer with only special tokens.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise ModelUnavailableError(
            f'The model "{source.name}" has no fast tokenizer, which is needed for token offsets. '
            "Add its tokenizer.json, or choose another model."
        )
    return tokenizer


def _require_encoder(source: ModelSource, config: Any) -> None:
    if config.is_encoder_decoder or not hasattr(config, "num_hidden_layers"):
        raise ModelUnavailableError(
            f'The model "{source.name}" is not a text encoder such as multilingual BERT.'
        )


def _build_window_tokenizer(tokenizer: Any, config: Any) -> WindowTokenizer:
    # RoBERTa-style models number positions from 2.
    position_count = getattr(config, "max_position_embeddings", 0) - 2
    limits = [MAX_SEQUENCE_LENGTH, tokenizer.model_max_length, position_count]
    return WindowTokenizer(
        _fix_hangul_normalization(tokenizer.backend_tokenizer, tokenizer.unk_token_id),
        min(limit for limit in limits if limit > 0),
        tokenizer.pad_token_id or 0,
    )


def _load_component(auto_class: Any, source: ModelSource, **options: Any) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return auto_class.from_pretrained(
                source.name, revision=source.revision, trust_remote_code=False, **options
            )
    except Exception as error:  # each file format raises different exceptions
        if "trust_remote_code" in str(error):
            reason = "it requires custom code (trust_remote_code), which Spanmill never runs"
        elif "weights_only" in str(error):
            reason = (
                "its weights file contains objects other than tensors, so it is not safe to open"
            )
        else:
            reason = summarize_error(error)
        raise ModelUnavailableError(
            f'The model "{source.name}" cannot be loaded: {reason}.'
        ) from error


def _fix_hangul_normalization(tokenizer: Tokenizer, unknown_id: int | None) -> Tokenizer:
    """Return `tokenizer`, with NFC normalization added if that reduces unknown Hangul.

    Lower-casing strips accents by decomposition, which also splits Hangul into jamo. Some
    vocabularies contain jamo and others syllables, so both variants are tested.
    """
    if tokenizer.normalizer is None:
        return tokenizer
    recomposing_tokenizer = Tokenizer.from_str(tokenizer.to_str())
    recomposing_tokenizer.normalizer = normalizers.Sequence(
        [recomposing_tokenizer.normalizer, normalizers.NFC()]
    )
    # Test single syllables, since one unknown syllable makes its whole word unknown.
    syllables = sorted(set("".join(KOREAN_TEXTS)))

    def count_unknown_syllables(candidate: Tokenizer) -> int:
        return sum(unknown_id in candidate.encode(syllable).ids for syllable in syllables)

    return min(tokenizer, recomposing_tokenizer, key=count_unknown_syllables)
