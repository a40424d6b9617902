"""Loads a project's models and tags chunks with them, for pre-tagging and training."""

import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from django.conf import settings

from annotation.models import ModelType, ModelVersion, Project, Sentence
from annotation.workflow.pretagging import suggestions
from annotation.workflow.pretagging.tagger import (
    PretrainedModelInfo,
    TaggedChunk,
    get_translation_model,
)
from annotation.workflow.projects.model_versions import list_active_entity_versions
from annotation.workflow.training import model_storage
from models_ml.suggesting import Item, ModelRegistry, SuggestionConfig, suggest_spans
from models_ml.training.bert import BertTagger
from models_ml.training.crf import CrfTagger
from models_ml.training.ensemble import EnsembleMember
from models_ml.training.types import TrainedModel


def load_project_tagger(project: Project) -> ProjectTagger:
    """Refresh `project`, and return a tagger with its pretrained and active trained models."""
    registry = build_registry(project)
    registry.ensemble_members = list(load_ensemble_members(project).values())
    return ProjectTagger(project, registry)


def build_registry(project: Project) -> ModelRegistry:
    """Refresh `project`, load its pretrained tagger and return a model registry."""
    project.refresh_from_db()
    registry = ModelRegistry(
        SuggestionConfig(
            scheme=project.scheme,
            language=project.language,
            model=project.model,
            get_translation_model=partial(get_translation_model, project),
            cache_dir=settings.MODEL_CACHE,
            device=settings.MODEL_DEVICE,
        )
    )
    if tagger := registry.get_tagger(project.model):
        suggestions.update_label_map(project, tagger.labels)
        registry.label_map = project.label_map
    return registry


def load_ensemble_members(project: Project) -> dict[str, EnsembleMember]:
    """Return the project's active trained models, by model type."""
    members = {
        version.model_type: build_ensemble_member(
            version,
            load_trained_model(version.model_type, model_storage.ensure_model_directory(version)),
        )
        for version in list_active_entity_versions(project)
    }
    model_storage.delete_unused_directories()
    return members


def build_ensemble_member(version: ModelVersion, model: TrainedModel) -> EnsembleMember:
    """Return an ensemble member for `model`, with the statistics of its `version`."""
    name = f"{version.model_type}:{version.number}"
    return EnsembleMember(
        name, model, version.f1_alone, version.train_span_counts, model.weight_factor
    )


def load_trained_model(model_type: str, model_directory: Path) -> TrainedModel:
    """Load the BERT or CRF tagger in `model_directory`."""
    return (
        BertTagger(model_directory, settings.MODEL_DEVICE)
        if model_type == ModelType.BERT
        else CrfTagger(model_directory)
    )


def build_item(project: Project, sentence: Sentence) -> Item:
    """Return `sentence` as input for the suggestion sources."""
    return Item(
        sentence.text,
        sentence.language or project.language,
        sentence.translation,
        sentence.loaded_suggestions,
        suggestions.get_cached_links(sentence),
        sentence.model_spans,
    )


class ProjectTagger:
    """Implements the workflow's `EntityTagger` with the models of `registry`."""

    def __init__(self, project: Project, registry: ModelRegistry) -> None:
        self._project, self._registry = project, registry

    @property
    def load_errors(self) -> Sequence[str]:
        """One message for each model that could not be loaded so far."""
        return self._registry.load_errors

    def tag_sentences(self, sentences: Sequence[Sentence]) -> TaggedChunk:
        """Compute the suggestions for `sentences`."""
        project, registry = self._project, self._registry
        start_time, initial_load_seconds = time.monotonic(), registry.load_seconds
        outputs = suggest_spans([build_item(project, sentence) for sentence in sentences], registry)
        results = [
            suggestions.PretagResult(sentence, *output)
            for sentence, output in zip(sentences, outputs, strict=True)
        ]
        start_time += registry.load_seconds - initial_load_seconds
        return TaggedChunk(project, results, not registry.load_errors, start_time)

    def describe_pretrained_model(self) -> PretrainedModelInfo | None:
        """Return None if the project has no pretrained model, or it could not be loaded."""
        project, registry = self._project, self._registry
        if not (tagger := registry.get_tagger(project.model)):
            return None
        refines_labels = registry.should_refine_labels(tagger, project.language, project.label_map)
        return PretrainedModelInfo(tagger.engine, refines_labels)
