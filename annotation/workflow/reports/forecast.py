"""Forecasts the work needed to reach the target from the measured yield and speeds.

The target counts approved sentences with an entity. State counts are exact, and sentence properties
come from a bounded sample, so the cost does not depend on the project's size.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import ceil
from typing import Any, NamedTuple

from annotation.core.counters import format_count
from annotation.models import Job, Project, State
from annotation.models.queries.answers import fetch_timed_answers
from annotation.models.queries.sentences import fetch_id_bounds, fetch_progress_sample
from annotation.models.sentences import ANNOTATED_STATES
from annotation.workflow.corpus.queries import sample_ids_evenly
from annotation.workflow.pretagging import scheduling
from annotation.workflow.pretagging.payloads import IS_RETAGGING_JOB

SAMPLE_SIZE = 1000  # Per state.
MIN_REVIEWED_COUNT = 200  # Fewer approvals give an unreliable yield.
_MAX_TIMED_JOBS = 20
_RETAINED_STATES = (State.READY, State.ANSWERED, State.APPROVED, State.EXCLUDED)

_DEFERRED_MESSAGE = (
    "It is at least this: some {} of them were only passed over as unpromising, and count as empty."
)


class ForecastMetric(NamedTuple):
    """A forecast value and a description of how it was computed."""

    value: float | None  # None until the required measurements exist.
    basis: str


@dataclass(frozen=True)
class _SampledSentence:
    state: str
    weight: float  # The number of sentences that it represents.
    pk: int
    is_tagged: bool | None
    has_suggestions: bool | None
    has_spans: bool | None
    is_reviewed: bool | None

    @property
    def is_approved_with_entity(self) -> bool:
        """Whether the sentence counts towards the target."""
        return self.state == State.APPROVED and bool(self.has_spans)

    @property
    def is_loaded_as_approved(self) -> bool:
        return self.state == State.APPROVED and self.is_reviewed is None

    @property
    def is_retained(self) -> bool:
        return bool(self.is_tagged) and not self.is_loaded_as_approved


def compute_forecast(project: Project, counts_by_state: Mapping[str, int]) -> dict[str, Any]:
    """Return the target, the count reached, and the `value` and `basis` of each metric."""
    sample = [
        sentence
        for state in _RETAINED_STATES
        for sentence in _sample_state(project, state, counts_by_state[state])
    ]

    def sum_weights(predicate: Callable[[_SampledSentence], bool]) -> float:
        return sum(sentence.weight for sentence in sample if predicate(sentence))

    target = project.target_sentences
    reached_count = sum_weights(lambda sentence: sentence.is_approved_with_entity)
    retained_count = sum_weights(lambda sentence: sentence.is_retained)
    tagged_count = (
        retained_count + counts_by_state[State.SET_ASIDE] + counts_by_state[State.SCREENING]
    )
    deferred_count = (
        scheduling.estimate_deferred_count(project) if counts_by_state[State.NEW] else 0
    )
    examined_count = tagged_count + deferred_count
    yield_metric = _estimate_yield(
        [sentence for sentence in sample if sentence.is_retained], examined_count
    )
    if deferred_count:
        deferred_message = _DEFERRED_MESSAGE.format(_format_rounded(deferred_count))
        yield_metric = yield_metric._replace(basis=f"{yield_metric.basis} {deferred_message}")
    loaded_count = sum(counts_by_state.values()) - round(
        sum_weights(lambda sentence: sentence.is_loaded_as_approved)
    )

    required_count = load_count = tag_count = review_count = answer_count = None
    if yield_metric.value:
        preapproved_count = sum_weights(
            lambda sentence: sentence.is_loaded_as_approved and sentence.is_approved_with_entity
        )
        required_count = ceil(round(max(0, target - preapproved_count) / yield_metric.value, 3))
        load_count = max(0, required_count - loaded_count)
        tag_count = max(0, required_count - examined_count) * tagged_count / examined_count
        review_count = (
            max(0, target - reached_count) / yield_metric.value * retained_count / examined_count
        )
        answer_count = max(0, review_count - counts_by_state[State.ANSWERED])
    if reached_count >= target:
        load_count = tag_count = review_count = answer_count = 0
    metrics = {
        "yield_share": yield_metric,
        "raw_sentences": _build_metric(
            required_count, "The target divided by the yield, less any loaded as approved."
        ),
        "to_load": _build_metric(
            load_count, f"Beyond the {format_count(loaded_count, 'raw sentence')} loaded so far."
        ),
        "worker_hours": _estimate_worker_hours(sample, answer_count),
        "manager_sentences": _estimate_manager_sentences(sample, review_count),
        "machine_hours": _estimate_machine_hours(project, tag_count),
    }
    return {
        "target": target,
        "reached": round(reached_count),
        **{name: metric._asdict() for name, metric in metrics.items()},
    }


def format_forecast(forecast: Mapping[str, Any]) -> list[tuple[str, str | None, str]]:
    """Return the title, formatted value (None if unknown) and basis of each metric."""
    titles = {
        "yield_share": "Yield",
        "raw_sentences": "Raw sentences in all",
        "to_load": "Still to load",
        "worker_hours": "Worker hours left",
        "manager_sentences": "Left for managers to check",
        "machine_hours": "Machine hours left",
    }
    rows = []
    for name, title in titles.items():
        value = forecast[name]["value"]
        formatter = _format_percent if name == "yield_share" else _format_rounded
        rows.append((title, None if value is None else formatter(value), forecast[name]["basis"]))
    return rows


def _format_rounded(value: float) -> str:
    if 0 < value < 0.1:
        return "under 0.1"
    rounded_value = float(f"{value:.2g}")
    return f"{rounded_value / 1e6:,g} million" if rounded_value >= 1e6 else f"{rounded_value:,g}"


def _format_percent(fraction: float) -> str:
    return f"{float(f'{100 * fraction:.2g}'):g}%"


def _build_metric(value: float | None, basis: str) -> ForecastMetric:
    return ForecastMetric(value, "It needs a yield above zero." if value is None else basis)


def _sample_state(project: Project, state: str, count: int) -> list[_SampledSentence]:
    """Sample across the state's whole id range, since adjacent ids share a document."""
    if not count:
        return []
    sentences = project.sentences.filter(state=state)
    if count <= SAMPLE_SIZE:
        start_ids = list(sentences.values_list("pk", flat=True))
    else:
        start_ids = sample_ids_evenly(fetch_id_bounds(project, state), SAMPLE_SIZE)
    rows = fetch_progress_sample(project, state, start_ids)
    return [_SampledSentence(state, count / len(rows), *row) for row in rows]


