"""Browser tests of the worker's page: navigation and reliable submission of answers."""

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from annotation.core.records import Translation
from annotation.core.scheme import Label, Scheme
from annotation.core.spans import Span
from annotation.models import Answer, Assignment, State
from tests.support.browser.editor import (
    assert_editor_text,
    get_button,
    list_rendered_spans,
    press_keys,
)
from tests.support.browser.first_pass import PHONE_OPTIONS, WORK_PATH, wait_for_answers
from tests.support.factories import SCHEME, add_sentence, make_client

TEXTS = [f"Mira {verb}" for verb in ("ran", "sat", "left", "won", "sang", "slept", "read")]
LOC_SPANS = [Span(0, 4, "LOC")]
PER_SPANS = [Span(0, 4, "PER")]
OFFLINE_ERROR_PATTERN = "ERR_INTERNET_DISCONNECTED|ERR_FAILED"
ANSWER_URL_PATTERN = "**/answer/"


@pytest.fixture
def open_work_page(project_fixture, open_page):
    for text in TEXTS:
        add_sentence(project_fixture.project, text, LOC_SPANS)

    def open_work_page(**options):
        page = open_page(project_fixture.worker, WORK_PATH, **options)
        assert_editor_text(page, TEXTS[0])
        return page

    return open_work_page


def assert_message(page, message):
    expect(page.get_by_text(message)).to_be_visible()


def test_enter_accepts_each_sentence_until_none_is_left(open_work_page):
    page = open_work_page()
    for text in TEXTS:
        assert_editor_text(page, text)
        press_keys(page, "Enter")
    assert_message(page, "Nothing is left for you")
    assert wait_for_answers(page, 7) == [LOC_SPANS] * 7
    expect(page.locator("#answered")).to_have_text("Answered: 7")
    assert all(answer.seconds is not None for answer in Answer.objects.all())


def test_a_repeating_enter_key_submits_one_sentence(open_work_page):
    page = open_work_page()
    for _ in range(4):
        page.keyboard.down("Enter")
    wait_for_answers(page, 1)
    assert_editor_text(page, TEXTS[1])


def test_going_back_shows_the_change_and_a_correction_is_a_new_version(open_work_page):
    page = open_work_page()
    press_keys(page, "j p Enter j o b")
    assert_editor_text(page, TEXTS[0])
    assert list_rendered_spans(page) == [("Mira", "PER")]
    press_keys(page, "j x Enter")
    assert_editor_text(page, TEXTS[1])
    assert list_rendered_spans(page) == [("Mira", "ORG")]
    press_keys(page, "b Enter")  # unchanged, so nothing is sent
    assert wait_for_answers(page, 2) == [PER_SPANS, []]
    assert Answer.objects.get(current=True).spans == []


def test_going_back_works_after_a_reload(open_work_page):
    page = open_work_page()
    press_keys(page, "j p Enter Enter")
    wait_for_answers(page, 2)
    page.reload()
    assert_editor_text(page, TEXTS[2])
    for text in (TEXTS[1], TEXTS[0]):
        press_keys(page, "b")
        assert_editor_text(page, text)
    assert list_rendered_spans(page) == [("Mira", "PER")]
    get_button(page, "Cancel").click()
    assert_editor_text(page, TEXTS[2])


def test_unsent_edits_survive_a_reload(open_work_page):
    page = open_work_page()
    press_keys(page, "j p")
    page.reload()
    assert_editor_text(page, TEXTS[0])
    assert list_rendered_spans(page) == [("Mira", "PER")]


def test_offline_answers_are_queued_and_sent_in_order(open_work_page):
    page = open_work_page(expected=OFFLINE_ERROR_PATTERN)
    page.context.set_offline(True)
    for text in TEXTS[:4]:
        assert_editor_text(page, text)
        press_keys(page, "Enter")
    assert_message(page, "No more sentences on this device")
    expect(page.locator("#unsent")).to_have_text("Not saved yet, but kept on this device: 4")
    page.context.set_offline(False)
    assert_editor_text(page, TEXTS[4])
    wait_for_answers(page, 4)
    assert [answer.sentence.text for answer in Answer.objects.order_by("id")] == TEXTS[:4]
    expect(page.locator("#unsent")).to_be_hidden()


def test_a_failed_save_is_shown_and_retried(open_work_page):
    page = open_work_page(expected="503")
    page.route(ANSWER_URL_PATTERN, lambda route: route.fulfill(status=503))
    press_keys(page, "j p Enter")
    assert_message(page, "The server cannot be reached")
    page.unroute(ANSWER_URL_PATTERN)
    assert wait_for_answers(page, 1) == [PER_SPANS]
    expect(page.locator("#failure")).to_be_hidden()


def test_an_answer_whose_response_is_lost_is_stored_once(open_work_page):
    page = open_work_page(expected=OFFLINE_ERROR_PATTERN)

    def drop_response(route):
        route.fetch()
        route.abort()

    page.route(ANSWER_URL_PATTERN, drop_response, times=1)
    press_keys(page, "Enter")
    assert_message(page, "Not saved yet")
    wait_for_answers(page, 1)


def test_unsent_answers_survive_a_reload(open_work_page):
    page = open_work_page(expected=OFFLINE_ERROR_PATTERN)
    page.route(ANSWER_URL_PATTERN, lambda route: route.abort())
    press_keys(page, "j p Enter")
    page.reload()
    assert_editor_text(page, TEXTS[1])
    assert_message(page, "Not saved yet")
    page.unroute(ANSWER_URL_PATTERN)
    assert wait_for_answers(page, 1) == [PER_SPANS]


