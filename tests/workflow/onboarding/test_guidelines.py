import pytest
from django.template.loader import render_to_string

from annotation.core.text.markdown import render_markdown
from annotation.models import Member
from annotation.workflow.onboarding import guidelines, steps
from tests.support.factories import make_client
from tests.support.forms import submit_form
from tests.support.onboarding import GUIDELINES_TEXT, configure_test_onboarding

API, EDIT_PATH = "/api/projects/news/guidelines/", "/p/news/guidelines/edit/"


@pytest.mark.parametrize(
    ("markdown", "forbidden_text"),
    [
        ("<script>alert(1)</script>", "<script"),
        ("![a cat](https://example.org/cat.png)", "example.org"),
        ("[a](javascript:alert(1))", "<a"),
        ("[a](JaVa&#83;cript:alert(1))", "<a"),
        ("[a](data:image/png;base64,AAAA)", "<a"),
        ("```tagged\n<PER>&lt;img src=x&gt;</PER>\n```", "<img"),
    ],
)
def test_markdown_cannot_run_scripts_or_load_resources(markdown, forbidden_text):
    assert forbidden_text not in render_markdown(markdown)


def test_web_links_and_tables_are_kept():
    html = render_markdown("[a](https://example.org/a:b)\n\n| b |\n|---|\n| c |")
    assert '<a href="https://example.org/a:b" rel="noreferrer">' in html
    assert "<td>c</td>" in html


def test_an_invalid_example_is_rejected_with_its_line_and_the_input_is_kept(project_fixture):
    text = "Keep me\r\n\r\n```tagged\r\nFine.\r\n<GPE>Busan</GPE>\r\n```"
    page = submit_form(project_fixture.admin, EDIT_PATH, action="save", text=text, based_on=0)
    assert page.status_code == 400
    assert "Line 5: &lt;GPE&gt; is not one of the labels." in page.text
    assert "Keep me" in page.text
    assert not project_fixture.project.guidelines.exists()


def test_a_preview_saves_nothing(project_fixture):
    page = submit_form(project_fixture.admin, EDIT_PATH, action="preview", text="*New*", based_on=0)
    assert "<em>New</em>" in page.text
    assert (
        "<em>"
        in make_client(project_fixture.admin)
        .post(f"{API}preview/", {"text": "*New*"})
        .json()["html"]
    )
    assert not project_fixture.project.guidelines.exists()


def test_each_save_is_a_version_that_shows_its_changes(project_fixture):
    configure_test_onboarding(project_fixture)
    body = {
        "text": GUIDELINES_TEXT.replace("Tag names.", "Tag places."),
        "based_on": 1,
        "note": "Places",
    }
    for _ in range(2):  # a retry adds no version
        assert make_client(project_fixture.admin).put(API, body).json()["version"] == 2
    worker = make_client(project_fixture.worker)
    version_notes = [
        (version["author"], version["note"]) for version in worker.get(f"{API}versions/").json()
    ]
    assert version_notes == [("admin", "Places"), ("admin", "")]
    assert worker.get(f"{API}versions/1/").json()["text"] == GUIDELINES_TEXT
    page = worker.get("/p/news/guidelines/2/").text
    assert "Tag names.</del>" in page
    assert "Tag places.</ins>" in page
    assert worker.get(f"/p/news/guidelines/{10**30}/").status_code == 404


def test_a_save_from_a_stale_version_is_rejected_and_shows_the_changes(project_fixture):
    configure_test_onboarding(project_fixture)
    guidelines.save_guidelines(project_fixture.admin, text="Theirs", based_on=1)
    assert (
        make_client(project_fixture.admin).put(API, {"text": "Mine", "based_on": 1}).status_code
        == 409
    )
    page = submit_form(project_fixture.admin, EDIT_PATH, action="save", text="Mine", based_on=1)
    assert guidelines.find_current_guidelines(project_fixture.project).text == "Theirs"
    assert "Theirs</ins>" in page.text
    assert "Mine</textarea>" in page.text
    assert 'name="based_on" value="2"' in page.text


def test_a_worker_is_notified_of_a_new_version_and_may_still_work(project_fixture):
    def is_notified():
        member = Member.objects.get(pk=project_fixture.worker.pk)
        assert steps.find_next_step(member) is None
        context = {"member": member, "project": member.project}
        return "have changed" in render_to_string("onboarding/guidelines_notice.html", context)

    configure_test_onboarding(project_fixture, "guidelines")
    assert steps.find_next_step(project_fixture.worker) == "guidelines"
    guidelines.mark_guidelines_read(project_fixture.worker, 1)
    assert not is_notified()
    guidelines.save_guidelines(project_fixture.admin, text="Newer", based_on=1, note="Shorter now")
    assert is_notified()
    assert "Shorter now" in make_client(project_fixture.worker).get("/p/news/guidelines/").text
    for version in (2, 1):
        make_client(project_fixture.worker).post(f"{API}versions/{version}/read/")
    assert not is_notified()
