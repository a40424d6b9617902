"""Suggests spans for sentences by merging the proposals of all sources.

If a project has trained models, they take these proposals as input and the ensemble decides.
"""

from collections.abc import Sequence
from typing import NamedTuple

from annotation.core.spans import Span, filter_overlapping_spans
from annotation.core.translation_checks import AlignmentLink
from models_ml.suggesting import sources
from models_ml.suggesting.items import Item
from models_ml.suggesting.merge import Proposals, merge_proposals
from models_ml.suggesting.toolbox import ModelRegistry, SuggestionConfig
from models_ml.training import ensemble
from models_ml.training.types import MERGED_SOURCE, Example

__all__ = [
    "Item",
    "ModelRegistry",
    "SuggestionConfig",
    "SuggestionResult",
    "build_examples",
    "suggest_spans",
]

_MIN_UNCERTAIN_CONFIDENCE = 0.15
# The F1 at which a trained model's empty prediction may set a sentence aside.
_MIN_SET_ASIDE_F1 = 0.75


class SuggestionResult(NamedTuple):
    """The suggested spans for one item, and the signals that purification uses."""

    spans: list[Span]
    links: list[AlignmentLink] | None
    is_searched: bool  # an entity tagger has processed the sentence or its translation
    is_uncertain: bool  # a source had a candidate, possibly below its threshold
    model_spans: list[Span] | None = None
    # The probability that `spans` need an edit; None without trained models.
    uncertainty: float | None = None


def suggest_spans(items: Sequence[Item], registry: ModelRegistry) -> list[SuggestionResult]:
    """Return the suggestions for each of `items`, using the models in `registry`."""
    proposals_by_item = _collect_proposals(items, registry)
    predictions: Sequence[ensemble.EnsemblePrediction | None] = [None] * len(items)
    if registry.ensemble_members:
        predictions = ensemble.predict_ensemble(
            registry.ensemble_members,
            list(map(_build_example, items, proposals_by_item, strict=True)),
        )
    has_reliable_model = any(member.f1 >= _MIN_SET_ASIDE_F1 for member in registry.ensemble_members)
    results = []
    for item, proposals, prediction in zip(items, proposals_by_item, predictions, strict=True):
        confidences = [span.confidence or 0 for _, spans in proposals for span in spans]
        if prediction:
            confidences.append(prediction.max_rejected_probability)
        results.append(
            SuggestionResult(
                filter_overlapping_spans(prediction.spans, item.loaded_suggestions)
                if prediction
                else merge_proposals(item, proposals),
                item.links,
                is_searched=has_reliable_model
                or any(source.finds_names for source, _ in proposals),
                is_uncertain=bool(item.links)
                or max(confidences, default=0) >= _MIN_UNCERTAIN_CONFIDENCE,
                model_spans=item.model_spans,
                uncertainty=prediction.uncertainty if prediction else None,
            )
        )
    return results


def build_examples(items: Sequence[Item], registry: ModelRegistry) -> list[Example]:
    """Return `items` as examples with each source's evidence and no approved spans."""
    return list(map(_build_example, items, _collect_proposals(items, registry), strict=True))


def _collect_proposals(items: Sequence[Item], registry: ModelRegistry) -> list[Proposals]:
    spans_by_source = [(source, source.propose(items, registry)) for source in sources.ALL_SOURCES]
    return [
        [
            (source, item_spans)
            for source, spans in spans_by_source
            if (item_spans := spans[index]) is not None
        ]
        for index in range(len(items))
    ]


def _build_example(item: Item, proposals: Proposals) -> Example:
    evidence = {source.name: spans for source, spans in proposals}
    evidence[MERGED_SOURCE] = merge_proposals(Item(item.text, item.language), proposals)
    return Example(item.text, item.language, evidence)
