"""Project-wide decisions on strings, and the bulk edits that apply them."""

from django.db import models

from annotation.models.fields import SpansField
from annotation.models.projects import Member, Project
from annotation.models.sentences import Sentence


class Decision(models.TextChoices):
    """How the occurrences of a string should be annotated."""

    LABEL = "label"
    NO_ENTITY = "no_entity", "Not an entity"
    KEEP = "keep", "Keep as DIFF"


class Ruling(models.Model):
    """A manager's decision on a string. Each string has at most one active ruling."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="rulings")
    text = models.TextField()
    decision = models.CharField(max_length=16, choices=Decision)
    label = models.CharField(max_length=64, null=True)
    note = models.TextField(blank=True)
    manager = models.ForeignKey(Member, models.CASCADE, related_name="rulings")
    created_at = models.DateTimeField(auto_now_add=True)
    withdrawn_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "text"],
                condition=models.Q(withdrawn_at__isnull=True),
                name="unique_active_ruling",
            )
        ]


class BulkEdit(models.Model):
    """A decision applied to many occurrences of a string. It can be undone as a unit."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="bulk_edits")
    ruling = models.ForeignKey(Ruling, models.CASCADE, null=True, related_name="bulk_edits")
    text = models.TextField()
    decision = models.CharField(max_length=16, choices=Decision)
    label = models.CharField(max_length=64, null=True)
    manager = models.ForeignKey(Member, models.CASCADE, related_name="bulk_edits")
    occurrence_count = models.PositiveIntegerField(default=0)  # occurrences changed
    created_at = models.DateTimeField(auto_now_add=True)
    undone_at = models.DateTimeField(null=True)


class BulkEditEntry(models.Model):
    """The change that a bulk edit made to one sentence."""

    bulk_edit = models.ForeignKey(BulkEdit, models.CASCADE, related_name="entries")
    sentence = models.ForeignKey(Sentence, models.CASCADE, related_name="bulk_edit_entries")
    old_spans = SpansField()
    new_spans = SpansField()
    was_consensus = models.BooleanField()  # `old_spans` was the uncorrected consensus


class Inconsistency(models.Model):
    """A string with conflicting annotations, according to the latest consistency check."""

    project = models.ForeignKey(
        Project, models.CASCADE, related_name="inconsistencies", db_index=False
    )
    text = models.TextField()
    label_counts = models.JSONField()  # {label: occurrence count}
    untagged_count = models.PositiveIntegerField()
    # Occurrences that differ from the most frequent annotation.
    affected_count = models.PositiveIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "text"], name="unique_inconsistency")
        ]
        indexes = [
            models.Index(
                fields=["project", "-affected_count", "id"], name="inconsistency_by_affected"
            )
        ]
