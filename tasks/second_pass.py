"""The tasks that find inconsistent annotations and likely label errors."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from annotation.config.celery import app
from annotation.models import Job, Project, Sentence
from annotation.workflow.jobs import runner
from annotation.workflow.jobs.runner import JobResult, Run
from annotation.workflow.second_pass import consistency
from annotation.workflow.training import audit
from annotation.workflow.training.audit import ProposedCorrection
from models_ml.training.cross_validation import FOLD_COUNT, CrossValidator
from models_ml.training.label_errors import propose_correction
from tasks.pretagging import inference
from tasks.training import features


@app.task(name=Job.Kind.CONSISTENCY.value)
def run_consistency_job(job_id: int) -> None:
    """Run the consistency check job `job_id`."""
    runner.run_job(job_id, consistency.run_consistency_job)


@app.task(name=Job.Kind.AUDIT.value)
def run_audit_job(job_id: int) -> None:
    """Run the audit job `job_id`."""
    runner.run_job(job_id, audit_sentences)


def audit_sentences(run: Run) -> JobResult:
    """Run an audit with models that are kept in a temporary directory."""
    with TemporaryDirectory() as model_directory:
        return audit.run_audit_job(run, partial(_CrfAuditor, run, Path(model_directory)))


class _CrfAuditor:
    """Implements `audit.Auditor` with cross-validated CRFs."""

    _cross_validator: CrossValidator  # Set by `train_models`.

    def __init__(self, run: Run, model_directory: Path, project: Project) -> None:
        self._run, self._model_directory = run, model_directory
        self._registry = inference.build_registry(project)

    @property
    def load_errors(self) -> Sequence[str]:
        return self._registry.load_errors

    def train_models(self, sentences: Sequence[Sentence]) -> None:
        examples = features.build_examples_with_evidence(self._run, self._registry, sentences)
        self._report_training_progress(0)
        self._cross_validator = CrossValidator(
            examples, self._model_directory, self._report_training_progress
        )

    def propose_corrections(self, sentences: Sequence[Sentence]) -> list[ProposedCorrection | None]:
        examples = features.build_examples_with_evidence(self._run, self._registry, sentences)
        predictions = self._cross_validator.predict(examples)
        corrections = (
            propose_correction(sentence.text, sentence.spans, prediction, usage_statistics)
            for sentence, (prediction, usage_statistics) in zip(sentences, predictions, strict=True)
        )
        return [
            ProposedCorrection(correction.spans, correction.score) if correction else None
            for correction in corrections
        ]

    def _report_training_progress(self, fraction: float) -> None:
        self._run.start_phase(f"Training {FOLD_COUNT} models", 100, round(100 * fraction))
