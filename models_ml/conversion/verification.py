"""Verifies that a converted model's output matches the original's.

int8 can fail silently: on some CPUs its accumulators saturate and the tags are noise.
"""

import numpy as np

from models_ml.inference.calibration import CALIBRATION_TEXTS
from models_ml.inference.engine import Engine, FloatArray, compute_softmax, normalize_vectors
from models_ml.inference.resolver import ModelSource
from models_ml.inference.tags import Tag
from models_ml.inference.tokenization import WindowTokenizer

FLOAT_TOLERANCE = 0.001
INT8_TOLERANCE = 0.05


def compute_sample_outputs(tokenizer: WindowTokenizer, engine: Engine) -> FloatArray:
    """Return the engine's output for every token of the calibration texts."""
    return np.concatenate([output for _, output in tokenizer.run_model(CALIBRATION_TEXTS, engine)])


def compute_output_drift(expected: FloatArray, actual: FloatArray, source: ModelSource) -> float:
    """Return a tagger's probability drift, or an encoder's mean cosine distance."""
    if not source.is_encoder:
        return compute_probability_drift(
            compute_softmax(expected), compute_softmax(actual), source.tags
        )
    if not np.isfinite(actual).all():
        return 1.0
    return float(1 - (normalize_vectors(expected) * normalize_vectors(actual)).sum(axis=1).mean())


def compute_probability_drift(expected: FloatArray, actual: FloatArray, tags: list[Tag]) -> float:
    """Return the mean total variation distance between tag distributions, from 0 to 1.

    Only tokens that either model tags as an entity count. Most tokens are O, and would mask a model
    that no longer finds any entity.
    """
    if not np.isfinite(actual).all():
        return 1.0
    is_entity = np.array([tag.label is not None for tag in tags])
    is_included = is_entity[expected.argmax(axis=1)] | is_entity[actual.argmax(axis=1)]
    distances = np.abs(expected - actual).sum(axis=1) / 2
    return float(distances[is_included].mean() if is_included.any() else distances.mean())
