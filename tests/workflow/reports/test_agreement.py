from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.core.evaluation.agreement import Agreement
from annotation.core.evaluation.metrics import score_sentences
from annotation.core.spans import Span
from annotation.workflow.reports import agreement
from tests.support.crowd_answers import BANK, BERGEN, MIRA, TEXT, approve_sentence
from tests.support.factories import add_answered_sentence, make_client, make_span

SPANS = st.dictionaries(st.integers(0, 3), st.sampled_from("AB")).map(
    lambda labels: [Span(start, start + 1, label) for start, label in labels.items()]
)


@given(st.lists(st.lists(st.tuples(st.sampled_from(["x", "y", None]), SPANS), max_size=5)))
def test_counting_pairs_equals_scoring_each_pair(sentences):
    result = Agreement()
    for answers in sentences:
        result.add_sentence(answers)
    pairs = [pair for answers in sentences for pair in combinations(answers, 2)]
    expected = score_sentences((first[1], second[1]) for first, second in pairs)
    assert (result.total.f1 or 0) == pytest.approx(expected.total.f1)
    for label in "AB":
        assert (result.by_label[label].f1 or 0) == pytest.approx(expected.by_label[label].f1)
        assert result.confusions[label, label] == 2 * expected.by_label[label].correct
    for groups in [("x", "x"), ("x", "y"), ("y", "y")]:
        group_scores = score_sentences(
            (a[1], b[1]) for a, b in pairs if {a[0], b[0]} == set(groups)
        )
        assert (result.by_group_pair[groups].f1 or 0) == pytest.approx(group_scores.total.f1)


def test_agreement_is_reported_by_label_and_group_with_confusions(project_fixture):
    sentence = add_answered_sentence(
        project_fixture, TEXT, [MIRA, BANK], [MIRA, make_span(TEXT, "Oslo Bank", "LOC")]
    )
    for worker, name in [(project_fixture.worker, "East"), (project_fixture.other_worker, "West")]:
        worker.group = project_fixture.project.groups.create(name=name)
        worker.save()
    approve_sentence(project_fixture, sentence, [BANK, BERGEN])

    report = make_client(project_fixture.manager).get("/api/projects/news/agreement/").json()
    assert report["overall"] == report["between_groups"] == {"f1": 0.5, "spans": 4}
    assert report["within_groups"]["f1"] is None
    assert {label: label_scores["f1"] for label, label_scores in report["labels"].items()} == {
        "PER": 1,
        "ORG": 0,
        "LOC": 0,
    }
    assert {"row": "ORG", "column": "LOC", "count": 1} in report["between_workers"]
    assert {tuple(cell.values()) for cell in report["against_approved"]} == {
        ("ORG", "ORG", 1),
        ("ORG", "LOC", 1),
        ("LOC", None, 2),
        (None, "PER", 2),
    }
    assert "East and West" in make_client(project_fixture.manager).get("/p/news/agreement/").text


def test_only_the_newest_sentences_with_several_answers_count(project_fixture, monkeypatch):
    monkeypatch.setattr(agreement, "SAMPLE_SIZE", 1)
    add_answered_sentence(project_fixture, TEXT, [MIRA], [BANK])
    add_answered_sentence(project_fixture, TEXT, [MIRA], [MIRA])
    add_answered_sentence(project_fixture, TEXT, [BERGEN])
    report = agreement.compute_agreement_report(project_fixture.project)
    assert (report.sentence_count, report.overall.f1) == (1, 1)


def test_the_empty_page_explains_what_agreement_requires(project_fixture):
    assert (
        "several workers answered"
        in make_client(project_fixture.manager).get("/p/news/agreement/").text
    )