def test_a_rejected_answer_is_shown_again_with_the_error(project_fixture, open_work_page):
    page = open_work_page(expected="400")
    project_fixture.project.scheme = Scheme(SCHEME.labels[1:])
    project_fixture.project.save()
    press_keys(page, "j p Enter")
    assert_message(page, "It comes back after this sentence")
    press_keys(page, "Enter")
    assert_editor_text(page, TEXTS[0])
    assert_message(page, "has a label that is not in the scheme")
    assert list_rendered_spans(page) == [("Mira", "PER")]
    press_keys(page, "j o Enter")
    assert wait_for_answers(page, 2) == [LOC_SPANS, [Span(0, 4, "ORG")]]
    assert_editor_text(page, TEXTS[2])


def test_answers_stay_queued_while_the_worker_is_signed_out(
    project_fixture, open_work_page, live_server
):
    page = open_work_page(expected="40[13]")
    Session.objects.all().delete()
    press_keys(page, "j p Enter")
    assert_message(page, "You have been signed out")
    session = make_client(project_fixture.worker).cookies["sessionid"].value
    page.context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])
    page.get_by_role("link", name="Sign in to go on").click()
    assert_editor_text(page, TEXTS[1])
    assert wait_for_answers(page, 1) == [PER_SPANS]


def test_two_tabs_stay_synchronized(open_work_page):
    first = open_work_page()
    second = first.context.new_page()
    second.goto(WORK_PATH)
    assert_editor_text(second, TEXTS[0])
    press_keys(first, "j p Enter")
    assert_editor_text(second, TEXTS[1])
    press_keys(second, "Enter")
    assert_editor_text(first, TEXTS[2])
    assert wait_for_answers(first, 2) == [PER_SPANS, LOC_SPANS]


def test_a_skipped_sentence_can_be_seen_again(project_fixture, open_page):
    add_sentence(project_fixture.project, TEXTS[0])
    page = open_page(project_fixture.worker, WORK_PATH)
    press_keys(page, "s")
    assert_message(page, "Nothing is left for you")
    get_button(page, "See the skipped sentences again").click()
    assert_editor_text(page, TEXTS[0])
    expect(page.locator(".editor-text")).to_be_visible()


def test_the_page_waits_for_pretagging(project_fixture, open_page):
    add_sentence(project_fixture.project, "Later", state=State.NEW)
    page = open_page(project_fixture.worker, WORK_PATH)
    assert_message(page, "Sentences are being pre-tagged")
    add_sentence(project_fixture.project, TEXTS[0])
    expect(page.locator(".editor-text")).to_have_text(TEXTS[0], timeout=15_000)


def test_a_managers_comment_is_displayed_with_the_sentence(open_work_page):
    page = open_work_page()
    Assignment.objects.filter(sentence__text=TEXTS[0]).update(comment="Mira is <b>a person</b>")
    page.reload()
    assert_message(page, "Mira is <b>a person</b>")
    press_keys(page, "Enter")
    expect(page.locator("#sent-back")).to_be_hidden()


def test_the_translation_and_adjacent_sentences_are_displayed(project_fixture, open_page):
    translation = Translation(language="ko", text="미라는 달렸다")
    add_sentence(project_fixture.project, TEXTS[0], document="d", translation=translation)
    add_sentence(project_fixture.project, TEXTS[1], document="d")
    page = open_page(project_fixture.worker, WORK_PATH)
    expect(page.get_by_text("미라는 달렸다")).to_have_attribute("lang", "ko")
    press_keys(page, "u")
    expect(page.locator("#after p")).to_have_text(TEXTS[1])
    press_keys(page, "Enter")
    expect(page.locator("#before p")).to_have_text(TEXTS[0])
    expect(page.locator("#after")).to_be_hidden()
    expect(page.locator("#translation")).to_be_hidden()


def test_help_describes_the_labels(open_work_page):
    page = open_work_page(**PHONE_OPTIONS)
    expect(page.locator("#guide")).to_be_hidden()
    get_button(page, "Help").tap()
    assert_message(page, "An organization")
    press_keys(page, "h")
    expect(page.locator("#guide")).to_be_hidden()


def test_the_submit_button_stays_in_the_viewport_on_a_phone(project_fixture, open_page):
    project_fixture.project.scheme = Scheme(
        tuple(Label(f"LONG_LABEL_{index}") for index in range(24))
    )
    project_fixture.project.save()
    add_sentence(project_fixture.project, "Mira ran and ran. " * 80 + "End")
    page = open_page(project_fixture.worker, WORK_PATH, **PHONE_OPTIONS)
    expect(get_button(page, "Submit")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_every_script_is_preloaded_and_they_are_small(open_work_page):
    page = open_work_page()
    script_sizes = page.evaluate(
        """() => Object.fromEntries(performance.getEntriesByType("resource")
            .filter(entry => entry.name.endsWith(".js"))
            .map(entry => [entry.name, entry.decodedBodySize]))"""
    )
    script_tags = page.locator("script[src], link[rel=modulepreload]")
    assert set(script_sizes) == set(
        script_tags.evaluate_all("tags => tags.map(tag => tag.src ?? tag.href)")
    )
    assert 0 < sum(script_sizes.values()) < 60_000


@pytest.mark.parametrize("color_scheme", ["light", "dark"])
def test_the_page_is_accessible(open_work_page, color_scheme):
    page = open_work_page(color_scheme=color_scheme)
    for keys in ("j", "d"):
        press_keys(page, keys)
        results = Axe().run(page)
        assert results.violations_count == 0, results.generate_report()
