"""Suggests the translation's entities, projected onto the source sentence."""

from collections import defaultdict
from collections.abc import Sequence

from annotation.core.records import Translation
from annotation.core.spans import Span, filter_outermost_spans, filter_overlapping_spans
from annotation.core.translation_checks import AlignmentLink
from models_ml.alignment.aligner import TranslationPair
from models_ml.suggesting.items import Item, Source
from models_ml.suggesting.sources.rules import find_rule_spans
from models_ml.suggesting.toolbox import ModelRegistry, relabelled

_MIN_RULE_CONFIDENCE = 0.5


def propose_spans(items: Sequence[Item], registry: ModelRegistry) -> list[list[Span] | None]:
    """Return each item's projected spans, computing its `links` if they are missing.

    The result is None for an item without a translation, or if a model is unavailable.
    """
    translations = {
        index: item.translation
        for index, item in enumerate(items)
        if item.translation and item.links is None
    }
    entities = _collect_entities(translations, registry)
    pairs = {
        index: TranslationPair(
            items[index].text,
            items[index].language,
            translation.text,
            _get_language(translation),
            spans,
        )
        for index, translation in translations.items()
        if (spans := entities.get(index))
    }
    for index in entities.keys() - pairs.keys():
        items[index].links = []
    if pairs and (aligner := registry.get_aligner()):
        for index, links in zip(pairs, aligner.project_spans(list(pairs.values())), strict=True):
            items[index].links = links
    return [None if item.links is None else _build_projected_spans(item.links) for item in items]


def _collect_entities(
    translations: dict[int, Translation], registry: ModelRegistry
) -> dict[int, list[Span]]:
    """Return each translation's imported spans, or else those of the tagger and rules."""
    entities: dict[int, list[Span]] = {}
    untagged_indexes = defaultdict(list)
    for index, translation in translations.items():
        if translation.spans is None:
            untagged_indexes[_get_language(translation)].append(index)
        else:
            entities[index] = filter_outermost_spans(_map_to_scheme(translation.spans, registry))
    for language, indexes in untagged_indexes.items():
        if tagger := registry.get_tagger(registry.config.get_translation_model(language)):
            texts = [translations[index].text for index in indexes]
            for index, text, tagger_spans in zip(
                indexes, texts, registry.tag_entities(tagger, texts, language), strict=True
            ):
                rule_spans = [
                    span
                    for span in find_rule_spans(text, language, registry)
                    if (span.confidence or 0) >= _MIN_RULE_CONFIDENCE
                ]
                entities[index] = filter_overlapping_spans(rule_spans, existing_spans=tagger_spans)
    return entities


def _map_to_scheme(spans: list[Span], registry: ModelRegistry) -> list[Span]:
    scheme = registry.config.scheme
    labels = {span.label for span in spans if span.label}
    return relabelled(spans, {label: scheme.find_label(label) for label in labels})


def _get_language(translation: Translation) -> str:
    return translation.language or "en"


def _build_projected_spans(links: list[AlignmentLink]) -> list[Span]:
    return [
        Span(*link.source_offsets, link.translation_span.label, confidence=link.confidence)
        for link in links
        if link.source_offsets
    ]


SOURCE = Source("translation", propose_spans, finds_names=True)
