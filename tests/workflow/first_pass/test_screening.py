from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections
from django.utils import timezone

from annotation.models import Project, Screening, State
from annotation.workflow.administration import projects
from annotation.workflow.first_pass import assignments, screening, suspension
from annotation.workflow.second_pass import history
from tests.support.factories import add_member, add_sentence, make_client
from tests.support.payroll import fetch_payroll_rows

API = "/api/projects/news/screening/"


def add_uncertain_sentences(project_fixture, count=1):
    return [
        add_sentence(project_fixture.project, f"Line {index}", state=State.SCREENING)
        for index in range(count)
    ]


def lease_sentence_ids(member):
    return [sentence["id"] for sentence in make_client(member).post(API).json()["sentences"]]


def post_decision(member, pk, has_entity):
    body = {"has_entity": has_entity, "seconds": 1.5}
    return make_client(member).post(f"{API}{pk}/answer/", body, format="json").status_code


def post_undo(member, pk):
    return make_client(member).post(f"{API}{pk}/undo/").status_code


def list_states(project_fixture):
    return list(project_fixture.project.sentences.order_by("pk").values_list("state", "screened"))


def test_decisions_change_sentence_states_and_are_stored_and_paid_once(project_fixture):
    _, empty, _ = add_uncertain_sentences(project_fixture, 3)
    entity_id, empty_id, _ = lease_sentence_ids(project_fixture.worker)
    assert [
        post_decision(project_fixture.worker, *decision)
        for decision in [(entity_id, True), (empty_id, False)] * 2
    ] == [204] * 4
    assert post_decision(project_fixture.worker, empty_id, True) == 409
    assert list_states(project_fixture) == [
        ("ready", "entity"),
        ("set_aside", "empty"),
        ("screening", None),
    ]
    last_entry = history.build_sentence_history(empty)[-1]
    assert (last_entry.action, last_entry.actor, bool(last_entry.timestamp)) == (
        "Screened: no entity",
        "worker",
        True,
    )
    [row] = fetch_payroll_rows(project_fixture)
    assert (row["screened"], row["answered"], row["active_seconds"]) == ("2", "0", "3.0")
    projects.delete_project(project_fixture.project, confirmation="news")
    assert not Screening.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_concurrent_workers_never_lease_the_same_sentence(project_fixture):
    add_uncertain_sentences(project_fixture, 20)
    workers = [add_member(project_fixture.project, f"w{n}") for n in range(4)]

    def lease_in_thread(worker):
        try:
            return [sentence.id for sentence in screening.lease_screenings(worker).sentences]
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as pool:
        ids = [pk for leased_ids in pool.map(lease_in_thread, workers) for pk in leased_ids]
    assert len(ids) == len(set(ids)) == 20


def test_an_expired_lease_goes_to_another_worker(project_fixture):
    add_uncertain_sentences(project_fixture)
    [pk] = lease_sentence_ids(project_fixture.worker)
    assert (
        lease_sentence_ids(project_fixture.other_worker),
        post_decision(project_fixture.other_worker, pk, True),
    ) == ([], 409)
    Screening.objects.update(expires_at=timezone.now())
    assert lease_sentence_ids(project_fixture.other_worker) == [pk]
    assert (
        post_decision(project_fixture.worker, pk, False),
        post_decision(project_fixture.worker, 10**30, False),
    ) == (409, 404)


def test_a_decision_can_be_undone_until_the_first_pass_leases_the_sentence(project_fixture):
    add_uncertain_sentences(project_fixture)
    [pk] = lease_sentence_ids(project_fixture.worker)
    post_decision(project_fixture.worker, pk, False)
    assert (post_undo(project_fixture.other_worker, pk), post_undo(project_fixture.worker, pk)) == (
        409,
        204,
    )
    assert (list_states(project_fixture), fetch_payroll_rows(project_fixture)) == (
        [("screening", None)],
        [],
    )
    post_decision(project_fixture.worker, pk, True)
    assert assignments.lock_and_lease_assignments(project_fixture.other_worker, 1).assignments
    assert post_undo(project_fixture.worker, pk) == 409


def test_blocked_workers_cannot_screen(project_fixture):
    add_uncertain_sentences(project_fixture)
    [pk] = lease_sentence_ids(project_fixture.worker)
    suspension.pause_worker(project_fixture.worker)
    assert (
        post_decision(project_fixture.worker, pk, False),
        lease_sentence_ids(project_fixture.worker),
    ) == (403, [])
    Project.objects.update(require_test=True)
    assert make_client(project_fixture.other_worker).post(API).json()["barred"] == "onboarding"
    assert lease_sentence_ids(project_fixture.manager) == [pk]


def test_screening_is_linked_only_while_sentences_are_pending(project_fixture):
    def count_links():
        return (
            make_client(project_fixture.worker)
            .get("/p/news/work/")
            .text.count('href="/p/news/screening/"')
        )

    assert count_links() == 0
    add_uncertain_sentences(project_fixture)
    assert count_links() == 2


def test_disabling_screening_sends_its_sentences_to_the_first_pass(project_fixture):
    add_uncertain_sentences(project_fixture)
    [pk] = lease_sentence_ids(project_fixture.worker)
    response = make_client(project_fixture.admin).patch(
        "/api/projects/news/purification/", {"screen_doubtful": False}, format="json"
    )
    assert (response.json()["purify"], list_states(project_fixture)) == (True, [("ready", None)])
    assert (
        post_decision(project_fixture.worker, pk, False),
        lease_sentence_ids(project_fixture.worker),
    ) == (409, [])
