import random
import subprocess
import sys
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.core.consensus import RISK_THRESHOLD, Case, ConsensusModel, fit
from annotation.core.consensus.lattice import Lattice
from annotation.core.consensus.majority import compute_majority_spans, filter_conflicting_spans
from annotation.core.consensus.model import MAX_TRAINING_CHARACTERS
from annotation.core.evaluation.metrics import score_sentences
from annotation.core.spans import Span, sort_spans, validate_spans
from benchmarks.support.simulation import (
    ACCURATE_WORKER,
    CROWDS,
    EMPTY_ANSWER_WORKER,
    RANDOM_WORKER,
    simulate_answers,
)

TEMPLATES = {
    "en": ("Last week {} flew to {} for talks.", "We met {} at a fair in {}."),
    "ko": ("어제 {}은 {}에서 회의를 열었다.", "{}이 {}으로 떠났다고 한다."),
    "zh": ("昨天{}在{}參加了會議。", "聽說{}已經搬到{}去了。"),
}
LETTERS = {
    "en": "abdegiklmnoprstu",
    "ko": "강김남도류문박산서성영원정주천한",
    "zh": "王李張陳林黃山川江河南北安明華文",
}
TEXT = "Ann flew from Oslo to the Bank of Korea on Monday."
ANN, OSLO = Span(0, 3, "PER"), Span(14, 18, "LOC")
BANK, KOREA = Span(26, 39, "ORG"), Span(34, 39, "LOC")


def generate_corpus(language, size=300):
    rng = random.Random(1)
    names = ["".join(rng.choices(LETTERS[language], k=3)).title() for _ in range(120)]
    sentences = []
    for _ in range(size):
        prefix, infix, suffix = rng.choice(TEMPLATES[language]).split("{}")
        text = prefix + rng.choice(names[:60]) + infix + rng.choice(names[60:]) + suffix
        first_start, second_start = len(prefix), len(prefix) + 3 + len(infix)
        sentences.append(
            (
                text,
                [
                    Span(first_start, first_start + 3, "who"),
                    Span(second_start, second_start + 3, "곳"),
                ],
            )
        )
    return sentences


def make_case(*answers, text=TEXT):
    return Case(text, list(enumerate(answers)))


def fit_and_predict(cases, language="en"):
    return fit(iter(cases), language).judge(cases)


def compute_f1(sentences, predictions):
    return score_sentences(zip((gold for _, gold in sentences), predictions, strict=True)).total.f1


@pytest.fixture(scope="module")
def trained_model():
    return fit(simulate_answers(generate_corpus("en"), CROWDS["mixed"], 3), "en")


@pytest.fixture(params=["no cases", "these cases", "other cases"])
def predict_case(request, trained_model):
    """Predict with a model fitted on nothing, on the case itself, or on unrelated cases."""

    def predict_one(case):
        case = case._replace(answers=[(100 + worker, spans) for worker, spans in case.answers])
        if request.param == "other cases":
            return trained_model.judge([case])[0]
        return fit([case] if request.param == "these cases" else [], "en").judge([case])[0]

    return predict_one


@pytest.mark.parametrize("language", TEMPLATES)
@pytest.mark.parametrize("crowd", ["sloppy", "mixed", "eager"])
def test_consensus_beats_majority_vote_or_nearly_matches_an_accurate_one(language, crowd):
    sentences = generate_corpus(language)
    cases = simulate_answers(sentences, CROWDS[crowd], 3)
    results = fit_and_predict(cases, language)
    votes = [compute_majority_spans([spans for _, spans in case.answers]) for case in cases]
    gain = compute_f1(sentences, [result.spans for result in results]) - compute_f1(
        sentences, votes
    )
    assert gain > (-0.01 if crowd == "eager" else 0.05)


@pytest.mark.parametrize("language", TEMPLATES)
@pytest.mark.parametrize("size", [3, 200])
def test_unanimous_answers_are_returned_with_low_risk(language, size):
    sentences = generate_corpus(language, size)
    results = fit_and_predict(
        [make_case(gold, gold, text=text) for text, gold in sentences], language
    )
    assert [result.spans for result in results] == [gold for _, gold in sentences]
    assert max(result.risk for result in results) < 0.25
    assert size < 200 or not any(result.unsure for result in results)


