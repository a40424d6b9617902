"""Projects the entities of a translation onto its source sentence."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from annotation.core.spans import Span
from annotation.core.translation_checks import AlignmentLink
from models_ml.alignment.projection import project_spans
from models_ml.alignment.scoring import EncodedText
from models_ml.errors import ModelUnavailableError
from models_ml.inference.engine import Engine, normalize_vectors
from models_ml.inference.resolver import resolve_model
from models_ml.inference.tokenization import WindowTokenizer
from models_ml.loader import load_model

__all__ = ["DEFAULT_ALIGNER", "Aligner", "ModelUnavailableError", "TranslationPair", "load_aligner"]

DEFAULT_ALIGNER = "google-bert/bert-base-multilingual-cased"
# Bounds memory use: each token's vector takes 3 KB.
_CHARACTER_BATCH_SIZE = 20_000


class TranslationPair(NamedTuple):
    """A source sentence, its translation and the translation's entities."""

    text: str
    language: str
    translation: str
    translation_language: str
    spans: Sequence[Span]  # non-overlapping, with offsets into `translation`


class Aligner:
    """Aligns entities with a multilingual encoder.

    `engine` is the display name of the inference engine.
    """

    def __init__(self, tokenizer: WindowTokenizer, engine: Engine) -> None:
        self.engine = engine.name
        self._tokenizer = tokenizer
        self._engine = engine

    def project_spans(self, pairs: Sequence[TranslationPair]) -> list[list[AlignmentLink]]:
        """Return one link for each span of each pair, in order.

        The links of a pair do not overlap in the source sentence.
        """
        pairs_with_spans = [pair for pair in pairs if pair.spans]
        links = (
            pair_links
            for batch in _iter_batches(pairs_with_spans)
            for pair_links in self._project_batch(batch)
        )
        return [next(links) if pair.spans else [] for pair in pairs]

    def _project_batch(self, pairs: list[TranslationPair]) -> Iterator[list[AlignmentLink]]:
        texts = [text for pair in pairs for text in (pair.text, pair.translation)]
        outputs = self._tokenizer.run_model(texts, self._engine)
        encoded_texts = [
            EncodedText(
                text, np.array(offsets, np.int64).reshape(-1, 2), normalize_vectors(vectors)
            )
            for text, (offsets, vectors) in zip(texts, outputs, strict=True)
        ]
        for pair, source, translation in zip(
            pairs, encoded_texts[::2], encoded_texts[1::2], strict=True
        ):
            yield project_spans(source, pair.language, translation, pair.spans)


def _iter_batches(pairs: list[TranslationPair]) -> Iterator[list[TranslationPair]]:
    batch: list[TranslationPair] = []
    character_count = 0
    for pair in pairs:
        batch.append(pair)
        character_count += len(pair.text) + len(pair.translation)
        if character_count >= _CHARACTER_BATCH_SIZE:
            yield batch
            batch, character_count = [], 0
    yield batch


def load_aligner(name_or_directory: str, cache_dir: Path, device: str = "auto") -> Aligner:
    """Load a multilingual encoder from the hub or from a directory as an Aligner.

    Raise ModelUnavailableError, with a user-facing message, if it cannot be loaded.
    """
    return Aligner(
        *load_model(resolve_model(name_or_directory, as_encoder=True), cache_dir, device)
    )
