"""Finds offsets for triples that give only the strings of their entities."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import cache, partial

import msgspec

from annotation.core.relations import Endpoints, OffsetRelation, Offsets, deduplicate_relations
from annotation.core.spans import Span, sort_spans


class Triple(msgspec.Struct, frozen=True, order=True):
    """A relation between two typed entity strings. The field names are C-CLUE's keys."""

    subject: str
    subject_type: str
    predicate: str
    object: str
    object_type: str


class TripleLocator:
    """Assigns each triple the closest pair of occurrences consistent with the other triples."""

    def __init__(self, text: str, triples: Iterable[Triple]) -> None:
        # An endpoint keeps the type that another triple gave it.
        self.retyped_triples: list[Triple] = []
        self.unlocated_triples: list[Triple] = []
        self._find_occurrences = cache(partial(_list_occurrences, text))
        self._labels_by_offsets: dict[Offsets, str] = {}
        self._relations: list[OffsetRelation] = []
        self._ambiguous_strings: set[str] = set()
        # Locate the triples with the fewest candidates first. The input order has no effect.
        for triple in sorted(
            set(triples), key=lambda triple: (self._count_candidates(triple), triple)
        ):
            self._locate(triple)

    @property
    def spans(self) -> list[Span]:
        """The spans of the located entities, sorted."""
        return sort_spans(
            Span(*offsets, label) for offsets, label in self._labels_by_offsets.items()
        )

    @property
    def relations(self) -> list[OffsetRelation]:
        """The distinct located relations."""
        return deduplicate_relations(self._relations)

    @property
    def ambiguous_strings(self) -> list[str]:
        """The located entity strings that occur more than once in the text."""
        return sorted(self._ambiguous_strings)

    def _count_candidates(self, triple: Triple) -> int:
        subject_count = len(self._find_occurrences(triple.subject))
        return subject_count * len(self._find_occurrences(triple.object))

    def _locate(self, triple: Triple) -> None:
        heads = self._list_non_crossing(triple.subject)
        tails = self._list_non_crossing(triple.object)
        endpoints = _find_closest_pair(
            self._filter_by_label(heads, triple.subject_type),
            self._filter_by_label(tails, triple.object_type),
        )
        if not endpoints and (endpoints := _find_closest_pair(heads, tails)):
            self.retyped_triples.append(triple)
        if not endpoints:
            self.unlocated_triples.append(triple)
            return
        head, tail = endpoints
        self._labels_by_offsets.setdefault(head, triple.subject_type)
        self._labels_by_offsets.setdefault(tail, triple.object_type)
        self._relations.append(OffsetRelation(head, tail, triple.predicate))
        self._ambiguous_strings.update(
            entity_text
            for entity_text in (triple.subject, triple.object)
            if self._find_occurrences(entity_text)[1:]
        )

    def _list_non_crossing(self, entity_text: str) -> list[Offsets]:
        occurrences = self._find_occurrences(entity_text)
        return [
            occurrence
            for occurrence in occurrences
            if not any(_is_crossing(occurrence, other) for other in self._labels_by_offsets)
        ]

    def _filter_by_label(self, occurrences: list[Offsets], label: str) -> list[Offsets]:
        return [
            occurrence
            for occurrence in occurrences
            if self._labels_by_offsets.get(occurrence, label) == label
        ]


def _list_occurrences(text: str, entity_text: str) -> list[Offsets]:
    occurrences, offset = [], -1
    while (offset := text.find(entity_text, offset + 1)) >= 0:
        occurrences.append((offset, offset + len(entity_text)))
    return occurrences


def _is_crossing(first: Offsets, second: Offsets) -> bool:
    return (
        first[0] < second[0] < first[1] < second[1] or second[0] < first[0] < second[1] < first[1]
    )


def _find_closest_pair(heads: list[Offsets], tails: list[Offsets]) -> Endpoints | None:
    """Return the closest disjoint (head, tail) pair, else a nested pair, else None."""
    disjoint_pairs = [
        *_pair_with_next(heads, tails),
        *((head, tail) for tail, head in _pair_with_next(tails, heads)),
    ]
    if disjoint_pairs:
        return min(
            disjoint_pairs, key=lambda endpoints: (max(endpoints)[0] - min(endpoints)[1], endpoints)
        )
    pairs = ((head, tail) for head in heads for tail in tails)
    return next(
        (
            endpoints
            for endpoints in pairs
            if endpoints[0] != endpoints[1] and not _is_crossing(*endpoints)
        ),
        None,
    )


def _pair_with_next(preceding: list[Offsets], following: list[Offsets]) -> Iterator[Endpoints]:
    for occurrence in preceding:
        if (index := bisect_left(following, (occurrence[1], 0))) < len(following):
            yield occurrence, following[index]
