"""The configuration and the lazily loaded models of one pre-tagging job."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from annotation.core.languages import get_base_language
from annotation.core.scheme import Scheme
from annotation.core.spans import Span
from models_ml.alignment.aligner import DEFAULT_ALIGNER, Aligner, load_aligner
from models_ml.errors import ModelUnavailableError
from models_ml.rules.ontonotes_mapping import map_to_ontonotes
from models_ml.tagger import Tagger, load_tagger
from models_ml.training.ensemble import EnsembleMember

ONTONOTES_LABELS = (
    *("PERSON", "NORP", "FAC", "ORG", "GPE", "LOC", "PRODUCT", "EVENT", "WORK_OF_ART", "LAW"),
    *("LANGUAGE", "DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL"),
)
_CONLL_LABELS = {"PER", "LOC", "ORG", "MISC"}

LabelMap = Mapping[str, str | None]


class SuggestionConfig(NamedTuple):
    """The project settings that the sources use."""

    scheme: Scheme
    language: str
    model: str  # empty for no model
    # Maps a language to a model name; empty for no model.
    get_translation_model: Callable[[str], str]
    cache_dir: Path
    device: str


class ModelRegistry:
    """Loads each model on first use and caches it.

    A model that fails to load is None and its error is added to `load_errors`, so the other sources
    can continue.
    """

    def __init__(self, config: SuggestionConfig) -> None:
        self.config = config
        self.load_errors: list[str] = []
        self.load_seconds = 0.0
        # The admin's mapping for the project's pretrained model.
        self.label_map: LabelMap | None = None
        self.ensemble_members: Sequence[EnsembleMember] = ()  # the active trained models
        self.from_ontonotes = config.scheme.build_label_mapping(ONTONOTES_LABELS)
        self._models: dict[tuple[object, str], Any] = {}

    def get_tagger(self, name: str) -> Tagger | None:
        """Return the tagger `name`, or None if `name` is empty or the model is unavailable."""
        return self._load_cached(load_tagger, name) if name else None

    def get_aligner(self) -> Aligner | None:
        """Return the default aligner, or None if it is unavailable."""
        return self._load_cached(load_aligner, DEFAULT_ALIGNER)

    def tag_entities(
        self, tagger: Tagger, texts: Sequence[str], language: str, label_map: LabelMap | None = None
    ) -> list[list[Span]]:
        """Return the spans that `tagger` finds in each of `texts`, with the scheme's labels."""
        spans_by_text = tagger.tag(texts)
        if self.should_refine_labels(tagger, language, label_map):
            pairs = zip(texts, spans_by_text, strict=True)
            return [
                relabelled(map_to_ontonotes(text, spans), self.from_ontonotes)
                for text, spans in pairs
            ]
        label_map = label_map or self.config.scheme.build_label_mapping(tagger.labels)
        return [relabelled(spans, label_map) for spans in spans_by_text]

    def should_refine_labels(
        self, tagger: Tagger, language: str, label_map: LabelMap | None
    ) -> bool:
        """Return whether to map an English CoNLL tagger's spans to the scheme's finer labels.

        A `label_map` that an admin has customized is applied as is, without refinement.
        """
        return (
            get_base_language(language) == "en"
            and set(tagger.labels) <= _CONLL_LABELS
            and self.from_ontonotes["GPE"] not in (None, self.from_ontonotes["LOC"])
            and label_map in (None, self.config.scheme.build_label_mapping(tagger.labels))
        )

    def _load_cached[Model](self, load: Callable[..., Model], name: str) -> Model | None:
        if (load, name) not in self._models:
            start_time = time.monotonic()
            try:
                self._models[load, name] = load(name, self.config.cache_dir, self.config.device)
            except ModelUnavailableError as error:
                self._models[load, name] = None
                self.load_errors.append(str(error))
            self.load_seconds += time.monotonic() - start_time
        model: Model | None = self._models[load, name]
        return model


def relabelled(spans: Iterable[Span], label_map: LabelMap) -> list[Span]:
    """Return `spans` with labels mapped by `label_map`, dropping those without a mapping."""
    return [
        replace(span, label=label) for span in spans if (label := label_map.get(span.label or ""))
    ]
