"""Reading the output of doccano, Label Studio, brat and Hugging Face."""

import json

import pytest

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import InputError
from tests.support.formats import list_entities, list_tagged_texts, read_content, read_files
from tests.support.jobs import to_jsonl

TEXT = "Mira joined Kia"
EXPECTED = [(TEXT, [("Mira", "PER"), ("Kia", "ORG")])]
TRIPLES = [[0, 4, "PER"], [12, 15, "ORG"]]
ENTITIES = [
    {"id": 7 + n, "start_offset": start, "end_offset": end, "label": label}
    for n, (start, end, label) in enumerate(TRIPLES)
]


@pytest.mark.parametrize(
    "line",
    [
        {"text": TEXT, "labels": TRIPLES, "meta": {}, "annotation_approver": None},
        {"data": TEXT, "label": TRIPLES},
        {"text": TEXT, "label": TRIPLES, "Comments": [], "spanmill": None},
        {"text": TEXT, "entities": TRIPLES, "cats": []},
        {"text": TEXT, "entities": ENTITIES, "relations": []},
        {"text": TEXT, "annotations": ENTITIES},
    ],
)
@pytest.mark.parametrize("serialize", [to_jsonl, lambda line: json.dumps([line], indent=2)])
def test_every_doccano_version_is_read_and_its_row_number_is_not_the_id(line, serialize):
    [record] = read_content(serialize({"id": 1, **line}))
    assert (list_tagged_texts([record]), record.id, record.meta) == (EXPECTED, None, {"id": 1})


def test_doccanos_relations_are_read():
    relations = [{"id": 1, "from_id": 8, "to_id": 7, "type": "hired"}]
    [record] = read_content(to_jsonl({"text": TEXT, "entities": ENTITIES, "relations": relations}))
    assert [(relation.head, relation.tail, relation.label) for relation in record.relations] == [
        (1, 0, "hired")
    ]


@pytest.mark.parametrize(
    ("start", "counter"), [(3, ReportCounter.OFFSETS_MOVED), (2, None)], ids=["browser", "imported"]
)
def test_doccanos_offsets_after_an_emoji(start, counter):
    counters = ReportCounters()
    [record] = read_content(
        to_jsonl({"text": "🚲 Mira left", "label": [[start, start + 4, "PER"]]}), counters=counters
    )
    assert (list_entities(record), list(+counters)) == (
        [("Mira", "PER")],
        [counter] if counter else [],
    )


def build_results(*triples):
    values = (
        {"start": start, "end": end, "text": TEXT[start:end], "labels": [label]}
        for start, end, label in triples
    )
    return [
        {"id": f"r{index}", "type": "labels", "value": value, "score": 0.5}
        for index, value in enumerate(values)
    ]


def serialize_task(**task):
    return json.dumps([{"id": 1, "data": {"text": TEXT}, **task}])


def test_label_studio_annotations_take_precedence_over_predictions():
    predictions = [{"model_version": "m", "result": build_results(TRIPLES[0])}]
    choice = {"type": "choices", "value": {"choices": ["news"]}}
    annotations = [
        {"result": [*build_results(*TRIPLES), choice]},
        {"result": [], "was_cancelled": True},
    ]
    counters = ReportCounters()
    assert (
        list_tagged_texts(
            read_content(
                serialize_task(annotations=annotations, predictions=predictions), counters=counters
            )
        )
        == EXPECTED
    )
    assert counters[ReportCounter.OTHER_ANNOTATIONS] == 1

    [span] = read_content(serialize_task(predictions=predictions))[0].spans
    assert (span.key, span.source, span.confidence) == ((0, 4, "PER"), "m", 0.5)
    with pytest.raises(InputError, match="line 1, record 1: the task has only predictions"):
        read_content(serialize_task(predictions=predictions), purpose="approved")
    assert read_content(serialize_task(predictions=[7]), counters=counters)[0].spans is None
    assert counters[ReportCounter.PREDICTIONS_ABSENT] == 1


def test_several_annotations_are_answers_and_the_latest_is_taken():
    annotations = [
        {"completed_by": 1, "updated_at": "2026-02", "result": build_results(*TRIPLES)},
        {"completed_by": {"email": "w2"}, "updated_at": "2026-01", "result": []},
    ]
    counters = ReportCounters()
    [record] = read_content(serialize_task(annotations=annotations), counters=counters)
    assert (list_tagged_texts([record]), counters[ReportCounter.LATEST_ANNOTATION]) == (EXPECTED, 1)
    assert {answer.worker: len(answer.spans) for answer in record.answers} == {"1": 2, "w2": 0}


