"""First-pass assignments and answers."""

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models.fields import RelationsField, SpansField
from annotation.models.projects import Group, Member, Project
from annotation.models.sentences import Sentence


class Assignment(models.Model):
    """A request for one answer to a sentence. A skipped or lapsed one is replaced by a new row."""

    class Status(models.TextChoices):
        OPEN = "open"
        LEASED = "leased"
        ANSWERED = "answered"
        SKIPPED = "skipped"
        LAPSED = "lapsed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="assignments", db_index=False)
    sentence = models.ForeignKey(Sentence, models.CASCADE, related_name="assignments")
    status = models.CharField(max_length=16, choices=Status, default=Status.OPEN)
    worker = models.ForeignKey(
        Member, models.CASCADE, null=True, related_name="assignments", db_index=False
    )
    token = models.CharField(max_length=32, null=True)  # opaque identifier in the API
    lease_sequence = models.PositiveIntegerField(null=True)  # order among the worker's leases
    group = models.ForeignKey(  # None: for any worker
        Group, models.SET_NULL, null=True, related_name="assignments", db_index=False
    )
    # Gold only: the displayed suggestions, including injected errors.
    perturbed_spans = SpansField(null=True)
    perturbed_relations = RelationsField(null=True)
    # Gold only: displayed as a relation-pass assignment.
    in_relation_pass = models.BooleanField(db_default=False)
    expires_at = models.DateTimeField(null=True)
    comment = models.TextField(null=True)  # from the manager who sent the sentence back

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["worker", "token"],
                condition=Q(worker__isnull=False),
                name="assignment_token",
            ),
            models.UniqueConstraint(
                fields=["sentence", "worker"],
                condition=Q(status__in=["leased", "answered"]),
                name="unique_sentence_worker",
            ),
        ]
        indexes = [
            models.Index(
                fields=["project", "id"], condition=Q(status="open"), name="assignment_open"
            ),
            models.Index(
                fields=["project", "worker"], condition=Q(status="leased"), name="assignment_leased"
            ),
            models.Index(
                fields=["worker"], condition=Q(status="skipped"), name="assignment_skipped"
            ),
        ]


# Filters for current answers: those with spans, and those for their sentence's current pass.
CURRENT_SPAN_ANSWERS = Q(current=True, spans__isnull=False)
CURRENT_PASS_ANSWERS = Q(current=True) & (
    Q(spans__isnull=False, sentence__in_relation_pass=False)
    | Q(spans=None, sentence__in_relation_pass=True)
)


class Answer(models.Model):
    """A worker's submitted annotation. A correction adds a row; only `current` is mutable."""

    sentence = models.ForeignKey(Sentence, models.CASCADE, related_name="answers")
    worker = models.ForeignKey(Member, models.CASCADE, related_name="answers", db_index=False)
    spans = SpansField(null=True)  # None in the relation pass
    relations = RelationsField(null=True)
    current = models.BooleanField(default=True)  # not replaced, withdrawn or too late
    key = models.CharField(max_length=64, null=True)  # the client's idempotency key
    seconds = models.FloatField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["worker", "id"], name="answer_by_worker")]


class GoldAnswer(models.Model):
    """A worker's latest answer to hidden gold. It is excluded from consensus and exports."""

    sentence = models.ForeignKey(Sentence, models.CASCADE, related_name="gold_answers")
    worker = models.ForeignKey(Member, models.CASCADE, related_name="gold_answers")
    spans = SpansField(null=True)  # None in the relation pass
    relations = RelationsField(null=True)
    expected_spans = SpansField()  # the gold spans at the time of the answer
    expected_relations = RelationsField(null=True)
    passed = models.BooleanField(null=True)  # None if it was no longer gold when answered
    keys = models.JSONField(default=list)  # idempotency keys of the submissions so far
    seconds = models.FloatField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    answered_at = models.DateTimeField(auto_now=True)


class CrowdModel(models.Model):
    """The consensus model fitted to a project's workers and strings."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="crowd_model")
    parameters = models.BinaryField()
    answer_count = models.PositiveIntegerField()  # the project's answers at training time
    is_stale = models.BooleanField(default=False)  # many answers have arrived since training
    retrain_after = models.DateTimeField(default=timezone.now)  # earliest time for retraining


class Screening(models.Model):
    """A member's lease on a sentence for screening and, once submitted, their answer."""

    sentence = models.OneToOneField(Sentence, models.CASCADE, related_name="screening")
    worker = models.ForeignKey(Member, models.CASCADE, related_name="screenings")
    expires_at = models.DateTimeField()
    has_entity = models.BooleanField(null=True)  # None until answered
    answered_at = models.DateTimeField(null=True)
    seconds = models.FloatField(null=True)

    class Meta:
        indexes = [
            models.Index(
                fields=["worker"], condition=Q(has_entity__isnull=True), name="screening_leased"
            )
        ]
