"""Creates and runs audit jobs, which find likely label errors in approved sentences."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from django.db import transaction

from annotation.core.counters import format_count
from annotation.core.errors import ConflictError
from annotation.core.spans import Span
from annotation.core.splits import TEST
from annotation.db.chunks import iter_chunks
from annotation.models import AuditFinding, Job, Member, Project, Sentence, State
from annotation.models.queries.exports import fetch_export_splits
from annotation.workflow.corpus import splits
from annotation.workflow.jobs import lifecycle
from annotation.workflow.jobs.runner import JobResult, Run
from annotation.workflow.locks import lock_project
from annotation.workflow.pretagging.tagger import load_models
from annotation.workflow.second_pass import audit_findings
from annotation.workflow.training import datasets
from annotation.workflow.training.payloads import AuditCheckpoint

SENTENCE_BATCH_SIZE = 500
MAX_TRAINING_SAMPLE_SIZE = 4_000  # In sentences.


class ProposedCorrection(NamedTuple):
    """The spans that an audit proposes for a sentence. A higher `score` is a likelier error."""

    spans: list[Span]
    score: float


class Auditor(Protocol):
    """Finds label errors with cross-validated models. `tasks` implements it with `models_ml`."""

    @property
    def load_errors(self) -> Sequence[str]:
        """One message for each source model that could not be loaded so far."""

    def train_models(self, sentences: Sequence[Sentence]) -> None:
        """Train on `sentences`. Advance the current phase by their count, then start another."""

    def propose_corrections(self, sentences: Sequence[Sentence]) -> list[ProposedCorrection | None]:
        """Return a correction or None for each sentence, and advance the job's progress."""


def find_latest_audit_job(project: Project) -> Job | None:
    """Return the newest audit job of `project`, or None."""
    return project.jobs.filter(kind=Job.Kind.AUDIT).order_by("pk").last()


@transaction.atomic
def create_audit_job(project: Project, *, actor: Member | None = None) -> Job:
    """Create a job that audits every approved sentence, or return the active one.

    Raise ConflictError if too few approved sentences are usable for training.
    """
    latest_job = find_latest_audit_job(lock_project(project))
    if latest_job and latest_job.is_active:
        return latest_job
    if missing_count := datasets.count_missing_sentences(project):
        raise ConflictError(
            f"An audit requires {datasets.MIN_APPROVED_SENTENCES} approved sentences without an "
            f"open DIFF; project {project} has {datasets.MIN_APPROVED_SENTENCES - missing_count}."
        )
    return lifecycle.create_job(project, Job.Kind.AUDIT, actor=actor)


def run_audit_job(run: Run, load_auditor: Callable[[Project], Auditor]) -> JobResult:
    """Store a finding for each approved sentence that the models would correct.

    A resumed job trains its models again and continues from its checkpoint.
    """
    project, checkpoint = run.project, run.load_checkpoint(AuditCheckpoint)
    auditor = load_models(run, load_auditor)
    sample = sample_training_sentences(project, MAX_TRAINING_SAMPLE_SIZE)
    run.start_phase("Reading the sentences to learn from", len(sample))
    auditor.train_models(sample)

    approved = project.sentences.filter(state=State.APPROVED)
    run.start_phase("Looking for mistakes", approved.count(), checkpoint.audited_count)
    remaining = approved.filter(pk__gt=checkpoint.last_sentence_id)
    for chunk in iter_chunks(remaining, SENTENCE_BATCH_SIZE):
        findings = [
            _build_finding(sentence, correction)
            for sentence, correction in zip(chunk, auditor.propose_corrections(chunk), strict=True)
            if correction
        ]
        with run.commit():
            audit_findings.store_findings(project, chunk, findings)
            checkpoint.last_sentence_id = chunk[-1].pk
            checkpoint.audited_count += len(chunk)

    finding_count = audit_findings.list_open_findings(project).count()
    audited_phrase = format_count(checkpoint.audited_count, "approved sentence")
    message = f"Audited {audited_phrase}, and listed {finding_count:,} to look at."
    return JobResult(
        "\n".join([message, *auditor.load_errors]),
        {"sentences": checkpoint.audited_count, "suspects": finding_count},
    )


def _build_finding(sentence: Sentence, correction: ProposedCorrection) -> AuditFinding:
    return AuditFinding(
        project_id=sentence.project_id,
        sentence=sentence,
        approved_spans=sentence.spans,
        proposed_spans=correction.spans,
        score=correction.score,
    )


def sample_training_sentences(project: Project, max_count: int) -> list[Sentence]:
    """Return up to `max_count` usable sentences, sampled across the corpus by text hash.

    Sentences in the export's test split are excluded. Raise ConflictError if no sampled sentence
    has an entity.
    """
    usable_sentences, selected = datasets.filter_trainable_sentences(project), list[Sentence]()
    remaining = usable_sentences
    while len(selected) < max_count and (
        chunk := list(remaining.order_by("text_hash", "pk")[:max_count])
    ):
        units_by_sentence = {sentence.pk: splits.list_units(sentence) for sentence in chunk}
        unit_keys = sorted({unit for units in units_by_sentence.values() for unit in units})
        split_by_unit = fetch_export_splits(project, unit_keys)
        selected += [
            sentence
            for sentence in chunk
            if TEST not in map(split_by_unit.get, units_by_sentence[sentence.pk])
        ]
        remaining = usable_sentences.filter(text_hash__gt=chunk[-1].text_hash)
    if not any(sentence.spans for sentence in selected[:max_count]):
        raise ConflictError(
            "Cannot train the audit models: no approved sentence outside the export's test split "
            "has an entity."
        )
    return selected[:max_count]
