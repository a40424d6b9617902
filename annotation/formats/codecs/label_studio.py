"""Label Studio JSON: tasks, with their predictions and annotations."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any
from unicodedata import normalize

import msgspec
from msgspec.structs import replace

from annotation.core.counters import ReportCounter
from annotation.core.errors import InputError, format_parameter
from annotation.core.records import Record, WorkerAnswer
from annotation.core.relations import Relation, to_offset_relations
from annotation.core.spans import Span
from annotation.formats.common import passthrough, utf16
from annotation.formats.io import json_stream
from annotation.formats.io.source import Entry, Source
from annotation.formats.io.types import Capability, Format, TagStyle, Writer

_OFFSET = re.compile(r"(-?\d{1,12})(?:\.0)?")  # data frames write 4 as 4.0 or "4"


class _Value(msgspec.Struct):
    start: int | float | str | None = None  # other task types store times or paths here
    end: int | float | str | None = None
    text: str | list[str] | None = None
    labels: list[str] = []


class _Result(msgspec.Struct):
    type: str = "labels"
    id: str | int | None = None
    value: _Value = msgspec.field(default_factory=_Value)
    score: float | None = None
    from_id: str | int | None = None
    to_id: str | int | None = None
    direction: str | None = None
    labels: list[str] | None = None


class _Annotation(msgspec.Struct):
    """An annotation or a prediction of a task."""

    result: list[_Result] = []
    was_cancelled: bool = False
    ground_truth: bool = False
    completed_by: int | str | dict[str, Any] | None = None
    model_version: str | None = None
    updated_at: str | None = None


class _Task(msgspec.Struct):
    data: dict[str, Any]
    id: int | str | None = None
    annotations: list[_Annotation] = []
    completions: list[_Annotation] = []  # the name of `annotations` before version 1
    predictions: list[_Annotation | int] = []  # an export may give only their ids


def matches_format(source: Source) -> bool:
    """Return whether at least half of the first objects are Label Studio tasks."""
    return json_stream.matches_sample(
        source,
        lambda json_object: (
            isinstance(json_object.get("data"), dict) or "annotation_id" in json_object
        ),
    )


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield one entry per task. Raise InputError for JSON-MIN or an unknown text field."""
    sample_objects = json_stream.read_sample_objects(source)
    if sample_objects and "annotation_id" in sample_objects[0]:
        raise InputError(f"{source.name} is Label Studio's JSON-MIN. Export as JSON instead.")
    text_key = _resolve_text_key(
        source, next((task["data"] for task in sample_objects if task.get("data")), None)
    )
    return json_stream.iter_json_entries(
        source, "Label Studio task", _Task, partial(_build_record, source, text_key)
    )


def _resolve_text_key(source: Source, data: object) -> str:
    fields = data if isinstance(data, dict) else {"text": ""}
    keys = [key for key, value in fields.items() if isinstance(value, str)]
    source.option_choices["text_column"] = keys
    key = source.options.text_column or (keys[0] if len(keys) == 1 else "text")
    if key not in keys:
        raise InputError(
            f"The tasks in {source.name} have no field {key!r}. "
            f"Select the text field with {format_parameter('text_column')} ({', '.join(keys)})."
        )
    source.detected_options["text_column"] = key
    return key


def _build_record(source: Source, text_key: str, task: _Task) -> Record:
    text, purpose = task.data.pop(text_key, None), source.options.purpose
    if not isinstance(text, str):
        raise InputError(f"`data` has no text under `{text_key}`")
    record = passthrough.restore_record(text, {**task.data, "id": task.data.get("id", task.id)})
    annotations = [
        annotation
        for annotation in task.annotations + task.completions
        if not annotation.was_cancelled
    ]
    annotations.sort(key=lambda annotation: (annotation.ground_truth, annotation.updated_at or ""))
    predictions = [
        prediction for prediction in task.predictions if isinstance(prediction, _Annotation)
    ]
    parse_annotation = partial(
        _parse_annotation, source, text, has_no_relations=record.relations == []
    )
    record.relations = None
    if annotations:
        record.spans, record.relations = parse_annotation(annotations[-1])
        if annotations[1:] or purpose == "answers":
            latest_by_worker = {
                _get_worker_name(annotation, number): annotation
                for number, annotation in enumerate(annotations, 1)
            }
            record.answers = [
                _build_answer(worker, *parse_annotation(annotation))
                for worker, annotation in latest_by_worker.items()
            ]
            has_disagreement = len(set(map(_build_comparison_key, record.answers))) > 1
            source.counters[ReportCounter.LATEST_ANNOTATION] += (
                has_disagreement and purpose != "answers"
            )
    elif predictions and purpose in ("approved", "gold"):
        raise InputError(f"the task has only predictions, so it cannot be loaded as {purpose}")
    elif predictions:
        model_version = predictions[-1].model_version or "prediction"
        record.spans, record.relations = parse_annotation(predictions[-1], model_version)
    elif task.predictions:
        source.counters[ReportCounter.PREDICTIONS_ABSENT] += 1
    return record


def _build_answer(worker: str, spans: list[Span], relations: list[Relation] | None) -> WorkerAnswer:
    return WorkerAnswer(worker=worker, spans=spans, relations=relations)


def _build_comparison_key(answer: WorkerAnswer) -> frozenset[object]:
    relations = to_offset_relations(answer.relations or (), answer.spans)
    return frozenset(
        [*(span.key for span in answer.spans), *(relation.key for relation in relations)]
    )


