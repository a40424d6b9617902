"""Results of the audit of approved sentences."""

from django.db import models
from django.db.models import Q

from annotation.models.fields import SpansField
from annotation.models.projects import Project
from annotation.models.sentences import Sentence


class AuditFinding(models.Model):
    """A possible annotation error in an approved sentence.

    The finding is valid only while the sentence's spans equal `approved_spans`.
    """

    class Status(models.TextChoices):
        OPEN = "open"
        FIXED = "fixed"
        KEPT = "kept"

    project = models.ForeignKey(
        Project, models.CASCADE, related_name="audit_findings", db_index=False
    )
    sentence = models.OneToOneField(Sentence, models.CASCADE, related_name="audit_finding")
    approved_spans = SpansField()
    proposed_spans = SpansField()
    score = models.FloatField()  # from 0 to 1; higher means that an error is more likely
    status = models.CharField(max_length=8, choices=Status, default=Status.OPEN)

    class Meta:
        indexes = [
            models.Index(
                fields=["project", "-score", "id"],
                condition=Q(status="open"),
                name="audit_finding_open_by_score",
            )
        ]
