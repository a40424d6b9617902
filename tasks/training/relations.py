"""Trains and evaluates the relation classifier for `annotation.workflow.training.relation_job`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from annotation.core.evaluation.model_evaluation import ModelEvaluation
from annotation.models import ModelVersion, Project, Sentence
from annotation.workflow.training.datasets import TrainingDataset
from annotation.workflow.training.job_steps import FineTuningPlan, ProgressCallback
from models_ml.relations.classifier import train_relation_classifier
from models_ml.relations.encoding import ArchitectureConfig
from models_ml.relations.evaluation import evaluate_classifier
from models_ml.relations.pairs import NO_RELATION, RelationExample, build_relation_examples
from tasks.pretagging.relations import load_relation_classifier, load_relation_version
from tasks.training.entities import build_fine_tuning_request


class ClassifierTrainer:
    """Implements `relation_job.RelationTrainer`, which documents the methods."""

    def __init__(self, project: Project, dataset: TrainingDataset) -> None:
        self._project = project
        self._training_examples = self._build_examples(dataset.train)
        self._holdout_examples = self._build_examples(dataset.holdout)

    def count_training_labels(self) -> Counter[str]:
        return Counter(label for _, label in self._training_examples if label != NO_RELATION)

    def train_model(
        self,
        directory: Path,
        on_progress: ProgressCallback,
        plan: FineTuningPlan,
        disabled_components: Sequence[str],
    ) -> None:
        architecture = ArchitectureConfig(**dict.fromkeys(disabled_components, False))
        request = build_fine_tuning_request(plan)
        train_relation_classifier(
            self._training_examples, directory, on_progress, architecture, request
        )

    def evaluate_model(
        self, directory: Path, active_version: ModelVersion | None, max_pair_count: int
    ) -> ModelEvaluation:
        return evaluate_classifier(
            self._holdout_examples[:max_pair_count],
            load_relation_classifier(self._project, directory),
            load_relation_version(self._project, active_version) if active_version else None,
        )

    def _build_examples(self, sentences: Sequence[Sentence]) -> list[RelationExample]:
        return [
            example
            for sentence in sentences
            for example in build_relation_examples(
                sentence.text, sentence.spans, sentence.relations, self._project.scheme
            )
        ]
