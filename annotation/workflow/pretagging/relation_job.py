"""The job that suggests relations and starts the separate relation pass."""

from collections.abc import Callable, Sequence
from typing import Protocol

from django.db.models import QuerySet
from msgspec.structs import replace

from annotation.core.counters import format_count
from annotation.core.relations import OffsetRelation
from annotation.core.spans import Span
from annotation.models import ModelVersion, Project, Sentence
from annotation.workflow.jobs.payloads import decode_params
from annotation.workflow.jobs.runner import JobResult, Run
from annotation.workflow.pretagging import relations, suggestions
from annotation.workflow.pretagging.payloads import (
    PretagCheckpoint,
    RelationCheckpoint,
    RelationParams,
)
from annotation.workflow.projects.model_versions import (
    RELATION_SOURCE_PREFIX,
    find_active_relation_version,
)

_ADJACENT_ONLY_WARNING = (
    "The model has never seen two entities without a relation, so it was asked only about "
    "neighbours, and took each pair for related."
)


class RelationModel(Protocol):
    """A trained relation classifier."""

    @property
    def has_negative_class(self) -> bool:
        """Whether it was trained on any pair of entities without a relation."""

    def suggest_relations(
        self, sentences: Sequence[tuple[str, Sequence[Span]]], /
    ) -> list[list[OffsetRelation]]:
        """Return the relations of each of `sentences`, given as `(text, spans)`."""


type RelationModelLoader = Callable[[Project, ModelVersion], RelationModel]


def run_relation_job(run: Run, load_model: RelationModelLoader) -> JobResult:
    """Suggest the pending relations, then start the relation pass if the job requests it."""
    checkpoint = run.load_checkpoint(RelationCheckpoint)
    suggester = RelationSuggester(run, checkpoint, load_model)
    suggester.suggest_for_remaining()
    messages = suggester.list_messages()
    if decode_params(run.job, RelationParams).should_start_pass:
        _start_relation_pass(run, checkpoint)
        sentence_phrase = format_count(checkpoint.released_count or 0, "sentence")
        messages.append(f"Sent {sentence_phrase} to the relation pass.")
    message = " ".join(messages) or "No sentence was waiting for suggested relations."
    return JobResult(message, checkpoint.build_result())


class RelationSuggester:
    """Suggests relations with the project's active relation model, if it has one.

    The model is loaded on first use. Counts accumulate in `checkpoint`.
    """

    def __init__(
        self,
        run: Run,
        checkpoint: PretagCheckpoint | RelationCheckpoint,
        load_model: RelationModelLoader,
    ) -> None:
        self._run, self._checkpoint, self._load_model = run, checkpoint, load_model
        self._version = find_active_relation_version(run.project)
        self._model: RelationModel | None = None

    def suggest_for_sentences(self, sentence_ids: list[int]) -> None:
        """Suggest relations for those of `sentence_ids` that are pending."""
        pending = self._filter_pending().filter(pk__in=sentence_ids)
        for chunk in suggestions.iter_sentence_chunks(pending):
            self._suggest_for_chunk(chunk)

    def suggest_for_remaining(self) -> None:
        """Suggest relations for all sentences that are still pending, as a job phase."""
        if total_count := self._filter_pending().count():
            self._run.start_phase("Suggesting relations", total_count)
            for chunk in suggestions.iter_sentence_chunks(self._filter_pending()):
                self._suggest_for_chunk(chunk)
                self._run.advance(len(chunk))

    def list_messages(self) -> list[str]:
        """Return the summary messages for the job's result."""
        if not self._checkpoint.relation_sentence_count:
            return []
        relation_phrase = format_count(self._checkpoint.relation_count, "relation")
        sentence_phrase = format_count(self._checkpoint.relation_sentence_count, "sentence")
        messages = [f"Suggested {relation_phrase} in {sentence_phrase}, with {self._version}."]
        if self._model and not self._model.has_negative_class:
            messages.append(_ADJACENT_ONLY_WARNING)
        return messages

    def _filter_pending(self) -> QuerySet[Sentence]:
        if self._version is None:
            return Sentence.objects.none()
        return relations.filter_pending_sentences(self._run.project, self._version)

    def _suggest_for_chunk(self, chunk: list[Sentence]) -> None:
        assert self._version is not None
        project, source = self._run.project, f"{RELATION_SOURCE_PREFIX}{self._version.number}"
        self._model = self._model or self._load_model(project, self._version)
        inputs = [(sentence.text, sentence.initial_spans) for sentence in chunk]
        predictions = [
            [replace(relation, source=source) for relation in sentence_relations]
            for sentence_relations in self._model.suggest_relations(inputs)
        ]
        with self._run.commit():
            self._checkpoint.relation_count += relations.store_relation_suggestions(
                project, self._version, chunk, predictions
            )
            self._checkpoint.relation_sentence_count += len(chunk)


def _start_relation_pass(run: Run, checkpoint: RelationCheckpoint) -> None:
    candidates = relations.filter_relation_pass_candidates(run.project).only("pk")
    run.start_phase("Starting the relation pass", candidates.count())
    for chunk in suggestions.iter_sentence_chunks(candidates):
        with run.commit():
            released_count = relations.start_relation_pass(run.project, chunk, run.job.started_by)
            checkpoint.released_count = (checkpoint.released_count or 0) + released_count
        run.advance(len(chunk))
