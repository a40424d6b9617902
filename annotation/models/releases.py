"""Releases: the numbered, immutable results of export jobs."""

from django.db import models

from annotation.models.jobs import Job
from annotation.models.projects import Project


class Release(models.Model):
    """The zip archive of a finished export. The row is created as its job is marked as done."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="releases", db_index=False)
    job = models.OneToOneField(Job, models.CASCADE, related_name="release")
    number = models.PositiveIntegerField()  # 1-based, within the project
    created_at = models.DateTimeField()

    format = models.TextField()
    stage = models.TextField()
    split = models.TextField()  # a ratio such as 8:1:1, or "none"
    sentence_count = models.BigIntegerField()
    span_count = models.BigIntegerField()

    path = models.TextField()  # of the archive, in the file storage
    byte_count = models.BigIntegerField()
    sha256 = models.CharField(max_length=64)  # of the archive
    checksums = models.JSONField()  # the SHA-256 of its corpus files and sidecars, by file name

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "number"], name="unique_release_number")
        ]
