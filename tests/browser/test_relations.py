"""Relations in the editor: by keyboard, mouse and touch, in both passes."""

from itertools import combinations

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.db import transaction
from msgspec.structs import replace
from playwright.sync_api import expect

from annotation.core.relations import OffsetRelation
from annotation.core.scheme import RelationType
from annotation.models import Answer, Project
from annotation.workflow.pretagging.relations import start_relation_pass
from annotation.workflow.second_pass import batches
from tests.support.browser.editor import (
    assert_editor_text,
    click_text,
    drag_mouse,
    get_button,
    get_text_center,
    list_rendered_relations,
    list_rendered_spans,
    press_keys,
    tap_text,
)
from tests.support.browser.first_pass import PHONE_OPTIONS, WORK_PATH, wait_for_answers
from tests.support.factories import SCHEME
from tests.support.jobs import make_tagged_record, parse_jsonl, run_export, run_load, to_jsonl

RELATION_TYPES = (
    RelationType("works_for", "Is employed by", heads=("PER",), tails=("ORG",)),
    RelationType("창립", "Founded", heads=("PER",), tails=("ORG",)),
    RelationType("based_in", "Has its seat in", heads=("ORG",), tails=("LOC",)),
    RelationType("near", "Stands close to"),
)
MIRA, KIA, SEOUL = (0, 4), (12, 15), (26, 31)
TEXT = "Mira joined Kia Motors in Seoul"


def build_record(*relations, text=TEXT, spans=(("Mira", "PER"), ("Kia", "ORG"), ("Seoul", "LOC"))):
    relation_records = [
        dict(zip(("head", "tail", "label"), relation, strict=True)) for relation in relations
    ]
    return {**make_tagged_record(text, *spans), "relations": relation_records}


@pytest.fixture
def project(project_fixture):
    project_fixture.project.scheme = replace(SCHEME, relations=RELATION_TYPES)
    project_fixture.project.save()
    return project_fixture.project


@pytest.fixture
def open_work_page(project_fixture, project, open_page):
    def open_work_page(record, load_as="suggested", **options):
        run_load(project, to_jsonl(record), load_as=load_as)
        if load_as == "approved":
            with transaction.atomic():
                start_relation_pass(project, list(project.sentences.all()), project_fixture.admin)
        page = open_page(project_fixture.worker, WORK_PATH, **options)
        assert_editor_text(page, record["text"])
        return page

    return open_work_page


def submit_relations(page):
    get_button(page, "Submit").click()
    wait_for_answers(page, 1)
    return list(Answer.objects.get().relations)


def export_approved_records(project):
    files = run_export(project, format="jsonl", split="none")[1]
    return parse_jsonl(next(text for name, text in files.items() if name.endswith(".jsonl")))


def get_option_labels(page):
    return page.get_by_role("option").locator("b")


def test_relations_are_edited_by_keyboard_alone(open_work_page):
    page = open_work_page(build_record())
    press_keys(page, "j . j Enter")
    expect(get_option_labels(page)).to_have_text(["works_for", "창립", "near", "DIFF"])
    assert not Axe().run(page).violations_count
    page.keyboard.type("employ")
    press_keys(page, "Enter")
    assert list_rendered_relations(page) == ["Mira works_for → Kia"]

    # From Seoul to Kia; based_in is valid only in the reverse direction.
    press_keys(page, "k . k .")
    expect(page.get_by_role("option").nth(1)).to_contain_text("Reversed: Kia → Seoul")
    press_keys(page, "2")
    assert list_rendered_relations(page) == ["Mira works_for → Kia", "Kia based_in → Seoul"]
    press_keys(page, "r")
    expect(page.locator(".relation-list li").last).to_contain_text(
        "Seoul based_in → KiaNot allowed"
    )
    press_keys(page, "r x")
    assert list_rendered_relations(page) == ["Mira works_for → Kia"]
    press_keys(page, "z , d 3 Enter")
    page.reload()
    assert_editor_text(page, TEXT)
    assert submit_relations(page) == [
        OffsetRelation(MIRA, KIA, "works_for", "only implied"),
        OffsetRelation(KIA, SEOUL, "based_in"),
    ]


def test_type_search_supports_ime_composition_and_ignores_its_enter_key(open_work_page):
    page = open_work_page(build_record((0, 1, "near")))
    press_keys(page, ", .")
    keyboard = page.context.new_cdp_session(page)
    keyboard.send("Input.imeSetComposition", {"text": "차", "selectionStart": 1, "selectionEnd": 1})
    expect(get_option_labels(page)).to_have_text(["창립", "DIFF"])
    keyboard.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "code": "Enter"})
    assert list_rendered_relations(page) == ["Mira near → Kia"]
    keyboard.send("Input.insertText", {"text": "창"})
    press_keys(page, "Enter")
    assert list_rendered_relations(page) == ["Mira 창립 → Kia"]


