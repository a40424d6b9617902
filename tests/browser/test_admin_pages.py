import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from annotation.models import Job, State, User
from annotation.workflow.accounts import auth_links
from annotation.workflow.jobs import lifecycle
from tests.support.factories import add_sentence, make_span
from tests.support.jobs import make_load_job

PAGE_PATHS = [
    "/projects/",
    "/projects/new/",
    "/account/tokens/",
    "/account/password/",
    "/sign-in/",
] + [
    f"/p/news/{page}"
    for page in ("", "load/", "export/", "labels/", "labels/PER/", "members/", "settings/", "jobs/")
]


@pytest.mark.parametrize(("width", "color_scheme"), [(1280, "light"), (390, "dark")])
def test_pages_fit_the_screen_and_pass_axe(project_fixture, open_page, width, color_scheme):
    add_sentence(
        project_fixture.project, "Mira", [make_span("Mira", "Mira", "PER")], State.ANSWERED
    )
    lifecycle.finish_job(
        lifecycle.create_job(project_fixture.project, Job.Kind.PRETAG),
        Job.Status.FAILED,
        "No such model.",
    )
    lifecycle.create_job(project_fixture.project, Job.Kind.LOAD)
    auth_links.create_invitation(project_fixture.admin, role="worker")
    superuser = User.objects.create_superuser("root")
    page = open_page(superuser, viewport={"width": width, "height": 800}, color_scheme=color_scheme)
    csv_content = "id,text,start,end,label\n1,Mira saw Hamlet,9,15,PLAY\n2,,,,\n"
    draft_job = make_load_job(project_fixture.project, csv_content, draft=True)
    for path in [*PAGE_PATHS, f"/p/news/load/{draft_job.pk}/"]:
        page.goto(path)
        violations = Axe().run(page).response["violations"]
        assert [
            violation["id"]
            for violation in violations
            if violation["impact"] in ("serious", "critical")
        ] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path


def test_job_progress_and_completion_update_without_a_manual_reload(project_fixture, open_page):
    job = lifecycle.create_job(project_fixture.project, Job.Kind.LOAD)
    page = open_page(project_fixture.admin, "/p/news/")
    Job.objects.update(status="running", phase="Storing", done_count=3, total_count=4)
    expect(page.get_by_role("progressbar")).to_have_attribute("value", "75")
    add_sentence(project_fixture.project, "One", state=State.NEW)
    lifecycle.finish_job(job, Job.Status.DONE, "Loaded 1 sentence.")
    expect(page.get_by_text("Loaded 1 sentence.")).to_be_visible()
    expect(page.get_by_role("button", name="Pre-tag")).to_be_visible()


def test_the_api_reference_works_under_the_content_security_policy(project_fixture, open_page):
    page = open_page(project_fixture.admin, "/api/docs/")
    page.locator("#operations-projects-projects_list").click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"news"')
