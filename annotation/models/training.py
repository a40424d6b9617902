"""Trained model versions, and the assignment of sentences to the training and holdout sets."""

from collections import defaultdict

from django.db import models
from django.db.models import Q

from annotation.core.evaluation.metrics import MetricCounts, Score
from annotation.models.projects import Project


class ModelType(models.TextChoices):
    CRF = "quick", "Quick learner"
    BERT = "bert", "BERT"
    RELATIONS = "relations", "Relation classifier"


class ModelVersion(models.Model):
    """A trained model. All F1 scores are from 0 to 1 and use the same holdout sentences."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="versions", db_index=False)
    number = models.PositiveIntegerField()
    model_type = models.CharField(max_length=16, choices=ModelType)
    base_model = models.CharField(max_length=500, blank=True)  # the encoder that was fine-tuned
    # Storage key of the model files; blank after their deletion.
    archive = models.CharField(max_length=64, blank=True)

    approved_count = models.PositiveIntegerField()  # approved sentences at training time
    train_count = models.PositiveIntegerField()  # approved sentences used for training
    holdout_count = models.PositiveIntegerField()  # approved sentences used for evaluation
    train_span_counts = models.JSONField()  # {label: count}
    seconds = models.FloatField()

    f1_untrained = models.FloatField()  # F1 of the suggestions without any trained model
    f1_before = models.FloatField()  # F1 of the suggestions without this version
    f1_alone = models.FloatField()
    # `counts` and `confusions` evaluate the combined suggestions of this version, the other model
    # type and the other sources.
    counts = models.JSONField()  # {label: [correct, predicted, gold]}
    # [[expected label, predicted label, count]]. A null predicted label is a missed span, a null
    # expected label a spurious span, and equal labels a boundary error.
    confusions = models.JSONField()

    in_use = models.BooleanField(default=False)
    was_used = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "number"], name="version_number"),
            models.UniqueConstraint(
                fields=["project", "model_type"],
                condition=Q(in_use=True),
                name="unique_model_in_use",
            ),
        ]

    def __str__(self) -> str:
        return f"version {self.number}"

    @property
    def counts_by_label(self) -> dict[str, MetricCounts]:
        return {label: MetricCounts(*counts) for label, counts in self.counts.items()}

    @property
    def total_counts(self) -> MetricCounts:
        return sum(self.counts_by_label.values(), MetricCounts())

    @property
    def macro_f1(self) -> float:
        return Score(defaultdict(MetricCounts, self.counts_by_label)).macro_f1
