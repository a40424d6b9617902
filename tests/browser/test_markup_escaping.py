"""Markup is escaped on script-rendered pages. `open_page` fails on a CSP violation."""

from playwright.sync_api import expect

from tests.support import full_project

# The observer starts before page load, so it also detects an element that is soon replaced.
OBSERVER_SCRIPT = """
new MutationObserver(() => {
  const made = document.querySelector(SELECTOR);
  if (made) console.error(`markup became <${made.localName}> on ${location.pathname}`);
}).observe(document, { childList: true, subtree: true });
"""
# Maps each path to markup that appears only after the page's script has rendered.
ADMIN_PAGES = {
    "batches/1/": "x-sentence",
    "batches/2/": "x-remark",
    "sentences/": "x-translation",
    "audit/": "x-sentence",
    "screening/": "x-translation",
    "guidelines/": "x-exercise",
    "guidelines/edit/": "x-user",
}
WORKER_PAGES = {"practice/": "x-exercise", "work/": "x-comment"}
APPLICANT_PAGES = {"test/": "x-exercise"}


def test_markup_is_escaped_on_script_rendered_pages(project_fixture, open_page):
    applicant = full_project.build_full_project(project_fixture).applicant
    selector = ", ".join(f"x-{field_name}" for field_name in full_project.INJECTED_FIELDS)
    for member, pages in (
        (project_fixture.admin, ADMIN_PAGES),
        (project_fixture.worker, WORKER_PAGES),
        (applicant, APPLICANT_PAGES),
    ):
        page = open_page(member)
        page.add_init_script(OBSERVER_SCRIPT.replace("SELECTOR", repr(selector)))
        for path, tag_name in pages.items():
            page.goto(f"/p/news/{path}")
            expect(page.locator("body")).to_contain_text(f"<{tag_name}>")
            open_lazy_content(page, path)


def open_lazy_content(page, path):
    """Open the parts of the page that are rendered on demand."""
    if path == "practice/":
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text("<x-why>")
    if path == "sentences/":
        for button in page.locator("[data-action=history]").all():
            button.dispatch_event("click")
        expect(page.locator("main")).to_contain_text("<x-excuse>")
    if path in ("work/", "batches/2/"):
        page.locator("mark").last.click()
        page.keyboard.press("d")
