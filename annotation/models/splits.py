"""Permanent assignments of documents and texts to export and training splits."""

from django.db import models

from annotation.models.projects import Project


class ExportSplitAssignment(models.Model):
    """Permanent assignment of a document or text to an export split."""

    # The foreign key check would be a third of the insert cost, and an export writes millions of
    # rows.
    project = models.ForeignKey(
        Project, models.CASCADE, related_name="export_splits", db_index=False, db_constraint=False
    )
    unit = models.TextField()  # "d" + the document, or "t" + the text's hash
    split = models.CharField(max_length=5)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "unit"], name="unique_export_split")
        ]


class TrainingSplitAssignment(models.Model):
    """Assignment of a text or document to the training set, or of a text to the holdout set.

    The assignment is permanent. Training units are never assigned to an export's test split.
    """

    project = models.ForeignKey(
        Project, models.CASCADE, related_name="training_splits", db_index=False
    )
    unit = models.TextField()  # same format as ExportSplitAssignment.unit
    is_training = models.BooleanField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "unit"], name="unique_training_split")
        ]