def _get_worker_name(annotation: _Annotation, annotation_number: int) -> str:
    author = annotation.completed_by
    if isinstance(author, dict):
        author = author.get("email") or author.get("id")
    return f"annotation {annotation_number}" if author is None else str(author)


def _parse_annotation(
    source: Source,
    text: str,
    annotation: _Annotation,
    model_version: str | None = None,
    *,
    has_no_relations: bool,
) -> tuple[list[Span], list[Relation] | None]:
    """Return the spans and relations of `annotation`.

    If it has no relation, the relations are None, unless the task was exported with
    `has_no_relations`.
    """
    spans: list[Span] = []
    span_indexes = {}
    for result in annotation.result:
        value = result.value
        if span := _parse_span(source, text, value):
            span_indexes[result.id] = len(spans)
            spans.append(
                replace(span, confidence=result.score, source=model_version)
                if model_version
                else span
            )
            if value.labels[1:]:
                source.counters[ReportCounter.OTHER_ANNOTATIONS] += len(value.labels) - 1
        elif result.type != "relation":
            source.counters[ReportCounter.OTHER_ANNOTATIONS] += 1
    relations = [
        replace(relation, confidence=result.score, source=model_version)
        if model_version
        else relation
        for result in annotation.result
        if result.type == "relation"
        for relation in _parse_relations(source, result, span_indexes)
    ]
    return spans, relations if relations or has_no_relations else None


def _parse_relations(
    source: Source, result: _Result, span_indexes: dict[Any, int]
) -> list[Relation]:
    if result.from_id not in span_indexes or result.to_id not in span_indexes:
        source.counters[ReportCounter.RELATIONS_WITHOUT_END] += 1
        return []
    endpoints = span_indexes[result.from_id], span_indexes[result.to_id]
    directed_pairs = {"left": [endpoints[::-1]], "bi": [endpoints, endpoints[::-1]]}.get(
        result.direction or "", [endpoints]
    )
    if result.labels:
        return [
            Relation(head, tail, label) for head, tail in directed_pairs for label in result.labels
        ]
    source.counters[ReportCounter.RELATIONS_UNTYPED] += 1
    return [Relation(head, tail, None, "type unclear") for head, tail in directed_pairs]


def _parse_span(source: Source, text: str, value: _Value) -> Span | None:
    """Return the span of `value`, or None if it is another type of result."""
    start, end = (_OFFSET.fullmatch(str(offset)) for offset in (value.start, value.end))
    if not (start and end and value.labels):
        return None
    span = Span(int(start[1]), int(end[1]), value.labels[0])
    if not isinstance(value.text, str) or value.text == text[span.start : span.end]:
        return span
    # Older versions count UTF-16 units.
    [converted_span] = utf16.convert_utf16_spans(text, [span])
    for candidate in sorted(
        [span, converted_span],
        key=lambda candidate: value.text != text[candidate.start : candidate.end],
    ):
        covered_text = text[candidate.start : candidate.end]
        if _normalize_span_text(covered_text) == _normalize_span_text(value.text):
            source.counters[ReportCounter.OFFSETS_MOVED] += candidate != span
            return candidate
    raise InputError(
        f"text mismatch at span {span}: expected {value.text[:80]!r}, "
        f"found {text[span.start : span.end][:80]!r}"
    )


def _normalize_span_text(span_text: str) -> str:
    """Normalize for comparison: Label Studio trims span text and escapes its line breaks."""
    return "".join(normalize("NFC", span_text).replace("\\n", "").split()).casefold()


def encode_records(records: Sequence[Record], style: TagStyle) -> bytes:
    """Serialize `records` as comma-separated tasks, without the enclosing array."""
    return b",\n".join(map(msgspec.json.encode, map(_build_task, records)))


def _build_task(record: Record) -> dict[str, Any]:
    passthrough_fields = passthrough.build_passthrough(
        record, has_no_relations=record.relations == []
    )
    task: dict[str, Any] = {"data": {"text": record.text, **passthrough_fields}}
    if record.spans is None:
        return task
    results: list[dict[str, Any]] = [
        {
            "id": f"s{index}",
            "from_name": "label",
            "to_name": "text",
            "type": "labels",
            "value": _Value(
                span.start, span.end, record.text[span.start : span.end], [span.label or ""]
            ),
            **({} if span.confidence is None else {"score": span.confidence}),
        }
        for index, span in enumerate(record.spans)
    ]
    results += [
        {"type": "relation", "from_id": f"s{relation.head}", "to_id": f"s{relation.tail}"}
        | {"direction": "right", "labels": [relation.label]}
        | ({} if relation.confidence is None else {"score": relation.confidence})
        for relation in record.relations or ()
    ]
    is_predicted = record.state is None and any(span.source for span in record.spans)
    if is_predicted or record.state not in (None, "approved"):
        return task | {"predictions": [{"model_version": "spanmill", "result": results}]}
    return task | {"annotations": [{"result": results}]}


FORMAT = Format(
    "label-studio",
    "Label Studio JSON",
    matches_format,
    read_entries,
    Writer(
        suffix=".json",
        description='Tasks for a project with `<Labels name="label" toName="text">` and '
        '`<Text name="text" value="$text"/>`. Approved spans are annotations, and all others '
        "predictions. `data.spanmill` holds the id, document, translation and metadata.",
        capabilities=~(Capability.DIFFS | Capability.DIFF_REASONS | Capability.ANSWERS),
        encode=encode_records,
        header=b"[\n",
        separator=b",\n",
        footer=b"\n]\n",
    ),
)
