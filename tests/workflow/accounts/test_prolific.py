"""Prolific entry links and completion codes."""

import pytest
from django.utils import timezone
from rest_framework.test import APIClient

from annotation.models import Member, Project, StudySession
from annotation.workflow.accounts import auth_links, join_links
from annotation.workflow.administration import projects
from tests.support.factories import add_sentence, make_client

API, LEAVE_PATH, WORK_PATH = "/api/projects/news/", "/p/news/leave/", "/p/news/work/"
FINISHED_CODE, SCREENED_OUT_CODE = "CDONE111", "COUT2222"


def create_study(project, finished_code=FINISHED_CODE):
    code_fields = {"finished_code": finished_code, "screened_out_code": SCREENED_OUT_CODE}
    return join_links.create_join_link(
        project, kind="prolific", name="Pilot", sentence_limit=2, **code_fields
    )


@pytest.fixture
def study(project_fixture):
    for number in range(6):
        add_sentence(project_fixture.project, f"Mira ran {number}")
    return create_study(project_fixture.project)


def build_entry_url(study, session="s1"):
    return f"/join/{study.secret}/?PROLIFIC_PID=5f3a&STUDY_ID=t{study.pk}&SESSION_ID={session}"


def enter_study(study, browser=None, **parameters):
    browser = browser or APIClient()
    assert browser.post(build_entry_url(study, **parameters)).url == WORK_PATH
    return browser


def process_assignments(browser, count, action="answer"):
    for _ in range(count):
        [assignment] = browser.post(f"{API}assignments/").json()["assignments"]
        response = browser.post(f"{API}assignments/{assignment['ticket']}/{action}/", {"spans": []})
    return response


def find_codes(response):
    return [
        code for code in (FINISHED_CODE, SCREENED_OUT_CODE, "CSECOND3") if code in response.text
    ]


def leave_study(browser):
    return find_codes(browser.post(LEAVE_PATH, follow=True))


def test_the_finished_code_is_issued_only_after_the_last_sentence(study):
    assert find_codes(APIClient().get(build_entry_url(study))) == []
    assert not StudySession.objects.exists()
    browser = enter_study(study)
    assert find_codes(process_assignments(browser, 1)) == leave_study(browser) == []
    for path in (build_entry_url(study), WORK_PATH, LEAVE_PATH, API):
        assert find_codes(browser.get(path, follow=True)) == []
    assert process_assignments(browser, 1).json()["waiting"] == "finished"
    assert (
        leave_study(browser) == find_codes(browser.get(build_entry_url(study))) == [FINISHED_CODE]
    )


def test_a_paused_worker_gets_the_screened_out_code_until_resumed(study):
    browser = enter_study(study)
    Member.objects.update(paused_at=timezone.now())
    assert leave_study(browser) == [SCREENED_OUT_CODE]
    Member.objects.update(paused_at=None)
    process_assignments(browser, 2)
    assert leave_study(browser) == [FINISHED_CODE]


def test_failing_the_test_screens_out_and_a_new_browser_cannot_retry(study):
    Project.objects.update(require_test=True)
    browser = enter_study(study)
    assert leave_study(browser) == []
    Member.objects.update(attempts_failed=9)
    assert (
        leave_study(browser)
        == find_codes(browser.get(WORK_PATH, follow=True))
        == [SCREENED_OUT_CODE]
    )
    assert APIClient().post(build_entry_url(study)).status_code == 409


def test_an_exhausted_queue_finishes_the_study_but_skipping_does_not(project_fixture):
    browser = enter_study(create_study(project_fixture.project))
    assert leave_study(browser) == []  # nothing is loaded yet
    add_sentence(project_fixture.project, "Mira")
    assert process_assignments(browser, 1, "skip").json()["waiting"] == "done"
    assert leave_study(browser) == []
    process_assignments(browser, 1)
    assert leave_study(browser) == [FINISHED_CODE]


@pytest.mark.parametrize("session", ["s1", "guessed"])
def test_the_same_id_in_another_browser_cannot_access_the_answers(study, session):
    process_assignments(enter_study(study), 2)
    other_browser = enter_study(study, session=session)
    assert other_browser.get(f"{API}answers/").json() == {"assignments": []}
    assert leave_study(other_browser) == []


def test_an_earlier_session_with_the_same_id_cannot_lock_out_the_participant(study):
    enter_study(study, session="guessed")
    Member.objects.update(paused_at=timezone.now())
    browser = enter_study(study)
    process_assignments(browser, 2)
    assert leave_study(browser) == [FINISHED_CODE]


def test_the_same_browser_resumes_after_the_link_is_disabled(study):
    browser = enter_study(study)
    process_assignments(browser, 1)
    join_links.update_join_link(study, enabled=False)
    process_assignments(enter_study(study, browser), 1)
    assert (leave_study(browser), StudySession.objects.count()) == ([FINISHED_CODE], 1)


def test_a_second_study_counts_its_answers_separately(project_fixture, study):
    browser = enter_study(study)
    process_assignments(browser, 2)
    second_study = create_study(project_fixture.project, "CSECOND3")
    process_assignments(enter_study(second_study, browser, session="s2"), 1)
    assert (leave_study(browser), find_codes(browser.get(build_entry_url(study)))) == (
        [],
        [FINISHED_CODE],
    )
    process_assignments(browser, 1)
    assert leave_study(browser) == ["CSECOND3"]
    [row] = (
        make_client(project_fixture.admin).get(f"{API}join-links/{second_study.pk}/visits/").json()
    )
    assert (row["prolific_id"], row["answered"], row["outcome"]) == ("5f3a", 2, "finished")
    assert Member.objects.get(name__startswith="5f3a").answer_count == 4


def test_no_sentence_counts_for_two_studies(project_fixture, study):
    browser = enter_study(study)
    process_assignments(browser, 1)
    process_assignments(enter_study(create_study(project_fixture.project, "CSECOND3"), browser), 2)
    assert find_codes(browser.get(build_entry_url(study))) == []


def test_a_prolific_account_has_no_other_permissions(project_fixture, study):
    browser = enter_study(study)
    invitation = auth_links.create_invitation(project_fixture.admin, role="manager")[1]
    other_project = Project.objects.create(
        name="other", language="en", scheme=project_fixture.project.scheme
    )
    open_link = join_links.create_join_link(other_project, kind="open")
    for path in ("/account/password/", "/api/tokens/", invitation, f"/join/{open_link.secret}/"):
        assert browser.post(path, {"name": "script"}).status_code == 403
    member_path = f"{API}members/{StudySession.objects.get().member_id}/"
    assert (
        make_client(project_fixture.admin).patch(member_path, {"role": "manager"}).status_code
        == 403
    )


@pytest.mark.parametrize("query", ["", "?PROLIFIC_PID={{%PROLIFIC_PID%}}", "?PROLIFIC_PID=%00"])
def test_a_url_without_valid_parameters_is_rejected(study, query):
    response = APIClient().post(f"/join/{study.secret}/{query}")
    assert (response.status_code, "no valid PROLIFIC_PID" in response.text) == (400, True)


def test_a_project_with_study_sessions_can_be_deleted(project_fixture, study):
    enter_study(study)
    projects.delete_project(project_fixture.project, confirmation="news")
    assert not StudySession.objects.exists()
