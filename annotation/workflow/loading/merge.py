"""Merges a reloaded record into an existing sentence without replacing its data."""

from msgspec.structs import replace

from annotation.core.records import Record
from annotation.core.relations import to_offset_relations
from annotation.core.spans import Span, sort_spans
from annotation.models import Sentence, State
from annotation.workflow.corpus.transitions import change_state

_PRE_FIRST_PASS_STATES = (State.NEW, State.SET_ASIDE, State.SCREENING, State.READY)


class RecordMerge:
    """Merges a record into a sentence in memory, and tracks changed fields and conflicts."""

    def __init__(self, sentence: Sentence, record: Record, *, approved: bool, gold: bool) -> None:
        self.changed_fields: set[str] = set()
        self.has_conflict = False
        self._sentence = sentence
        if record.spans is not None:
            self._merge_spans(record.spans, approved)
        if gold and not self.has_conflict and not sentence.in_relation_pass:
            self._set_field("gold", True)
        self._merge_relations(record, approved)
        self._merge_translation(record)
        if record.meta and sentence.meta is None:
            self._set_field("meta", record.meta)

    def _set_field(self, field: str, value: object) -> None:
        if getattr(self._sentence, field) != value:
            setattr(self._sentence, field, value)
            self.changed_fields.add(field)

    def _change_state(self, state: State) -> None:
        change_state(self._sentence, state)
        self.changed_fields.add("state")

    def _merge_spans(self, spans: list[Span], approved: bool) -> None:
        sentence = self._sentence
        if (
            sentence.queued
            or sentence.in_relation_pass
            or sentence.state not in _PRE_FIRST_PASS_STATES
        ):
            # The sentence is queued or annotated, so only compare the record with it.
            span_keys = _collect_span_keys(spans)
            if approved:
                is_approved = sentence.state == State.APPROVED or sentence.in_relation_pass
                is_consistent = is_approved and span_keys == _collect_span_keys(sentence.spans)
            else:
                stored_spans = [*(sentence.suggestions or ()), *(sentence.spans or ())]
                is_consistent = span_keys <= _collect_span_keys(stored_spans)
            self.has_conflict |= not is_consistent
        elif approved:
            self._set_field("spans", spans)
            self._change_state(State.APPROVED)
        else:
            self._set_field("suggestions", self._combine_spans(sentence.suggestions, spans))
            if sentence.state == State.NEW or (sentence.state != State.READY and spans):
                self._change_state(State.READY)

    def _combine_spans(self, existing_spans: list[Span] | None, spans: list[Span]) -> list[Span]:
        if not existing_spans:
            return spans
        keys = _collect_span_keys(existing_spans)
        new_spans = [span for span in spans if (*span.key, span.diff) not in keys]
        compatible_spans = [
            span for span in new_spans if not any(map(span.is_conflicting, existing_spans))
        ]
        self.has_conflict |= len(compatible_spans) < len(new_spans)
        return sort_spans([*existing_spans, *compatible_spans])

    def _merge_relations(self, record: Record, approved: bool) -> None:
        sentence, field = self._sentence, "relations" if approved else "suggested_relations"
        if record.relations is None:
            return
        if approved and (self.has_conflict or sentence.state != State.APPROVED):
            self.has_conflict = True  # It is being annotated, or has other approved spans.
            return
        span_offsets = {
            span.offsets for span in (sentence.spans or []) + (sentence.suggestions or [])
        }
        existing_relations = list(getattr(sentence, field) or [])
        existing_keys = {
            relation.key for relation in (*existing_relations, *(sentence.relations or ()))
        }
        new_relations = [
            relation
            for relation in to_offset_relations(record.relations, record.spans or [])
            if relation.key not in existing_keys
        ]
        compatible_relations = [
            relation for relation in new_relations if span_offsets.issuperset(relation.offsets)
        ]
        self.has_conflict |= len(compatible_relations) < len(new_relations)
        if approved or sentence.relations is None:
            self._set_field(field, existing_relations + compatible_relations)
        else:
            self.has_conflict |= bool(new_relations)

    def _merge_translation(self, record: Record) -> None:
        existing, incoming = self._sentence.translation, record.translation
        if incoming is None:
            return
        if existing is None:
            self._set_field("translation", incoming)
        elif existing.text != incoming.text:
            self.has_conflict = True
        elif incoming.spans is not None:
            self._set_field(
                "translation",
                replace(existing, spans=self._combine_spans(existing.spans, incoming.spans)),
            )
        if "translation" in self.changed_fields and not self._sentence.queued:
            self._set_field("pretagged", False)


def _collect_span_keys(spans: list[Span] | None) -> set[tuple[object, ...]]:
    return {(*span.key, span.diff) for span in spans or ()}
