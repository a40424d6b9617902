"""The jobs that train each entity model type, evaluate it with the active models and store it."""

import shutil
import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

from annotation.core.errors import SpanmillError
from annotation.core.evaluation.model_evaluation import ModelEvaluation
from annotation.core.spans import filter_outermost_spans
from annotation.models import ModelType, ModelVersion, Sentence
from annotation.workflow.jobs.payloads import decode_params
from annotation.workflow.jobs.runner import CancelledError, JobResult, Run
from annotation.workflow.pretagging import suggestions
from annotation.workflow.pretagging.job import format_retagging_summary
from annotation.workflow.pretagging.tagger import EntityTagger, load_models
from annotation.workflow.training import activation, datasets, job_steps, model_storage, scheduling
from annotation.workflow.training.job_steps import FineTuningPlan, ProgressCallback
from annotation.workflow.training.payloads import EntityTrainingCheckpoint, FineTuningParams

# The maximum number of sentences for each model type, including the holdout set.
CRF_SAMPLE_SIZE, BERT_SAMPLE_SIZE = 3_000, 50_000
# Fractions of the time limit. Conversion, evaluation and re-tagging run between the two.
_FINE_TUNING_TIME_FRACTION, _STOP_TIME_FRACTION = 0.8, 0.95


class EntityTrainer[Example](Protocol):
    """Trains and evaluates entity models. `tasks` implements it with `models_ml`."""

    @property
    def tagger(self) -> EntityTagger:
        """Tags with the active models."""

    def build_examples(
        self, sentences: Sequence[Sentence], *, with_evidence: bool
    ) -> list[Example]:
        """Return an example for each sentence.

        `with_evidence` runs the untrained sources, and advances the job's progress.
        """

    def train_crf(
        self, examples: Sequence[Example], directory: Path, on_progress: ProgressCallback
    ) -> None:
        """Train a CRF and write it to `directory`."""

    def train_bert(
        self,
        examples: Sequence[Example],
        directory: Path,
        on_progress: ProgressCallback,
        plan: FineTuningPlan,
    ) -> None:
        """Fine-tune an encoder and write it to `directory`."""

    def load_candidate(self, model_type: str, directory: Path) -> None:
        """Load the newly trained model in `directory` as the candidate."""

    def evaluate_candidate(
        self, version: ModelVersion, holdout_examples: Sequence[Example]
    ) -> ModelEvaluation:
        """Evaluate the candidate. `holdout_examples` must be the same in every call."""

    def promote_candidate(self, version: ModelVersion) -> None:
        """Make the candidate, now stored as `version`, the active model of its type."""


def run_crf_training_job[Example](
    run: Run, create_trainer: Callable[[Run], EntityTrainer[Example]]
) -> JobResult:
    """Train only the CRF."""
    pipeline = _TrainingPipeline(run, create_trainer, scheduling.DEFAULT_TRAINING_MINUTES)
    pipeline.train_crf()
    return pipeline.build_result()


def run_fine_tuning_job[Example](
    run: Run, create_trainer: Callable[[Run], EntityTrainer[Example]]
) -> JobResult:
    """Train the CRF, then BERT. An error message includes the summaries of the stored models."""
    params = decode_params(run.job, FineTuningParams)
    pipeline = _TrainingPipeline(run, create_trainer, params.minutes)
    try:
        pipeline.train_crf()
        pipeline.train_bert()
    except CancelledError:
        message = " ".join([*pipeline.summaries, "Cancelled. It can be resumed."])
        raise CancelledError(message) from None
    except SpanmillError as error:
        raise SpanmillError(" ".join([*pipeline.summaries, str(error)])) from None
    shutil.rmtree(model_storage.ensure_checkpoint_directory(run.job))
    return pipeline.build_result()


