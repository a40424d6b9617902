"""The parameters and checkpoints of pre-tag, relation and requeue jobs.

Re-tagging is a pre-tag job with `is_retagging` set. The two share a kind, so they never run
concurrently in one project.
"""

from django.db.models import Q
from msgspec import field

from annotation.models import Job, State
from annotation.workflow.jobs.payloads import Payload, decode_params

# The query form of `is_retagging_job`. The key is stored only if it is true.
IS_RETAGGING_JOB = Q(kind=Job.Kind.PRETAG, params__has_key="again")


class PretagParams(Payload, omit_defaults=True):
    """The parameters of a pre-tag job."""

    # Stop when the project has this many sentences with an entity.
    target_count: int | None = field(default=None, name="until")
    is_retagging: bool = field(default=False, name="again")


def is_retagging_job(job: Job) -> bool:
    """Return whether `job` only updates outdated suggestions and ranks the queue."""
    return job.kind == Job.Kind.PRETAG and decode_params(job, PretagParams).is_retagging


class TaggingCounts(Payload):
    """The counts of tagged sentences. `Shard.counts` stores one instance."""

    sentence_count: int = field(default=0, name="sentences")
    suggestion_count: int = field(default=0, name="suggestions")
    # The net change in the number of sentences that have a suggestion.
    entity_sentence_delta: int = field(default=0, name="found")
    ready_count: int = field(default=0, name="ready")
    set_aside_count: int = field(default=0, name="set_aside")
    screening_count: int = field(default=0, name="screening")
    requeued_count: int = field(default=0, name="recalled")  # Was set aside, and is now ready.
    seconds: float = 0  # Excludes the time to load models.
    helper_sentence_count: int = field(default=0, name="helped")  # Not tagged by the leader.

    def add_sentence(self, state: str, suggestion_count: int) -> None:
        """Count one sentence that is in `state` after tagging."""
        self.sentence_count += 1
        self.suggestion_count += suggestion_count
        self.ready_count += state == State.READY
        self.set_aside_count += state == State.SET_ASIDE
        self.screening_count += state == State.SCREENING

    def add_counts(self, counts: TaggingCounts) -> None:
        """Add each field of `counts` to this instance."""
        for name in TaggingCounts.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(counts, name))


class PretagCheckpoint(TaggingCounts):
    """The totals of a pre-tag job."""

    relation_count: int = field(default=0, name="relations")
    relation_sentence_count: int = field(default=0, name="related")

    def build_result(self) -> dict[str, float]:
        """Return `Job.result`, which omits the counts of steps that did not run."""
        result: dict[str, float] = {
            "sentences": self.sentence_count,
            "suggestions": self.suggestion_count,
        }
        counts_by_state = {
            "ready": self.ready_count,
            "set_aside": self.set_aside_count,
            "screening": self.screening_count,
        }
        result |= {state: count for state, count in counts_by_state.items() if count}
        if self.sentence_count:
            result |= {"found": self.entity_sentence_delta, "recalled": self.requeued_count}
        if self.seconds:
            result |= {"seconds": self.seconds, "helped": self.helper_sentence_count}
        if self.relation_sentence_count:
            result |= {"relations": self.relation_count, "related": self.relation_sentence_count}
        return result


class RelationParams(Payload):
    """The parameters of a relation job."""

    should_start_pass: bool = field(name="release")


class RelationCheckpoint(Payload):
    """The totals of a relation job."""

    relation_count: int = field(default=0, name="relations")
    relation_sentence_count: int = field(default=0, name="related")
    # Sentences sent to the relation pass. None until a chunk of candidates has been processed.
    released_count: int | None = field(default=None, name="released")

    def build_result(self) -> dict[str, int]:
        """Return `Job.result`, which omits the counts of steps that did not run."""
        result = {"relations": self.relation_count}
        if self.relation_sentence_count:
            result["related"] = self.relation_sentence_count
        if self.released_count is not None:
            result["released"] = self.released_count
        return result


class RequeueCheckpoint(Payload):
    """The progress of a requeue job, which has no parameters."""

    requeued_count: int = field(default=0, name="recalled")
    last_sentence_id: int = field(default=0, name="last")
