"""Worker onboarding: guidelines, practice and the qualifying test."""

from django.db import models

from annotation.models.fields import SpansField
from annotation.models.projects import Member, Project


class Guidelines(models.Model):
    """An immutable version of a project's guidelines."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="guidelines", db_index=False)
    version = models.PositiveIntegerField()
    text = models.TextField()  # Markdown
    language = models.CharField(max_length=35)
    note = models.TextField(blank=True)
    author = models.ForeignKey(Member, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "version"], name="guidelines_version")
        ]


class Exercise(models.Model):
    """A practice or test sentence with its expected spans."""

    class Step(models.TextChoices):
        PRACTICE = "practice"
        TEST = "test"

    project = models.ForeignKey(Project, models.CASCADE, related_name="exercises")
    step = models.CharField(max_length=16, choices=Step)
    text = models.TextField()
    expected_spans = SpansField()
    explanation = models.TextField(blank=True)

    class Meta:
        ordering = ["pk"]


class Attempt(models.Model):
    """An attempt at the qualifying test. It is open until the worker submits it."""

    worker = models.ForeignKey(Member, models.CASCADE, related_name="attempts", db_index=False)
    number = models.PositiveIntegerField()
    pass_threshold = models.PositiveSmallIntegerField()
    score = models.PositiveSmallIntegerField(null=True)  # span F1 in percent, rounded down
    started_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["number"]
        constraints = [models.UniqueConstraint(fields=["worker", "number"], name="attempt_number")]

    @property
    def is_passed(self) -> bool:
        return self.score is not None and self.score >= self.pass_threshold


class Question(models.Model):
    """An attempt's copy of a test sentence, so that later edits to the test do not affect it."""

    attempt = models.ForeignKey(Attempt, models.CASCADE, related_name="questions")
    position = models.PositiveSmallIntegerField()
    text = models.TextField()
    expected_spans = SpansField()
    submitted_spans = SpansField(null=True)

    class Meta:
        ordering = ["position"]
