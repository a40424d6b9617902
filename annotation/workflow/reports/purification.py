"""Reports on purification and estimates how many entity sentences it has set aside."""

from collections.abc import Callable

from django.db.models import Count, Q
from msgspec import Struct

from annotation.core.evaluation import proportions
from annotation.core.evaluation.proportions import Estimate, Stratum
from annotation.models import Project, Screened, State
from annotation.models.sentences import ANNOTATED_STATES, EFFECTIVE_SPANS
from annotation.workflow.corpus.queries import count_sentences_by_state
from annotation.workflow.reports import status

MIN_CHECKED_COUNT = 20
RECENT_SAMPLE_SIZE = 1000  # Per annotated state, to estimate the entity rate of retained sentences.

_IS_ANNOTATED = Q(state=State.APPROVED) | Q(state=State.ANSWERED, consensus__isnull=False)
_HAS_ENTITY = ~Q(effective=[]) & Q(effective__isnull=False)


class LossEstimate(Struct):
    """Estimates with 95% intervals. Sentences confirmed empty are assumed to be empty."""

    entity_rate: Estimate  # Among the unconfirmed set-aside sentences.
    lost_count: Estimate
    # Of all sentences with an entity; None until some are annotated.
    lost_fraction: Estimate | None


class PurificationSummary(Struct):
    """The purification settings, counts and estimated loss of a project."""

    purify: bool
    screen_uncertain: bool
    set_aside_count: int
    confirmed_empty_count: int  # Included in `set_aside_count`.
    screening_count: int
    sampled_count: int
    checked_count: int  # Included in `sampled_count`.
    with_entity_count: int  # Included in `checked_count`.
    min_checked_count: int
    loss: LossEstimate | None  # None while `checked_count` is below `min_checked_count`.


def summarize_purification(project: Project) -> PurificationSummary:
    """Return the purification counts of `project` and the estimated loss."""
    counts_by_state = count_sentences_by_state([project])[project.pk]
    confirmed_count = project.sentences.filter(
        state=State.SET_ASIDE, screened=Screened.EMPTY
    ).count()
    sample = project.sentences.alias(effective=EFFECTIVE_SPANS).filter(sampled_one_in__isnull=False)
    rows = sample.values_list("sampled_one_in").annotate(
        checked_count=Count("pk", filter=_IS_ANNOTATED),
        with_entity_count=Count("pk", filter=_IS_ANNOTATED & _HAS_ENTITY),
        sampled_count=Count("pk", filter=~Q(state=State.EXCLUDED)),
    )
    strata = [
        Stratum(sampling_interval or 1, sample_size, positive_count)
        for sampling_interval, sample_size, positive_count, _ in rows
    ]
    sampled_count = sum(size for *_, size in rows)
    checked_count = sum(stratum.sample_size for stratum in strata)
    hit_count = sum(stratum.positive_count for stratum in strata)
    loss = None
    if checked_count >= MIN_CHECKED_COUNT:
        entity_rate = proportions.estimate_proportion(strata)
        lost_count = _map_estimate(
            entity_rate, lambda rate: rate * (counts_by_state[State.SET_ASIDE] - confirmed_count)
        )
        retained_count = _estimate_retained_entity_sentences(
            project, status.compute_funnel(counts_by_state)["ready"] - sampled_count
        )
        lost_fraction = (
            _map_estimate(lost_count, lambda count: count / (count + retained_count + hit_count))
            if retained_count
            else None
        )
        loss = LossEstimate(entity_rate, _map_estimate(lost_count, round), lost_fraction)
    return PurificationSummary(
        purify=project.purify,
        screen_uncertain=project.screen_uncertain,
        set_aside_count=counts_by_state[State.SET_ASIDE],
        confirmed_empty_count=confirmed_count,
        screening_count=counts_by_state[State.SCREENING],
        sampled_count=sampled_count,
        checked_count=checked_count,
        with_entity_count=hit_count,
        min_checked_count=MIN_CHECKED_COUNT,
        loss=loss,
    )


def _estimate_retained_entity_sentences(project: Project, retained_count: int) -> float:
    entity_flags: list[bool] = []
    for state in ANNOTATED_STATES:
        recent_ids = (
            project.sentences.filter(state=state).order_by("-pk").values("pk")[:RECENT_SAMPLE_SIZE]
        )
        sentences = project.sentences.filter(_IS_ANNOTATED, pk__in=recent_ids, sampled_one_in=None)
        entity_flags += map(bool, sentences.values_list(EFFECTIVE_SPANS, flat=True))
    return retained_count * sum(entity_flags) / len(entity_flags) if entity_flags else 0


def _map_estimate(estimate: Estimate, transform: Callable[[float], float]) -> Estimate:
    return Estimate(transform(estimate.value), transform(estimate.low), transform(estimate.high))