def test_relations_are_edited_by_mouse_and_restored_when_a_span_deletion_is_undone(open_work_page):
    page = open_work_page(build_record())
    tag_box = page.locator(".editor-tags .tag").first.bounding_box()
    drag_mouse(page, (tag_box["x"] + 8, tag_box["y"] + 8), get_text_center(page, "Kia"))
    page.get_by_role("option", name="works_for").click()
    click_text(page, "Kia")
    get_button(page, "Relate").click()
    click_text(page, "Seoul")
    page.get_by_role("option", name="near").click()
    page.locator("span.arc", has_text="works_for").click()
    get_button(page, "Retype").click()
    page.get_by_role("option", name="창립").click()
    expected_relations = ["Mira 창립 → Kia", "Kia near → Seoul"]
    assert list_rendered_relations(page) == expected_relations

    click_text(page, "Kia")
    get_button(page, "Delete").click()
    expect(page.locator(".arc")).to_have_count(0)
    get_button(page, "Undo").click()
    assert list_rendered_relations(page) == expected_relations
    get_button(page, "LOC").click()
    expect(page.locator("span.arc.misfit")).to_have_text(["창립"])
    assert submit_relations(page) == [
        OffsetRelation(MIRA, KIA, "창립"),
        OffsetRelation(KIA, SEOUL, "near"),
    ]
    get_button(page, "Back").click()
    assert_editor_text(page, TEXT)
    assert list_rendered_relations(page) == expected_relations


def test_the_relation_pass_by_touch_cannot_change_an_entity(open_work_page):
    page = open_work_page(
        {**build_record(), "relations": None}, load_as="approved", **PHONE_OPTIONS
    )
    expect(page.get_by_text("These entities are approved")).to_be_visible()
    before = list_rendered_spans(page)
    press_keys(page, "j x l d Shift+ArrowRight Escape")
    assert list_rendered_spans(page) == before
    tap_text(page, "Seoul")
    tap_text(page, "Mira")
    page.get_by_role("option", name="near").tap()
    get_button(page, "Reverse").tap()
    assert submit_relations(page) == [OffsetRelation(MIRA, SEOUL, "near")]


def test_labels_overlap_neither_each_other_nor_the_text_at_any_width(open_work_page):
    text = "韩魏赵卫楚共击秦，取寿陵。秦出兵，五国兵罢，其后诸侯莫敢西向，天下归于咸阳宫"
    spans = [(name, "ORG") for name in "韩魏赵卫秦"] + [("咸阳宫", "LOC"), ("咸阳", "LOC")]
    pairs = [(0, 1), (1, 0), (1, 2), (2, 3), (0, 4), (3, 5), (4, 6), (6, 5)]
    page = open_work_page(
        build_record(*((*pair, "near") for pair in pairs), text=text, spans=spans)
    )
    boxes_script = """() => {
      const walker = document.createTreeWalker(document.querySelector(".editor-text"), 4);
      const labels = [...document.querySelectorAll("span.arc, .editor-tags .tag")];
      const [range, text] = [new Range(), []];
      while (walker.nextNode()) {
        range.selectNode(walker.currentNode);
        text.push(...range.getClientRects());
      }
      return [labels.map((label) => label.getBoundingClientRect()), text];
    }"""

    def has_overlap(a, b):
        axes = ("left", "right"), ("top", "bottom")
        return all(
            min(a[end_edge], b[end_edge]) - max(a[start_edge], b[start_edge]) > 1
            for start_edge, end_edge in axes
        )

    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 740})
        for _ in range(3):
            page.evaluate("new Promise(requestAnimationFrame)")
        labels, lines = page.evaluate(boxes_script)
        assert len(labels) == len(pairs) + len(spans)
        assert all(0 <= label["left"] < label["right"] <= width for label in labels)
        assert not any(has_overlap(a, b) for a, b in combinations(labels, 2))
        assert not any(has_overlap(label, line) for label in labels for line in lines)


def test_a_suggested_relation_survives_a_resize_up_to_the_approved_export(
    project_fixture, project, open_work_page, open_page
):
    """Cover row 21 of the fault cases, and the second pass."""
    page = open_work_page(build_record((0, 1, "works_for"), (1, 2, "based_in"), (0, 2, "near")))
    press_keys(page, "j j Shift+ArrowRight , , x k . k . 3 Enter")
    assert list_rendered_relations(page) == [
        "Mira works_for → Kia Motors",
        "Kia Motors based_in → Seoul",
        "Seoul DIFF → Kia Motors",
    ]
    submit_relations(page)

    page = open_page(
        project_fixture.manager,
        f"/p/news/batches/{batches.create_batch(project_fixture.manager).number}/",
    )
    expect(page.locator(".sheet-flags")).to_contain_text("DIFF")
    get_button(page, "Use: Mira near → Seoul").click()
    get_button(page, "Choose a type: Seoul DIFF → Kia Motors").click()
    page.get_by_role("option", name="near").click()
    get_button(page, "Context and history").click()
    expect(page.locator(".sheet-history span.arc", has_text="DIFF").first).to_be_visible()
    get_button(page, "Approve").click()
    expect(page.locator(".sheet-flags")).to_contain_text("Approved")
    page.goto("/p/news/sentences/")
    expect(page.locator(".sheet-diagram span.arc")).to_have_count(4)
    page.locator("span.arc", has_text="based_in").click()
    expect(page.locator(".sheet-editor span.arc.selected")).to_have_text("based_in")

    [exported] = export_approved_records(project)
    reloaded_project = Project.objects.create(name="again", language="en", scheme=project.scheme)
    run_load(reloaded_project, to_jsonl(exported), load_as="approved")
    assert [
        reloaded_record["relations"]
        for reloaded_record in export_approved_records(reloaded_project)
    ] == [exported["relations"]]
    names = [TEXT[span["start"] : span["end"]] for span in exported["spans"]]
    assert {
        (names[relation["head"]], relation["label"], names[relation["tail"]])
        for relation in exported["relations"]
    } == {
        ("Mira", "works_for", "Kia Motors"),
        ("Mira", "near", "Seoul"),
        ("Kia Motors", "based_in", "Seoul"),
        ("Seoul", "near", "Kia Motors"),
    }
