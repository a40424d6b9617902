from playwright.sync_api import expect

from annotation.core.spans import Span
from annotation.workflow.second_pass.actions import correct_sentence
from tests.support.annotated_corpus import (
    add_approved_sentence,
    add_diff_sentence,
    fetch_entities,
    run_consistency_check,
)


def test_a_ruling_is_saved_without_one_occurrence_then_applied_to_it_and_undone(
    project_fixture, open_page
):
    first = add_diff_sentence(project_fixture, "Gulls won", comment="A team?")
    second = add_diff_sentence(project_fixture, "Go Gulls")
    page = open_page(project_fixture.manager, "/p/news/diffs/")
    expect(page.locator("main")).to_contain_text("worker: “A team?”")
    page.get_by_role("link", name="Rule on them").click()
    page.get_by_role("checkbox", name="Go Gulls").uncheck()
    page.get_by_label("Ruling", exact=True).select_option("ORG")
    page.get_by_role("button", name="Save the ruling (1 ticked)").click()
    expect(page.get_by_role("status")).to_contain_text("changed 1 case")
    assert (fetch_entities(first), fetch_entities(second)) == (
        [("Gulls", "ORG")],
        [("Gulls", "nickname")],
    )

    page.get_by_role("button", name="Apply to this case").click()
    expect(page.get_by_role("heading", name="No DIFF is open")).to_be_visible()
    page.get_by_role("link", name="Rulings").click()
    page.get_by_role("button", name="Undo 2 changes").click()
    expect(page.get_by_role("status")).to_contain_text("put back 2 cases")
    assert fetch_entities(first) == fetch_entities(second) == [("Gulls", "nickname")]


def test_a_bulk_edit_applies_to_a_group_and_reports_a_concurrently_changed_sentence(
    project_fixture, open_page
):
    add_approved_sentence(project_fixture, "Oslo", ("Oslo", "LOC"))
    untagged = add_approved_sentence(project_fixture, "In Oslo")
    changed = add_approved_sentence(project_fixture, "Oslo won")
    run_consistency_check(project_fixture.project)
    page = open_page(project_fixture.manager, "/p/news/consistency/")
    page.get_by_role("link", name="Oslo").click()
    page.get_by_role("checkbox", name="not tagged").check()
    page.get_by_label("Make the ticked ones").select_option("LOC")
    correct_sentence(
        project_fixture.other_manager, changed.pk, changed.version, [Span(0, 4, "ORG")]
    )
    page.get_by_role("button", name="Apply (2 ticked)").click()
    expect(page.get_by_role("status").last).to_contain_text(f"changed meanwhile: {changed.pk}.")
    assert (fetch_entities(untagged), fetch_entities(changed)) == (
        [("Oslo", "LOC")],
        [("Oslo", "ORG")],
    )
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("status")).to_contain_text("Put back 1 case")
    assert fetch_entities(untagged) == []


def test_typing_in_the_search_field_triggers_no_shortcuts(project_fixture, open_page):
    add_approved_sentence(project_fixture, "The bush in Oslo")
    add_approved_sentence(project_fixture, "Mira left")
    page = open_page(project_fixture.manager, "/p/news/sentences/")
    page.get_by_label("Text", exact=True).press_sequentially("BUSH in")
    page.keyboard.press("Enter")
    expect(page.locator(".sheet-text")).to_have_text(["The bush in Oslo"])
