"""Suggests dates, amounts and other numbers by pattern."""

from collections.abc import Sequence

from annotation.core.spans import Span
from models_ml.rules import patterns
from models_ml.suggesting.items import Item, Source
from models_ml.suggesting.toolbox import ModelRegistry, relabelled


def find_rule_spans(text: str, language: str, registry: ModelRegistry) -> list[Span]:
    """Return the pattern matches in `text`, with the scheme's labels."""
    return relabelled(patterns.find_pattern_spans(text, language), registry.from_ontonotes)


def propose_spans(items: Sequence[Item], registry: ModelRegistry) -> list[list[Span]]:
    """Return the pattern matches in each of `items`."""
    return [find_rule_spans(item.text, item.language, registry) for item in items]


SOURCE = Source("rules", propose_spans, trust=1.2)
