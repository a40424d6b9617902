"""Renames the labels and relation types of records, or drops their annotations."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from msgspec.structs import replace

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.normalization import drop_duplicate_relations
from annotation.core.records import Record, WorkerAnswer
from annotation.core.relations import OffsetRelation, to_indexed_relations, to_offset_relations
from annotation.core.spans import Span

RELATION_PREFIX = "relation:"  # marks a key as a relation type, where a label has the same name

NameMap = Mapping[str, str | None]  # None drops the annotation


class LabelMapping(NamedTuple):
    """The new names of labels and relation types."""

    labels: NameMap
    relation_types: NameMap

    @classmethod
    def from_dict(cls, label_map: NameMap) -> Self:
        """Build from `label_map`, whose unprefixed keys apply to labels and to relation types."""
        unprefixed_map = {
            old_name: new_name
            for old_name, new_name in label_map.items()
            if not old_name.startswith(RELATION_PREFIX)
        }
        relation_map = {
            old_name.removeprefix(RELATION_PREFIX): label_map[old_name]
            for old_name in label_map
            if old_name not in unprefixed_map
        }
        return cls(unprefixed_map, unprefixed_map | relation_map)

    def apply(self, record: Record, counters: ReportCounters) -> None:
        """Map the names in `record`, its answers and its translation, in place."""
        annotations: list[Record | WorkerAnswer] = [record, *(record.answers or ())]
        for annotation in annotations:
            if not annotation.spans:
                continue
            relations = self._map_relations(
                to_offset_relations(annotation.relations or (), annotation.spans), counters
            )
            annotation.spans = self._map_spans(annotation.spans, counters)
            if annotation.relations:
                annotation.relations = to_indexed_relations(relations, annotation.spans)
                dropped_count = len(relations) - len(annotation.relations)
                counters[ReportCounter.RELATIONS_WITHOUT_END] += dropped_count
        if record.translation and record.translation.spans:
            record.translation.spans = self._map_spans(record.translation.spans, counters)

    def _map_spans(self, spans: list[Span], counters: ReportCounters) -> list[Span]:
        return _map_labels(
            spans,
            self.labels,
            counters,
            ReportCounter.SPANS_RELABELLED,
            ReportCounter.SPANS_DROPPED,
        )

    def _map_relations(
        self, relations: list[OffsetRelation], counters: ReportCounters
    ) -> list[OffsetRelation]:
        counter_keys = ReportCounter.RELATIONS_RELABELLED, ReportCounter.RELATIONS_DROPPED
        return drop_duplicate_relations(
            _map_labels(relations, self.relation_types, counters, *counter_keys), counters
        )


def _map_labels[Annotation: (Span, OffsetRelation)](
    annotations: list[Annotation],
    mapping: NameMap,
    counters: ReportCounters,
    relabelled_counter: ReportCounter,
    dropped_counter: ReportCounter,
) -> list[Annotation]:
    mapped_annotations = []
    for annotation in annotations:
        if annotation.label not in mapping:
            mapped_annotations.append(annotation)
        elif (label := mapping[annotation.label or ""]) or annotation.diff:
            mapped_annotations.append(replace(annotation, label=label))
            counters[relabelled_counter] += 1
        else:
            counters[dropped_counter] += 1
    return mapped_annotations
