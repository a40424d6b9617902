from datetime import UTC, datetime

import pytest

from annotation.models import Answer, User
from annotation.workflow.first_pass import answers, assignments
from annotation.workflow.second_pass.actions import exclude_sentences, send_back_sentences
from tests.support.crowd_answers import (
    BANK,
    MIRA,
    TEXT,
    add_gold_answer,
    approve_sentence,
    fetch_version_map,
)
from tests.support.factories import add_answered_sentence, add_sentence, make_client
from tests.support.payroll import PAYROLL_PATHS, fetch_payroll_rows


def submit_answer_versions(worker, *versions):
    token = assignments.lock_and_lease_assignments(worker, 1).assignments[0].token
    for spans in versions:
        answers.submit_answer(worker, token, spans, seconds=2.5)


@pytest.mark.parametrize("path", PAYROLL_PATHS)
def test_each_sentence_is_counted_once_under_its_final_status(project_fixture, path):
    resubmitted = add_sentence(project_fixture.project, TEXT)
    submit_answer_versions(project_fixture.worker, [], [MIRA])
    send_back_sentences(project_fixture.manager, fetch_version_map(resubmitted), "The bank too.")
    submit_answer_versions(project_fixture.worker, [MIRA, BANK])
    approve_sentence(project_fixture, resubmitted)
    add_answered_sentence(project_fixture, "Waiting", [])
    exclude_sentences(
        project_fixture.manager,
        fetch_version_map(add_answered_sentence(project_fixture, "Junk", [])),
    )
    send_back_sentences(
        project_fixture.manager,
        fetch_version_map(add_answered_sentence(project_fixture, "Again", [])),
        "Look again.",
    )
    for passed in (True, False, None):
        add_gold_answer(project_fixture.worker, [], [], passed, seconds=1)
    User.objects.filter(pk=project_fixture.worker.user_id).update(prolific_id="5f3a")

    [row] = fetch_payroll_rows(project_fixture, path)
    assert row == {
        "member_id": str(project_fixture.worker.pk),
        "name": "worker",
        "prolific_id": "5f3a",
        "group": "",
        "answered": "7",
        "accepted": "3",
        "waiting": "1",
        "sent_back_or_withdrawn": "1",
        "excluded": "1",
        "gold_failed": "1",
        "active_seconds": "10.5",
        "screened": "0",
    }


def test_a_correction_in_the_next_period_adds_time_but_no_sentence(project_fixture):
    add_sentence(project_fixture.project, TEXT)
    submit_answer_versions(project_fixture.worker, [], [MIRA])
    Answer.objects.filter(current=False).update(
        created_at=datetime(2026, 3, 31, 23, 59, 59, 9, UTC)
    )
    Answer.objects.filter(current=True).update(created_at=datetime(2026, 4, 1, tzinfo=UTC))
    [march] = fetch_payroll_rows(project_fixture, until="2026-03-31")
    [april] = fetch_payroll_rows(project_fixture, since="2026-04-01")
    assert (march["answered"], march["active_seconds"]) == ("1", "2.5")
    assert (april["answered"], april["active_seconds"]) == ("0", "2.5")
    assert fetch_payroll_rows(project_fixture, since="2026-04-02") == []


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("김영희", "김영희"),
        ('a,"b"', 'a,"b"'),
        ("=1+1", "'=1+1"),
        (" @x", "' @x"),
        ("a;-1", "a;'-1"),
    ],
)
def test_names_are_escaped_against_formula_injection(project_fixture, name, cell):
    add_answered_sentence(project_fixture, TEXT, [])
    project_fixture.worker.name = name
    project_fixture.worker.save()
    assert fetch_payroll_rows(project_fixture)[0]["name"] == cell


@pytest.mark.parametrize(
    ("period", "message"),
    [("since=March", "YYYY-MM-DD"), ("since=2026-04-02&until=2026-04-01", "is after the end date")],
)
def test_an_invalid_period_is_rejected(project_fixture, period, message):
    manager = make_client(project_fixture.manager)
    assert message in manager.get(f"{PAYROLL_PATHS[0]}?{period}", follow=True).text
    assert manager.get(f"{PAYROLL_PATHS[1]}?{period}").status_code == 400
