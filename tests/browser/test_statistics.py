import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from annotation.workflow.second_pass.actions import send_back_sentences
from tests.support.crowd_answers import (
    BANK,
    BERGEN,
    MIRA,
    TEXT,
    add_gold_answer,
    approve_sentence,
    fetch_version_map,
)
from tests.support.factories import add_answered_sentence


@pytest.mark.parametrize(("width", "color_scheme"), [(1280, "light"), (390, "dark")])
def test_pages_fit_the_screen_and_pass_axe(project_fixture, open_page, width, color_scheme):
    approve_sentence(
        project_fixture,
        add_answered_sentence(project_fixture, TEXT, [MIRA], [MIRA, BANK]),
        [MIRA, BERGEN],
    )
    send_back_sentences(
        project_fixture.manager,
        fetch_version_map(add_answered_sentence(project_fixture, TEXT, [])),
        "Tag the names.",
    )
    add_gold_answer(project_fixture.worker, [MIRA], [MIRA, BANK], False)
    page = open_page(
        project_fixture.admin, viewport={"width": width, "height": 800}, color_scheme=color_scheme
    )
    worker_page = open_page(
        project_fixture.worker, viewport={"width": width, "height": 800}, color_scheme=color_scheme
    )
    visits = [
        (page, path) for path in ("workers", f"workers/{project_fixture.worker.pk}", "agreement")
    ]
    for tab, path in [*visits, (worker_page, "my-work")]:
        assert tab.goto(f"/p/news/{path}/").ok
        violations = Axe().run(tab).response["violations"]
        assert [
            violation["id"]
            for violation in violations
            if violation["impact"] in ("serious", "critical")
        ] == []
        assert tab.evaluate("document.documentElement.scrollWidth") <= width, path
    assert worker_page.locator(".masthead").bounding_box()["height"] < 60  # one row


def test_a_manager_finds_a_worker_and_pauses_them(project_fixture, open_page):
    page = open_page(project_fixture.manager, "/p/news/")
    page.get_by_role("link", name="Crowd", exact=True).click()
    page.get_by_role("link", name="other_worker").click()
    page.get_by_text("Pause…").click()
    page.get_by_role("button", name="Pause this worker").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("other_worker can work again.")).to_be_visible()
