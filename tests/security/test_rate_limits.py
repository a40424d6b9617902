"""Rate limits on failed sign-ins, unknown links and sign-ups."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.db import connection
from django.test import Client, RequestFactory
from django.utils import timezone

from annotation.core.errors import InputError, RateLimitError
from annotation.models import RateLimitCounter, User
from annotation.views.accounts.clients import get_client_address
from annotation.workflow.accounts import auth_links, join_links, rate_limits
from tests.support.accounts import PASSWORD, build_signup_form
from tests.support.forms import submit_form

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=timezone.now())
    monkeypatch.setattr(timezone, "now", lambda: clock.now)
    return clock


@pytest.fixture
def user():
    return User.objects.create_user("mira", password=PASSWORD)


def sign_in(password, name="mira", address="192.0.2.1", client=None, **options):
    fields = {"username": name, "password": password}
    return (client or Client()).post("/sign-in/", fields, REMOTE_ADDR=address, **options)


def test_ten_failed_sign_ins_block_the_correct_password_for_at_most_five_minutes(user, clock):
    assert {sign_in("wrong").status_code for _ in range(10)} == {200}
    response = sign_in(PASSWORD)
    assert (response.status_code, "Too many attempts" in response.text) == (429, True)
    assert "시도" in sign_in(PASSWORD, headers={"Accept-Language": "ko"}).text
    assert 0 < int(response["Retry-After"]) <= 301
    clock.now += timedelta(seconds=int(response["Retry-After"]))
    assert sign_in(PASSWORD).status_code == 302
    rate_limits.delete_expired_counters()
    assert set(RateLimitCounter.objects.values_list("count", flat=True)) == {0}


def test_failures_from_one_address_do_not_block_other_addresses(user, monkeypatch):
    monkeypatch.setattr(rate_limits.USERNAME_LOGIN_LIMIT, "max_count", 11)
    assert [sign_in("wrong").status_code for _ in range(13)][-3:] == [429] * 3
    assert sign_in(PASSWORD, address="192.0.2.2").status_code == 302


def test_failures_from_many_addresses_are_limited_but_a_known_browser_signs_in(user, monkeypatch):
    monkeypatch.setattr(rate_limits.USERNAME_LOGIN_LIMIT, "max_count", 3)
    user_client, other_client = Client(), Client()
    sign_in(PASSWORD, client=user_client)
    user_client.post("/sign-out/")
    User.objects.create_user("stranger", password=PASSWORD)
    sign_in(PASSWORD, "stranger", client=other_client)
    responses = [
        sign_in("wrong", address=f"192.0.2.{index}", client=other_client) for index in range(4)
    ]
    assert [response.status_code for response in responses] == [200, 200, 200, 429]
    assert sign_in(PASSWORD, client=user_client).status_code == 302
    assert Client().post(auth_links.issue_sign_in_link(user)).status_code == 302


def test_the_address_limit_spans_usernames_and_counts_only_failures(user, monkeypatch):
    monkeypatch.setattr(rate_limits.ADDRESS_LOGIN_LIMIT, "max_count", 2)
    assert {sign_in(PASSWORD).status_code for _ in range(3)} == {302}
    assert [sign_in("wrong", name).status_code for name in "abc"] == [200, 200, 429]


@pytest.mark.django_db(transaction=True)
def test_concurrent_failed_attempts_are_all_counted():
    def try_password(_):
        is_allowed = False
        with (
            closing(connection),
            suppress(InputError, RateLimitError),
            rate_limits.throttle_login_attempts("mira", address="192.0.2.1"),
        ):
            is_allowed = True
            raise InputError
        return is_allowed

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(try_password, range(20))) == 10


def test_old_password_attempts_are_rate_limited(user):
    fields = {"old_password": "wrong", "new_password1": PASSWORD, "new_password2": PASSWORD}
    status_codes = [
        submit_form(user, "/account/password/", **fields).status_code for _ in range(11)
    ]
    assert status_codes == [400] * 10 + [429]


@pytest.mark.parametrize("kind", ["link", "join"])
def test_unknown_links_block_the_address_until_the_next_minute(
    project_fixture, clock, monkeypatch, kind
):
    monkeypatch.setattr(rate_limits.UNKNOWN_LINK_LIMIT, "max_count", 2)
    valid_path = auth_links.issue_sign_in_link(project_fixture.outsider)
    if kind == "join":
        valid_path = (
            f"/join/{join_links.create_join_link(project_fixture.project, kind='open').secret}/"
        )
    paths = [valid_path] * 3 + [f"/{kind}/guess/"] * 3 + [valid_path]
    assert [Client().get(path).status_code for path in paths] == [200] * 3 + [404, 404, 429, 429]
    assert Client().get(valid_path, REMOTE_ADDR="192.0.2.2").status_code == 200
    clock.now += timedelta(minutes=1)
    assert Client().get(valid_path).status_code == 200


def test_sign_ups_by_invitation_are_rate_limited_per_minute(project_fixture, monkeypatch):
    monkeypatch.setattr(rate_limits.JOIN_LIMIT, "max_count", 1)
    _, path = auth_links.create_invitation(project_fixture.admin, role="worker", uses=5)
    assert [Client().post(path, build_signup_form(name)).status_code for name in "ab"] == [302, 429]


@pytest.mark.once
def test_500_workers_at_one_address_can_each_join_and_mistype_within_a_minute():
    for number in range(500):
        rate_limits.JOIN_LIMIT.consume("one link")
        with (
            suppress(InputError),
            rate_limits.throttle_login_attempts(f"worker{number}", address="192.0.2.1"),
        ):
            raise InputError
    with rate_limits.throttle_login_attempts("worker0", address="192.0.2.1"):
        pass


@pytest.mark.once
@pytest.mark.parametrize(
    ("proxy_count", "forwarded_for", "expected_address"),
    [
        (0, "198.51.100.7", "10.0.0.1"),
        (1, "", "10.0.0.1"),
        (1, "203.0.113.9, 198.51.100.7", "198.51.100.7"),
        (2, "203.0.113.9, 198.51.100.7:4711, 10.0.0.2", "198.51.100.7"),
        (1, "[2001:db8::1:2]:4711", "2001:db8::/64"),
        (1, "::ffff:198.51.100.7", "198.51.100.7"),
        (1, "unknown", ""),
    ],
)
def test_only_configured_proxies_are_trusted(
    settings, proxy_count, forwarded_for, expected_address
):
    settings.PROXIES = proxy_count
    request = RequestFactory().get("/", REMOTE_ADDR="10.0.0.1", HTTP_X_FORWARDED_FOR=forwarded_for)
    assert get_client_address(request) == expected_address
