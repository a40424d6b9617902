"""Projects and their members."""

from functools import cached_property

from django.conf import settings
from django.db import models

from annotation.models.fields import SchemeField

EARLY_SENTENCE_COUNT = 2000


class Role(models.TextChoices):
    """Member roles in ascending order. Each role includes the permissions of the lower ones."""

    WORKER = "worker"
    MANAGER = "manager"
    ADMIN = "admin"


class QueueOrder(models.TextChoices):
    DOCUMENT = "document", "Document order"
    USEFUL = "useful", "Most useful first"


class Project(models.Model):
    """A corpus with its label scheme and workflow settings."""

    name = models.SlugField(max_length=64, unique=True, allow_unicode=True)
    language = models.CharField(max_length=35)
    scheme = SchemeField()
    model = models.CharField(max_length=500, blank=True)  # hub name or directory; blank for none
    # Maps the model's entity types to labels (None drops a type). Filled when the model is loaded.
    label_map = models.JSONField(default=dict, blank=True)
    # The tagger for translations. Blank selects the language's default; "none" disables tagging.
    translation_model = models.CharField(max_length=500, blank=True)
    # Base model for fine-tuning; blank for the default.
    encoder = models.CharField(max_length=500, blank=True)
    auto_train = models.BooleanField(default=True)  # train automatically as sentences are approved
    # Automatic training has processed approvals up to this time.
    trained_at = models.DateTimeField(null=True)
    generation = models.PositiveIntegerField(default=0)  # incremented when the models in use change
    queue_order = models.CharField(max_length=16, choices=QueueOrder, default=QueueOrder.DOCUMENT)
    # Annotate relations after the entities are approved.
    separate_relation_pass = models.BooleanField(default=False)
    purify = models.BooleanField(default=True)  # set aside sentences with no detected entity
    screen_uncertain = models.BooleanField(default=False)
    # Target number of approved sentences with an entity.
    target_sentences = models.PositiveIntegerField(default=250_000)
    required_answer_count = models.PositiveSmallIntegerField(default=1)
    # Maximum additional answers while the consensus is uncertain.
    extra_answer_count = models.PositiveSmallIntegerField(default=0)
    # Percentage of sentences assigned to every group.
    overlap_percent = models.PositiveSmallIntegerField(default=0)
    gold_percent = models.PositiveSmallIntegerField(default=5)
    # Minimum percentage of gold sentences passed; 0 disables pausing.
    gold_threshold = models.PositiveSmallIntegerField(default=50)
    lease_minutes = models.PositiveIntegerField(default=30)
    batch_size = models.PositiveSmallIntegerField(default=200)
    # Random sample per batch, in addition to the risky sentences.
    sample_size = models.PositiveSmallIntegerField(default=50)
    require_guidelines = models.BooleanField(default=False)
    require_practice = models.BooleanField(default=False)
    require_test = models.BooleanField(default=False)
    # Minimum span F1 in the qualifying test, in percent.
    pass_threshold = models.PositiveSmallIntegerField(default=70)
    test_attempts = models.PositiveSmallIntegerField(default=2)
    test_length = models.PositiveSmallIntegerField(default=10)  # sentences per attempt
    guidelines_version = models.PositiveIntegerField(default=0)  # latest version; 0 if none
    # Incremented to invalidate each process's cache of rulings.
    rulings_version = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name

    @property
    def has_first_pass_relations(self) -> bool:
        """Whether the first pass asks for relations along with the entities."""
        return bool(self.scheme.relations) and not self.separate_relation_pass

    @cached_property
    def last_early_id(self) -> int:
        """The highest id of the first EARLY_SENTENCE_COUNT sentences, which are oversampled."""
        ids = self.sentences.order_by("pk").values_list("pk", flat=True)
        return max(ids[:EARLY_SENTENCE_COUNT], default=0)


class Group(models.Model):
    """A set of workers who are assigned the same partition of the corpus."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="groups")
    name = models.CharField(max_length=100)
    quota = models.PositiveIntegerField(null=True)  # maximum sentence count; None for no limit
    assigned_count = models.PositiveIntegerField(default=0)  # sentences queued for the group so far

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="group_name")]

    def __str__(self) -> str:
        return self.name


class Member(models.Model):
    """A user's membership in a project.

    The row of a removed member is kept to preserve authorship. `user` is None for a worker whose
    answers were loaded from a file.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="memberships"
    )
    name = models.CharField(max_length=150)
    role = models.CharField(max_length=16, choices=Role)
    removed = models.BooleanField(default=False)
    # Id of the last assignment claimed. Open assignments with lower ids are for sentences that this
    # member has already seen.
    queue_position = models.BigIntegerField(default=0)
    lease_count = models.PositiveIntegerField(default=0)  # assignments leased so far
    answer_count = models.PositiveIntegerField(default=0)
    # Maximum `answer_count`; None for no limit.
    answer_limit = models.PositiveIntegerField(null=True)
    group = models.ForeignKey(Group, models.SET_NULL, null=True, related_name="members")
    # The `lease_count` at which the next gold sentence is due; 0 if not yet drawn.
    next_gold_lease = models.PositiveIntegerField(default=0)
    guidelines_read = models.PositiveIntegerField(default=0)  # latest version read
    practice_count = models.PositiveIntegerField(default=0)  # practice sentences completed
    practice_done = models.BooleanField(default=False)
    attempts_failed = models.PositiveIntegerField(default=0)
    # In addition to Project.test_attempts.
    attempts_granted = models.PositiveIntegerField(default=0)
    qualified = models.BooleanField(default=False)  # passed the test or was exempted
    paused_at = models.DateTimeField(null=True)
    # Earlier gold answers do not count towards pausing.
    resumed_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "user"], name="unique_membership")
        ]

    def __str__(self) -> str:
        return self.name

    def has_role(self, role: str) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)

    @property
    def is_manager(self) -> bool:
        return self.has_role(Role.MANAGER)

    @property
    def is_admin(self) -> bool:
        return self.has_role(Role.ADMIN)
