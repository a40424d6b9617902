import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.core.spans import Span, filter_outermost_spans, validate_spans
from models_ml.rules.ontonotes_mapping import map_to_ontonotes


def parse_markup(markup):
    """Return the text and spans of markup such as "[Paris|LOC] is big"."""
    text, spans = "", []
    for untagged_text, name, label in re.findall(r"([^\[]*)(?:\[(.+?)\|(\w+)\])?", markup):
        text += untagged_text + name
        if name:
            spans.append(Span(len(text) - len(name), len(text), label, confidence=0.9))
    return text, spans


def refine_entities(markup):
    text, spans = parse_markup(markup)
    return [(text[span.start : span.end], span.label) for span in map_to_ontonotes(text, spans)]


@pytest.mark.parametrize(
    ("markup", "label"),
    [
        ("[Ada Lovelace|PER] wrote it.", "PERSON"),
        ("[Siemens|ORG] grew.", "ORG"),
        ("It rains in [Lyon|LOC].", "GPE"),
        ("[Brazil|ORG] won the match.", "GPE"),
        ("It rains in [South Africa|LOC].", "GPE"),
        ("It rains in [West Africa|LOC].", "LOC"),
        ("Across the [Gulf of Mexico|LOC]", "LOC"),
        ("They left [Heathrow Airport|ORG].", "FAC"),
        ("The [Peruvian|MISC] team", "NORP"),
        ("The [French|MISC] team", "NORP"),
        ("She speaks [French|MISC].", "LANGUAGE"),
        ("After the [Battle of Hastings|MISC]", "EVENT"),
        ("Under the [Treaty of Rome|MISC]", "LAW"),
        ('The novel "[Middlemarch|MISC]" is long.', "WORK_OF_ART"),
        ("He has an [iPhone|MISC].", "PRODUCT"),
        ("It was [Monday|DATE].", "DATE"),
    ],
)
def test_a_name_gets_its_type(markup, label):
    assert [predicted_label for _, predicted_label in refine_entities(markup)] == [label]


@pytest.mark.parametrize(
    ("markup", "name", "label"),
    [
        ("[Ban Ki|PER]-moon spoke.", "Ban Ki-moon", "PERSON"),
        ("[Ban Ki|PER]-[moon|PER] spoke.", "Ban Ki-moon", "PERSON"),
        ("A [Merkel|PER]-led cabinet", "Merkel", "PERSON"),
        ("[Ada|PER] [Lovelace's|PER] notes", "Ada Lovelace", "PERSON"),
        ("[Mayor Khan|PER] spoke.", "Khan", "PERSON"),
        ("A flat in [Haeundae-|LOC][gu|LOC]", "Haeundae-gu", "GPE"),
        ("The [U|LOC].[S|LOC]. team", "U.S.", "GPE"),
        ("Across the [United Kingdom|LOC]", "the United Kingdom", "GPE"),
        ("At [Boston|LOC] Latin School", "Boston Latin School", "ORG"),
        ("Under the Clean [Air Act|MISC]", "Clean Air Act", "LAW"),
        ('We saw "The [Merchant|MISC] of [Venice|LOC]".', "The Merchant of Venice", "WORK_OF_ART"),
    ],
)
def test_a_boundary_is_corrected(markup, name, label):
    assert refine_entities(markup) == [(name, label)]


def test_a_name_without_a_matching_type_is_dropped():
    assert refine_entities("The [Internet|MISC] loves [Deep Learning|MISC], at [USD|ORG] 5.") == []


def test_only_a_heuristic_label_lowers_the_confidence():
    direct_span, heuristic_span = map_to_ontonotes(*parse_markup("[Ada|PER] has an [iPhone|MISC]."))
    assert direct_span.confidence == 0.9
    assert 0 < heuristic_span.confidence < 0.9


FRAGMENTS = ["Kim", "-", "su", " ", '"', "'s", "U", ".", "Park", "the ", "Mr. ", "é\u0301", "Act"]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(FRAGMENTS), st.sampled_from(["", "PER", "LOC", "ORG", "MISC"]))
    )
)
def test_the_result_is_flat_and_valid(fragments):
    text, spans = parse_markup(
        "".join(f"[{fragment}|{label}]" if label else fragment for fragment, label in fragments)
    )
    result = map_to_ontonotes(text, spans)
    assert validate_spans(text, result) == filter_outermost_spans(result) == result
    assert not {span.label for span in result} & {"PER", "MISC"}