class _TrainingPipeline[Example]:
    def __init__(
        self, run: Run, create_trainer: Callable[[Run], EntityTrainer[Example]], minutes: float
    ) -> None:
        self._start_time = time.time()
        self._stop_time = self._start_time + 60 * minutes * _STOP_TIME_FRACTION
        self._run, self._project = run, run.project
        self._checkpoint = run.load_checkpoint(EntityTrainingCheckpoint)
        scheduling.record_training_start(run.project)
        self._trainer = load_models(run, lambda _: create_trainer(run))

    @property
    def summaries(self) -> list[str]:
        return list(self._checkpoint.summaries.values())

    def train_crf(self) -> None:
        """Train the CRF, unless the checkpoint shows that this job already has."""
        if ModelType.CRF in self._checkpoint.summaries:
            return
        sentences = self._crf_dataset.train
        self._run.start_phase("Reading the approved sentences", len(sentences))
        examples = self._trainer.build_examples(sentences, with_evidence=True)
        self._train_version(ModelType.CRF, sentences, partial(self._trainer.train_crf, examples))

    def train_bert(self) -> None:
        """Fine-tune BERT, unless the checkpoint shows that this job already has."""
        if ModelType.BERT in self._checkpoint.summaries:
            return
        plan = job_steps.plan_fine_tuning(self._run, self._start_time, _FINE_TUNING_TIME_FRACTION)
        sentences = datasets.sample_dataset(self._project, BERT_SAMPLE_SIZE).train
        examples = self._trainer.build_examples(sentences, with_evidence=False)
        train_model = partial(self._trainer.train_bert, examples, plan=plan)
        self._train_version(ModelType.BERT, sentences, train_model, plan.base_model)

    def build_result(self) -> JobResult:
        """Return the job's message and the numbers of the new model versions."""
        checkpoint = self._checkpoint
        lines = [*self.summaries, *self._trainer.tagger.load_errors]
        if checkpoint.retagged_count:
            lines.append(
                format_retagging_summary(checkpoint.retagged_count, checkpoint.requeued_count)
            )
        return JobResult("\n".join(lines), {"versions": checkpoint.version_numbers})

    @cached_property
    def _crf_dataset(self) -> datasets.TrainingDataset:
        return datasets.sample_dataset(self._project, CRF_SAMPLE_SIZE)

    @cached_property
    def _holdout_examples(self) -> list[Example]:
        """The examples on which both model types are evaluated."""
        sentences = self._crf_dataset.holdout
        self._run.start_phase("Reading the held-out sentences", len(sentences))
        return self._trainer.build_examples(sentences, with_evidence=True)

    def _train_version(
        self,
        model_type: ModelType,
        sentences: Sequence[Sentence],
        train_model: Callable[[Path, ProgressCallback], None],
        base_model: str = "",
    ) -> None:
        run, start_time = self._run, time.time()
        version = ModelVersion(
            model_type=model_type.value,
            base_model=base_model,
            approved_count=datasets.filter_trainable_sentences(self._project).count(),
            train_count=len(sentences),
            train_span_counts=Counter(
                span.label
                for sentence in sentences
                for span in filter_outermost_spans(sentence.spans)
            ),
        )
        directory = job_steps.reserve_model_directory(run, self._checkpoint, version)
        train_model(directory, run.start_fractional_phase(f"Training: {model_type.label}"))
        version.seconds = time.time() - start_time

        run.start_phase(f"Converting and scoring: {model_type.label}")
        self._trainer.load_candidate(model_type, directory)
        version.holdout_count = len(self._holdout_examples)
        evaluation = self._trainer.evaluate_candidate(version, self._holdout_examples)
        job_steps.apply_evaluation(version, evaluation)
        run.advance(0)  # The last point at which cancellation discards the model.

        model_storage.upload_model(directory)
        with run.commit():
            activation.add_model_version(self._project, version)
            self._checkpoint.version_numbers.append(version.number)
            self._checkpoint.summaries[model_type.value] = job_steps.format_version_summary(version)
        if version.in_use:
            self._trainer.promote_candidate(version)
            self._retag_queue_head()
        else:
            shutil.rmtree(directory, ignore_errors=True)

    def _retag_queue_head(self) -> None:
        """Re-tag in this job, since the pre-tagging queue may be busy with another project."""
        sentence_ids = suggestions.list_queue_head_ids(self._project)
        self._run.start_phase("Tagging again", len(sentence_ids))
        sentences = self._project.sentences.filter(pk__in=sentence_ids)
        try:
            for chunk in suggestions.iter_sentence_chunks(sentences):
                if time.time() > self._stop_time or not self._retag_chunk(chunk):
                    break
        finally:
            suggestions.schedule_retagging(self._project)

    def _retag_chunk(self, chunk: Sequence[Sentence]) -> bool:
        """Tag and store `chunk`. Return False if the project's models changed during tagging."""
        tagged_chunk = self._trainer.tagger.tag_sentences(chunk)
        with self._run.commit():
            if (counts := tagged_chunk.store()) is None:
                return False
            self._checkpoint.retagged_count += counts.sentence_count
            self._checkpoint.requeued_count += counts.requeued_count
        self._run.advance(len(chunk))
        return True
