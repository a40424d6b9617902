"""Trains and evaluates entity models for `annotation.workflow.training.entity_job`."""

from collections.abc import Sequence
from pathlib import Path

from django.conf import settings

from annotation.core.evaluation.model_evaluation import ModelEvaluation
from annotation.models import ModelVersion, Sentence
from annotation.workflow.jobs.runner import Run
from annotation.workflow.training.job_steps import FineTuningPlan, ProgressCallback
from models_ml.child_process import FineTuningRequest
from models_ml.training import bert, crf
from models_ml.training.evaluation import TaggerEvaluator
from models_ml.training.types import Example, TrainedModel
from tasks.pretagging import inference
from tasks.training import features


class TaggerTrainer:
    """Implements `entity_job.EntityTrainer`, which documents the methods."""

    _candidate: TrainedModel  # Set by `load_candidate`.

    def __init__(self, run: Run) -> None:
        self._run = run
        self._registry = inference.build_registry(run.project)
        self._members = inference.load_ensemble_members(run.project)
        self._evaluator: TaggerEvaluator | None = None
        self.tagger = inference.ProjectTagger(run.project, self._registry)

    def build_examples(
        self, sentences: Sequence[Sentence], *, with_evidence: bool
    ) -> list[Example]:
        if with_evidence:
            return features.build_examples_with_evidence(self._run, self._registry, sentences)
        return features.build_examples_without_evidence(self._run.project, sentences)

    def train_crf(
        self, examples: Sequence[Example], directory: Path, on_progress: ProgressCallback
    ) -> None:
        crf.train_crf(examples, directory, on_progress)

    def train_bert(
        self,
        examples: Sequence[Example],
        directory: Path,
        on_progress: ProgressCallback,
        plan: FineTuningPlan,
    ) -> None:
        bert.train_bert(examples, directory, on_progress, build_fine_tuning_request(plan))

    def load_candidate(self, model_type: str, directory: Path) -> None:
        self._candidate = inference.load_trained_model(model_type, directory)

    def evaluate_candidate(
        self, version: ModelVersion, holdout_examples: Sequence[Example]
    ) -> ModelEvaluation:
        self._evaluator = self._evaluator or TaggerEvaluator(holdout_examples)
        return self._evaluator.evaluate_model(
            version.model_type, self._candidate, version.train_span_counts, self._members
        )

    def promote_candidate(self, version: ModelVersion) -> None:
        member = inference.build_ensemble_member(version, self._candidate)
        self._members[version.model_type] = member
        self._registry.ensemble_members = list(self._members.values())


def build_fine_tuning_request(plan: FineTuningPlan) -> FineTuningRequest:
    """Return `plan` as a request to the training process, on the configured device."""
    return FineTuningRequest(
        plan.base_model, plan.deadline, settings.MODEL_DEVICE, str(plan.checkpoint_directory)
    )
