"""Project navigation: section tabs, and page tabs for the current section."""

from functools import lru_cache
from typing import NamedTuple

from django import template
from django.urls import NoReverseMatch, reverse
from django.utils.encoding import escape_uri_path
from django.utils.translation import gettext_noop

from annotation.models import Member, Role
from annotation.workflow.first_pass import screening

register = template.Library()


class Page(NamedTuple):
    """A navigation entry and the minimum role that may open it."""

    text: str
    url_name: str
    role: Role = Role.WORKER


class Tab(NamedTuple):
    """A rendered navigation link."""

    text: str
    url: str
    is_current: bool


class Navigation(NamedTuple):
    """The two rows of navigation tabs."""

    sections: list[Tab]
    pages: list[Tab]  # Pages of the current section; empty if it has only one.


_FIRST_PASS = Page(gettext_noop("First pass"), "work")
_SCREENING = Page(gettext_noop("Screening"), "screening")
_RELATIONS = Page("Relations", "relations")
_GUIDELINES = Page(gettext_noop("Guidelines"), "guidelines")
_MY_WORK = Page(gettext_noop("My work"), "my-work")

_WORKER_SECTIONS = {page.text: [page] for page in (_FIRST_PASS, _SCREENING, _GUIDELINES, _MY_WORK)}
_MANAGER_SECTIONS = {
    "Overview": [Page("Overview", "project")],
    "First pass": [_FIRST_PASS, _SCREENING],
    "Second pass": [
        Page("Batches", "batches"),
        Page("DIFFs", "diffs"),
        _RELATIONS,
        Page("Consistency", "consistency"),
        Page("Audit", "audit"),
        Page("Search", "sentences"),
    ],
    "Crowd": [
        Page("Workers", "workers"),
        Page("Agreement", "agreement"),
        Page("Groups", "groups"),
        Page("Members", "members", Role.ADMIN),
        Page("Joining", "joining", Role.ADMIN),
    ],
    "Models": [Page("Models", "models")],
    "Data": [
        Page("Load", "load", Role.ADMIN),
        Page("Export", "export", Role.ADMIN),
        Page("Jobs", "jobs"),
        Page("Purification", "purification"),
    ],
    "Setup": [
        _GUIDELINES,
        Page("Edit guidelines", "edit-guidelines", Role.ADMIN),
        Page("Labels", "labels", Role.ADMIN),
        Page("Settings", "settings", Role.ADMIN),
    ],
}


@register.simple_tag
def navigation(member: Member, path: str) -> Navigation:
    """Build the tabs that the role of `member` may open.

    The current tab is the one whose URL is the longest prefix of `path`.
    """
    project_name, path = member.project.name, escape_uri_path(path)
    is_screening_page = path == _reverse_project_url("screening", project_name)
    has_screening = is_screening_page or screening.needs_screening(member.project)
    is_hidden = {_SCREENING: not has_screening, _RELATIONS: not member.project.scheme.relations}
    visible_sections = {
        section: {
            url: page.text
            for page in pages
            if not is_hidden.get(page)
            if member.has_role(page.role)
            and (url := _reverse_project_url(page.url_name, project_name))
        }
        for section, pages in (_MANAGER_SECTIONS if member.is_manager else _WORKER_SECTIONS).items()
    }
    ancestor_urls = [
        url for pages in visible_sections.values() for url in pages if path.startswith(url)
    ]
    current_url = max(ancestor_urls, key=len, default=None)
    # The overview URL is a prefix of every page URL.
    if current_url == _reverse_project_url("project", project_name) != path:
        current_url = None
    sibling_pages = next(
        (pages for pages in visible_sections.values() if current_url in pages and len(pages) > 1),
        {},
    )
    return Navigation(
        [
            Tab(text, next(iter(pages)), current_url in pages)
            for text, pages in visible_sections.items()
            if pages
        ],
        [Tab(text, url, url == current_url) for url, text in sibling_pages.items()],
    )


@lru_cache(maxsize=1024)
def _reverse_project_url(url_name: str, project_name: str) -> str | None:
    try:
        return reverse(url_name, kwargs={"project": project_name})
    except NoReverseMatch:
        return None
