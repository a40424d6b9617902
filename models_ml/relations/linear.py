"""Logistic regression on the characters around an entity pair. It trains in seconds."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pycrfsuite

from models_ml.inference.engine import FloatArray
from models_ml.relations.pairs import EntityPair, RelationExample

MODEL_FILENAME = "linear.crfsuite"
_TRAINER_PARAMETERS = {"c1": 0.0, "c2": 0.03, "max_iterations": 100}
_MAX_AFFIX_LENGTH, _CONTEXT_LENGTH = 3, 8  # characters on each side of an entity
_MAX_GAP_LENGTH = 60


def train_linear_model(examples: Sequence[RelationExample], output_directory: Path) -> None:
    """Train the model on `examples` and write it to `output_directory`.

    A CRF over sequences of length 1 is a logistic regression.
    """
    trainer = pycrfsuite.Trainer(params=_TRAINER_PARAMETERS, verbose=False)
    for pair, class_name in examples:
        trainer.append([_extract_features(pair)], [class_name])
    trainer.train(str(output_directory / MODEL_FILENAME))


class LinearRelationModel:
    """A trained linear model, loaded from `model_directory`."""

    def __init__(self, model_directory: Path, class_names: Sequence[str]) -> None:
        self._class_names = class_names
        self._tagger = pycrfsuite.Tagger()
        self._tagger.open(str(model_directory / MODEL_FILENAME))

    def predict_probabilities(self, pairs: Sequence[EntityPair]) -> FloatArray:
        """Return the probability of each class for each of `pairs`."""
        probabilities = np.empty((len(pairs), len(self._class_names)), np.float32)
        for row, pair in zip(probabilities, pairs, strict=True):
            self._tagger.set([_extract_features(pair)])
            row[:] = [self._tagger.marginal(class_name, 0) for class_name in self._class_names]
        return probabilities


def _extract_features(pair: EntityPair) -> dict[str, float]:
    """Return each base feature, both alone and conjoined with the two entity types.

    Trained models store the feature names, so they must not change.
    """
    entity_types = f"{pair.first.label} {pair.second.label}"
    features = {entity_types: 1.0}
    for feature, weight in _iter_base_features(pair):
        features[feature] = features[f"{entity_types} {feature}"] = weight
    return features


def _iter_base_features(pair: EntityPair) -> Iterator[tuple[str, float]]:
    text, first, second = pair.text, pair.first, pair.second
    first_text, second_text = text[first.start : first.end], text[second.start : second.end]
    gap = text[first.end : second.start]
    shared_character_count = len(set(first_text) & set(second_text))
    pair_features = {
        "bias": "",
        "names": f"{first_text} {second_text}",
        "gap": gap if len(gap) <= _CONTEXT_LENGTH else "",
        "distance": len(gap).bit_length(),
        "lengths": (min(len(first_text), 4), min(len(second_text), 4)),
        "within": (first_text in second_text, second_text in first_text),
        "shared": (
            min(shared_character_count, 2),
            first_text[0] == second_text[0],
            first_text[-1] == second_text[-1],
        ),
        "breaks": min(3, sum(not character.isalnum() for character in gap)),
        "others": min(3, len(pair.intervening_spans)),
        "rivals": [
            any(span.label == entity.label for span in pair.intervening_spans)
            for entity in (first, second)
        ],
    }
    yield from ((f"{name}={value}", 1.0) for name, value in pair_features.items())
    for name, span in (("first", first), ("second", second)):
        entity_text = text[span.start : span.end]
        left_context = text[max(0, span.start - _CONTEXT_LENGTH) : span.start]
        right_context = text[span.end :][:_CONTEXT_LENGTH]
        yield f"{name}={entity_text}", 1.0
        yield f"{name} opens={entity_text[0]}", 1.0
        yield f"{name} ends={entity_text[-1]}", 1.0
        for size in range(1, _MAX_AFFIX_LENGTH + 1):
            yield f"{name} before {size}={left_context[-size:]}", 1 / size**0.5
            yield f"{name} after {size}={right_context[:size]}", 1 / size**0.5
        for region, region_text in (
            ("has", entity_text[:_CONTEXT_LENGTH]),
            ("before", left_context),
            ("after", right_context),
        ):
            yield from _iter_ngram_features(f"{name} {region}", region_text)
    yield from _iter_ngram_features(
        "between", gap[: _MAX_GAP_LENGTH // 2] + gap[_MAX_GAP_LENGTH // 2 :][-30:]
    )


def _iter_ngram_features(prefix: str, text: str) -> Iterator[tuple[str, float]]:
    """Yield character unigrams and bigrams, with weights normalized by the text length."""
    ngrams = {text[offset : offset + size] for size in (1, 2) for offset in range(len(text))}
    for ngram in sorted(ngrams):
        yield f"{prefix}~{ngram}", 1.5 / len(text) ** 0.5
