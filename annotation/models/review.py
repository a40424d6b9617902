"""Second-pass review batches and the log of manager actions."""

from django.db import models

from annotation.core.evaluation.bounds import format_bound_percent
from annotation.models.fields import RelationsField, SpansField
from annotation.models.projects import Member, Project
from annotation.models.sentences import Sentence


class Batch(models.Model):
    """A set of answered sentences that a manager reviews and approves together."""

    class Status(models.TextChoices):
        OPEN = "open"
        APPROVED = "approved"
        EMPTIED = "emptied"  # every sentence was sent back or excluded

    project = models.ForeignKey(Project, models.CASCADE, related_name="batches")
    number = models.PositiveIntegerField()
    status = models.CharField(max_length=16, choices=Status, default=Status.OPEN)
    manager = models.ForeignKey(Member, models.CASCADE, related_name="batches")
    created_at = models.DateTimeField(auto_now_add=True)
    closed_at = models.DateTimeField(null=True)
    # Upper bound on the fraction of sentences with an error; set on approval.
    error_bound = models.FloatField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "number"], name="batch_number")]

    @property
    def error_bound_percent(self) -> str:
        return "" if self.error_bound is None else format_bound_percent(self.error_bound)


class BatchEntry(models.Model):
    """A snapshot of a sentence when it was added to a batch.

    The entry is kept if the sentence leaves the batch, because the sample must not change.
    """

    class Part(models.TextChoices):
        RISKY = "risky"
        SAMPLE = "sample"
        OTHERS = "others"

    class SentBack(models.TextChoices):
        ALONE = "alone"
        WITH_THE_REST = "with_the_rest"  # unchecked, so not evidence of an error
        FOR_RELATIONS = "for_relations"  # approved, then sent to the relation pass

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="entries")
    sentence = models.ForeignKey(Sentence, models.CASCADE, related_name="batch_entries")
    part = models.CharField(max_length=16, choices=Part)
    consensus = SpansField()
    consensus_relations = RelationsField(null=True)
    returned = models.BooleanField(default=False)  # a manager has reviewed it before
    sent_back = models.CharField(max_length=16, choices=SentBack, blank=True)


class Event(models.Model):
    """An entry in a sentence's history. The full history also includes its Answer rows."""

    class Kind(models.TextChoices):
        CORRECTED = "corrected"
        APPROVED = "approved"
        REOPENED = "reopened", "Undid the approval"
        SENT_BACK = "sent_back", "Sent back"
        EXCLUDED = "excluded"
        RESTORED = "restored"
        REQUEUED = "recalled", "Sent it to the first pass"
        SENT_TO_RELATION_PASS = "relating", "Sent it to the relation pass"
        MADE_GOLD = "made_gold", "Made it gold"
        RETIRED_GOLD = "retired_gold", "Stopped using it as gold"

    sentence = models.ForeignKey(Sentence, models.CASCADE, related_name="events")
    actor = models.ForeignKey(Member, models.CASCADE, null=True, related_name="events")
    kind = models.CharField(max_length=16, choices=Kind)
    spans = SpansField(null=True)
    relations = RelationsField(null=True)
    comment = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
