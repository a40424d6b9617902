import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.core.spans import Span, filter_outermost_spans, validate_spans
from models_ml.training import crf
from models_ml.training.ensemble import EnsembleMember, predict_ensemble
from models_ml.training.types import MERGED_SOURCE, Example, Prediction
from tests.support.training.corpus import generate_training_records

TAG_COLUMNS = {"O": 0, "B-PER": 1, "I-PER": 2, "B-LOC": 3, "I-LOC": 4}
WORD_OFFSETS = [(0, 4), (5, 9)]


def build_prediction(spans, *word_probabilities):
    rows = [
        [probabilities.get(tag, 0) for tag in TAG_COLUMNS] for probabilities in word_probabilities
    ]
    return Prediction(spans, WORD_OFFSETS, TAG_COLUMNS, np.array(rows, np.float32))


def combine_predictions(predictions, f1_scores, other_spans=(), train_span_count=1000):
    members = [
        EnsembleMember(f"m{index}", None, f1, {"PER": train_span_count, "LOC": train_span_count})
        for index, f1 in enumerate(f1_scores)
    ]
    example = Example("Mira Oslo", "en", {MERGED_SOURCE: other_spans})
    [ensemble_prediction] = predict_ensemble(
        members, [example], [[prediction] for prediction in predictions]
    )
    return [(*span.key, span.source) for span in ensemble_prediction.spans]


def test_span_probability_is_bounded_by_its_weakest_tag_and_its_end_boundary():
    prediction = build_prediction([], {"B-PER": 0.9}, {"I-PER": 0.3, "O": 0.7})
    assert prediction.compute_span_probability(Span(0, 9, "PER")) == pytest.approx(0.3)
    assert prediction.compute_span_probability(Span(0, 4, "PER")) == pytest.approx(0.7)
    assert 0 < prediction.compute_span_probability(Span(0, 3, "PER")) < 0.9
    assert (
        prediction.compute_span_probability(Span(0, 4, "ORG"))
        == prediction.compute_span_probability(Span(4, 5, "PER"))
        == 0
    )


def test_the_more_confident_model_wins_unless_the_other_has_a_much_higher_f1():
    confident = build_prediction([Span(0, 4, "PER")], {"B-PER": 0.95}, {"O": 1})
    uncertain = build_prediction([Span(0, 4, "LOC")], {"B-LOC": 0.6, "B-PER": 0.3}, {"O": 1})
    assert combine_predictions([confident, uncertain], [0.8, 0.8]) == [(0, 4, "PER", "m0")]
    assert combine_predictions([confident, uncertain], [0.3, 0.85]) == [(0, 4, "LOC", "m1")]


def test_other_sources_supply_a_label_until_it_has_enough_training_spans():
    empty_prediction = build_prediction([], {"O": 1}, {"O": 1})
    other_spans = [Span(5, 9, "LOC", confidence=0.9, source="rules")]
    assert combine_predictions([empty_prediction], [0.8], other_spans, train_span_count=2) == [
        (5, 9, "LOC", "rules")
    ]
    assert combine_predictions([empty_prediction], [0.8], other_spans, train_span_count=500) == []


def build_examples(count):
    return [
        Example(
            record["text"], "en", {MERGED_SOURCE: []}, [Span(**span) for span in record["spans"]]
        )
        for record in generate_training_records(count)
    ]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    crf.train_crf(
        build_examples(60), directory := tmp_path_factory.mktemp("crf"), lambda fraction: None
    )
    return crf.CrfTagger(directory)


@settings(max_examples=60)
@given(
    st.lists(st.text(max_size=6) | st.sampled_from(["to ", "Ana", "é👩‍💻", "서울에", "臺北"])),
    st.sampled_from(["en", "ko", "zh-Hant", "th"]),
)
def test_suggestions_are_valid_for_any_text(model, parts, language):
    text = "We met " + "".join(parts)
    example = Example(text, language, {MERGED_SOURCE: []})
    [ensemble_prediction] = predict_ensemble(
        [EnsembleMember("crf", model, 0.9, {"PER": 99, "LOC": 99})], [example]
    )
    assert (
        validate_spans(text, ensemble_prediction.spans)
        == ensemble_prediction.spans
        == filter_outermost_spans(ensemble_prediction.spans)
    )
    assert 0 <= ensemble_prediction.uncertainty <= 1


def test_crf_training_stops_when_the_progress_callback_raises(tmp_path):
    def raise_timeout(fraction):
        raise TimeoutError

    with pytest.raises(TimeoutError):
        crf.train_crf(build_examples(20), tmp_path, raise_timeout)
    assert not list(tmp_path.iterdir())
