from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from annotation import schemes
from annotation.core.records import Translation
from annotation.core.spans import Span, filter_overlapping_spans, sort_spans
from models_ml.suggesting import Item, ModelRegistry, SuggestionConfig, suggest_spans
from models_ml.suggesting.items import Source
from models_ml.suggesting.merge import merge_proposals
from tests.support.factories import make_span

TEXT = "Mira left Oslo Bank"
FIRST_SOURCE, SECOND_SOURCE, THIRD_SOURCE = (
    Source(name, propose=None) for name in ("one", "other", "third")
)
KOREAN_TEXT = "김민수 씨는 2019년 3월에 부산에서 5만 원을 냈다."


def build_proposal(covered_text, label, confidence=0.7):
    return make_span(TEXT, covered_text, label, confidence=confidence)


def merge_test_proposals(*proposals, loaded=()):
    return merge_proposals(Item(TEXT, "en", loaded_suggestions=loaded), proposals)


def list_span_keys(spans):
    return [suggestion.key for suggestion in spans]


def run_without_models(item, scheme="ontonotes", model=""):
    config = SuggestionConfig(
        schemes.resolve_scheme(scheme), item.language, model, lambda _: "", Path("unused"), "cpu"
    )
    registry = ModelRegistry(config)
    (result,) = suggest_spans([item], registry)
    return result, registry.load_errors


def map_text_to_label(text, spans):
    return {text[suggestion.start : suggestion.end]: suggestion.label for suggestion in spans}


def test_loaded_suggestions_stay_as_they_are_even_when_nested():
    loaded = [make_span(TEXT, "Oslo Bank", "ORG", source="file"), make_span(TEXT, "Oslo", "LOC")]
    mira, *remaining = merge_test_proposals(
        (FIRST_SOURCE, [build_proposal("Mira", "PER"), build_proposal("Bank", "PER", 1)]),
        loaded=loaded,
    )
    assert (mira.key, mira.source, remaining) == ((0, 4, "PER"), "one", loaded)


def test_agreement_raises_confidence_and_names_both_sources():
    mira = build_proposal("Mira", "PER")
    (unsupported,) = merge_test_proposals((FIRST_SOURCE, [mira]), (SECOND_SOURCE, []))
    (partly_supported,) = merge_test_proposals(
        (FIRST_SOURCE, [mira]), (SECOND_SOURCE, [build_proposal("Mira", "LOC", 0.6)])
    )
    (supported,) = merge_test_proposals(
        (FIRST_SOURCE, [mira]), (SECOND_SOURCE, [build_proposal("Mira", "PER", 0.6)])
    )
    assert unsupported.confidence < partly_supported.confidence < supported.confidence <= 1
    assert (unsupported.source, partly_supported.source, supported.source) == (
        "one",
        "one",
        "one + other",
    )


def test_a_proposal_below_the_threshold_is_suggested_when_another_source_agrees():
    weak = build_proposal("Mira", "PER", 0.9 * FIRST_SOURCE.enough)
    assert merge_test_proposals((FIRST_SOURCE, [weak])) == []
    assert list_span_keys(
        merge_test_proposals((FIRST_SOURCE, [weak]), (SECOND_SOURCE, [weak]))
    ) == [weak.key]


def test_where_spans_overlap_the_better_supported_or_more_trusted_wins():
    bank, oslo = build_proposal("Oslo Bank", "ORG", 0.8), build_proposal("Oslo", "LOC")
    assert list_span_keys(
        merge_test_proposals((FIRST_SOURCE, [bank]), (SECOND_SOURCE, [oslo]))
    ) == [bank.key]
    assert list_span_keys(
        merge_test_proposals(
            (FIRST_SOURCE, [bank]), (SECOND_SOURCE, [oslo]), (THIRD_SOURCE, [oslo])
        )
    ) == [oslo.key]
    assert list_span_keys(
        merge_test_proposals((FIRST_SOURCE, [bank]), (SECOND_SOURCE._replace(trust=2), [oslo]))
    ) == [oslo.key]


