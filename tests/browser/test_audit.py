from playwright.sync_api import expect

from annotation.core.spans import Span
from annotation.workflow.second_pass.actions import correct_sentence
from tests.support.annotated_corpus import fetch_entities
from tests.support.training.audit_findings import add_audit_finding


def test_findings_are_fixed_kept_and_undone_by_keyboard_and_a_stale_one_is_rejected(
    project_fixture, open_page
):
    project_fixture.project.jobs.create(
        kind="audit", status="done", lease_expires_at=project_fixture.project.created_at
    )
    texts = ["In Oslo", "<b>Oslo</b>", "Oslo won"]
    fixed, kept, stale = (add_audit_finding(project_fixture, text).sentence for text in texts)
    page = open_page(project_fixture.manager, "/p/news/audit/", expected="409")
    rows = page.locator("#suspects > li")
    expect(rows.nth(1)).to_contain_text("<b>Oslo</b>")
    for key, index, status in [("f", 0, "fixed"), ("f", 1, "fixed"), ("z", 1, "open")]:
        page.keyboard.press(key)
        expect(rows.nth(index)).to_have_attribute("data-status", status)
    page.keyboard.press("k")
    expect(rows.nth(1).get_by_role("status")).to_have_text("Kept")
    assert (fetch_entities(fixed), fetch_entities(kept)) == ([("Oslo", "LOC")], [])

    correct_sentence(project_fixture.other_manager, stale.pk, stale.version, [Span(0, 4, "ORG")])
    rows.nth(2).get_by_role("button", name="Fix").click()
    expect(page.get_by_role("alert")).to_contain_text(f"Version conflict on sentence {stale.pk}:")
    page.keyboard.press("e")
    expect(page.locator(".sheet-text")).to_have_text(["Oslo won"])
    assert fetch_entities(stale) == [("Oslo", "ORG")]
