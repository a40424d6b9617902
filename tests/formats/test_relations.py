"""Relations in files: C-CLUE's lines, triples, and the other tools' formats."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import InputError
from annotation.core.records import Record, WorkerAnswer
from annotation.core.relations import Relation
from annotation.core.spans import Span
from annotation.formats.label_mapping import LabelMapping
from tests.support.formats import list_entities, read_content, read_files, write_records
from tests.support.jobs import to_jsonl


def build_cclue_line(text, *triples, **extra_fields):
    """Build a C-CLUE record from triples formatted as "subject TYPE predicate object TYPE"."""
    keys = "subject", "subject_type", "predicate", "object", "object_type"
    spo = [dict(zip(keys, triple.split(), strict=True)) for triple in triples]
    return {"text": text, "spo_list": spo, **extra_fields}


SON_LINE = build_cclue_line("亮有子瞻，瞻为将军", "亮 PER 子 瞻 PER", id=1)
OFFICE_LINE = build_cclue_line("亮有子瞻，瞻为将军", "瞻 PER 任职 将军 JOB", id=3)
OTHER_LINE = build_cclue_line("羊祜镇襄阳", "羊祜 PER 管理 襄阳 LOC")
RELATION_RECORD = Record(
    id="=1",
    text="=Mira met Tor in Oslo",
    spans=[Span(0, 5, "PER"), Span(10, 13, "PER"), Span(17, 21, "LOC")],
    relations=[Relation(1, 0, "met")],
)
DIFF_RELATION = Relation(0, 2, None, "only implied")


@pytest.mark.parametrize("encode", [lambda lines: to_jsonl(*lines), json.dumps])
def test_lines_with_the_same_text_are_merged_in_any_position(encode):
    first, second = read_content(
        encode([SON_LINE, OTHER_LINE, OFFICE_LINE, SON_LINE]),
        counters=(counters := ReportCounters()),
    )
    assert first.triples == [("亮", "子", "瞻"), ("瞻", "任职", "将军")]
    assert [span.start for span in first.spans] == [0, 3, 5, 7]
    assert (first.meta, second.meta) == ({"id": [1, 3], "offsets_chosen": ["瞻"]}, None)
    assert counters.to_dict() == {"relations_repeated": 1, "lines_merged": 2, "offsets_chosen": 1}


def test_a_separate_occurrence_is_preferred_to_one_inside_the_other_argument():
    [record] = read_content(
        to_jsonl(build_cclue_line("祖逖起舞，逖有大志", "祖逖 PER 同名于 逖 PER"))
    )
    assert [span.offsets for span in record.spans] == [(0, 2), (5, 6)]


def test_one_string_with_two_types_takes_two_occurrences_or_is_flagged():
    triples = "札 PER 去往 徐 LOC", "吴 ORG 作战 徐 ORG"
    twice, once = read_content(
        to_jsonl(
            build_cclue_line("吴伐徐，札过徐", *triples), build_cclue_line("吴札过徐", *triples)
        )
    )
    assert list_entities(twice) == [("吴", "ORG"), ("徐", "ORG"), ("札", "PER"), ("徐", "LOC")]
    assert len(once.relations) == 2 and len(once.meta["retyped_triples"]) == 1


@given(
    st.text("甲乙丙", min_size=2, max_size=8).flatmap(
        lambda text: st.tuples(
            st.just(text),
            st.lists(
                st.tuples(
                    *[st.slices(len(text)).map(lambda s: text[s.start : s.stop] or text[0])] * 2,
                    st.sampled_from("AB"),
                ),
                min_size=1,
                max_size=5,
            ),
        )
    )
)
def test_every_triple_is_a_relation_or_is_kept_in_meta_in_any_order_of_lines(case):
    text, triples = case
    lines = [
        build_cclue_line(text, f"{head} {label} r{label} {tail} {label}")
        for head, tail, label in triples
    ]
    [record] = read_content(to_jsonl(*lines))
    [reversed_record] = read_content(to_jsonl(*reversed(lines)))
    unlocated_triples = (record.meta or {}).get("unplaced_triples", ())
    retained_triples = {
        *record.triples,
        *(
            (triple["subject"], triple["predicate"], triple["object"])
            for triple in unlocated_triples
        ),
    }
    assert retained_triples == {(head, f"r{label}", tail) for head, tail, label in triples}
    assert record == reversed_record


def test_a_string_missing_from_the_text_invalidates_only_its_line():
    content = to_jsonl(OTHER_LINE, build_cclue_line("羊祜镇襄阳", "杜预 PER 管理 襄阳 LOC"))
    with pytest.raises(InputError, match=r"line 2.*'杜预', which is not in the text"):
        read_content(content)
    [record] = read_files({"a.json": content}, on_invalid_record=lambda *_: None)
    assert record.triples == [("羊祜", "管理", "襄阳")]


def test_cclue_reports_what_it_cannot_represent(tmp_path):
    distant_record = Record(text="瞻，瞻父亮", spans=[Span(0, 1, "PER"), Span(4, 5, "PER")])
    records = [
        RELATION_RECORD,
        distant_record,
        replace(distant_record, relations=[Relation(0, 1, "父")]),
    ]
    round_tripped = read_files(
        write_records("cclue", records, tmp_path, counters := ReportCounters())
    )
    assert [record.triples for record in round_tripped] == [
        RELATION_RECORD.triples,
        [("瞻", "父", "亮")],
    ]
    loss_counters = (
        ReportCounter.SPANS_UNRELATED,
        ReportCounter.RELATIONS_NOT_JUDGED,
        ReportCounter.OFFSETS_NOT_HELD,
    )
    assert [counters[counter] for counter in loss_counters] == [1, 1, 1]


def test_triples_are_escaped_for_spreadsheets_and_round_trip_after_sorting(tmp_path):
    record = replace(RELATION_RECORD, relations=[*RELATION_RECORD.relations, DIFF_RELATION])
    [content] = write_records(
        "triples", [record, replace(RELATION_RECORD, id="b")], tmp_path
    ).values()
    header, first, second, other = content.decode().splitlines()
    assert first == "'=1,,'=Mira met Tor in Oslo,Tor,PER,10,13,met,'=Mira,PER,0,5,"
    assert read_content("\n".join([header, first, other, second]), "a.csv")[0] == record
    with pytest.raises(InputError, match=r"line 2.*at the offsets of 'Tor'"):
        read_content("\n".join([header, first.replace("10,13", "9,12")]), "a.csv")


@pytest.mark.parametrize("format", ["brat", "doccano-relations", "label-studio"])
def test_other_tools_distinguish_no_relations_from_unannotated_and_count_a_diff(format, tmp_path):
    relation_lists = [[*RELATION_RECORD.relations, DIFF_RELATION], [], None, [DIFF_RELATION]]
    records = [replace(RELATION_RECORD, relations=relations) for relations in relation_lists]
    round_tripped = read_files(
        write_records(format, records, tmp_path, counters := ReportCounters(), single_chunk=True)
    )
    assert [record.relations for record in round_tripped] == [
        RELATION_RECORD.relations,
        [],
        None,
        None,
    ]
    assert counters[ReportCounter.RELATIONS_NOT_HELD] == 2


def test_label_studios_directions_and_untyped_relations_reach_each_answer():
    spans = [
        {"id": name, "value": {"start": offset, "end": offset + 1, "labels": ["PER"]}}
        for offset, name in enumerate("ab")
    ]
    variants = [{"direction": direction, "labels": ["r"]} for direction in ("left", "bi")] + [
        {"labels": []}
    ]
    link = {"type": "relation", "from_id": "a", "to_id": "b"}
    task = {
        "data": {"text": "ab"},
        "annotations": [{"result": [*spans, link | variant]} for variant in variants],
    }
    [record] = read_content(json.dumps([task]), purpose="answers")
    assert [answer.relations for answer in record.answers] == [
        [Relation(1, 0, "r")],
        [Relation(0, 1, "r"), Relation(1, 0, "r")],
        [Relation(0, 1, None, "type unclear")],
    ]


def test_dropping_a_label_keeps_an_answers_relations_on_their_spans():
    relations = [Relation(0, 1, "LOC"), Relation(1, 2, "in")]
    spans = [Span(0, 1, "LOC"), Span(1, 2, "PER"), Span(2, 3, "ORG")]
    record = Record(
        text="abc", answers=[WorkerAnswer(worker="w", spans=spans, relations=relations)]
    )
    LabelMapping.from_dict({"LOC": None, "relation:LOC": "at", "in": "of"}).apply(
        record, counters := ReportCounters()
    )
    assert record.answers[0].relations == [Relation(0, 1, "of")]
    assert counters[ReportCounter.RELATIONS_WITHOUT_END] == 1
