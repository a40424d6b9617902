import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st
from seqeval.metrics import f1_score, precision_score, recall_score

from annotation.core.evaluation.metrics import MetricCounts, score_sentences
from annotation.core.spans import Span
from annotation.core.text.bio import decode_tags
from tests.support.jobs import make_tagged_record, to_jsonl

TAGS = st.sampled_from(["O", "B-PER", "I-PER", "B-LOC", "I-LOC", "E-LOC", "S-PER"])


def convert_tags_to_spans(tags):
    return decode_tags([(index, index + 1) for index in range(len(tags))], tags)[0]


@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=4))
def test_scores_agree_with_seqeval(sentences):
    gold, predicted = ([[pair[side] for pair in pairs] for pairs in sentences] for side in (0, 1))
    total = score_sentences(
        zip(map(convert_tags_to_spans, gold), map(convert_tags_to_spans, predicted), strict=True)
    ).total
    assert [total.precision, total.recall, total.f1] == pytest.approx(
        [
            metric(gold, predicted, zero_division=0)
            for metric in (precision_score, recall_score, f1_score)
        ]
    )


def test_counts_are_kept_by_label():
    result = score_sentences(
        [([Span(0, 1, "PER"), Span(2, 3, "LOC")], [Span(0, 1, "PER"), Span(2, 3, "PER")])]
    )
    assert result.by_label == {"PER": MetricCounts(1, 2, 1), "LOC": MetricCounts(0, 0, 1)}


@pytest.fixture
def run_score(tmp_path):
    def run_command(gold, predicted, *options):
        (tmp_path / "gold").write_text(gold)
        (tmp_path / "predicted").write_text(predicted)
        stdout = StringIO()
        call_command("score", tmp_path / "gold", tmp_path / "predicted", *options, stdout=stdout)
        return stdout.getvalue()

    return run_command


def test_conll_is_scored_against_jsonl_and_unmatched_sentences_are_reported(run_score):
    gold = to_jsonl(
        make_tagged_record('See  "Oslo", Mira', ("Oslo", "LOC"), ("Mira", "PER")),
        make_tagged_record("Alone"),
    )
    predicted = 'Other O\n\nSee O\n" O\nOslo B-LOC\n" O\n, O\nMira O\n'
    report = json.loads(run_score(gold, predicted, "--json"))
    assert (report["precision"], report["recall"], report["sentences"]) == (1, 0.5, 1)
    assert report["labels"]["LOC"]["f1"] == 1
    assert report["unscored"]["only_in_gold"] == report["unscored"]["only_in_predicted"] == 1
    text = run_score(gold, predicted)
    assert "66.67" in text
    assert "among the predicted, left out: 1 (the first on line 2)" in text


def test_equal_texts_are_paired_by_id(run_score):
    records = [
        make_tagged_record("Paris", ("Paris", "LOC"), id=1),
        make_tagged_record("Paris", ("Paris", "PER"), id=2),
    ]
    assert json.loads(run_score(to_jsonl(*records), to_jsonl(*records[::-1]), "--json"))["f1"] == 1


def test_files_with_nothing_in_common_are_an_error(run_score):
    with pytest.raises(CommandError, match="No sentence could be scored"):
        run_score(to_jsonl(make_tagged_record("One")), to_jsonl(make_tagged_record("Two")))


def test_sentences_that_share_a_line_are_all_scored(run_score):
    corpus = '<doc><p><ne type="PER">Mira</ne> left. She is in <ne type="LOC">Oslo</ne>.</p></doc>'
    report = json.loads(run_score(corpus, corpus, "--json"))
    assert (report["sentences"], report["f1"]) == (2, 1)
