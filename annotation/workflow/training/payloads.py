"""The parameters and checkpoints of training and audit jobs.

Relation training is a fine-tuning job with `is_for_relations` set. The two share a kind, so they
never run concurrently in one project.
"""

from django.db.models import Q
from msgspec import field

from annotation.models import Job
from annotation.workflow.jobs.payloads import Payload, decode_params

# The query form of `is_relation_training_job`. The key is stored only if it is true.
IS_RELATION_TRAINING_JOB = Q(kind=Job.Kind.TRAIN, params__has_key="relations")


class TrainingParams(Payload):
    """The parameters of every training job. A CRF training job has no others."""

    # Names the checkpoint directory. A job that resumes another has the same value.
    training_id: str = field(name="training")
    approved_count: int = field(name="corpus")  # Trainable sentences when the job was created.


class FineTuningParams(TrainingParams, omit_defaults=True):
    """The parameters of a job that fine-tunes an encoder."""

    base_model: str = field(name="base")
    minutes: float  # The time limit.
    is_for_relations: bool = field(default=False, name="relations")


class RelationTrainingParams(FineTuningParams, kw_only=True):
    """The parameters of a job that trains the relation classifier."""

    disabled_components: list[str] = field(name="without")


def is_relation_training_job(job: Job) -> bool:
    """Return whether `job` trains the relation classifier."""
    return job.kind == Job.Kind.TRAIN and decode_params(job, FineTuningParams).is_for_relations


class TrainingCheckpoint(Payload):
    """The progress of every training job."""

    archive: str = ""  # Of the model in training, whose directory must not be deleted.
    version_numbers: list[int] = field(default_factory=list, name="versions")


class EntityTrainingCheckpoint(TrainingCheckpoint):
    """The progress of a job that trains entity models."""

    # One summary for each model type that is trained and stored.
    summaries: dict[str, str] = field(default_factory=dict, name="said")
    retagged_count: int = field(default=0, name="sentences")
    requeued_count: int = field(default=0, name="recalled")


class RelationTrainingCheckpoint(TrainingCheckpoint):
    """The progress of a job that trains the relation classifier."""

    summary: str = field(default="", name="said")  # Empty until the model is stored.


class AuditCheckpoint(Payload):
    """The progress of an audit job, which has no parameters."""

    last_sentence_id: int = field(default=0, name="after")
    audited_count: int = field(default=0, name="sentences")
