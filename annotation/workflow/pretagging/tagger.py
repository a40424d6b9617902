"""The interface to a project's entity models, which `tasks` implements with `models_ml`."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from annotation.models import Project, Sentence
from annotation.workflow.jobs.runner import Run
from annotation.workflow.pretagging import suggestions
from annotation.workflow.pretagging.payloads import TaggingCounts
from annotation.workflow.projects.model_names import NO_MODEL, get_default_model


class TaggedChunk(NamedTuple):
    """The suggestions for a chunk of sentences, before they are stored."""

    project: Project  # As read when the models were loaded.
    results: list[suggestions.PretagResult]
    is_complete: bool  # False if a model could not be loaded.
    start_time: float  # By `time.monotonic`, advanced by the time spent loading models.

    def store(self) -> TaggingCounts | None:
        """Store the suggestions in the caller's transaction and return their counts.

        Store nothing and return None if the project's models have changed.
        """
        if not suggestions.has_current_models(self.project):
            return None
        counts = suggestions.store_pretag_results(
            self.project, self.results, is_complete=self.is_complete
        )
        counts.seconds = time.monotonic() - self.start_time
        return counts


class PretrainedModelInfo(NamedTuple):
    """The properties of the project's pretrained model that a job summary reports."""

    engine: str
    refines_labels: bool  # Model labels that map to None are refined instead of dropped.


class EntityTagger(Protocol):
    """Suggests entities with all of a project's sources."""

    @property
    def load_errors(self) -> Sequence[str]:
        """One message for each model that could not be loaded so far."""

    def tag_sentences(self, sentences: Sequence[Sentence]) -> TaggedChunk:
        """Compute the suggestions for `sentences`."""

    def describe_pretrained_model(self) -> PretrainedModelInfo | None:
        """Return None if the project has no pretrained model, or it could not be loaded."""


# Refreshes the project and loads its current models.
type TaggerLoader = Callable[[Project], EntityTagger]


def load_models[Models](run: Run, load: Callable[[Project], Models]) -> Models:
    """Start the job's model loading phase, and return `load(run.project)`."""
    run.start_phase("Getting the models ready")
    return load(run.project)


def get_translation_model(project: Project, language: str) -> str:
    """Return the name of the model that tags translations in `language`, or "" for none."""
    if project.translation_model == NO_MODEL:
        return ""
    return project.translation_model or get_default_model(language)
