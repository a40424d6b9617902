"""Django's deployment checks on the docker-compose.yml settings, and log redaction."""

import json
import logging
import secrets
import subprocess
import sys
from io import StringIO

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from annotation.config.secret import extract_passwords, read_url_variable
from annotation.workflow.accounts import api_tokens, auth_links, join_links
from tests.support.services.compose import SECRETS, parse_services
from tests.support.services.programs import build_clean_environment

pytestmark = pytest.mark.once

# No request here reaches the database: the host "postgres" resolves only inside Compose.
PROBE_SCRIPT = """
import json, django
django.setup()
from unittest.mock import patch
from django.core import checks
from django.test import Client

def send_request(path, host, **headers):
    with patch("annotation.views.health.Project"):
        response = Client().get(path, headers={"Host": host, **headers})
    return [response.status_code, response.get("Location"), "Strict-Transport-Security" in response]

messages = checks.run_checks(include_deployment_checks=True)
print(json.dumps({
    "raised": [str(message) for message in messages if not message.is_silenced()],
    "silenced": sorted(message.id for message in messages if message.is_silenced()),
    "health": send_request("/health", "127.0.0.1:8000"),
    "plain": send_request("/static/favicon.svg", "127.0.0.1:8000"),
    "proxied": send_request("/static/favicon.svg", "localhost", **{"X-Forwarded-Proto": "https"}),
}))
"""


def check_compose_settings(home, **variables):
    secret_values = {name: secrets.token_hex(32) for name in SECRETS}
    environment = (
        build_clean_environment() | parse_services(secret_values | variables)["web"]["environment"]
    )
    environment |= {"SPANMILL_HOME": home, "DJANGO_SETTINGS_MODULE": "annotation.config.settings"}
    return json.loads(
        subprocess.check_output([sys.executable, "-c", PROBE_SCRIPT], env=environment)
    )


def test_compose_behind_https_passes_the_deployment_checks(tmp_path):
    assert check_compose_settings(tmp_path, SPANMILL_URL="https://corpus.invalid") == {
        "raised": [],
        "silenced": ["security.W005", "security.W021"],  # HSTS for other sites of the domain
        "health": [200, None, False],
        "plain": [301, "https://corpus.invalid/static/favicon.svg", False],
        "proxied": [200, None, True],
    }


def test_default_compose_passes_the_checks_and_works_over_local_http(tmp_path):
    result = check_compose_settings(tmp_path)
    assert (result["raised"], result["health"], result["plain"]) == ([], *[[200, None, False]] * 2)


def test_plain_http_on_a_remote_host_fails_the_checks(tmp_path):
    result = check_compose_settings(tmp_path, SPANMILL_URL="http://corpus.invalid")
    assert (len(result["raised"]), result["silenced"]) == (4, [])


@pytest.fixture
def log_stream(monkeypatch):
    """The output of Spanmill's stderr log handler."""
    [handler] = (
        log_handler for log_handler in logging.getLogger().handlers if log_handler.name == "stderr"
    )
    monkeypatch.setattr(handler, "stream", StringIO())
    return handler.stream


def test_link_secrets_are_redacted_from_the_log(project_fixture, log_stream, monkeypatch):
    def raise_error(secret):
        raise RuntimeError("the look-up broke")

    paths = [auth_links.issue_sign_in_link(project_fixture.outsider)]
    paths += [f"/join/{join_links.create_join_link(project_fixture.project, kind='open').secret}/"]
    client = Client(enforce_csrf_checks=True, raise_request_exception=False)
    monkeypatch.setattr(auth_links, "get_link", raise_error)
    monkeypatch.setattr(join_links, "get_join_link_by_secret", raise_error)
    for path in paths:
        referer = f"https://elsewhere.invalid/sign-in/?next={path.replace('/', '%2F')}"
        assert client.get(path).status_code == 500
        assert client.post(path).status_code == 403
        assert client.post(path, secure=True, headers={"Referer": referer}).status_code == 403
        assert client.get(path, headers={"Host": "elsewhere.invalid"}).status_code == 400
        assert path.split("/")[2] not in log_stream.getvalue()
        assert f"Internal Server Error: /{path.split('/')[1]}/[hidden]/" in log_stream.getvalue()
    assert "the look-up broke" in log_stream.getvalue()


def test_tokens_and_passwords_are_redacted_from_messages_and_tracebacks(
    project_fixture, log_stream, settings
):
    settings.SECRETS = extract_passwords("postgres://spanmill:tall%2Ffjord81@postgres/spanmill")
    token = api_tokens.create_api_token(project_fixture.outsider, "script")[1]
    try:
        raise OSError(f"redis://:p@ss@redis:6379/0 refused {token} and tall/fjord81")
    except OSError as error:
        logging.getLogger("kombu").exception("Lost it: %s", error)
    line = "redis://:[hidden]@redis:6379/0 refused spanmill_[hidden] and [hidden]"
    assert log_stream.getvalue().count(line) == 2


def test_a_crash_does_not_show_the_password(spanmill):
    spanmill.environment["REDIS_URL"] = "redis://:tall-fjord-81@127.0.0.1:1/0"
    code = "from django.conf import settings; raise ValueError(settings.BROKER_URL)"
    result = spanmill.run("shell", "--no-imports", "--command", code, check=False)
    assert "ValueError: redis://:[hidden]@127.0.0.1:1/0" in result.stderr


@pytest.mark.parametrize(
    "url", ["postgress://me:fjord@db/x", "postgres://me:fjord/81@db/x", "postgres://me:fjord#@db/x"]
)
def test_a_malformed_url_is_rejected_without_being_quoted(monkeypatch, url):
    monkeypatch.setenv("DATABASE_URL", url)
    with pytest.raises(ImproperlyConfigured, match="DATABASE_URL") as error:
        read_url_variable("DATABASE_URL", "postgres")
    assert "fjord" not in str(error.value)
