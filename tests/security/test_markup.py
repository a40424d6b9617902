"""User input is escaped on every page, under a strict content security policy."""

import re
from collections import defaultdict
from html.parser import HTMLParser
from itertools import product
from urllib.parse import urlencode

import pytest
from django.test import Client
from django.urls import reverse

from tests.support import full_project
from tests.support.factories import make_client
from tests.support.routes import MIN_LEVEL_BY_ROUTE, ROUTES

pytestmark = pytest.mark.once

POLICY = {
    "default-src 'self'",
    "img-src 'self' data:",
    "style-src-attr 'unsafe-inline'",
    "base-uri 'none'",
    "object-src 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
}
_MARKUP_QUERY = "?" + urlencode(
    {"text": full_project.WORD, "next": full_project.WORD, "page": full_project.WORD}
)
QUERIES = {"rule": [_MARKUP_QUERY], "concordance": [_MARKUP_QUERY]}
QUERIES |= {name: ["", _MARKUP_QUERY] for name in ("sentences", "rulings", "sign-in", "workers")}
REDIRECT_ONLY_ROUTES = {"language", "leave"}
API_ONLY_FIELDS = {"document", "excuse"}  # tests/browser covers how scripts render these fields


class InjectionDetector(HTMLParser):
    """Collects injected elements, inline scripts, event handlers and script links."""

    def __init__(self, html):
        super().__init__()
        self.injected_tags = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        is_inline_script = (
            tag == "script"
            and "src" not in attributes
            and attributes.get("type") != "application/json"
        )
        has_handler = any(
            re.match("on|hx-on", name) or re.search("[\"'<]", name) for name in attributes
        )
        if (
            tag.startswith("x-")
            or is_inline_script
            or has_handler
            or "javascript:" in attributes.get("href", "")
        ):
            self.injected_tags.append(self.get_starttag_text())


def iter_page_urls(fixture):
    """Yield (route, URL) for each non-API page and each combination of its arguments."""
    for route, parameters in ROUTES.items():
        if route == "api:docs" or not route.startswith("api:"):
            for values in product(*(fixture.route_arguments[name] for name in parameters)):
                path = reverse(route, kwargs=dict(zip(parameters, values, strict=True)))
                yield from ((route, path + query) for query in QUERIES.get(route, [""]))


def parse_policy(response):
    return set(response["Content-Security-Policy"].split("; "))


def test_markup_is_escaped_on_every_page(project_fixture):
    fixture = full_project.build_full_project(project_fixture)
    rendered_fields = set()
    statuses = defaultdict(set)
    admin = make_client(project_fixture.admin)
    clients_by_level = {
        "worker": [make_client(project_fixture.worker), make_client(fixture.applicant)],
        "anyone": [Client()],
    }
    for route, path in iter_page_urls(fixture):
        for client in [admin, *clients_by_level.get(MIN_LEVEL_BY_ROUTE[route], [])]:
            response = client.get(path)
            assert parse_policy(response) == POLICY, path
            statuses[route].add(response.status_code)
            if response.streaming:
                assert response["Content-Disposition"].startswith("attachment"), path
            else:
                assert InjectionDetector(response.text).injected_tags == [], path
                rendered_fields.update(re.findall(r"(?:&lt;|\\u003C)x-(\w+)", response.text))
    assert {
        route for route, status_codes in statuses.items() if not status_codes & {200, 405}
    } == REDIRECT_ONLY_ROUTES
    assert full_project.INJECTED_FIELDS - rendered_fields == API_ONLY_FIELDS


def test_markup_in_a_project_name_is_rejected_and_escaped(project_fixture):
    client = make_client(full_project.build_full_project(project_fixture).project_fixture.admin)
    name = "<x-project>"
    fields = {"name": name, "language": "en", "scheme": "conll"}
    for response in client.get(f"/p/{name}/"), client.post("/projects/new/", fields, "multipart"):
        assert response.status_code in (400, 404)
        assert (
            "&lt;x-project" in response.text,
            InjectionDetector(response.text).injected_tags,
        ) == (True, [])


def test_the_policy_is_on_every_kind_of_response(project_fixture, monkeypatch):
    client = Client(enforce_csrf_checks=True, raise_request_exception=False)
    monkeypatch.setattr("annotation.workflow.accounts.auth_links.get_link", lambda secret: 1 / 0)
    paths = "/static/favicon.svg", "/api/docs/?script", "/api/projects/", "/projects", "/no/"
    responses = [*map(client.get, paths), client.post("/sign-in/"), client.get("/link/x/")]
    responses += [client.get("/", headers={"Host": "elsewhere.invalid"})]
    assert [response.status_code for response in responses] == [
        200,
        200,
        401,
        301,
        404,
        403,
        500,
        400,
    ]
    assert all(parse_policy(response) == POLICY for response in responses)
    assert all(response["X-Content-Type-Options"] == "nosniff" for response in responses)
