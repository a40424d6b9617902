import pytest

from annotation.templatetags.navigation import navigation


def list_tab_texts(tabs):
    return [tab.text for tab in tabs]


def test_each_role_is_offered_only_its_own_pages(project_fixture):
    worker = navigation(project_fixture.worker, "/p/news/work/")
    assert list_tab_texts(worker.sections) == ["First pass", "Guidelines", "My work"]
    assert "Members" not in list_tab_texts(
        navigation(project_fixture.manager, "/p/news/workers/").pages
    )
    assert "Members" in list_tab_texts(navigation(project_fixture.admin, "/p/news/workers/").pages)


@pytest.mark.parametrize(
    ("path", "expected_tabs"),
    [
        ("", ["Overview"]),
        ("work/", ["First pass"]),
        ("workers/7/", ["Crowd", "Workers"]),
        ("labels/PER/", ["Setup", "Labels"]),
        ("my-work/", []),
    ],
)
def test_the_nearest_page_and_its_section_are_current(project_fixture, path, expected_tabs):
    project_fixture.project.name = "뉴스"
    result = navigation(project_fixture.admin, f"/p/뉴스/{path}")
    assert (
        list_tab_texts(tab for tab in result.sections + result.pages if tab.is_current)
        == expected_tabs
    )
