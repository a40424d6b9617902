import pytest

from models_ml.rules import patterns


def find_entities(text):
    return [
        (text[span.start : span.end], span.label)
        for span in patterns.find_pattern_spans(text, "en")
    ]


@pytest.mark.parametrize(
    ("template", "entity", "label"),
    [
        ("It opened on {}.", "March 3, 2021", "DATE"),
        ("It opened on {}.", "3 March 2021", "DATE"),
        ("It opened on {}.", "2021-03-03", "DATE"),
        ("She said on {} that it would.", "the 21st", "DATE"),
        ("Sales fell in {}.", "the first half of last year", "DATE"),
        ("It was built in {}.", "the late 1980s", "DATE"),
        ("They met {}.", "three years ago", "DATE"),
        ("A {} plan", "five-year", "DATE"),
        ("Come at {} sharp.", "4:30 p.m.", "TIME"),
        ("It took {}.", "two hours and 5 minutes", "TIME"),
        ("It cost {}.", "more than $2.5 billion", "MONEY"),
        ("It cost {}.", "KRW 30,000", "MONEY"),
        ("It cost {}.", "tens of millions of yen", "MONEY"),
        ("Up by {}.", "about 3.5%", "PERCENT"),
        ("Up by {}.", "twenty-five per cent", "PERCENT"),
        ("A {} flat", "84-square-meter", "QUANTITY"),
        ("It runs for {}.", "10.8km", "QUANTITY"),
        ("It is the {} anniversary.", "20th", "ORDINAL"),
        ("Her {} novel", "twenty-first", "ORDINAL"),
        ("He got a {} chance.", "second", "ORDINAL"),
        ("{} people came.", "Two hundred and six", "CARDINAL"),
        ("{} people came.", "At least 1,200", "CARDINAL"),
    ],
)
def test_the_full_entity_is_matched(template, entity, label):
    assert find_entities(template.format(entity)) == [(entity, label)]


@pytest.mark.parametrize(
    "text",
    [
        "No one knows, and one must ask someone.",
        "They help one another.",
        "May I say that prices may fall as we march?",
        "COVID-19 and H5N1 on a 4K screen",
    ],
)
def test_similar_non_entities_are_not_matched(text):
    assert find_entities(text) == []


@pytest.mark.parametrize(
    "fragment",
    ["1", "1,", "1.", "1:", "1-", "111,", "1 ", " ", "a ", "the ", "one ", "one hundred and ", "$"],
)
def test_no_pattern_backtracks_catastrophically(fragment):
    text = fragment * (20_000 // len(fragment)) + "x"
    for pattern, _, _ in patterns._load_rules("en"):
        # Raises TimeoutError on backtracking. A linear scan needs a fraction of the timeout.
        assert all(len(match[0]) < 300 for match in pattern.finditer(text, timeout=20))
