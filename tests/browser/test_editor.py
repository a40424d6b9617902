"""Browser tests of the span editor on the worker's page."""

import itertools
import random

import pytest
from playwright.sync_api import expect

from annotation.core.scheme import Label, Scheme
from annotation.core.spans import DIFF_REASONS, Span
from tests.support.browser.editor import (
    assert_editor_text,
    click_text,
    drag_mouse,
    drag_touch,
    get_button,
    get_handle_position,
    get_text_box,
    get_text_center,
    list_rendered_spans,
    press_keys,
    tap_text,
)
from tests.support.browser.first_pass import PHONE_OPTIONS, WORK_PATH, wait_for_answers
from tests.support.factories import add_sentence, make_span

TEXT = "Mira Kim left Oslo Bank today"


@pytest.fixture
def open_editor(project_fixture, open_page):
    def open_editor(text, *suggestions, language="en", **options):
        project_fixture.project.language = language
        project_fixture.project.save()
        add_sentence(project_fixture.project, text, suggestions)
        page = open_page(project_fixture.worker, WORK_PATH, **options)
        assert_editor_text(page, text)
        return page

    return open_editor


def submit_spans(page):
    press_keys(page, "Enter")
    [spans] = wait_for_answers(page, 1)
    return spans


@pytest.mark.parametrize(
    ("text", "language", "name", "offsets"),
    [
        ("🚲 Mira left", "en", "Mira", (2, 6)),
        ("𠮷田去首尔", "zh", "首尔", (3, 5)),
        ("👨‍👩‍👧 🇳🇴 Mira left", "en", "Mira", (9, 13)),
    ],
)
def test_offsets_count_code_points(open_editor, text, language, name, offsets):
    page = open_editor(text, language=language)
    drag_mouse(page, get_text_center(page, name[0]), get_text_center(page, name[-1]))
    press_keys(page, "p")
    assert list_rendered_spans(page) == [(name, "PER")]
    assert submit_spans(page) == [Span(*offsets, "PER")]


def test_right_to_left_text_keeps_its_order(open_editor):
    page = open_editor("زار سامي Oslo", language="ar")
    before = [round(get_text_center(page, word)[0]) for word in ("زار", "سامي", "Oslo")]
    assert before == sorted(before, reverse=True)
    press_keys(page, "ArrowLeft ArrowLeft p")
    after = [round(get_text_center(page, word)[0]) for word in ("زار", "سامي", "Oslo")]
    assert after == pytest.approx(before, abs=1)
    click_text(page, "Oslo")
    press_keys(page, "l")
    assert submit_spans(page) == [Span(4, 8, "PER"), Span(9, 13, "LOC")]


def test_nested_spans_show_the_text_once(open_editor):
    page = open_editor("Oslo Bank shut", Span(0, 9, "ORG"), Span(0, 4, "LOC"))
    assert page.locator(".editor-text").inner_text() == "Oslo Bank shut"
    click_text(page, "shut")
    press_keys(page, "p")
    assert submit_spans(page) == [Span(0, 9, "ORG"), Span(0, 4, "LOC"), Span(10, 14, "PER")]


@pytest.mark.parametrize("mode", ["", "c"])
def test_whitespace_is_trimmed_from_a_selection(open_editor, mode):
    page = open_editor("Mira   ran")
    press_keys(page, mode)
    x, y = get_text_center(page, "   ")
    drag_mouse(page, get_text_center(page, "M"), (x - 2, y))
    press_keys(page, "p")
    assert list_rendered_spans(page) == [("Mira", "PER")]
    assert submit_spans(page) == [Span(0, 4, "PER")]


def test_shortcuts_work_under_a_korean_input_method_but_not_in_a_comment(open_editor):
    page = open_editor(TEXT)
    keyboard = page.context.new_cdp_session(page)

    def type_jamo(key, code):
        for event_type in ("keyDown", "keyUp"):
            keyboard.send("Input.dispatchKeyEvent", {"type": event_type, "key": key, "code": code})

    click_text(page, "Mira")
    type_jamo("ㅔ", "KeyP")
    assert list_rendered_spans(page) == [("Mira", "PER")]
    press_keys(page, "d Tab")
    type_jamo("ㅣ", "KeyL")
    page.keyboard.type("lox 1s")
    press_keys(page, "Enter")
    assert submit_spans(page) == [Span(0, 4, "PER", diff="ambiguous", comment="lox 1s")]


def test_drawing_over_a_span_replaces_or_nests(open_editor):
    page = open_editor(TEXT, make_span(TEXT, "Oslo Bank", "ORG"))
    for first_word, last_word, keys, expected in [
        ("Bank", "today", "l", [("Bank today", "LOC")]),
        ("Oslo", "Bank", "l", [("Oslo Bank", "LOC")]),
        ("left", "Bank", "l", [("left Oslo Bank", "LOC"), ("Oslo Bank", "ORG")]),
        ("left", "Bank", "o", [("left Oslo Bank", "ORG")]),
        ("left", "Bank", "Shift+O", [("left Oslo Bank", "ORG"), ("Oslo Bank", "ORG")]),
    ]:
        drag_mouse(page, get_text_center(page, first_word), get_text_center(page, last_word))
        press_keys(page, keys)
        assert list_rendered_spans(page) == expected
        press_keys(page, "z")


