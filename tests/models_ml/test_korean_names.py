from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models_ml.rules.korean_names import find_korean_names


def find_entities(text, min_confidence=0.5):
    [spans] = find_korean_names([text])
    return [
        (text[span.start : span.end], span.label)
        for span in spans
        if span.confidence >= min_confidence
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("삼성전자는 수원시에 있다.", [("삼성전자", "ORG"), ("수원시", "GPE")]),
        ("교육부가 발표했다.", [("교육부", "ORG")]),
        ("김서윤 교수와 박 씨가 만났다.", [("김서윤", "PERSON"), ("박", "PERSON")]),
        ("버락 오바마 전 대통령이 말했다.", [("버락 오바마", "PERSON")]),
        ("한·미 관계가 좋다.", [("한", "GPE"), ("미", "GPE")]),
        ("프랑스 정부가 프랑스로 불렀다.", [("프랑스", "NORP"), ("프랑스", "GPE")]),
        ("독일인들은 일본어를 배운다.", [("독일인", "NORP"), ("일본어", "LANGUAGE")]),
        ("김포공항에서 한라산까지 갔다.", [("김포공항", "FAC"), ("한라산", "LOC")]),
        ("부산국제영화제가 열렸다.", [("부산국제영화제", "EVENT")]),
        ("부산대학교(PNU)에 다닌다.", [("부산대학교", "ORG"), ("PNU", "ORG")]),
        ("이 사람은 어제 경기에서 이겼다.", []),
    ],
)
def test_names_are_complete_labeled_and_exclude_particles(text, expected):
    assert find_entities(text) == expected


def test_a_proper_noun_of_unknown_type_has_low_confidence():
    text = "소크라테스를 찾았다."
    assert find_entities(text) == []
    assert [name for name, _ in find_entities(text, min_confidence=0)] == ["소크라테스"]


def test_spans_are_returned_per_text_with_code_point_offsets():
    span_lists = find_korean_names(["", "😀😀 서울에 산다.", "비가 온다."])
    assert [[span.key for span in spans] for spans in span_lists] == [[], [(3, 5, "GPE")], []]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from([*"김씨미중시·( )A😀\n\u0301", "서울", "삼성", " 대표"])).map("".join)
)
def test_spans_are_in_bounds_sorted_and_disjoint(text):
    [spans] = find_korean_names([text])
    assert all(0 <= span.start < span.end <= len(text) for span in spans)
    assert all(left.end <= right.start for left, right in pairwise(spans))
