"""Matches and scores predicted records against gold, ignoring order and white space."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from annotation.core.evaluation.metrics import Score
from annotation.core.records import Record, hash_text
from annotation.core.relations import OffsetRelation, to_offset_relations
from annotation.core.spans import Span

UNSCORED_REASONS = {
    "only_in_gold": "Gold sentences with no match among the predicted",
    "only_in_predicted": "Predicted sentences with no match in the gold",
    "gold_not_judged": "Gold sentences without `spans`",
    "gold_in_doubt": "Gold sentences with an unsettled DIFF",
}


class _StrippedRecord(NamedTuple):
    """A record with white space removed, since CoNLL does not preserve it."""

    location: int | str
    record_id: str | None
    text_hash: int
    spans: list[Span] | None
    relations: list[OffsetRelation] | None


@dataclass
class RecordComparison:
    """The span and relation scores of matched records, and counts of unscored records."""

    span_score: Score = field(default_factory=Score)
    sentence_count: int = 0
    relation_score: Score = field(default_factory=Score)
    # Scored sentences whose gold relations are annotated and have no DIFF.
    relation_sentence_count: int = 0
    unscored_counts: Counter[str] = field(default_factory=Counter)
    first_unscored_locations: dict[str, int | str] = field(default_factory=dict)

    def _add_unscored(self, reason: str, sentence: _StrippedRecord) -> None:
        self.unscored_counts[reason] += 1
        self.first_unscored_locations[reason] = min(
            sentence.location, self.first_unscored_locations.get(reason, sentence.location)
        )

    def _add_pair(self, gold: _StrippedRecord, predicted: _StrippedRecord) -> None:
        if gold.spans is None:
            self._add_unscored("gold_not_judged", gold)
        elif any(span.diff for span in gold.spans):
            self._add_unscored("gold_in_doubt", gold)
        else:
            self.span_score.add_sentence(gold.spans, predicted.spans or [])
            self.sentence_count += 1
            if gold.relations is not None and not any(relation.diff for relation in gold.relations):
                self.relation_score.add_sentence(gold.relations, predicted.relations or [])
                self.relation_sentence_count += 1


def compare_records(
    gold: Iterable[tuple[int | str, Record]], predicted: Iterable[tuple[int | str, Record]]
) -> RecordComparison:
    """Score `predicted` against `gold`, both given as `(location, record)` pairs.

    Match records by id and text first, then match the remaining ones by text, in order.
    """
    comparison = RecordComparison()
    unmatched_predictions = dict(
        enumerate((_strip_whitespace(location, record) for location, record in predicted), 1)
    )
    index_by_id = {
        (prediction.record_id, prediction.text_hash): index
        for index, prediction in unmatched_predictions.items()
        if prediction.record_id is not None
    }
    unmatched_gold = []
    for location, record in gold:
        sentence = _strip_whitespace(location, record)
        if sentence.record_id is not None and (
            match_index := index_by_id.pop((sentence.record_id, sentence.text_hash), None)
        ):
            comparison._add_pair(sentence, unmatched_predictions.pop(match_index))
        else:
            unmatched_gold.append(sentence)

    indexes_by_text: defaultdict[int, list[int]] = defaultdict(list)
    for index in reversed(unmatched_predictions):
        indexes_by_text[unmatched_predictions[index].text_hash].append(index)
    for sentence in unmatched_gold:
        if indexes := indexes_by_text.get(sentence.text_hash):
            comparison._add_pair(sentence, unmatched_predictions.pop(indexes.pop()))
        else:
            comparison._add_unscored("only_in_gold", sentence)
    for sentence in unmatched_predictions.values():
        comparison._add_unscored("only_in_predicted", sentence)
    return comparison


def _strip_whitespace(location: int | str, record: Record) -> _StrippedRecord:
    spans = record.spans
    if spans:
        whitespace_counts = [0, *accumulate(map(str.isspace, record.text))]
        spans = [
            Span(
                span.start - whitespace_counts[span.start],
                span.end - whitespace_counts[span.end],
                span.label,
                span.diff,
            )
            for span in spans
        ]
    record_id = None if record.id is None else str(record.id)
    relations = (
        None if record.relations is None else to_offset_relations(record.relations, spans or [])
    )
    return _StrippedRecord(
        location, record_id, hash_text("".join(record.text.split())), spans, relations
    )
