"""Sentences, and the tables derived from them.

The sentence table has millions of rows and every index slows loading, so each index here
serves a specific query and foreign keys have no separate index.
"""

from typing import Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce

from annotation.core.relations import OffsetRelation
from annotation.core.spans import Span
from annotation.db.json_functions import ArrayLength
from annotation.models.fields import (
    LinksField,
    RelationsField,
    SpansField,
    StructField,
    TranslationField,
)
from annotation.models.projects import Project


class State(models.TextChoices):
    NEW = "new"
    SET_ASIDE = "set_aside", "Set aside"
    SCREENING = "screening"
    READY = "ready"
    ANSWERED = "answered"
    APPROVED = "approved"
    EXCLUDED = "excluded"


class Screened(models.TextChoices):
    """The human decision on a sentence in which pre-tagging found no entity."""

    ENTITY = "entity"
    EMPTY = "empty"
    REQUEUED = "recalled", "Recalled"  # a manager sent it to the first pass


ANNOTATED_STATES = (State.ANSWERED, State.APPROVED)  # the first pass is complete
UNDECIDED_STATES = (State.READY, State.ANSWERED)  # a worker's answer can still count

# The negation of `Sentence.is_corrected` as a condition.
UNCORRECTED = Q(spans=None) | Q(in_relation_pass=True, relations=None)
EFFECTIVE_SPANS = Coalesce("spans", "consensus")  # `Sentence.effective_spans` as an expression


class SentenceQuerySet(models.QuerySet["Sentence"]):
    """The recurring conditions on sentences."""

    def filter_annotated(self) -> Self:
        """Keep the sentences whose first pass is complete."""
        return self.filter(state__in=ANNOTATED_STATES)

    def filter_answered(self) -> Self:
        """Keep the sentences whose first pass is complete and that are not approved yet."""
        return self.filter(state=State.ANSWERED)

    def filter_without_consensus(self) -> Self:
        """Keep the answered sentences whose consensus is not computed yet."""
        return self.filter_answered().filter(consensus=None)

    def filter_undecided(self) -> Self:
        """Keep the sentences for which a worker's answer can still count."""
        return self.filter(state__in=UNDECIDED_STATES)

    def filter_uncorrected(self) -> Self:
        """Keep the sentences that no manager has corrected in their current pass."""
        return self.filter(UNCORRECTED)

    def filter_pending_screening(self) -> Self:
        """Keep the sentences that await a screening answer."""
        return self.filter(state=State.SCREENING)

    def filter_gold(self) -> Self:
        """Keep the sentences that are used to test workers."""
        return self.filter(gold=True)

    def with_initial_spans(self) -> Self:
        """Add `Sentence.initial_spans`, or NULL if there are none yet, as the alias `initial`."""
        return self.alias(initial=Coalesce("spans", "suggestions"))

    def filter_with_entity(self) -> Self:
        """Keep the sentences with an initial span."""
        return self.with_initial_spans().filter(~Q(initial=[]), initial__isnull=False)

    def filter_with_entity_pair(self) -> Self:
        """Keep the sentences with enough initial spans for a relation."""
        sentences = self.with_initial_spans().alias(span_count=ArrayLength("initial"))
        return sentences.filter(span_count__gt=1)


