"""End-to-end browser test from `spanmill up` to CoNLL export, with Celery and a real BERT."""

from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from annotation import schemes
from annotation.core.text import inline_markup
from tests.support.browser.editor import drag_mouse, get_button, get_character_center
from tests.support.services.http_session import PASSWORD

SENTENCES = [
    "Angela Merkel visited Paris on Monday.",
    "The ferry to Helsinki leaves at noon.",
    "She now works for Siemens in Munich.",
]
MODEL_READY_TIMEOUT_MS = 600_000  # includes the first download and conversion of the model


def sign_up(browser, link, name, button_name):
    page = browser.new_context().new_page()
    page.goto(link)
    page.locator("[name=username]").fill(name)
    for field in page.locator("[type=password]").all():
        field.fill(PASSWORD)
    page.get_by_role("button", name=button_name).click()
    return page


def create_invitation_link(admin_page, role):
    admin_page.get_by_role("link", name="Crowd", exact=True).click()
    admin_page.get_by_role("link", name="Members", exact=True).click()
    admin_page.locator("form.stack [name=role]").select_option(role)
    admin_page.get_by_role("button", name="Make a link").click()
    return admin_page.locator("#secret").inner_text()


def press_keys(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def complete_onboarding(page):
    """Read the guidelines, submit empty practice answers, and pass the qualification test."""
    scheme = schemes.load_builtin_scheme("conll")
    material = schemes.load_onboarding_material(scheme, "en")
    expected_spans = dict(
        inline_markup.parse_inline_markup(sample.tagged_text) for sample in material.test
    )
    label_keys = {label.name: label.key for label in scheme.labels}
    get_button(page, "I have read the guidelines").click()
    for _ in material.practice:
        get_button(page, "Check").click()
        get_button(page, "Continue").click()
    get_button(page, "Start the test").click()
    for number in range(1, 11):
        expect(page.locator("#position")).to_have_text(f"Sentence {number} of 10")
        text = page.locator(".editor-text").text_content()
        for span in expected_spans[text]:
            start_point, end_point = (
                get_character_center(page, offset) for offset in (span.start, span.end - 1)
            )
            drag_mouse(page, start_point, end_point)
            press_keys(page, label_keys[span.label], "Escape")
        press_keys(page, "Enter")
    get_button(page, "Hand in").click()
    page.get_by_role("link", name="Start working").click()


@pytest.mark.model
def test_raw_text_becomes_a_conll_dataset(spanmill, browser):
    spanmill.start_server()
    admin = sign_up(browser, spanmill.links[0], "admin", "Create the account")
    admin.goto(f"{spanmill.url}/projects/new/")
    admin.locator("[name=name]").fill("news")
    admin.locator("[name=language]").fill("en")
    admin.locator("[value=conll]").check()
    admin.get_by_role("button", name="Create the project").click()
    admin.get_by_role("link", name="Data", exact=True).click()
    upload = {"name": "news.txt", "mimeType": "text/plain", "buffer": "\n".join(SENTENCES).encode()}
    admin.get_by_label("Files", exact=True).set_input_files(upload)
    admin.get_by_role("button", name="Preview").click()
    expect(admin.get_by_text(SENTENCES[0])).to_be_visible()
    admin.get_by_role("button", name="Load and pre-tag").click()
    expect(admin.get_by_text("Made 3 sentences ready")).to_be_visible(
        timeout=MODEL_READY_TIMEOUT_MS
    )

    worker = sign_up(browser, create_invitation_link(admin, "worker"), "worker", "Join")
    complete_onboarding(worker)
    spans = worker.locator(".editor-text .span")
    expect(spans).to_have_text(["Angela Merkel", "Paris"])
    press_keys(worker, "Enter")
    expect(spans).to_have_text(["Helsinki"])
    press_keys(worker, "j")
    # A deliberate labelling error.
    worker.locator(".editor-labels").get_by_role("button", name="ORG").click()
    press_keys(worker, "Enter")
    expect(spans).to_have_text(["Siemens", "Munich"])
    press_keys(worker, "j", "d", "Enter", "Enter")
    expect(worker.get_by_text("Nothing is left for you")).to_be_visible()

    manager = sign_up(browser, create_invitation_link(admin, "manager"), "manager", "Join")
    manager.get_by_role("link", name="Start the second pass").click()
    manager.get_by_role("button", name="Start the next batch").click()
    manager.get_by_role("button", name="Use: Helsinki").click()
    manager.get_by_role("button", name="Keep as DIFF").click()
    for confirm_button in manager.get_by_role("button", name="I have read these").all():
        confirm_button.dispatch_event("click")
    expect(manager.locator("#standing")).to_have_text("Every sentence has been checked.")
    manager.get_by_role("button", name="Approve the batch").click()
    expect(manager.get_by_role("heading", level=1)).to_contain_text("Approved")

    admin.get_by_role("link", name="Data", exact=True).click()
    admin.get_by_role("link", name="Export", exact=True).click()
    admin.get_by_role("button", name="Export").click()
    with admin.expect_download() as download:
        admin.get_by_role("link", name="Download").first.click()
    with ZipFile(download.value.path()) as export:
        files = {name.rpartition("/")[2]: export.read(name).decode() for name in export.namelist()}
    assert set(files) == {
        "README.md",
        "seen.csv",
        "diffs.csv",
        "train.txt",
        "valid.txt",
        "test.txt",
    }
    assert "DIFF" in files.pop("README.md")
    assert "Siemens" in files.pop("diffs.csv")
    assert files.pop("seen.csv").count(",yes") == 2
    tagged_tokens = [line.split() for line in "".join(files.values()).splitlines() if "-" in line]
    assert tagged_tokens == [
        ["Angela", "B-PER"],
        ["Merkel", "I-PER"],
        ["Paris", "B-LOC"],
        ["Helsinki", "B-LOC"],
    ]
