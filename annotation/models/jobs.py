"""Background jobs. The row is the source of truth, because a broker may lose or repeat messages."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models.projects import Member, Project

# The key in `Job.params` that is true while a load with a preview owns its uploads.
PREVIEWED_KEY = "previewed"


class Job(models.Model):
    """A background job, with its lease, checkpoint, progress and result."""

    class Kind(models.TextChoices):
        """Job types. Each value is also the name of the Celery task that runs the job."""

        LOAD = "load"
        PRETAG = "pretag", "Pre-tag"
        RELATE = "relate", "Relations"
        REQUEUE = "recall", "To the first pass"
        EXPORT = "export"
        CONSENSUS = "consensus"
        CONSISTENCY = "consistency", "Consistency check"
        TRAIN_CRF = "learn", "Quick learning"
        TRAIN = "train", "Training"
        AUDIT = "audit"

    class Status(models.TextChoices):
        DRAFT = "draft"  # a load whose preview is not yet confirmed
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"

    ACTIVE_STATUSES = (Status.QUEUED, Status.RUNNING)

    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=16, choices=Kind)
    params = models.JSONField(default=dict)  # see workflow.jobs.payloads, also for `checkpoint`
    uploads = models.JSONField(default=list)  # a list of workflow.jobs.payloads.Upload
    started_by = models.ForeignKey(Member, models.CASCADE, null=True, related_name="jobs")

    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    cancelling = models.BooleanField(default=False)
    attempt_count = models.PositiveSmallIntegerField(default=0)
    lease = models.CharField(max_length=32, blank=True)
    lease_expires_at = models.DateTimeField()  # after this, the sweeper recovers the job
    checkpoint = models.JSONField(default=dict)

    phase = models.CharField(max_length=100, blank=True)
    done_count = models.BigIntegerField(default=0)
    total_count = models.BigIntegerField(default=0)  # 0 if unknown
    remaining_seconds = models.PositiveIntegerField(null=True)

    message = models.TextField(blank=True)  # user-facing result or cause of failure
    result = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["lease_expires_at"],
                condition=Q(status__in=["queued", "running"]),
                name="job_active",
            )
        ]

    @property
    def is_active(self) -> bool:
        """Whether the job is queued or running."""
        return self.status in self.ACTIVE_STATUSES

    @property
    def is_previewed(self) -> bool:
        """Whether this is a load that began with a preview, and still owns its uploads."""
        return bool(self.params.get(PREVIEWED_KEY))

    @property
    def should_keep_uploads(self) -> bool:
        """Whether this is a draft or failed previewed load, which can rerun with other options."""
        return self.is_previewed and self.status in (self.Status.DRAFT, self.Status.FAILED)

    @property
    def is_stalled(self) -> bool:
        """Whether the job is running with an expired lease. The sweeper will resume it."""
        return self.status == self.Status.RUNNING and self.lease_expires_at < timezone.now()

    @property
    def percent(self) -> int | None:
        """The progress of the current phase, or None if `total_count` is unknown."""
        return min(100, 100 * self.done_count // self.total_count) if self.total_count else None

    @property
    def remaining_time_text(self) -> str:
        """`remaining_seconds` formatted for display, or "" if there is no estimate."""
        if self.remaining_seconds is None:
            return ""
        if self.remaining_seconds < 90:
            return f"{max(1, self.remaining_seconds)} s left"
        hours, minutes = divmod(round(self.remaining_seconds / 60), 60)
        return f"{hours} h {minutes} min left" if hours else f"{minutes} min left"


class Shard(models.Model):
    """A subset of a pre-tag job's sentences, which any idle process can lease and tag."""

    derived = True  # sentences stay pending until their results are stored, even if the row is lost

    job = models.ForeignKey(Job, models.CASCADE, related_name="shards")
    sentence_ids = models.JSONField()
    lease_expires_at = models.DateTimeField()  # after this, any process may lease the shard
    # Set when the results are stored; the job then aggregates them.
    counts = models.JSONField(null=True)
