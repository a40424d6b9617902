"""The entity pairs of a sentence, and their possible relation labels.

Each pair is classified once, with its entities in text order. The direction is therefore part of
the label, and the order of spans in a file cannot leak to a model.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from annotation.core.relations import Endpoints, OffsetRelation
from annotation.core.scheme import Scheme
from annotation.core.spans import Span, sort_spans

NO_RELATION = "∅"
FORWARD, BACKWARD = "→", "←"  # the head is the first or the second entity
MAX_PAIRS_PER_SPAN = 4  # an average; keeps the cost linear in the entity count


class EntityPair(NamedTuple):
    """Two entities of `text`, in text order."""

    text: str
    first: Span
    second: Span
    intervening_spans: Sequence[Span] = ()

    @property
    def endpoints(self) -> Endpoints:
        """The offsets of both entities, ordered as in `OffsetRelation.sorted_endpoints`."""
        offsets = self.first.offsets, self.second.offsets
        return min(offsets), max(offsets)

    def to_directed_label(self, relation: OffsetRelation) -> str:
        """Return the label of `relation`, prefixed with its direction in this pair."""
        return f"{FORWARD if relation.head == self.first.offsets else BACKWARD}{relation.label}"

    def to_relation(self, directed_label: str) -> OffsetRelation:
        """Return the relation that `directed_label` denotes for this pair."""
        endpoints = self.first.offsets, self.second.offsets
        head, tail = endpoints if directed_label.startswith(FORWARD) else endpoints[::-1]
        return OffsetRelation(head, tail, directed_label[1:])


RelationExample = tuple[EntityPair, str]  # a pair and its directed label


def list_allowed_labels(pair: EntityPair, scheme: Scheme) -> list[str]:
    """Return the directed labels that `scheme` allows for `pair`, without NO_RELATION."""
    labels = pair.first.label, pair.second.label
    return [
        f"{direction}{relation_type.name}"
        for direction, endpoint_labels in ((FORWARD, labels), (BACKWARD, labels[::-1]))
        for relation_type in scheme.relations
        if relation_type.can_connect(*endpoint_labels)
    ]


def list_candidate_pairs(
    text: str, spans: Iterable[Span], scheme: Scheme, *, adjacent_only: bool = False
) -> list[EntityPair]:
    """Return the pairs for which `scheme` allows a relation, closest entities first.

    The result has at most MAX_PAIRS_PER_SPAN times as many pairs as there are `spans`.
    """
    sorted_spans = sort_spans(spans)
    max_pair_count, candidates = MAX_PAIRS_PER_SPAN * len(sorted_spans), list[EntityPair]()
    for distance in range(
        1, 2 if adjacent_only else min(len(sorted_spans), 4 * MAX_PAIRS_PER_SPAN)
    ):
        pairs = (
            _build_pair(text, sorted_spans, index, index + distance)
            for index in range(len(sorted_spans) - distance)
        )
        candidates += [pair for pair in pairs if list_allowed_labels(pair, scheme)]
        if len(candidates) >= max_pair_count:
            break
    return candidates[:max_pair_count]


def build_relation_examples(
    text: str, spans: Iterable[Span], relations: Iterable[OffsetRelation], scheme: Scheme
) -> list[RelationExample]:
    """Return the positive and negative examples of a sentence with annotated relations.

    Pairs with a DIFF relation are skipped.
    """
    sorted_spans = sort_spans(spans)
    index_by_offsets = {span.offsets: index for index, span in enumerate(sorted_spans)}
    relations_by_endpoints: defaultdict[Endpoints, list[OffsetRelation]] = defaultdict(list)
    for relation in relations:
        if (
            relation.head in index_by_offsets
            and relation.tail in index_by_offsets
            and relation.head != relation.tail
        ):
            relations_by_endpoints[relation.sorted_endpoints].append(relation)
    examples = []
    for endpoints, pair_relations in relations_by_endpoints.items():
        pair = _build_pair(
            text, sorted_spans, *sorted(index_by_offsets[endpoint] for endpoint in endpoints)
        )
        if not any(relation.diff for relation in pair_relations):
            examples += [(pair, pair.to_directed_label(relation)) for relation in pair_relations]
    unrelated_pairs = (
        pair
        for pair in list_candidate_pairs(text, sorted_spans, scheme)
        if pair.endpoints not in relations_by_endpoints
    )
    return [*examples, *((pair, NO_RELATION) for pair in unrelated_pairs)]


def _build_pair(
    text: str, sorted_spans: Sequence[Span], first_index: int, second_index: int
) -> EntityPair:
    return EntityPair(
        text,
        sorted_spans[first_index],
        sorted_spans[second_index],
        sorted_spans[first_index + 1 : second_index],
    )