def test_text_that_no_worker_tagged_stays_untagged(predict_case):
    assert predict_case(make_case([OSLO], [OSLO], [OSLO])).spans == [OSLO]


def test_a_single_answer_is_returned_unchanged(predict_case):
    spans = [Span(4, 8, "LOC"), BANK, KOREA]
    result = predict_case(make_case(spans))
    assert result.spans == spans
    assert result.unsure


def test_a_single_answer_is_flagged_if_the_string_is_tagged_elsewhere():
    kia = [Span(0, 3, "ORG")]
    other_cases = [make_case(kia, kia, text=f"Kia sold {number} cars.") for number in range(200)]
    other_cases += [make_case([], [], text=f"They sold {number} cars.") for number in range(200)]
    result = fit_and_predict([*other_cases, make_case([], text="Kia sold many cars.")])[-1]
    assert result.spans == []
    assert result.reasons == ['"Kia" is tagged ORG elsewhere']


def test_a_disagreement_is_reported_and_marks_the_result_uncertain():
    (result,) = fit_and_predict([make_case([ANN, OSLO], [ANN], [ANN])])
    assert 'Only 1 of 3 workers tagged "Oslo"' in result.reasons
    assert result.unsure


def test_nested_spans_with_majority_support_are_kept(predict_case):
    assert predict_case(make_case([BANK, KOREA], [BANK, KOREA], [BANK])).spans == [BANK, KOREA]
    assert predict_case(make_case([BANK, KOREA], [BANK], [BANK])).spans == [BANK]


def test_the_most_frequent_label_is_chosen_even_if_unseen_in_training(predict_case):
    city = Span(14, 18, "CITY")
    assert predict_case(make_case([OSLO], [city], [city])).spans == [city]


@pytest.mark.parametrize("label", [None, "ORG"])
def test_one_workers_diff_stays_and_makes_the_sentence_risky(predict_case, label):
    diff = Span(14, 18, label, "ambiguous", "the club?")
    result = predict_case(make_case([ANN, OSLO], [ANN, diff], [ANN, OSLO]))
    assert result.spans == [ANN, diff]
    assert result.risk >= RISK_THRESHOLD
    assert result.reasons[0] == 'A worker flagged "Oslo": ambiguous'


@pytest.mark.parametrize("profile", [EMPTY_ANSWER_WORKER, RANDOM_WORKER])
def test_one_accurate_worker_outweighs_several_inaccurate_workers(profile):
    sentences = generate_corpus("ko")
    model = fit(simulate_answers(sentences, [ACCURATE_WORKER] * 4 + [profile] * 2, 4), "ko")
    minority_cases = [
        Case(case.text, [(0, gold), *((worker + 4, spans) for worker, spans in case.answers)])
        for case, (_, gold) in zip(
            simulate_answers(sentences, [profile] * 2, 2), sentences, strict=True
        )
    ]
    assert compute_f1(sentences, [result.spans for result in model.judge(minority_cases)]) > 0.97


def test_ground_truth_identifies_an_accurate_minority():
    def make_disputed_case(text, gold):
        spans_with_error = [Span(0, text.index(" "), "who"), *gold]
        return make_case(gold, spans_with_error, spans_with_error, text=text)

    *labeled_sentences, (text, gold) = generate_corpus("en", 60)
    labeled_cases = [
        make_disputed_case(*sentence)._replace(truth=sentence[1]) for sentence in labeled_sentences
    ]
    assert fit_and_predict([*labeled_cases, make_disputed_case(text, gold)])[-1].spans == gold
    unlabeled_cases = [case._replace(truth=None) for case in labeled_cases]
    assert fit_and_predict([*unlabeled_cases, make_disputed_case(text, gold)])[-1].spans != gold


