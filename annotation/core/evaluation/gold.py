"""Hidden gold sentences: scheduling, perturbation, grading and the suspension test."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise, permutations
from random import Random
from typing import NamedTuple

from annotation.core.evaluation.span_diff import diff_relations, diff_spans
from annotation.core.relations import OffsetRelation, deduplicate_relations, remap_relations
from annotation.core.scheme import RelationType
from annotation.core.spans import Span, filter_outermost_spans, sort_spans
from annotation.core.text.tokenization import Token

# In a worker's first leases the gold interval is at most this, to detect poor work early.
INITIAL_LEASE_COUNT, INITIAL_GOLD_INTERVAL_RANGE = 50, (3, 7)
# A worker is suspended after this many excess failures in any run of gold sentences.
CUSUM_THRESHOLD = 7
_SECOND_PERTURBATION_PROBABILITY = 0.4

_Perturbation = Callable[[list[Span], Sequence[Token], Sequence[str], Random], list[Span] | None]


class SentenceAnnotations(NamedTuple):
    """The spans and relations of one sentence."""

    spans: Sequence[Span]
    relations: Sequence[OffsetRelation] | None = None  # None if relations are not annotated.


def sample_gold_interval(lease_count: int, gold_percent: int, random: Random) -> int:
    """Return a random number of leases until the next gold sentence.

    `lease_count` is the number of sentences that have been leased to the worker.
    """
    interval = random.randint(1, round(200 / gold_percent) - 1)
    return (
        min(interval, random.randint(*INITIAL_GOLD_INTERVAL_RANGE))
        if lease_count < INITIAL_LEASE_COUNT
        else interval
    )


def perturb_spans(
    text: str,
    tokens: Sequence[Token],
    expected_spans: Sequence[Span],
    labels: Sequence[str],
    random: Random,
) -> list[Span]:
    """Return `expected_spans` with one or two errors, to be displayed as suggestions.

    `labels` are the labels that the project's suggestions use. Any other label, a nested span or a
    span on punctuation would reveal that the sentence is gold.
    """
    words = [(start, end) for start, end in tokens if text[start].isalnum()]
    perturbed_spans = filter_outermost_spans(
        span for span in expected_spans if span.label in labels
    )
    for _ in range(1 + (random.random() < _SECOND_PERTURBATION_PROBABILITY)):
        for perturbation in random.sample(_PERTURBATIONS, len(_PERTURBATIONS)) if labels else ():
            candidate_spans = perturbation(perturbed_spans, words, labels, random)
            if candidate_spans is None:
                continue
            edit_count = _count_span_edits(candidate_spans, expected_spans)
            if edit_count > _count_span_edits(perturbed_spans, expected_spans):
                perturbed_spans = sort_spans(candidate_spans)
                break
    return perturbed_spans


def perturb_relations(
    expected: SentenceAnnotations,
    displayed_spans: Sequence[Span],
    relation_types: Sequence[RelationType],
    random: Random,
) -> list[OffsetRelation]:
    """Return the expected relations between `displayed_spans`, with one error.

    The error is a missing, wrong or spurious relation.
    """
    relations = remap_relations(expected.relations or (), expected.spans, displayed_spans)
    related_endpoints = [set(relation.offsets) for relation in relations]
    unrelated_pairs = (
        pair
        for pair in pairwise(displayed_spans)
        if {span.offsets for span in pair} not in related_endpoints
    )
    spurious_relations = [
        relation
        for pair in unrelated_pairs
        for relation in _list_allowed_relations(pair, relation_types)
    ]
    if spurious_relations and (not relations or random.random() < 1 / 3):
        return deduplicate_relations([*relations, random.choice(spurious_relations)])
    if not relations:
        return relations
    removed_relation = relations.pop(random.randrange(len(relations)))
    endpoint_spans = [span for span in displayed_spans if span.offsets in removed_relation.offsets]
    replacements = [
        relation
        for relation in _list_allowed_relations(endpoint_spans, relation_types)
        if relation.key != removed_relation.key
    ]
    return deduplicate_relations(
        [*relations, *random.sample(replacements, bool(replacements) and random.random() < 0.5)]
    )


def grade_gold_answer(
    displayed: SentenceAnnotations, submitted: SentenceAnnotations, expected: SentenceAnnotations
) -> bool | None:
    """Return whether `submitted` has fewer errors than `displayed`.

    Return None if neither has an error, since that says nothing about the worker.
    """
    displayed_error_count = _count_all_edits(displayed, expected)
    submitted_error_count = _count_all_edits(submitted, expected)
    if displayed_error_count == submitted_error_count == 0:
        return None
    return submitted_error_count < displayed_error_count


def is_below_gold_threshold(threshold_percent: int, results: Iterable[bool]) -> bool:
    """Return whether the pass rate in `results` is significantly below `threshold_percent`.

    This is Page's CUSUM test (1954). Passes do not offset later failures, so a decline is detected
    as quickly as poor work from the start.
    """
    if not threshold_percent:
        return False
    excess_failures = 0.0
    for has_passed in results:
        excess_failures = max(
            0.0, excess_failures + (1 - 100 / threshold_percent if has_passed else 1)
        )
    return excess_failures >= CUSUM_THRESHOLD


def _list_allowed_relations(
    span_pair: Sequence[Span], relation_types: Sequence[RelationType]
) -> list[OffsetRelation]:
    return [
        OffsetRelation(head.offsets, tail.offsets, relation_type.name)
        for head, tail in permutations(span_pair, 2)
        for relation_type in relation_types
        if relation_type.can_connect(head.label, tail.label)
    ]


def _count_all_edits(actual: SentenceAnnotations, expected: SentenceAnnotations) -> int:
    """Count span and relation edits. A wrong boundary counts once, not once per relation."""
    span_edit_count = _count_span_edits(actual.spans, expected.spans)
    if expected.relations is None:
        return span_edit_count
    relations = remap_relations(actual.relations or (), actual.spans, expected.spans)
    return span_edit_count + len(diff_relations(relations, expected.relations))


def _count_span_edits(spans: Sequence[Span], expected_spans: Sequence[Span]) -> int:
    return len(diff_spans(spans, expected_spans))


def _remove_span(
    spans: list[Span], tokens: Sequence[Token], labels: Sequence[str], random: Random
) -> list[Span] | None:
    return random.sample(spans, len(spans) - 1) if spans else None


def _add_spurious_span(
    spans: list[Span], tokens: Sequence[Token], labels: Sequence[str], random: Random
) -> list[Span] | None:
    words = [Span(start, end, random.choice(labels)) for start, end in tokens]
    untagged_words = [word for word in words if not any(map(word.overlaps, spans))]
    if not untagged_words:
        return None
    # Weight by length: taggers mistake long words for names, and rarely particles.
    return [
        *spans,
        *random.choices(untagged_words, [(word.end - word.start) ** 2 for word in untagged_words]),
    ]


def _change_label(
    spans: list[Span], tokens: Sequence[Token], labels: Sequence[str], random: Random
) -> list[Span] | None:
    if not spans or len(labels) < 2:
        return None
    target_span, *other_spans = random.sample(spans, len(spans))
    label = random.choice([label for label in labels if label != target_span.label])
    return [*other_spans, Span(target_span.start, target_span.end, label)]


def _move_boundary(
    spans: list[Span], tokens: Sequence[Token], labels: Sequence[str], random: Random
) -> list[Span] | None:
    if not spans:
        return None
    target_span, *other_spans = random.sample(spans, len(spans))
    start, end = target_span.offsets
    starts = _list_adjacent_offsets([token[0] for token in tokens], start)
    ends = _list_adjacent_offsets([token[1] for token in tokens], end)
    candidate_offsets = [(new_start, end) for new_start in starts]
    candidate_offsets += [(start, new_end) for new_end in ends]
    resized_spans = [
        Span(new_start, new_end, target_span.label)
        for new_start, new_end in candidate_offsets
        if new_start < new_end
    ]
    valid_spans = [span for span in resized_spans if not any(map(span.overlaps, other_spans))]
    return [*other_spans, random.choice(valid_spans)] if valid_spans else None


def _list_adjacent_offsets(sorted_offsets: Sequence[int], offset: int) -> list[int]:
    """Return the nearest of `sorted_offsets` on each side of `offset`."""
    preceding = [other for other in sorted_offsets if other < offset]
    following = [other for other in sorted_offsets if other > offset]
    return preceding[-1:] + following[:1]


_PERTURBATIONS: list[_Perturbation] = [
    _remove_span,
    _add_spurious_span,
    _change_label,
    _move_boundary,
]
