from random import Random

import msgspec
import pytest
from axe_playwright_python.sync_playwright import Axe
from msgspec.structs import replace
from playwright.sync_api import expect

from annotation.core.spans import Span, sort_spans
from annotation.core.translation_checks import (
    LINK_CONFIDENCE_THRESHOLD,
    AlignmentLink,
    run_translation_checks,
)
from annotation.workflow.first_pass import answers, assignments
from annotation.workflow.second_pass import batches
from tests.support.browser.first_pass import PHONE_OPTIONS, WORK_PATH, wait_for_answers
from tests.support.factories import add_sentence
from tests.support.translated import BANK, MIRA, MISSING_BANK_KEY, OSLO, TEXT, TRANSLATION_FIELDS

HINT_SELECTOR, HIGHLIGHT_SELECTOR = ".translation-hints li", ".translation-text .lit"


@pytest.fixture
def sentence(project_fixture):
    return add_sentence(project_fixture.project, TEXT, [MIRA], **TRANSLATION_FIELDS)


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def fetch_dismissed_hints(sentence):
    sentence.refresh_from_db()
    return sentence.dismissed


def test_one_key_adopts_a_missing_entity_or_labels_the_selection(
    project_fixture, sentence, open_page
):
    page = open_page(project_fixture.worker, WORK_PATH)
    expect(page.locator(HINT_SELECTOR)).to_have_count(2)
    results = Axe().run(page)
    assert results.violations_count == 0, results.generate_report()
    press_keys(page, "=")
    expect(page.locator(HIGHLIGHT_SELECTOR)).to_have_text("오슬로")
    press_keys(page, "=")
    expect(page.locator(".editor-status")).to_contain_text("Nothing is selected")
    press_keys(page, "ArrowLeft", "=")
    expect(page.locator(HINT_SELECTOR)).to_have_count(0)
    press_keys(page, "Enter")
    assert wait_for_answers(page, 1) == [[MIRA, OSLO, BANK]]


def test_a_dismissal_survives_a_reload_and_is_submitted_with_the_answer(
    project_fixture, sentence, open_page
):
    page = open_page(project_fixture.worker, WORK_PATH)
    expect(page.locator(HINT_SELECTOR)).to_have_count(2)
    press_keys(page, "-")
    page.get_by_role("button", name="Show dismissed hints").click()
    press_keys(page, "=", "-")
    page.reload()
    expect(page.locator(".translation-text")).to_be_visible()
    expect(page.locator(HINT_SELECTOR)).to_have_count(0)
    press_keys(page, "Enter")
    assert wait_for_answers(page, 1) == [[MIRA, OSLO]]
    assert fetch_dismissed_hints(sentence) == [MISSING_BANK_KEY]


def test_the_active_hint_is_in_the_viewport_under_a_long_sentence(project_fixture, open_page):
    add_sentence(
        project_fixture.project, TEXT + " and then some more" * 40, [MIRA], **TRANSLATION_FIELDS
    )
    page = open_page(project_fixture.worker, WORK_PATH)
    expect(page.locator(f"{HINT_SELECTOR}.next")).to_be_in_viewport(ratio=0.9)
    expect(page.locator(".translation-text")).not_to_be_in_viewport()


def test_hovering_over_a_span_highlights_its_counterpart(project_fixture, sentence, open_page):
    page = open_page(project_fixture.worker, WORK_PATH)
    page.locator(".editor-text .span").hover()
    expect(page.locator(HIGHLIGHT_SELECTOR)).to_have_text("미라")
    page.locator(".translation-text .span").nth(1).hover()
    expect(page.locator(HIGHLIGHT_SELECTOR)).to_have_text("오슬로")
    expect(page.locator(".editor-lit > *")).to_have_count(1)


def test_hints_follow_edits_by_touch_on_a_later_sentence(project_fixture, open_page):
    add_sentence(project_fixture.project, "Nobody came")
    add_sentence(
        project_fixture.project, TEXT, [MIRA, replace(OSLO, label="ORG")], **TRANSLATION_FIELDS
    )
    page = open_page(project_fixture.worker, WORK_PATH, **PHONE_OPTIONS)
    page.get_by_role("button", name="Submit").tap()
    page.locator(".translation-text .span").first.tap()
    expect(page.locator(".editor-status bdi")).to_have_text("Mira")
    page.locator(HINT_SELECTOR, has_text="labels differ").get_by_role("button", name="Adopt").tap()
    expect(page.locator(HINT_SELECTOR)).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    press_keys(page, "Enter")
    assert wait_for_answers(page, 2) == [[], [MIRA, OSLO]]


def test_a_manager_adopts_dismisses_and_restores_hints(project_fixture, sentence, open_page):
    answers.submit_answer(
        project_fixture.worker,
        assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments[0].token,
        [MIRA],
    )
    page = open_page(
        project_fixture.manager,
        f"/p/news/batches/{batches.create_batch(project_fixture.manager).number}/",
    )
    expect(page.locator(".sheet-risk")).to_contain_text('"오슬로" as LOC')
    press_keys(page, "=", "-")
    expect(page.locator(HINT_SELECTOR)).to_have_count(0)
    assert (fetch_dismissed_hints(sentence), sentence.spans) == ([MISSING_BANK_KEY], [MIRA, OSLO])
    page.get_by_role("button", name="Show dismissed hints").click()
    expect(page.locator(HINT_SELECTOR)).to_have_count(1)
    assert fetch_dismissed_hints(sentence) == []


def test_the_page_and_the_server_report_the_same_checks(project_fixture, open_page):
    random = Random(0)

    def generate_span():
        start, diff = random.randrange(20), random.choice([None] * 5 + ["ambiguous"])
        return Span(start, start + random.randint(1, 6), random.choice("AB"), diff)

    def generate_case():
        spans = []
        for span in (generate_span() for _ in range(random.randrange(6))):
            spans += [] if any(map(span.is_conflicting, spans)) else [span]
        links = [
            AlignmentLink(
                Span(offset, offset + 1, random.choice("AB")),
                random.choice([None, generate_span().offsets, generate_span().offsets]),
                random.choice([0, LINK_CONFIDENCE_THRESHOLD / 2, LINK_CONFIDENCE_THRESHOLD, 1]),
            )
            for offset in range(random.randrange(5))
        ]
        return sort_spans(spans), links

    cases = [generate_case() for _ in range(1000)]
    browser_results = open_page(project_fixture.worker, WORK_PATH).evaluate(
        """async ([cases, sure]) => {
            const { compareSpans } = await import("/static/js/editor/checks.js");
            return JSON.parse(cases).map(([spans, links]) =>
                compareSpans(spans, { links, sure }).checks.map(({ key }) => key).sort());
        }""",
        [msgspec.json.encode(cases).decode(), LINK_CONFIDENCE_THRESHOLD],
    )
    assert browser_results == [
        sorted(check.key for check in run_translation_checks(*case)) for case in cases
    ]
