import re
import tomllib
from pathlib import Path

import pytest

from models_ml.rules import patterns

SCHEME_DIRECTORY = Path(patterns.__file__).parents[3] / "annotation" / "schemes" / "ontonotes"
NUMERIC_LABELS = {"DATE", "TIME", "MONEY", "PERCENT", "QUANTITY", "ORDINAL", "CARDINAL"}


def find_entities(text, language):
    spans = patterns.find_pattern_spans(text, language)
    return [(text[span.start : span.end], span.label) for span in spans if span.confidence >= 0.5]


@pytest.mark.parametrize(
    ("language", "text", "entity", "label"),
    [
        ("ko", "지난 2021년 5월 3일부터", "2021년 5월 3일", "DATE"),
        ("ko", "지난해 말에는", "지난해 말", "DATE"),
        ("ko", "3∼4년간 이어졌다", "3∼4년간", "DATE"),
        ("ko", "두 달 동안", "두 달", "DATE"),
        ("ko", "오후 2시 30분쯤", "오후 2시 30분", "TIME"),
        ("ko", "약 1조 2,000억 원을", "1조 2,000억 원", "MONEY"),
        ("ko", "오만 원이다", "오만 원", "MONEY"),
        ("ko", "3.5%가 올랐다", "3.5", "PERCENT"),
        ("ko", "영하 10도까지", "영하 10도", "QUANTITY"),
        ("ko", "스물두 번째로", "스물두 번째", "ORDINAL"),
        ("ko", "2만5000여명이", "2만5000여명", "CARDINAL"),
        ("ko", "만 19세부터", "만 19세", "CARDINAL"),
        ("ko", "영화 ‘7번방의 선물’을", "7번방의 선물", "WORK_OF_ART"),
        ("zh-Hans", "于二〇〇八年八月八日开幕", "二〇〇八年八月八日", "DATE"),
        ("zh-Hant", "始於20世紀60年代", "20世紀60年代", "DATE"),
        ("zh-Hans", "他住了三个月", "三个月", "DATE"),
        ("zh-Hant", "於下午3時30分抵達", "下午3時30分", "TIME"),
        ("zh-Hant", "索賠5億4500萬日圓", "5億4500萬日圓", "MONEY"),
        ("zh-Hans", "涨了百分之三点五", "百分之三点五", "PERCENT"),
        ("zh", "增长8.6%", "8.6%", "PERCENT"),
        ("zh", "面积36.4平方公里", "36.4平方公里", "QUANTITY"),
        ("zh", "第十五次会议", "第十五", "ORDINAL"),
        ("zh", "约三百多人到场", "三百多", "CARDINAL"),
    ],
)
def test_the_full_entity_is_matched(language, text, entity, label):
    assert find_entities(text, language) == [(entity, label)]


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("ko", "만일 이 일이 세상에 알려지면 한 사람이 낮은 문을 열 것이다."),
        ("zh", "这是一个十分重要的问题，千万不要忘记统一。"),
    ],
)
def test_words_that_resemble_numbers_are_not_matched(language, text):
    assert find_entities(text, language) == []


@pytest.mark.parametrize("language", ["ko", "zh-Hans", "zh-Hant"])
def test_numeric_suggestions_agree_with_the_exercises(language):
    exercises = tomllib.loads((SCHEME_DIRECTORY / f"{language}.toml").read_text(encoding="utf-8"))
    compared_count = 0
    for exercise in exercises["practice"] + exercises["test"]:
        expected_entities = re.findall(r"<(\w+)>(.*?)</", exercise["tagged"])
        for entity, label in find_entities(re.sub(r"</?\w+>", "", exercise["tagged"]), language):
            if label in NUMERIC_LABELS:
                assert (label, entity) in expected_entities
                compared_count += 1
    assert compared_count >= 10


@pytest.mark.parametrize("language", ["ko", "zh"])
@pytest.mark.parametrize("unit", ["1", "1,", "1.", "천", "십만 ", "一", "《", "第", " "])
def test_an_entity_after_a_long_repetition_is_matched(language, unit):
    date = {"ko": "2020년", "zh": "2020年"}[language]
    assert find_entities(f"{unit * (20_000 // len(unit))}; {date}", language)[-1] == (date, "DATE")
