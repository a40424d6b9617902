"""Browser tests of the Prolific redirects and the status messages on the worker's page."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from annotation.models import Project
from annotation.workflow.accounts import groups, join_links
from annotation.workflow.corpus import rulings
from annotation.workflow.first_pass import suspension
from tests.support.browser.editor import assert_editor_text, press_keys
from tests.support.browser.first_pass import WORK_PATH
from tests.support.factories import add_sentence

TEXTS = [f"Mira left Oslo {adverb}" for adverb in ("today", "early", "late")]


@pytest.fixture(autouse=True)
def sentences(project_fixture):
    for text in TEXTS:
        add_sentence(project_fixture.project, text)


@pytest.fixture
def mock_prolific_url(project_fixture, settings, live_server):
    """Serve a mock of Prolific on a separate loopback origin, and yield its URL."""
    settings.PUBLIC_URL = live_server.url
    completion_codes = {"finished_code": "CDONE111", "screened_out_code": "COUT2222"}
    study = join_links.create_join_link(
        project_fixture.project, kind="prolific", name="Pilot", sentence_limit=2, **completion_codes
    )
    join_url = join_links.build_join_url(study)
    for name, value in {"PROLIFIC_PID": "5f3a", "STUDY_ID": "61bc", "SESSION_ID": "77de"}.items():
        join_url = join_url.replace(f"{{{{%{name}%}}}}", value)

    class StudyPageHandler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<a href="{join_url}">Open the study</a>'.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), StudyPageHandler) as server:
        Thread(target=server.serve_forever).start()
        url = f"http://127.0.0.1:{server.server_port}"
        settings.PROLIFIC_RETURN_URL = f"{url}/complete"
        yield url
        server.shutdown()


def assert_message(page, message):
    expect(page.get_by_text(message).filter(visible=True)).to_be_visible()


def start_study(open_page, mock_prolific_url):
    page = open_page(None, mock_prolific_url)
    page.get_by_text("Open the study").click()
    page.get_by_role("button", name="Begin").click()
    assert_editor_text(page, TEXTS[0])
    return page


def return_to_prolific(page):
    assert "CDONE111" not in page.content()
    page.get_by_role("button", name="Get your completion code").click()
    page.get_by_text("Return to Prolific").click()


def test_a_participant_arrives_resumes_finishes_and_returns(open_page, mock_prolific_url):
    page = start_study(open_page, mock_prolific_url)
    press_keys(page, "Enter")
    assert_message(page, "1 of 2")
    page.goto(mock_prolific_url)
    page.get_by_text("Open the study").click()
    assert_editor_text(page, TEXTS[1])
    press_keys(page, "Enter")
    assert_message(page, "You have finished")
    return_to_prolific(page)
    expect(page).to_have_url(f"{mock_prolific_url}/complete?cc=CDONE111")


def test_a_participant_who_is_paused_returns_screened_out(
    project_fixture, open_page, mock_prolific_url
):
    page = start_study(open_page, mock_prolific_url)
    suspension.pause_worker(project_fixture.project.members.get(name="5f3a"))
    press_keys(page, "Enter")
    expect(page.get_by_role("heading", name="Your work is paused")).to_be_visible()
    return_to_prolific(page)
    expect(page).to_have_url(f"{mock_prolific_url}/complete?cc=COUT2222")


def test_enabling_an_onboarding_step_redirects_the_worker_to_it(project_fixture, open_page):
    page = open_page(project_fixture.worker, WORK_PATH)
    assert_editor_text(page, TEXTS[0])
    Project.objects.update(require_guidelines=True)
    press_keys(page, "Enter")
    expect(page).to_have_url("/p/news/guidelines/")


def test_the_page_shows_a_message_when_the_group_quota_is_reached(project_fixture, open_page):
    groups.create_groups(project_fixture.project, quota=1)
    groups.distribute_workers(project_fixture.project)
    page = open_page(project_fixture.worker, WORK_PATH)
    assert_editor_text(page, TEXTS[0])
    press_keys(page, "Enter")
    assert_message(page, "Your group has reached its quota")


def test_rulings_are_displayed_in_the_selected_language(project_fixture, open_page):
    rulings.upsert_ruling(
        project_fixture.manager, text="Oslo", decision="label", label="LOC", note="<b>The city</b>"
    )
    rulings.upsert_ruling(
        project_fixture.manager, text="left", decision="no_entity", label=None, note=""
    )
    page = open_page(project_fixture.worker, WORK_PATH)
    page.locator("summary", has_text="Language").click()
    page.get_by_text("한국어").click()
    expect(page.locator("#rulings li", has_text="Oslo")).to_have_text("Oslo LOC <b>The city</b>")
    expect(page.locator("#rulings li", has_text="left")).to_have_text("left 개체명 아님")


@pytest.mark.parametrize("path", ["joining", "groups"])
def test_the_admin_pages_are_accessible(project_fixture, open_page, mock_prolific_url, path):
    groups.create_groups(project_fixture.project, number=2, quota=100)
    results = Axe().run(open_page(project_fixture.admin, f"/p/news/{path}/"))
    assert results.violations_count == 0, results.generate_report()