def test_an_unconfirmed_span_is_penalized_only_by_a_source_that_ran():
    proposal = FIRST_SOURCE._replace(unconfirmed={"other": 0.1}), [build_proposal("Mira", "PER")]
    assert len(merge_test_proposals(proposal)) == 1
    assert merge_test_proposals(proposal, (SECOND_SOURCE, [])) == []


FLAT_SPANS = st.lists(
    st.builds(
        lambda start, length, label, confidence: Span(
            start, start + length, label, confidence=confidence
        ),
        st.integers(0, 14),
        st.integers(1, 5),
        st.sampled_from(["PER", "LOC"]),
        st.floats(0, 1),
    ),
    max_size=5,
).map(filter_overlapping_spans)


@given(FLAT_SPANS, FLAT_SPANS, FLAT_SPANS, FLAT_SPANS)
def test_the_merge_is_flat_idempotent_and_adds_no_new_span(
    file_spans, first_spans, second_spans, third_spans
):
    loaded = [replace(suggestion, source="file") for suggestion in file_spans]
    proposals = (
        (FIRST_SOURCE, first_spans),
        (SECOND_SOURCE._replace(enough=0, trust=2), second_spans),
        (THIRD_SOURCE, third_spans),
    )
    result = merge_test_proposals(*proposals, loaded=loaded)
    assert result == sort_spans(result)
    assert all(left.end <= right.start for left, right in pairwise(result))
    assert set(loaded) <= set(result)
    assert set(list_span_keys(result)) <= set(
        list_span_keys(loaded + first_spans + second_spans + third_spans)
    )
    assert all(0 <= suggestion.confidence <= 1 for suggestion in result)
    assert merge_test_proposals(*proposals, loaded=result) == result


def test_korean_with_no_model_and_no_translation_gets_rules_and_kiwi():
    result, load_errors = run_without_models(Item(KOREAN_TEXT, "ko"))
    assert map_text_to_label(KOREAN_TEXT, result.spans) == {
        "김민수": "PERSON",
        "2019년 3월": "DATE",
        "부산": "GPE",
        "5만 원": "MONEY",
    }
    assert [suggestion.source for suggestion in result.spans] == ["kiwi", "rules", "kiwi", "rules"]
    assert (result.links, result.is_searched, load_errors) == (None, False, [])


def test_suggestions_take_the_schemes_labels_and_other_types_are_dropped():
    result, _ = run_without_models(Item(KOREAN_TEXT, "ko"), "conll")
    assert map_text_to_label(KOREAN_TEXT, result.spans) == {"김민수": "PER", "부산": "LOC"}


@pytest.mark.parametrize(
    "item",
    [
        Item("비가 온다.", "ko"),
        Item("下雨了。", "zh-Hans"),
        Item("It rains.", "en"),
        Item("Es regnet.", "de"),
        Item("비가 온다.", "ko", Translation(text="It rains.")),  # which no model tags
    ],
)
def test_rules_and_kiwi_alone_never_count_as_a_search_for_names(item):
    result, _ = run_without_models(item)
    assert (result.spans, result.links, result.is_searched) == ([], None, False)


def test_a_translation_known_to_be_empty_counts_as_a_search_and_needs_no_aligner(monkeypatch):
    monkeypatch.delattr(ModelRegistry, "get_aligner")
    result, _ = run_without_models(
        Item("비가 온다.", "ko", Translation(text="It rains.", spans=[]))
    )
    assert (result.spans, result.links, result.is_searched, result.is_uncertain) == (
        [],
        [],
        True,
        False,
    )


def test_the_other_sources_run_when_a_model_is_unavailable(tmp_path):
    item = Item("It cost $40.", "en")
    result, (load_error,) = run_without_models(item, model=str(tmp_path / "missing"))
    assert (map_text_to_label(item.text, result.spans), result.is_searched) == (
        {"$40": "MONEY"},
        False,
    )
    assert "missing" in load_error
