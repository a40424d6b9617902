"""Suggests Korean names from Kiwi's proper nouns."""

from collections.abc import Sequence

from annotation.core.languages import get_base_language
from annotation.core.spans import Span
from models_ml.rules import korean_names
from models_ml.suggesting.items import Item, Source
from models_ml.suggesting.toolbox import ModelRegistry, relabelled


def propose_spans(items: Sequence[Item], registry: ModelRegistry) -> list[list[Span] | None]:
    """Return the names in each Korean item, and None for any other item."""
    korean_flags = [get_base_language(item.language) == "ko" for item in items]
    texts = [item.text for item, is_korean in zip(items, korean_flags, strict=True) if is_korean]
    spans_by_text = iter(korean_names.find_korean_names(texts) if texts else ())
    return [
        relabelled(next(spans_by_text), registry.from_ontonotes) if is_korean else None
        for is_korean in korean_flags
    ]


# A span missing from the translation is not penalized: many translations are partial.
SOURCE = Source("kiwi", propose_spans, unconfirmed={"model": 0.6})
