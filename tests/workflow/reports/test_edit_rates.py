import pytest

from annotation.models import Answer
from annotation.workflow.first_pass import answers, assignments
from annotation.workflow.reports import edit_rates
from tests.support.crowd_answers import BANK, BERGEN, MIRA, TEXT, add_gold_answer
from tests.support.factories import add_answered_sentence, add_sentence, make_client, make_span


def test_each_kind_of_edit_counts_once(project_fixture):
    incorrect_spans = [
        make_span(TEXT, "Mira", "LOC"),
        make_span(TEXT, "left", "PER"),
        make_span(TEXT, "Oslo", "ORG"),
    ]
    add_answered_sentence(project_fixture, TEXT, [MIRA, BANK, BERGEN], suggestions=incorrect_spans)
    add_answered_sentence(project_fixture, TEXT, [MIRA, BANK], suggestions=[MIRA, BANK])
    client = make_client(project_fixture.manager)
    [period] = client.get("/api/projects/news/learning/edits/").json()["periods"]
    assert period["by_kind"] == {"missing": 50, "spurious": 50, "label": 50, "boundary": 50}
    assert (period["edits"], period["without_pretags"]) == (200, 250)
    assert "would have taken 250" in client.get("/p/news/models/").text


def test_gold_imported_and_superseded_answers_are_not_counted(project_fixture):
    add_gold_answer(project_fixture.worker, [MIRA], [MIRA], True)
    sentence = add_sentence(project_fixture.project, TEXT, [MIRA])
    imported_worker = project_fixture.project.members.create(name="elsewhere", role="worker")
    Answer.objects.create(sentence=sentence, worker=imported_worker, spans=[BANK])
    assert edit_rates.compute_edit_rates(project_fixture.project).periods == []

    project_fixture.project.gold_percent = 0
    token = assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments[0].token
    answers.submit_answer(project_fixture.worker, token, [])
    answers.submit_answer(project_fixture.worker, token, [MIRA])
    [period] = edit_rates.compute_edit_rates(project_fixture.project).periods
    assert (period.sentence_count, period.edit_rate) == (1, 0)


@pytest.mark.parametrize("sample_size", [3000, 400])
def test_periods_follow_the_order_of_answering(project_fixture, monkeypatch, sample_size):
    monkeypatch.setattr(edit_rates, "SAMPLE_SIZE", sample_size)
    late = add_sentence(project_fixture.project, TEXT, [MIRA])
    early = add_sentence(project_fixture.project, TEXT)
    Answer.objects.bulk_create(
        Answer(sentence=sentence, worker=project_fixture.worker, spans=[MIRA])
        for sentence in [early] * 600 + [late] * 600
    )
    result = edit_rates.compute_edit_rates(project_fixture.project)
    half = len(result.periods) // 2
    assert [period.edit_rate for period in result.periods] == [100] * half + [0] * half
    assert (
        result.periods[half - 1].cumulative_answer_count,
        result.periods[-1].cumulative_answer_count,
    ) == (600, 1200)
    assert sum(period.sentence_count for period in result.periods) == min(sample_size, 1200)
    assert result.is_sampled == (sample_size == 400)
