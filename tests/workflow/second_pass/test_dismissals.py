import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotation.core.consensus import RISK_THRESHOLD
from annotation.models import State
from annotation.workflow.consensus.job import update_consensus
from annotation.workflow.first_pass import answers, assignments, suspension
from tests.support.factories import add_sentence, make_client
from tests.support.translated import (
    MIRA,
    MISSING_BANK_KEY,
    MISSING_OSLO_KEY,
    OSLO,
    TEXT,
    TRANSLATION_FIELDS,
)


@pytest.fixture
def sentence(project_fixture):
    return add_sentence(project_fixture.project, TEXT, [MIRA], **TRANSLATION_FIELDS)


def lease_one_assignment(worker):
    return assignments.lock_and_lease_assignments(worker, 1).assignments[0]


def list_check_keys(assignment):
    return [check.key for check in assignment.comparison.checks]


def compute_risk(sentence):
    update_consensus(sentence.project)
    sentence.refresh_from_db()
    return sentence.risk


def test_a_dismissal_applies_to_the_next_worker_and_unknown_keys_are_dropped(
    project_fixture, sentence
):
    project_fixture.project.required_answer_count = 2
    project_fixture.project.save()
    assignment = lease_one_assignment(project_fixture.worker)
    assert list_check_keys(assignment) == [MISSING_OSLO_KEY, MISSING_BANK_KEY]
    url = f"/api/projects/news/assignments/{assignment.token}/answer/"
    body = {"spans": [], "dismissed": [MISSING_OSLO_KEY, "nonsense"]}
    assert make_client(project_fixture.worker).post(url, body, format="json").json()["counted"]
    second = lease_one_assignment(project_fixture.other_worker)
    assert (list_check_keys(second), second.comparison.dismissed_keys) == (
        [MISSING_BANK_KEY],
        [MISSING_OSLO_KEY],
    )


def test_a_paused_worker_dismisses_nothing(project_fixture, sentence):
    assignment = lease_one_assignment(project_fixture.worker)
    suspension.pause_locked_worker(project_fixture.worker)
    answers.submit_answer(
        project_fixture.worker, assignment.token, [MIRA], dismissed=[MISSING_OSLO_KEY]
    )
    sentence.refresh_from_db()
    assert sentence.dismissed is None


def test_a_check_raises_the_risk_until_it_is_dismissed(project_fixture, sentence):
    answers.submit_answer(
        project_fixture.worker, lease_one_assignment(project_fixture.worker).token, [MIRA]
    )
    initial_risk = compute_risk(sentence)
    reason = 'The translation has "오슬로" as LOC, and nothing is tagged for it'
    assert initial_risk >= RISK_THRESHOLD
    assert reason in sentence.risk_reasons

    client = make_client(project_fixture.manager)
    url = f"/api/projects/news/sentences/{sentence.pk}/dismiss/"
    detail = client.post(url, {"checks": [MISSING_OSLO_KEY]}, format="json").json()
    assert [check["key"] for check in detail["comparison"]["checks"]] == [MISSING_BANK_KEY]
    assert detail["risk"] < initial_risk
    assert reason not in detail["risk_reasons"]
    restored_detail = client.post(
        url, {"checks": [MISSING_OSLO_KEY], "undo": True}, format="json"
    ).json()
    assert restored_detail["risk"] == pytest.approx(initial_risk)
    response = client.post(url, {"checks": ["uncertain:0-1"]}, format="json")
    assert (response.status_code, b"no check uncertain:0-1" in response.content) == (400, True)


def test_links_add_no_query_to_an_answer(project_fixture):
    project_fixture.project.gold_percent = 0
    project_fixture.project.save()
    for _ in range(5):
        add_sentence(project_fixture.project, TEXT)
    query_counts = []
    leased = assignments.lock_and_lease_assignments(project_fixture.worker, 5).assignments
    for assignment, fields in zip(
        leased, [{"links": None}] * 2 + [TRANSLATION_FIELDS], strict=False
    ):
        project_fixture.project.sentences.update(**fields)
        with CaptureQueriesContext(connection) as queries:
            answers.submit_answer(project_fixture.worker, assignment.token, [MIRA])
        query_counts.append(len(queries))
    assert query_counts[1] == query_counts[2]


def test_hints_and_dismissals_do_not_reveal_gold(project_fixture):
    for number in range(30):
        add_sentence(
            project_fixture.project, f"{TEXT} plain {number}", [MIRA, OSLO], **TRANSLATION_FIELDS
        )
    gold_fields = {
        "state": State.APPROVED,
        "spans": [MIRA, OSLO],
        "gold": True,
        **TRANSLATION_FIELDS,
    }
    for number in range(10):
        add_sentence(
            project_fixture.project,
            f"{TEXT} gold {number}",
            dismissed=[MISSING_OSLO_KEY],
            **gold_fields,
        )
    gold_count = 0
    for _ in range(25):
        assignment = lease_one_assignment(project_fixture.worker)
        gold_count += "gold" in assignment.text
        assert assignment.comparison.dismissed_keys == []
        assert not [
            check
            for check in assignment.comparison.checks
            if check.link and check.link.source_offsets
        ]
        answers.submit_answer(
            project_fixture.worker, assignment.token, [MIRA, OSLO], dismissed=[MISSING_BANK_KEY]
        )
        comparison = assignments.list_recent_assignments(project_fixture.worker)[0].comparison
        assert (comparison.links, comparison.checks) == (assignment.comparison.links, [])
        assert MISSING_BANK_KEY in comparison.dismissed_keys
    assert gold_count
    stored_dismissals = project_fixture.project.sentences.filter(gold=True).values_list(
        "dismissed", flat=True
    )
    assert list(stored_dismissals) == [[MISSING_OSLO_KEY]] * 10