def test_workers_are_fitted_on_cases_beyond_the_text_limit():
    filler = make_case([], [], text="x" * MAX_TRAINING_CHARACTERS)
    sentences = generate_corpus("en", 100)
    cases = simulate_answers(
        sentences,
        [
            ACCURATE_WORKER,
            ACCURATE_WORKER,
            EMPTY_ANSWER_WORKER,
            EMPTY_ANSWER_WORKER,
            EMPTY_ANSWER_WORKER,
            EMPTY_ANSWER_WORKER,
        ],
        6,
    )
    model = fit(iter([cases[0], filler, *cases]), "en")
    text, gold = sentences[0]
    minority_case = Case(text, [(0, gold), (2, []), (3, []), (4, []), (5, [])])
    assert model.judge([minority_case])[0].spans == gold


def test_errors_concentrate_in_risky_sentences_which_all_have_a_reason():
    sentences = generate_corpus("zh", 400)
    results = fit_and_predict(simulate_answers(sentences, CROWDS["mixed"], 2), "zh")
    ranked = sorted(zip(results, sentences, strict=True), key=lambda pair: -pair[0].risk)
    error_flags = [result.spans != gold for result, (_, gold) in ranked]
    assert sum(error_flags[:100]) > sum(error_flags) / 2
    assert all(result.reasons for result in results if result.risk >= 0.1)


def test_fitting_is_deterministic_and_serialization_preserves_predictions(trained_model):
    cases = simulate_answers(generate_corpus("en"), CROWDS["mixed"], 3)
    assert fit(cases, "en").to_bytes() == trained_model.to_bytes()
    assert ConsensusModel.from_bytes(trained_model.to_bytes()).judge(cases) == trained_model.judge(
        cases
    )


def test_empty_input_is_accepted():
    assert ConsensusModel.from_bytes(fit([], "en").to_bytes()).judge([]) == []


def test_a_very_long_text_is_supported():
    spans = [Span(offset, offset + 4, "LOC") for offset in range(0, 45_000, 9)]
    assert (
        fit_and_predict([make_case(spans, spans, spans[::2], text="Oslo and " * 5_000)])[0].spans
        == spans
    )


def test_importing_consensus_loads_no_large_dependency():
    code = "import sys, annotation.core.consensus; print(*sys.modules)"
    module_names = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"django", "kiwipiepy", "scipy", "sklearn", "torch"} & set(module_names)


OFFSET_PAIRS = st.lists(st.integers(0, 12), min_size=2, max_size=2, unique=True).map(sorted)
SPAN_LISTS = st.lists(
    st.builds(
        lambda offsets, fields: Span(*offsets, *fields),
        OFFSET_PAIRS,
        st.sampled_from([("A",), ("B",), ("A",), (None, "nested"), ("B", "loanword")]),
    ),
    max_size=6,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.text("aB.가中😀1İ", min_size=12, max_size=12), st.lists(SPAN_LISTS, min_size=1, max_size=4)
)
def test_consensus_spans_are_valid_and_come_from_the_answers(text, answers):
    answers = [filter_conflicting_spans(spans) for spans in answers]
    (result,) = fit_and_predict([make_case(*answers, text=text)])
    assert validate_spans(text, result.spans) == result.spans
    assert {span.offsets for span in result.spans} <= {
        span.offsets for spans in answers for span in spans
    }
    assert 0 <= result.risk <= 1


@settings(derandomize=True, deadline=None)
@given(SPAN_LISTS)
def test_compatible_spans_are_selected_greedily(spans):
    selected = []
    for span in spans:
        if not any(span.is_conflicting(other) for other in selected):
            selected.append(span)
    assert filter_conflicting_spans(spans) == sort_spans(selected)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(OFFSET_PAIRS, st.floats(-3, 3)), min_size=1, max_size=6))
def test_lattice_marginals_match_exhaustive_enumeration(intervals):
    starts, ends = np.array([offsets for offsets, _ in intervals]).T
    log_odds = np.array([score_value for _, score_value in intervals])
    weights, total = np.zeros(len(log_odds)), 0
    for size in range(len(log_odds) + 1):
        for subset in map(list, combinations(range(len(log_odds)), size)):
            if all(
                ends[a] <= starts[b] or ends[b] <= starts[a] for a, b in combinations(subset, 2)
            ):
                weights[subset] += np.exp(log_odds[subset].sum())
                total += np.exp(log_odds[subset].sum())
    assert Lattice(starts, ends).compute_marginals(log_odds) == pytest.approx(weights / total)
