"""Browser tests of onboarding, from the guidelines to the first assignment."""

from playwright.sync_api import expect

from tests.support.browser.editor import (
    assert_editor_text,
    click_text,
    get_button,
    list_rendered_spans,
    press_keys,
)
from tests.support.factories import add_sentence
from tests.support.onboarding import configure_test_onboarding


def tag_word(page, word, key):
    click_text(page, word)
    press_keys(page, key)


def test_a_worker_reads_and_practises(project_fixture, open_page):
    configure_test_onboarding(project_fixture, "guidelines", "practice")
    add_sentence(project_fixture.project, "Real work")
    page = open_page(project_fixture.worker, "/p/news/start/")
    expect(page.locator(".examples mark")).to_have_text(["Mira", "Gulls"])
    get_button(page, "I have read the guidelines").click()
    for word, key in [("Mira", "p"), ("Oslo", "o"), ("today", "l")]:
        tag_word(page, word, key)
    press_keys(page, "Enter")
    expect(page.locator("#mistakes li")).to_have_text(
        [
            "Wrong boundary Mira should be Mira Berg.",
            "Wrong label Oslo should be Oslo.",
            "Missing You did not tag Acme.",
            "Not an entity today should not be tagged.",
        ]
    )
    expect(page.locator("#right mark")).to_have_text(["Mira Berg", "Oslo", "Acme"])
    expect(page.locator("#why")).to_have_text("All names.")
    press_keys(page, "Enter")
    assert_editor_text(page, "It rained.")
    press_keys(page, "Enter")
    expect(page.get_by_text("That is right.")).to_be_visible()
    press_keys(page, "Enter")
    assert_editor_text(page, "Real work")


def test_the_test_survives_a_reload_and_a_lost_connection(project_fixture, open_page):
    def submit_answer():
        person, _, location = page.locator(".editor-text").inner_text().rstrip(".").split()
        tag_word(page, person, "p")
        tag_word(page, location, "l")
        press_keys(page, "Enter")

    configure_test_onboarding(project_fixture, "test")
    page = open_page(project_fixture.worker, "/p/news/start/", expected="ERR_INTERNET_DISCONNECTED")
    get_button(page, "Start the test").click()
    expect(page.locator("#position")).to_have_text("Sentence 1 of 2")
    page.context.set_offline(True)
    submit_answer()
    expect(page.get_by_role("alert")).to_contain_text("could not be reached")
    page.context.set_offline(False)
    press_keys(page, "Enter")
    expect(page.locator("#position")).to_have_text("Sentence 2 of 2")
    page.reload()
    get_button(page, "Back").click()
    expect(page.locator("#position")).to_have_text("Sentence 1 of 2")
    assert [label for _, label in list_rendered_spans(page)] == ["PER", "LOC"]
    press_keys(page, "Enter")
    expect(page.locator("#position")).to_have_text("Sentence 2 of 2")
    submit_answer()
    get_button(page, "Hand in").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("You passed")
