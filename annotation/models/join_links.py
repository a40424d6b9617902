"""Join links for crowd workers, and Prolific study sessions."""

from django.db import models
from django.db.models import Q

from annotation.models.projects import Member, Project


class JoinLink(models.Model):
    """A URL that adds its visitors to the project as workers.

    It is meant to be published, so `secret` is stored in plain text.
    """

    class Kind(models.TextChoices):
        OPEN = "open"
        PROLIFIC = "prolific"  # one link per study

    project = models.ForeignKey(Project, models.CASCADE, related_name="join_links")
    kind = models.CharField(max_length=16, choices=Kind)
    secret = models.CharField(max_length=64, unique=True)
    enabled = models.BooleanField(default=True)
    capacity = models.PositiveIntegerField(default=100)
    joined_count = models.PositiveIntegerField(default=0)

    # Used only by Prolific links.
    name = models.CharField(max_length=100, blank=True)
    sentence_limit = models.PositiveIntegerField(null=True)
    finished_code = models.CharField(max_length=64, blank=True)
    screened_out_code = models.CharField(max_length=64, blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project"], condition=Q(kind="open"), name="unique_open_join_link"
            )
        ]


class StudySession(models.Model):
    """A worker's participation in a Prolific study. Their latest session is the active one."""

    class Outcome(models.TextChoices):
        FINISHED = "finished"
        SCREENED_OUT = "screened_out"

    link = models.ForeignKey(JoinLink, models.CASCADE, related_name="study_sessions")
    member = models.ForeignKey(Member, models.CASCADE, related_name="study_sessions")
    study_id = models.CharField(max_length=64)
    session_id = models.CharField(max_length=64, db_index=True)
    previous_answer_count = models.PositiveIntegerField()  # the member's answers in earlier studies
    # Set when the member's next session starts.
    answer_count = models.PositiveIntegerField(null=True)
    outcome = models.CharField(max_length=16, choices=Outcome, blank=True)  # blank until final
    created_at = models.DateTimeField(auto_now_add=True)
