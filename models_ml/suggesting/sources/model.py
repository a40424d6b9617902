"""Suggests spans with the project's pretrained tagger."""

from collections.abc import Sequence

from msgspec.structs import replace

from annotation.core.spans import Span
from models_ml.suggesting.items import Item, Source
from models_ml.suggesting.toolbox import ModelRegistry


def propose_spans(items: Sequence[Item], registry: ModelRegistry) -> list[list[Span] | None]:
    """Return each item's `model_spans`, running the tagger for items that have none yet."""
    untagged_items = [item for item in items if item.model_spans is None]
    if untagged_items and (tagger := registry.get_tagger(registry.config.model)):
        texts = [item.text for item in untagged_items]
        spans_by_text = registry.tag_entities(
            tagger, texts, registry.config.language, registry.label_map
        )
        for item, spans in zip(untagged_items, spans_by_text, strict=True):
            item.model_spans = spans
    source = f"model:{registry.config.model}"
    return [
        item.model_spans and [replace(span, source=source) for span in item.model_spans]
        for item in items
    ]


SOURCE = Source("model", propose_spans, finds_names=True, enough=0, trust=1.2)