def test_all_edits_work_by_mouse(open_editor):
    page = open_editor(TEXT, make_span(TEXT, "Mira", "LOC"), make_span(TEXT, "today", "ORG"))
    click_text(page, "Mira")
    get_button(page, "PER").click()
    drag_mouse(
        page,
        get_handle_position(page, "end"),
        (get_text_center(page, "Kim")[0], get_handle_position(page, "end")[1]),
    )
    page.locator(".editor-tags").get_by_text("ORG").click()
    get_button(page, "Delete").click()
    drag_mouse(page, get_text_center(page, "Bank"), get_text_center(page, "Oslo"))
    get_button(page, "ORG").click()
    click_text(page, "Oslo")  # a click inside the selected span selects the word
    get_button(page, "LOC").click()
    get_button(page, "Submit").click()
    assert wait_for_answers(page, 1) == [
        [Span(0, 8, "PER"), Span(14, 23, "ORG"), Span(14, 18, "LOC")]
    ]


def test_all_edits_work_by_keyboard(open_editor):
    page = open_editor(TEXT, make_span(TEXT, "Kim", "LOC"), make_span(TEXT, "today", "ORG"))
    press_keys(page, "j p [")
    assert list_rendered_spans(page) == [("Mira Kim", "PER"), ("today", "ORG")]
    press_keys(page, "Shift+ArrowRight")
    assert list_rendered_spans(page)[0] == ("Mira Kim left", "PER")
    press_keys(page, "Shift+ArrowLeft j x ArrowLeft Shift+ArrowLeft o ArrowLeft l")
    assert submit_spans(page) == [Span(0, 8, "PER"), Span(14, 23, "ORG"), Span(14, 18, "LOC")]


def test_all_edits_work_by_touch(open_editor):
    page = open_editor(
        TEXT, make_span(TEXT, "Mira", "LOC"), make_span(TEXT, "today", "ORG"), **PHONE_OPTIONS
    )
    tap_text(page, "Mira")
    get_button(page, "PER").tap()
    drag_touch(
        page,
        get_handle_position(page, "end"),
        (get_text_center(page, "Kim")[0], get_handle_position(page, "end")[1]),
    )
    tap_text(page, "today")
    get_button(page, "Delete").tap()
    drag_touch(page, get_text_center(page, "left"), get_text_center(page, "Bank"))
    get_button(page, "ORG").tap()
    get_button(page, "Start later").tap()
    get_button(page, "Submit").tap()
    assert wait_for_answers(page, 1) == [[Span(0, 8, "PER"), Span(14, 23, "ORG")]]


def test_a_swipe_up_scrolls_and_selects_nothing(open_editor):
    page = open_editor("Mira ran and ran. " * 40 + "End", **PHONE_OPTIONS)
    drag_touch(page, (200, 400), (200, 150))
    expect(page.locator("#stage")).not_to_have_js_property("scrollTop", 0)
    expect(page.locator(".editor-bands > *")).to_have_count(0)


def test_tapping_the_next_character_adds_it_to_the_selection(open_editor):
    page = open_editor("我去北京大学开会", language="zh", **PHONE_OPTIONS)
    for character in "京大学北":
        tap_text(page, character)
    get_button(page, "ORG").tap()
    assert list_rendered_spans(page) == [("北京大学", "ORG")]


def test_a_korean_particle_is_excluded_from_the_selection(open_editor):
    page = open_editor("영희는 부산에서 산다.", language="ko")
    click_text(page, "부")
    press_keys(page, "l")
    assert list_rendered_spans(page) == [("부산", "LOC")]
    expect(page.locator(".editor-text")).to_have_attribute("lang", "ko")


def test_single_characters_are_whole_graphemes(open_editor):
    page = open_editor("🇳🇴Oslos")
    press_keys(page, "c ArrowRight l ArrowRight" + " Shift+ArrowRight" * 3 + " o")
    assert submit_spans(page) == [Span(0, 2, "LOC"), Span(2, 6, "ORG")]


def test_undo_and_redo(open_editor):
    page = open_editor(TEXT, make_span(TEXT, "Mira", "LOC"))
    press_keys(page, "j p x z")
    assert list_rendered_spans(page) == [("Mira", "PER")]
    press_keys(page, "Control+z z")
    assert list_rendered_spans(page) == [("Mira", "LOC")]
    press_keys(page, "Shift+Z o Shift+Z")
    assert list_rendered_spans(page) == [("Mira", "ORG")]


def test_tagging_every_occurrence_skips_longer_words_and_spans(open_editor):
    text = "Oslo, not Osloite or Oslo Bank, is Oslo"
    page = open_editor(text, make_span(text, "Oslo Bank", "ORG"))
    press_keys(page, "ArrowRight l a")
    expect(page.locator(".editor-status")).to_have_text("Other occurrences tagged: 1")
    assert submit_spans(page) == [Span(0, 4, "LOC"), Span(21, 30, "ORG"), Span(35, 39, "LOC")]


