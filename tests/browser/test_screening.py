from playwright.sync_api import expect

from annotation.models import State
from tests.support.factories import add_sentence

PAGE_PATH = "/p/news/screening/"


def add_uncertain_sentences(project_fixture, count):
    for index in range(count):
        add_sentence(project_fixture.project, f"<b>Line</b> {index}", state=State.SCREENING)


def list_screening_decisions(project_fixture):
    return list(project_fixture.project.sentences.order_by("pk").values_list("screened", flat=True))


def test_one_key_screens_a_sentence_and_undo_crosses_screens(project_fixture, open_page):
    add_uncertain_sentences(project_fixture, 7)
    page = open_page(project_fixture.worker, PAGE_PATH)
    current = page.locator("#screen [aria-current] .sentence")
    expect(current).to_have_text("<b>Line</b> 0")
    page.keyboard.type("ynnnnn")
    expect(current).to_have_text("<b>Line</b> 6")
    page.keyboard.press("z")
    expect(current).to_have_text("<b>Line</b> 5")
    page.keyboard.type("yn")
    expect(page.get_by_text("Nothing is left for you")).to_be_visible()
    assert list_screening_decisions(project_fixture) == [
        "entity",
        *["empty"] * 4,
        "entity",
        "empty",
    ]


def test_the_screening_tab_hides_no_other_tab_on_a_phone(project_fixture, open_page):
    add_uncertain_sentences(project_fixture, 1)
    page = open_page(project_fixture.worker, PAGE_PATH, viewport={"width": 390, "height": 700})
    expect(page.locator(".tabs a")).to_have_count(4)
    expect(page.get_by_role("link", name="My work")).to_be_in_viewport(ratio=0.9)


def test_a_tap_is_queued_while_offline(project_fixture, open_page):
    add_uncertain_sentences(project_fixture, 1)
    phone_options = {"has_touch": True, "viewport": {"width": 390, "height": 700}}
    page = open_page(
        project_fixture.worker, PAGE_PATH, expected="ERR_INTERNET_DISCONNECTED", **phone_options
    )
    no_button = page.get_by_role("button", name="No", exact=True)
    expect(no_button).to_be_visible()
    page.context.set_offline(True)
    no_button.tap()
    expect(page.locator("#offline")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("Nothing is left for you")).to_be_visible()
    assert list_screening_decisions(project_fixture) == ["empty"]
