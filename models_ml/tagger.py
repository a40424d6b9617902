"""Entity tagging with any token-classification model, on its fastest engine."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from annotation.core.spans import Span
from models_ml.errors import ModelUnavailableError
from models_ml.inference.decoding import TaggedToken, decode_spans
from models_ml.inference.engine import Engine, FloatArray, compute_softmax
from models_ml.inference.resolver import resolve_model
from models_ml.inference.tags import Tag, list_entity_labels
from models_ml.inference.tokenization import Offsets, WindowTokenizer
from models_ml.loader import load_model

__all__ = ["ModelUnavailableError", "Tagger", "load_tagger"]


class Tagger:
    """Tags entities with a token-classification model.

    `labels` are the model's entity types, and `engine` is the display name of the inference engine.
    """

    def __init__(self, tokenizer: WindowTokenizer, engine: Engine, tags: Sequence[Tag]) -> None:
        self.labels = list_entity_labels(tags)
        self.engine = engine.name
        self._tokenizer = tokenizer
        self._engine = engine
        self.tags = tags

    def tag(self, texts: Sequence[str]) -> list[list[Span]]:
        """Return non-overlapping spans for each of `texts`.

        Throughput is best with a few hundred texts in each call.
        """
        return [spans for spans, _, _ in self.iter_predictions(texts)]

    def iter_predictions(
        self, texts: Sequence[str]
    ) -> Iterator[tuple[list[Span], Offsets, FloatArray]]:
        """Yield the spans, token offsets and tag probabilities of each of `texts`."""
        outputs = self._tokenizer.run_model(texts, self._engine)
        for text, (offsets, logits) in zip(texts, outputs, strict=True):
            probabilities = compute_softmax(logits)
            yield self._decode_spans(text, offsets, probabilities), offsets, probabilities

    def _decode_spans(self, text: str, offsets: Offsets, probabilities: FloatArray) -> list[Span]:
        class_indexes = probabilities.argmax(axis=1).tolist()
        confidences = probabilities.max(axis=1).tolist()
        return decode_spans(
            text,
            (
                TaggedToken(start, end, self.tags[class_index], confidence)
                for (start, end), class_index, confidence in zip(
                    offsets, class_indexes, confidences, strict=True
                )
            ),
        )


def load_tagger(name_or_folder: str, cache_dir: Path, device: str = "auto") -> Tagger:
    """Load a token-classification model from the hub or from a directory.

    Converted models are cached in `cache_dir`. `device` is auto, cpu or cuda. Raise
    ModelUnavailableError, with a user-facing message, if the model cannot be loaded.
    """
    source = resolve_model(name_or_folder)
    return Tagger(*load_model(source, cache_dir, device), source.tags)
