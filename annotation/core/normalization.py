"""Normalization and validation of imported records. The limits are far above real use."""

from collections import Counter
from itertools import chain
from operator import ne
from typing import Any
from unicodedata import is_normalized, normalize

from msgspec.structs import replace

from annotation.core import relations
from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import InputError
from annotation.core.graphemes import GRAPHEME_PATTERN, find_grapheme_interior_offsets
from annotation.core.records import Record, WorkerAnswer
from annotation.core.relations import OffsetRelation, Relation
from annotation.core.spans import Span, expand_to_graphemes, trim_span, validate_spans

MAX_TEXT_LENGTH = 20_000  # In code points.
MAX_SPAN_COUNT = 2_000  # Per sentence. Also the limit for relations.
# For an id or document name. At four bytes per character, it fits in an index entry.
MAX_IDENTIFIER_LENGTH = 500
MAX_ANSWER_COUNT = 1_000
MAX_WORKER_NAME_LENGTH = 150
MAX_LANGUAGE_LENGTH = 35
MAX_META_DEPTH = 32


def normalize_record(record: Record, counters: ReportCounters) -> None:
    """Normalize `record` in place: NFC text, LF line endings, and valid spans and relations.

    Count the changes in `counters`. Raise InputError if the record is invalid or exceeds a limit.
    """
    if record.id is not None:
        validate_identifier("id", record.id)
    if record.document == "":
        record.document = None
    elif record.document is not None:
        validate_identifier("document", record.document)
    if record.language and len(record.language) > MAX_LANGUAGE_LENGTH:
        raise InputError(
            f"the language is longer than {MAX_LANGUAGE_LENGTH} characters "
            f"(found {len(record.language):,})"
        )
    if record.meta:
        _validate_meta_depth(record.meta)

    if record.answers:
        _normalize_answers(record.text, record.answers, counters)
    record.text, remapped_spans = _normalize_text_and_spans(record.text, record.spans, counters)
    if remapped_spans:
        record.spans = _validate_spans_and_count_changes(record.text, remapped_spans, counters)
    if record.relations:
        record.relations = _reindex_relations(
            record.text, record.relations, remapped_spans or [], record.spans, counters
        )

    if translation := record.translation:
        try:
            translation.text, remapped_spans = _normalize_text_and_spans(
                translation.text, translation.spans, counters
            )
            translation.spans = remapped_spans and _validate_spans_and_count_changes(
                translation.text, remapped_spans, counters
            )
        except InputError as error:
            raise InputError(f"in the translation, {error}") from None


def validate_identifier(field_name: str, value: str | int) -> None:
    """Raise InputError if `value` is empty or longer than MAX_IDENTIFIER_LENGTH."""
    if value == "":
        raise InputError(f"the {field_name} is empty; omit the field if it has no value")
    if len(str(value)) > MAX_IDENTIFIER_LENGTH:
        raise InputError(
            f"the {field_name} is longer than {MAX_IDENTIFIER_LENGTH} characters "
            f"(found {len(str(value)):,})"
        )


def _normalize_answers(text: str, answers: list[WorkerAnswer], counters: ReportCounters) -> None:
    if len(answers) > MAX_ANSWER_COUNT:
        raise InputError(
            f"there are {len(answers):,} answers, and the limit is {MAX_ANSWER_COUNT:,}"
        )
    normalized_text_count = counters[ReportCounter.TEXTS_NORMALIZED]
    for answer in answers:
        answer.worker = normalize("NFC", answer.worker.strip())
        if not 0 < len(answer.worker) <= MAX_WORKER_NAME_LENGTH or not answer.worker.isprintable():
            raise InputError(
                f"a worker's name must have 1 to {MAX_WORKER_NAME_LENGTH} printable characters, "
                f"found {answer.worker[:80]!r}"
            )
        try:
            normalized_text, remapped_spans = _normalize_text_and_spans(
                text, answer.spans, counters
            )
            answer.spans = [
                span.strip_provenance()
                for span in _validate_spans_and_count_changes(
                    normalized_text, remapped_spans or [], counters
                )
            ]
            if answer.relations:
                reindexed_relations = _reindex_relations(
                    normalized_text, answer.relations, remapped_spans or [], answer.spans, counters
                )
                offset_relations = (
                    relation.strip_provenance()
                    for relation in relations.to_offset_relations(reindexed_relations, answer.spans)
                )
                answer.relations = relations.to_indexed_relations(offset_relations, answer.spans)
        except InputError as error:
            raise InputError(f"in the answer of {answer.worker}, {error}") from None
    counters[ReportCounter.TEXTS_NORMALIZED] = normalized_text_count
    [(worker, answer_count)] = Counter(answer.worker for answer in answers).most_common(1)
    if answer_count > 1:
        raise InputError(f"{worker} has {answer_count} answers to this sentence; keep one")


