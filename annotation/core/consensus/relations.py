"""The consensus on a sentence's relations, given its consensus spans.

Each worker's relations are remapped from their spans to the consensus spans. A worker who missed an
entity does not vote on its relations.
"""

from collections import Counter
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from annotation.core.consensus.types import RISK_THRESHOLD
from annotation.core.relations import (
    Endpoints,
    OffsetRelation,
    deduplicate_relations,
    match_spans,
    remap_relations,
)
from annotation.core.spans import Span


class RelationAnswer(NamedTuple):
    """One worker's relations, and the spans that they refer to."""

    spans: Sequence[Span] | None  # None if the worker was given the consensus spans.
    relations: Sequence[OffsetRelation]


class RelationConsensusResult(NamedTuple):
    """The consensus relations, with the same other fields as ConsensusResult."""

    relations: list[OffsetRelation]
    risk: float
    reasons: list[str]
    unsure: bool


def compute_relation_consensus(
    spans: Sequence[Span], answers: Sequence[RelationAnswer]
) -> RelationConsensusResult:
    """Accept every DIFF, and each relation with at least half of its eligible votes."""
    spans_by_answer = [spans if answer.spans is None else answer.spans for answer in answers]
    offsets_by_answer = [
        set(match_spans(answer_spans, spans).values()) for answer_spans in spans_by_answer
    ]
    relations_by_answer = [
        remap_relations(answer.relations, answer_spans, spans)
        for answer, answer_spans in zip(answers, spans_by_answer, strict=True)
    ]
    votes = Counter(
        OffsetRelation(*relation.key)
        for relation_group in relations_by_answer
        for relation in relation_group
        if relation.label
    )
    vote_fractions = {
        relation: count
        / sum(answer_offsets.issuperset(relation.offsets) for answer_offsets in offsets_by_answer)
        for relation, count in votes.most_common()
    }
    accepted_by_endpoints: dict[Endpoints, list[OffsetRelation]] = {}
    for relation, vote_fraction in vote_fractions.items():
        if vote_fraction > 0.5 or (
            vote_fraction == 0.5 and relation.sorted_endpoints not in accepted_by_endpoints
        ):
            accepted_by_endpoints.setdefault(relation.sorted_endpoints, []).append(relation)
    diff_relations = [
        relation
        for relation_group in relations_by_answer
        for relation in relation_group
        if relation.diff
    ]

    risk = 1 - prod(
        max(vote_fraction, 1 - vote_fraction) for vote_fraction in vote_fractions.values()
    )
    reasons = ["Workers differ on a relation"] if risk > 0 else []
    if diff_relations:
        reasons.append("A DIFF on a relation")
    relations = deduplicate_relations(
        [
            *diff_relations,
            *(
                relation
                for relation_group in accepted_by_endpoints.values()
                for relation in relation_group
            ),
        ]
    )
    return RelationConsensusResult(
        relations, 1 if diff_relations else risk, reasons, risk >= RISK_THRESHOLD
    )


def filter_relations_on_common_spans(
    answers: Sequence[RelationAnswer],
) -> list[list[OffsetRelation]]:
    """Return each answer's relations whose endpoints are spans in all `answers`.

    This separates disagreement on relations from disagreement on spans.
    """
    offsets_by_answer = [
        {span.offsets for span in answer.spans} for answer in answers if answer.spans is not None
    ]
    return [
        [
            relation
            for relation in answer.relations
            if all(
                answer_offsets.issuperset(relation.offsets) for answer_offsets in offsets_by_answer
            )
        ]
        for answer in answers
    ]
