"""doccano JSONL, in the layouts of all its versions."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import InputError
from annotation.core.records import Record
from annotation.core.relations import Relation
from annotation.core.spans import Span
from annotation.formats.common import passthrough, utf16
from annotation.formats.io import json_stream
from annotation.formats.io.source import Entry, Source
from annotation.formats.io.types import Capability, Format, TagStyle, Writer

_TEXT_KEYS = ("text", "data")
_SPAN_KEYS = ("entities", "label", "labels", "annotations")


class _Entity(msgspec.Struct):
    start_offset: int
    end_offset: int
    label: str | int  # early versions export the label's id
    id: int | None = None


class _Relation(msgspec.Struct):
    from_id: int
    to_id: int
    type: str


_LabelList = list[tuple[int, int, str] | _Entity | str]  # a string is a label of the whole text


def matches_format(source: Source) -> bool:
    """Return whether more of the first objects have doccano's keys than have `spans`.

    An unannotated record is valid in both formats, so it counts for neither.
    """
    sample_objects = json_stream.read_sample_objects(source)
    return sum(map(_is_doccano_object, sample_objects)) > sum(
        "spans" in json_object for json_object in sample_objects
    )


def _is_doccano_object(json_object: dict[str, Any]) -> bool:
    has_text = any(isinstance(json_object.get(key), str) for key in _TEXT_KEYS)
    has_doccano_key = any(
        key in json_object for key in (*_SPAN_KEYS, "data", passthrough.PASSTHROUGH_KEY)
    )
    return has_text and has_doccano_key and "spans" not in json_object


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield one entry per doccano object of `source`."""
    build_record = partial(_build_record, source.counters)
    return json_stream.iter_json_entries(source, "doccano record", dict[str, Any], build_record)


def _build_record(counters: ReportCounters, data: dict[str, Any]) -> Record:
    text = next((data.pop(key) for key in _TEXT_KEYS if isinstance(data.get(key), str)), None)
    if text is None:
        raise InputError("the record has no string in `text` or `data`")
    if "spans" in data:
        raise InputError("unexpected `spans`: the file's format is doccano, not JSONL records")
    raw_lists = [data.pop(key) for key in _SPAN_KEYS if isinstance(data.get(key), list)]
    # Spans may be duplicated under two keys, and mixed with labels of the whole text.
    label_lists = msgspec.convert(raw_lists, list[_LabelList], strict=False)
    entity_lists = (
        [item for item in label_list if not isinstance(item, str)] for label_list in label_lists
    )
    entities = next(filter(None, entity_lists), [])
    relations = msgspec.convert(data.pop("relations", None), list[_Relation] | None, strict=False)
    if text_labels := [
        item for label_list in label_lists for item in label_list if isinstance(item, str)
    ]:
        data["labels"] = text_labels
    if isinstance(data.get("meta"), dict):
        data |= data.pop("meta")
    record = passthrough.restore_record(text, data)  # doccano's `id` is only a counter

    if raw_lists and (entities or not text_labels):
        record.spans = _convert_to_code_points(
            text, [_build_span(entity) for entity in entities], counters
        )
    if relations or (relations == [] and record.spans is not None):
        span_indexes = {
            entity.id: index for index, entity in enumerate(entities) if isinstance(entity, _Entity)
        }
        endpoint_ids = {
            entity_id for relation in relations for entity_id in (relation.from_id, relation.to_id)
        }
        if missing_ids := endpoint_ids - span_indexes.keys():
            raise InputError(f"a relation refers to the unknown entity id {min(missing_ids)}")
        record.relations = [
            Relation(
                head=span_indexes[relation.from_id],
                tail=span_indexes[relation.to_id],
                label=relation.type,
            )
            for relation in relations
        ]
    return record


def _build_span(entity: tuple[int, int, str] | _Entity) -> Span:
    if isinstance(entity, _Entity):
        return Span(entity.start_offset, entity.end_offset, str(entity.label))
    return Span(*entity)


def _convert_to_code_points(text: str, spans: list[Span], counters: ReportCounters) -> list[Span]:
    """Convert `spans` from UTF-16 offsets if they are valid only after the conversion.

    doccano keeps imported offsets unchanged, but counts new ones in UTF-16 units.
    """
    if not utf16.has_non_bmp_characters(text):
        return spans
    if (converted_spans := utf16.convert_utf16_spans(text, spans)) == spans:
        return spans

    def has_valid_offsets(spans: list[Span]) -> bool:
        texts_and_lengths = [(text[span.start : span.end], span.end - span.start) for span in spans]
        return all(len(span_text.strip()) == length for span_text, length in texts_and_lengths)

    if has_valid_offsets(converted_spans) and not has_valid_offsets(spans):
        counters[ReportCounter.OFFSETS_MOVED] += 1
        return converted_spans
    counters[ReportCounter.OFFSETS_DOUBTFUL] += has_valid_offsets(converted_spans)
    return spans


def _encode_records(
    build_annotation_fields: Callable[[Record], dict[str, Any]],
    records: Sequence[Record],
    style: TagStyle,
) -> bytes:
    # Every line has every key: doccano replaces a missing value with NaN, which its database
    # rejects.
    return msgspec.json.Encoder().encode_lines(
        {"text": record.text, **build_annotation_fields(record), passthrough.PASSTHROUGH_KEY: {}}
        | passthrough.build_passthrough(record)
        for record in records
    )


def _build_label_fields(record: Record) -> dict[str, Any]:
    return {"label": record.spans and [span.key for span in record.spans]}


def _build_entity_fields(record: Record) -> dict[str, Any]:
    spans = [
        _Entity(span.start, span.end, span.label or "", id)
        for id, span in enumerate(record.spans or ())
    ]
    relations = [
        _Relation(relation.head, relation.tail, relation.label or "")
        for relation in record.relations or ()
    ]
    return {"entities": record.spans and spans, "relations": record.relations and relations}


# doccano has one importer per layout. One file cannot serve both: each importer keeps the other's
# keys as metadata, and would export those stale spans with the corrected ones.
_CAPABILITIES = ~(Capability.DIFFS | Capability.DIFF_REASONS | Capability.ANSWERS)
_COMMON_DESCRIPTION = (
    "Offsets are in Unicode code points. The project must allow overlapping spans, or doccano "
    "drops nested ones. `spanmill` holds the id, document, translation and metadata."
)
FORMAT = Format(
    "doccano",
    "doccano JSONL",
    matches_format,
    read_entries,
    Writer(
        suffix=".jsonl",
        description="For a sequence labeling project: `text`, and `label` with each span as "
        f"`[start, end, label]`. {_COMMON_DESCRIPTION} "
        "For relations, export as `doccano-relations`.",
        capabilities=_CAPABILITIES & ~Capability.RELATIONS,
        encode=partial(_encode_records, _build_label_fields),
    ),
)
RELATIONS_FORMAT = Format(
    "doccano-relations",
    "doccano JSONL, with relations",
    matches_format,
    read_entries,
    Writer(
        suffix=".jsonl",
        description="For a sequence labeling project with relations, imported as JSONL(Relation): "
        f"`text`, `entities` and `relations`. {_COMMON_DESCRIPTION}",
        capabilities=_CAPABILITIES,
        encode=partial(_encode_records, _build_entity_fields),
    ),
)