def _estimate_yield(retained: list[_SampledSentence], examined_count: float) -> ForecastMetric:
    if not examined_count:
        return ForecastMetric(None, "Pre-tag a few thousand sentences to measure it.")
    examined_text = format_count(round(examined_count), "pre-tagged sentence")
    basis = f"Of {examined_text}, those kept with a suggested entity"
    reviewed = [
        sentence for sentence in retained if sentence.state in (State.APPROVED, State.EXCLUDED)
    ]
    if sum(sentence.state == State.APPROVED for sentence in reviewed) < MIN_REVIEWED_COUNT:
        entity_count = sum(sentence.weight for sentence in retained if sentence.has_suggestions)
        return ForecastMetric(
            entity_count / examined_count,
            f"{basis}. It is corrected once {MIN_REVIEWED_COUNT} are approved.",
        )

    entity_count = 0
    for has_suggestions in (True, False):
        stratum = [
            sentence for sentence in reviewed if bool(sentence.has_suggestions) == has_suggestions
        ]
        weight = sum(sentence.weight for sentence in stratum)
        entity_rate = (
            sum(sentence.weight for sentence in stratum if sentence.is_approved_with_entity)
            / weight
            if stratum
            else has_suggestions
        )
        entity_count += entity_rate * sum(
            sentence.weight
            for sentence in retained
            if bool(sentence.has_suggestions) == has_suggestions
        )
    reviewed_count = round(sum(sentence.weight for sentence in reviewed))
    return ForecastMetric(
        entity_count / examined_count,
        f"{basis}, corrected by the {reviewed_count:,} approved or excluded.",
    )


def _estimate_worker_hours(
    sample: list[_SampledSentence], sentence_count: float | None
) -> ForecastMetric:
    answered_ids = [sentence.pk for sentence in sample if sentence.state in ANNOTATED_STATES]
    answers = fetch_timed_answers(answered_ids)
    if not answers:
        return ForecastMetric(None, "No sentence has been through a timed first pass.")
    answer_count = len({(sentence_id, worker_id) for sentence_id, worker_id, _ in answers})
    seconds_per_answer = sum(row.seconds for row in answers) / answer_count
    answers_per_sentence = answer_count / len({row.sentence_id for row in answers})
    return _build_metric(
        None
        if sentence_count is None
        else sentence_count * answers_per_sentence * seconds_per_answer / 3600,
        f"First pass, at {seconds_per_answer:.1f} active seconds an answer and "
        f"{answers_per_sentence:.1f} answers a sentence, "
        f"from {format_count(answer_count, 'answer')}. Screening and hidden gold come on top.",
    )


def _estimate_manager_sentences(
    sample: list[_SampledSentence], sentence_count: float | None
) -> ForecastMetric:
    reviewed_flags = [
        sentence.is_reviewed
        for sentence in sample
        if sentence.state == State.APPROVED and sentence.is_reviewed is not None
    ]
    if not reviewed_flags:
        return ForecastMetric(None, "No manager has approved a sentence.")
    reviewed_fraction = sum(reviewed_flags) / len(reviewed_flags)
    reviewed_percent = _format_percent(reviewed_fraction)
    return _build_metric(
        None if sentence_count is None else round(sentence_count * reviewed_fraction),
        f"Sentences. Managers saw {reviewed_percent} of those that they approved.",
    )


def _estimate_machine_hours(project: Project, sentence_count: float | None) -> ForecastMetric:
    finished_jobs = project.jobs.filter(kind=Job.Kind.PRETAG, status=Job.Status.DONE)
    # Re-tagging reuses cached results.
    finished_jobs = finished_jobs.exclude(IS_RETAGGING_JOB)
    timed_jobs = finished_jobs.filter(result__sentences__gt=0, result__seconds__gt=0).order_by(
        "-pk"
    )
    results = list(timed_jobs.values_list("result", flat=True)[:_MAX_TIMED_JOBS])
    if not results:
        return ForecastMetric(None, "No pre-tag job has been timed.")
    tagged_count = sum(result["sentences"] for result in results)
    sentences_per_second = tagged_count / sum(result["seconds"] for result in results)
    return _build_metric(
        None if sentence_count is None else sentence_count / sentences_per_second / 3600,
        f"Pre-tagging, at {_format_rounded(sentences_per_second)} sentences a second, measured on "
        f"{format_count(tagged_count, 'sentence')} in {format_count(len(results), 'job')}.",
    )