def test_a_diff_has_a_reason_and_a_label_resolves_it(open_editor):
    page = open_editor(TEXT)
    press_keys(page, "ArrowRight d")
    reasons = page.get_by_role("radio").evaluate_all("radios => radios.map(radio => radio.value)")
    assert tuple(reasons) == DIFF_REASONS
    press_keys(page, "Escape")
    assert list_rendered_spans(page) == []
    press_keys(page, "d 1 Enter ArrowRight d 2 Enter")
    assert list_rendered_spans(page) == [("Mira", "DIFF"), ("Kim", "DIFF")]
    press_keys(page, "p")
    assert submit_spans(page) == [Span(0, 4, None, diff="nickname"), Span(5, 8, "PER")]


def test_a_label_without_a_key_is_reached_by_tab(project_fixture, open_editor):
    project_fixture.project.scheme = Scheme((Label("<b>ODD</b>"), Label("NUM", key="1")))
    page = open_editor("<i>Mira</i> 7")
    press_keys(page, "ArrowLeft Numpad1 ArrowRight Escape ArrowRight Tab Enter")
    assert submit_spans(page) == [Span(0, 1, "<b>ODD</b>"), Span(12, 13, "NUM")]


def test_labels_never_overlap_or_move_the_text(open_editor):
    text = "中韩日美英法德俄" * 6
    page = open_editor(
        text,
        *(Span(offset, offset + 1, "LOC") for offset in range(0, 8)),
        language="zh",
        **PHONE_OPTIONS,
    )
    before = get_text_box(page, text)
    press_keys(page, "j x j o")
    assert get_text_box(page, text) == pytest.approx(before, abs=1)
    tags = [tag.bounding_box() for tag in page.locator(".editor-tags .tag").all()]
    assert len(tags) == 7
    assert all(a["x"] + a["width"] <= b["x"] for a, b in itertools.pairwise(tags))


def test_a_very_long_text_can_be_tagged_to_its_end(open_editor):
    text = "Mira left the bank. " * 999 + "She is now in Oslo"
    page = open_editor(text, *(Span(offset, offset + 4, "PER") for offset in range(0, 19_980, 20)))
    press_keys(page, "ArrowLeft Escape")
    click_text(page, "now")
    press_keys(page, "ArrowRight ArrowRight l")
    expect(get_button(page, "Submit")).to_be_in_viewport()
    spans = submit_spans(page)
    assert (len(spans), spans[-1]) == (1000, make_span(text, "Oslo", "LOC"))


@pytest.mark.parametrize("seed", range(2))
def test_stored_spans_match_rendered_spans_after_random_keys(open_editor, seed):
    text = "🇳🇴 Mira  Kim's 𠮷田 left Oslo, Oslo Bank\nand 👨‍👩‍👧 Mira زار سامي"
    page = open_editor(text)
    navigation_keys = "ArrowLeft ArrowRight ArrowDown Shift+ArrowLeft Shift+ArrowRight [ ] j k c"
    keys = f"{navigation_keys} {navigation_keys} p l o Shift+P a x z Shift+Z".split()
    press_keys(page, " ".join(random.Random(seed).choices(keys, k=300)))
    rendered_spans = list_rendered_spans(page)
    assert len(rendered_spans) >= 2
    assert [
        (text[submitted_span.start : submitted_span.end], submitted_span.label)
        for submitted_span in submit_spans(page)
    ] == rendered_spans


def test_another_page_can_mount_an_editor_adopt_a_span_and_keep_a_diff(open_editor):
    page = open_editor(TEXT)
    page.evaluate(
        """async () => {
          const { Editor } = await import("/static/js/editor/editor.js");
          const main = document.querySelector("main");
          const onChange = (spans) => (window.changed = spans);
          window.mounted = new Editor(main.appendChild(document.createElement("section")), {
            labels: [{ name: "PER" }], canKeep: true, onChange,
          });
          document.getElementById("work").remove();
          const spans = [{ start: 0, end: 4, label: "PER" }];
          mounted.load({ text: "Mira Kim", tokens: [[0, 4], [5, 8]], spans });
          mounted.add({ start: 2, end: 8, label: "PER" });
        }"""
    )
    assert list_rendered_spans(page) == [("ra Kim", "PER")]
    get_button(page, "DIFF").click()
    page.get_by_role("checkbox").check()
    get_button(page, "Flag").click()
    unflagged_span = {"start": 2, "end": 8, "label": "PER"}
    assert page.evaluate("changed") == [{**unflagged_span, "diff": "ambiguous", "kept": True}]
    get_button(page, "DIFF").click()
    get_button(page, "Remove the flag").click()
    assert page.evaluate("changed") == [unflagged_span]
    page.evaluate("mounted.destroy()")
    expect(page.locator("main section > *")).to_have_count(0)
