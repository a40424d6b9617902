"""Spans and relations of annotated sentences as rows, for counting and searching."""

from django.db import models
from django.db.models import Q

from annotation.models.projects import Project
from annotation.models.sentences import Sentence


class Mention(models.Model):
    """A denormalized span of an answered or approved sentence, for counting and search."""

    MAX_TEXT_LENGTH = 200  # longer text is truncated to fit in an index entry

    project = models.ForeignKey(Project, models.CASCADE, related_name="mentions", db_index=False)
    sentence = models.ForeignKey(Sentence, models.CASCADE, related_name="mentions")
    approved = models.BooleanField()
    label = models.CharField(max_length=64, null=True)
    diff = models.TextField(null=True)
    kept = models.BooleanField()
    text = models.TextField()

    class Meta:
        indexes = [
            models.Index(fields=["project", "approved", "label"], name="mention_by_label"),
            models.Index(fields=["project", "text", "sentence"], name="mention_by_text"),
            models.Index(
                fields=["project", "text"], condition=Q(diff__isnull=False), name="mention_diff"
            ),
        ]


class RelationMention(models.Model):
    """A denormalized relation of an answered or approved sentence, for counting and search."""

    project = models.ForeignKey(
        Project, models.CASCADE, related_name="relation_mentions", db_index=False
    )
    sentence = models.ForeignKey(Sentence, models.CASCADE, related_name="relation_mentions")
    approved = models.BooleanField()
    label = models.CharField(max_length=64, null=True)
    diff = models.TextField(null=True)
    kept = models.BooleanField()

    class Meta:
        indexes = [models.Index(fields=["project", "approved", "label"], name="relation_by_label")]
