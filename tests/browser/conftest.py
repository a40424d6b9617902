"""Chromium fixtures for a live server. Every test in this directory is marked `browser`.

def test_something(project_fixture, open_page):
    page = open_page(project_fixture.worker, "/p/news/work/")
"""

import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.conf import settings
from django.db import connections
from playwright.sync_api import sync_playwright

from tests.support.factories import make_client
from tests.support.services.programs import CHROMIUM_ARGUMENTS, find_chromium

LOOPBACK_HOSTS = {"localhost", "127.0.0.1", "::1"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if Path(__file__).parent in item.path.parents:
            item.add_marker(pytest.mark.browser)


@pytest.fixture(scope="session")
def browser(django_db_setup):
    # Playwright leaves an event loop running in this thread. Django then treats the tests as async
    # code and gives them new database connections.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        connections.close_all()
        with sync_playwright() as playwright:
            yield playwright.chromium.launch(
                executable_path=find_chromium(), args=CHROMIUM_ARGUMENTS
            )
            connections.close_all()


@pytest.fixture
def open_page(browser, live_server, transactional_db):
    """Return a function that opens `path` in a new browser context, signed in as `actor`.

    `actor` is a member, a user, or None (signed out). The test fails on a request to another host,
    and on a script error, a CSP violation or a failed request whose message does not match the
    pattern `expected`. Other options, such as `viewport`, `has_touch` and `color_scheme`, are
    passed to Playwright's `new_context`.
    """
    contexts, errors = [], []

    def open_page(actor, path=None, expected=None, **options):
        def record_error(message):
            if not (expected and re.search(expected, message)):
                errors.append(message)

        def on_console(message):
            if message.type == "error":
                record_error(f"{message.text} ({message.location['url']})")

        def block_request(route):
            errors.append(f"request to another machine: {route.request.url}")
            route.abort()

        context = browser.new_context(base_url=live_server.url, **options)
        contexts.append(context)
        context.set_default_timeout(15_000)
        context.route(lambda url: urlsplit(url).hostname not in LOOPBACK_HOSTS, block_request)
        context.on("console", on_console)
        context.on("weberror", lambda error: record_error(f"{error.error.stack or error.error}"))
        if actor is not None:
            name = settings.SESSION_COOKIE_NAME
            value = make_client(actor).cookies[name].value
            context.add_cookies([{"name": name, "value": value, "url": live_server.url}])
        page = context.new_page()
        if path:
            page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors
