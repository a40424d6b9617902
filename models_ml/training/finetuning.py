"""Fine-tunes an encoder for entity tagging."""

from collections.abc import Iterator, Sequence

from torch import Tensor

from annotation.core.spans import Span
from models_ml.inference.pretrained import TrainableModel, load_trainable_tagger
from models_ml.inference.resolver import resolve_model
from models_ml.inference.tokenization import WindowTokenizer
from models_ml.training import trainer
from models_ml.training.trainer import Hyperparameters, TrainingContext, pad_sequences
from models_ml.training.types import OUTSIDE, encode_iob2_tags

LabeledSequence = tuple[list[int], list[int]]  # token ids, and the class index of each token

HYPERPARAMETERS = Hyperparameters()
_IGNORE_INDEX = -100


def fine_tune_tagger(
    annotated_texts: Sequence[tuple[str, Sequence[Span]]], base_model: str, context: TrainingContext
) -> TrainableModel:
    """Return `base_model` fine-tuned to tag the spans of `annotated_texts`."""
    labels = sorted({span.label for _, spans in annotated_texts for span in spans if span.label})
    tags = [OUTSIDE, *(f"{prefix}-{label}" for label in labels for prefix in "BI")]
    trainer.configure_torch()
    trainable = load_trainable_tagger(resolve_model(base_model, as_encoder=True), tags)
    tokenizer, device = trainable.window_tokenizer, context.device
    sequences = [
        sequence
        for text, spans in annotated_texts
        for sequence in _iter_labeled_sequences(text, spans, tokenizer, tags)
    ]

    def compute_loss(batch: list[int]) -> Tensor:
        ids, class_indexes = zip(*(sequences[index] for index in batch), strict=True)
        loss: Tensor = trainable.model(
            input_ids=pad_sequences(ids, tokenizer.pad_id, device),
            attention_mask=pad_sequences(([1] * len(token_ids) for token_ids in ids), 0, device),
            labels=pad_sequences(class_indexes, _IGNORE_INDEX, device),
        ).loss
        return loss

    lengths = [len(ids) for ids, _ in sequences]
    trainer.run_training_loop(
        trainable.model, lengths, compute_loss, tags, HYPERPARAMETERS, context
    )
    return trainable


def _iter_labeled_sequences(
    text: str, spans: Sequence[Span], tokenizer: WindowTokenizer, tags: list[str]
) -> Iterator[LabeledSequence]:
    encoding = tokenizer.backend.encode(text, add_special_tokens=False)
    class_indexes = [tags.index(tag) for tag in encode_iob2_tags(encoding.offsets, spans)]
    prefix_labels = [_IGNORE_INDEX] * len(tokenizer.prefix_ids)
    suffix_labels = [_IGNORE_INDEX] * len(tokenizer.suffix_ids)
    for window in tokenizer.plan_windows(len(class_indexes)):
        window_slice = slice(window.start, window.end)
        yield (
            tokenizer.prefix_ids + encoding.ids[window_slice] + tokenizer.suffix_ids,
            prefix_labels + class_indexes[window_slice] + suffix_labels,
        )
