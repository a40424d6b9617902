"""Lookups and counts on the sentence table."""

from collections.abc import Iterable, Sequence

from django.db.models import Max, Q, QuerySet, Sum

from annotation.core.errors import NotFoundError
from annotation.models import Project, Sentence, State, StateCount

MAX_FULL_SCAN_COUNT = 50_000  # Maximum number of sentences to scan in one request.


def fetch_last_sentence_id() -> int:
    """Return the highest sentence id in any project, or 0."""
    return Sentence.objects.aggregate(last=Max("pk"))["last"] or 0


def sample_ids_evenly(bounds: Sequence[int], count: int) -> list[int]:
    """Return `count` ids spread evenly within `bounds`, or none if `bounds` is empty."""
    if not bounds:
        return []
    # Multiples of the golden ratio do not alias with periodic patterns in the files.
    fractions = sorted(step * 0.6180339887 % 1 for step in range(count))
    return [bounds[0] + int(fraction * (bounds[-1] - bounds[0])) for fraction in fractions]


def filter_approved_sentences(project: Project) -> QuerySet[Sentence]:
    """Return the sentences with approved entities, including those in the relation pass."""
    in_relation_pass = Q(in_relation_pass=True) if project.scheme.relations else Q()
    return project.sentences.filter(Q(state=State.APPROVED) | in_relation_pass)


def count_sentences_by_state(projects: Iterable[Project]) -> dict[int, dict[str, int]]:
    """Return the sentence count of each state, by project id."""
    counts = {project.pk: dict.fromkeys(State.values, 0) for project in projects}
    groups = StateCount.objects.filter(project__in=counts).values_list("project", "state")
    for project_id, state, count in groups.annotate(total=Sum("count")):
        counts[project_id][state] = count
    return counts


def get_sentence(project: Project, sentence_id: int) -> Sentence:
    """Return the sentence with `sentence_id`. Raise NotFoundError if there is none."""
    try:
        return project.sentences.select_related("batch").get(pk=sentence_id)
    except Sentence.DoesNotExist:
        raise NotFoundError(f"{project} has no sentence {sentence_id}.") from None


def list_sentences_by_id(project: Project, sentence_ids: Iterable[int]) -> QuerySet[Sentence]:
    """Return the sentences of `project` in `sentence_ids` with their batches, ordered by id."""
    return project.sentences.filter(pk__in=sentence_ids).select_related("batch").order_by("pk")