class Sentence(models.Model):
    """A text with its suggested, consensus and reviewed annotations and its workflow state."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="sentences", db_index=False)
    load_job_id = models.BigIntegerField(null=True)

    key = models.TextField(null=True)  # the record's id, if it had one
    key_is_number = models.BooleanField(db_default=False)
    document = models.TextField(null=True)
    document_is_number = models.BooleanField(db_default=False)
    language = models.CharField(max_length=35, null=True)  # None: the project's language
    text = models.TextField()
    text_hash = models.BigIntegerField()
    translation = TranslationField(null=True)
    meta = StructField(null=True)

    suggestions = SpansField(null=True)  # the initial spans that workers see
    # (start, end) of the suggestions that pre-tagging generated and may replace.
    generated_offsets = StructField(null=True)
    links = LinksField(null=True)  # None until the translation has been tagged
    dismissed = StructField(null=True)  # keys of the dismissed checks
    pretagged = models.BooleanField(db_default=False)
    model_spans = SpansField(null=True)  # cached output of the project's tagger
    generation = models.IntegerField(db_default=0)  # Project.generation at the last pre-tagging
    # Probability that the suggestions are wrong, according to the trained models.
    uncertainty = models.FloatField(null=True)
    rank = models.SmallIntegerField(db_default=0)  # the lowest is queued first; 0 if unranked
    screened = models.CharField(max_length=8, choices=Screened, null=True)
    # N if the sentence would have been set aside but was drawn in a 1-in-N random sample.
    sampled_one_in = models.SmallIntegerField(null=True)
    consensus = SpansField(null=True)  # None until computed from the latest answers
    risk = models.FloatField(null=True)  # probability that the consensus is wrong
    risk_reasons = StructField(null=True)  # a list of short phrases
    gold = models.BooleanField(db_default=False)  # true only for approved sentences
    spans = SpansField(null=True)  # as corrected or approved by a manager

    # Relations have the same three forms as spans. In each, None means not annotated.
    suggested_relations = RelationsField(null=True)
    # ModelVersion.number of the model that produced `suggested_relations`.
    relation_model_number = models.IntegerField(db_default=0)
    consensus_relations = RelationsField(null=True)
    relations = RelationsField(null=True)
    # If true, its spans are already approved.
    in_relation_pass = models.BooleanField(db_default=False)

    state = models.CharField(max_length=16, choices=State, default=State.NEW)
    queued = models.BooleanField(db_default=False)  # its assignments exist
    pending_answer_count = models.SmallIntegerField(db_default=0)
    batch = models.ForeignKey(
        "Batch", models.SET_NULL, null=True, related_name="sentences", db_index=False
    )
    # Incremented by each answer and each manager's change, for optimistic concurrency control.
    version = models.IntegerField(db_default=0)
    checked_version = models.IntegerField(null=True)  # the `version` that a manager last checked
    # For an approved sentence, whether a manager reviewed it. None if it was loaded as approved.
    is_reviewed = models.BooleanField(null=True)

    objects = SentenceQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project", "key"], condition=Q(key__isnull=False), name="sentence_key"
            )
        ]
        indexes = [
            models.Index(fields=["project", "state", "id"], name="sentence_by_state"),
            models.Index(fields=["text_hash"], name="sentence_by_text"),
            models.Index(
                fields=["project", "rank", "id"],
                condition=Q(state="ready", queued=False),
                name="sentence_next_to_queue",
            ),
            models.Index(
                fields=["project", "id"],
                condition=Q(state="answered", consensus__isnull=True),
                name="sentence_without_consensus",
            ),
            models.Index(
                fields=["project", "id"],
                condition=Q(state__in=["answered", "approved"]),
                name="sentence_annotated",
            ),
            models.Index(fields=["project", "id"], condition=Q(gold=True), name="sentence_gold"),
            models.Index(
                fields=["project", "id"],
                condition=Q(in_relation_pass=True),
                name="sentence_in_relation_pass",
            ),
            models.Index(
                fields=["project", "id"],
                condition=Q(sampled_one_in__isnull=False),
                name="sentence_sampled",
            ),
            models.Index(
                fields=["project", "state", "id"],
                condition=Q(screened="empty"),
                name="sentence_confirmed_empty",
            ),
            models.Index(
                fields=["batch"], condition=Q(batch__isnull=False), name="sentence_by_batch"
            ),
        ]

    @property
    def effective_spans(self) -> list[Span] | None:
        """A manager's spans, or else the consensus. None until one of them is stored."""
        spans: list[Span] | None = self.consensus if self.spans is None else self.spans
        return spans

    @property
    def effective_relations(self) -> list[OffsetRelation]:
        """A manager's relations, or else those of the consensus."""
        return (self.consensus_relations if self.relations is None else self.relations) or []

    @property
    def initial_spans(self) -> list[Span]:
        """The spans that a pass starts from: a manager's, or else the suggestions."""
        return (self.suggestions if self.spans is None else self.spans) or []

    @property
    def loaded_suggestions(self) -> list[Span]:
        """The suggestions that came from a loaded file, not from pre-tagging."""
        generated_offsets = set(map(tuple, self.generated_offsets or ()))
        return [span for span in self.suggestions or () if span.offsets not in generated_offsets]

    @property
    def is_annotated(self) -> bool:
        """Whether the first pass is complete."""
        return self.state in ANNOTATED_STATES

    @property
    def has_diff(self) -> bool:
        """Whether one of the manager's spans or relations is flagged as DIFF."""
        return any(annotation.diff for annotation in (*(self.spans or ()), *(self.relations or ())))

    @property
    def is_corrected(self) -> bool:
        """Whether a manager has corrected the current pass's annotations. Negates UNCORRECTED."""
        return (self.relations if self.in_relation_pass else self.spans) is not None

    @property
    def is_checked(self) -> bool:
        """Whether a manager has reviewed the current version."""
        if self.state == State.APPROVED:
            return bool(self.is_reviewed)
        return self.checked_version == self.version


class Signature(models.Model):
    """A hash shared by near-duplicates, and the one sentence of them that is not deprioritized."""

    project = models.ForeignKey(
        Project, models.CASCADE, related_name="+", db_index=False, db_constraint=False
    )
    signature = models.BigIntegerField()
    sentence_id = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "signature"], name="unique_signature")
        ]