def test_a_task_with_several_fields_requires_the_text_column_option():
    content = serialize_task(data={"title": "News", "story": TEXT})
    with pytest.raises(InputError, match=r"`text_column` \(title, story\)"):
        read_content(content)
    assert read_content(content, text_column="story")[0].text == TEXT


def test_an_array_is_read_across_blocks_and_a_truncated_one_is_rejected():
    content = json.dumps(
        [{"data": {"text": f"{number} " * 200}} for number in range(1500)], indent=1
    )
    assert [record.text.split()[0] for record in read_content(content)] == list(
        map(str, range(1500))
    )
    for truncated_length in (1, 100):
        with pytest.raises(InputError, match=r"line \d+, record 150\d: unexpected end of file"):
            read_content(content[:-truncated_length])


ANN_CONTENT = "T1\tPER 7 11\tMira\nT2\tORG 19 22\tKia\nA1\tSure T1\nR1\tjoined Arg1:T1 Arg2:T2\t\n"


@pytest.mark.parametrize(
    "text",
    [f"Title\n\n{TEXT}\n", f"Title\r\n\r\n{TEXT}", f"Title\r\n{TEXT}", f"\ufeffTitle\n\n{TEXT}"],
)
def test_brat_is_read_a_line_at_a_time_with_its_relations(text):
    counters = ReportCounters()
    title, record = read_files(
        {"a/d.txt": text, "a/d.ann": ANN_CONTENT, "a/annotation.conf": "[x]"}, counters
    )
    assert list_tagged_texts([title, record]) == [("Title", []), *EXPECTED]
    assert (record.document, record.relations[0].tail) == ("a/d", 1)
    assert counters[ReportCounter.OTHER_ANNOTATIONS] == 1


def test_brat_joins_lines_that_a_span_runs_over_and_an_empty_ann_means_no_entity():
    files = {
        "d.txt": "New\nYork\nEnd",
        "d.ann": "T1\tLOC 0 3;4 8\tNew York",
        "e.txt": "No",
        "e.ann": "",
    }
    expected = [("New\nYork", [("New\nYork", "LOC")]), ("End", []), ("No", [])]
    assert list_tagged_texts(read_files(files)) == expected


def test_brat_rejects_mismatched_offsets_and_an_ann_without_text():
    with pytest.raises(InputError, match=r"d\.ann, line 1: d\.txt does not have 'Mira'"):
        read_files({"d.txt": TEXT, "d.ann": ANN_CONTENT})
    with pytest.raises(InputError, match=r"needs both d\.ann and d\.txt"):
        read_content(ANN_CONTENT, "d.ann")


NUMBERED_TAGS_JSONL = to_jsonl(
    {"id": "0", "tokens": TEXT.split(), "pos_tags": [9, 9, 9], "ner_tags": [1, 0, 2]}
)
DATASET_README = """---
dataset_info:
  features:
  - {name: pos_tags, sequence: {class_label: {names: [X]}}}
  - name: ner_tags
    sequence:
      class_label:
        names:
          '0': O
          '1': B-PER
          '2': B-ORG
---
# About
"""
DATASET_INFO = json.dumps(
    {"features": {"ner_tags": {"feature": {"names": ["O", "B-PER", "B-ORG"]}}}}
)


@pytest.mark.parametrize(
    "metadata_files", [{"README.md": DATASET_README}, {"dataset_info.json": DATASET_INFO}]
)
def test_numbered_tags_take_their_names_from_the_dataset_metadata(metadata_files):
    assert (
        list_tagged_texts(read_files({"train.jsonl": NUMBERED_TAGS_JSONL, **metadata_files}))
        == EXPECTED
    )


def test_numbered_tags_without_metadata_require_the_tag_names_option():
    with pytest.raises(InputError, match="`tag_names="):
        read_content(NUMBERED_TAGS_JSONL)
    assert (
        list_tagged_texts(read_content(NUMBERED_TAGS_JSONL, tag_names=("O", "B-PER", "B-ORG")))
        == EXPECTED
    )
    with pytest.raises(InputError, match="line 1: tag id 2 is out of range"):
        read_content(NUMBERED_TAGS_JSONL, tag_names=("O", "B-PER"))
    with pytest.raises(InputError, match=r"line 1: expected 1 tags .*, found 0"):
        read_content(to_jsonl({"tokens": ["a"], "ner_tags": []}))