def _validate_meta_depth(meta: object) -> None:
    containers: list[Any] = [meta]
    for _ in range(MAX_META_DEPTH):
        members = chain.from_iterable(
            container.values() if isinstance(container, dict) else container
            for container in containers
        )
        containers = [member for member in members if isinstance(member, dict | list)]
        if not containers:
            return
    raise InputError(f"meta is nested more than {MAX_META_DEPTH} levels deep")


def validate_text(text: str) -> None:
    """Raise InputError if `text` is blank or longer than MAX_TEXT_LENGTH."""
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(
            f"the text has {len(text):,} code points, and the limit is {MAX_TEXT_LENGTH:,}; "
            "split it into sentences"
        )
    if not text or text.isspace():
        raise InputError("the text is empty")


def _normalize_text_and_spans(
    text: str, spans: list[Span] | None, counters: ReportCounters
) -> tuple[str, list[Span] | None]:
    validate_text(text)
    if spans and len(spans) > MAX_SPAN_COUNT:
        raise InputError(f"there are {len(spans):,} spans, and the limit is {MAX_SPAN_COUNT:,}")
    if spans and (interior_offsets := find_grapheme_interior_offsets(text)):
        # Published corpora have spans that split a grapheme, such as a name after a lone jamo.
        expanded_spans = [
            expand_to_graphemes(span, interior_offsets) if span.start < span.end else span
            for span in spans
        ]
        counters[ReportCounter.SPANS_WIDENED] += sum(map(ne, expanded_spans, spans, strict=True))
        spans = expanded_spans
    if "\r" not in text and is_normalized("NFC", text):
        return text, spans

    counters[ReportCounter.TEXTS_NORMALIZED] += 1
    # Validate first, so that an error reports the file's original offsets.
    validate_spans(text, spans or [])
    # NFC operates within graphemes, and span offsets are grapheme boundaries.
    offset_map, length = {0: 0}, 0
    for grapheme in GRAPHEME_PATTERN.finditer(text):
        length += len(normalize_text(grapheme[0]))
        offset_map[grapheme.end()] = length
    trimmed_spans = [trim_span(text, span) for span in spans or []]
    remapped_spans = [
        replace(span, start=offset_map[span.start], end=offset_map[span.end])
        for span in trimmed_spans
    ]
    return normalize_text(text), None if spans is None else remapped_spans


def normalize_text(text: str) -> str:
    """Return `text` in NFC with LF line endings, the form in which it is stored."""
    return normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))


def _validate_spans_and_count_changes(
    text: str, spans: list[Span], counters: ReportCounters
) -> list[Span]:
    result = validate_spans(text, spans)
    if result != spans:
        counters[ReportCounter.SPANS_TRIMMED] += sum(
            trim_span(text, span) != span for span in spans
        )
        counters[ReportCounter.SPANS_REPEATED] += len(spans) - len(result)
    return result


def _reindex_relations(
    text: str,
    original_relations: list[Relation],
    original_spans: list[Span],
    spans: list[Span] | None,
    counters: ReportCounters,
) -> list[Relation]:
    """Convert relation indexes from `original_spans` to the trimmed and sorted `spans`."""
    if len(original_relations) > MAX_SPAN_COUNT:
        raise InputError(
            f"there are {len(original_relations):,} relations, and the limit is {MAX_SPAN_COUNT:,}"
        )
    offset_relations = relations.validate_relations(text, original_spans, original_relations)
    for index, relation in enumerate(offset_relations):
        if relation.head == relation.tail:
            raise InputError(
                f"relation {index} ({relation.label or 'DIFF'}) joins a span to itself"
            )
    return relations.to_indexed_relations(
        drop_duplicate_relations(offset_relations, counters), spans or []
    )


def drop_duplicate_relations(
    offset_relations: list[OffsetRelation], counters: ReportCounters
) -> list[OffsetRelation]:
    """Keep the first relation with each key, in input order, and count those dropped."""
    relations_by_key: dict[object, OffsetRelation] = {}
    for relation in offset_relations:
        relations_by_key.setdefault(relation.key, relation)
    counters[ReportCounter.RELATIONS_REPEATED] += len(offset_relations) - len(relations_by_key)
    return list(relations_by_key.values())
