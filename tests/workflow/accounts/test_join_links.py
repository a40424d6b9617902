"""The open join link."""

from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from annotation.models import JoinLink, User
from annotation.workflow.accounts import groups, join_links, members, rate_limits
from tests.support.accounts import build_signup_form
from tests.support.factories import make_client
from tests.support.forms import submit_form

API = "/api/projects/news/join-links/"


@pytest.fixture
def link(project_fixture):
    return join_links.create_join_link(project_fixture.project, kind="open", capacity=3)


def sign_up(link, name):
    return Client().post(f"/join/{link.secret}/", build_signup_form(name))


def test_anyone_with_the_link_becomes_a_worker_in_a_group(project_fixture, link):
    [group] = groups.create_groups(project_fixture.project)
    assert sign_up(link, "mira").url == "/p/news/work/"
    make_client(project_fixture.outsider).post(f"/join/{link.secret}/")
    group_members = project_fixture.project.members.filter(group=group).values_list("name", "role")
    assert set(group_members) == {("mira", "worker"), ("outsider", "worker")}


def test_page_views_and_existing_members_use_no_capacity(project_fixture, link):
    assert Client().get(f"/join/{link.secret}/").status_code == 200
    make_client(project_fixture.manager).post(f"/join/{link.secret}/")
    project_fixture.manager.refresh_from_db()
    assert (JoinLink.objects.get().joined_count, project_fixture.manager.role) == (0, "manager")


def test_joins_are_limited_to_the_capacity(link):
    assert [sign_up(link, name).status_code for name in "abcd"] == [302, 302, 302, 409]
    assert not User.objects.filter(username="d").exists()


def test_joins_are_rate_limited_per_minute(link, monkeypatch):
    now = timezone.now()
    monkeypatch.setattr(timezone, "now", lambda: now)
    monkeypatch.setattr(rate_limits.JOIN_LIMIT, "max_count", 1)
    assert [sign_up(link, name).status_code for name in "ab"] == [302, 429]
    now += timedelta(minutes=1)
    assert sign_up(link, "b").status_code == 302


def test_a_link_is_disabled_enabled_and_replaced(project_fixture, link):
    base_path = f"/p/news/joining/{link.pk}/"
    submit_form(project_fixture.admin, f"{base_path}switch/")
    assert sign_up(link, "a").status_code == 404
    submit_form(project_fixture.admin, f"{base_path}switch/", on="")
    assert sign_up(link, "a").status_code == 302
    page = submit_form(project_fixture.admin, f"{base_path}replace/")
    assert sign_up(link, "b").status_code == 404
    link.refresh_from_db()
    assert link.secret in page.text
    assert sign_up(link, "b").status_code == 302


def test_a_removed_worker_cannot_rejoin(project_fixture, link):
    members.remove_member(project_fixture.worker)
    assert make_client(project_fixture.worker).post(f"/join/{link.secret}/").status_code == 409


def test_the_page_creates_and_updates_a_link(project_fixture):
    submit_form(project_fixture.admin, "/p/news/joining/", **{"form": "open", "open-capacity": 5})
    name = f"link{JoinLink.objects.get(capacity=5).pk}"
    page = submit_form(
        project_fixture.admin, "/p/news/joining/", **{"form": name, f"{name}-capacity": 7}
    )
    assert "0 of 7 places" in page.text


def test_the_api_creates_updates_and_replaces_a_link(project_fixture):
    api = make_client(project_fixture.admin)
    created_link = api.post(API, {"kind": "open"}).json()
    assert api.post(API, {"kind": "open"}).status_code == 409
    assert api.patch(f"{API}{created_link['id']}/", {"places": 0}).status_code == 400
    assert api.patch(f"{API}{created_link['id']}/", {"enabled": False}).json()["enabled"] is False
    assert api.post(f"{API}{created_link['id']}/replace/").json()["url"] != created_link["url"]


@pytest.mark.parametrize(
    "invalid_fields",
    [{"sentences": None}, {"finished_code": "out1"}, {"finished_code": "a&b"}, {"kind": "open"}],
)
def test_a_study_with_an_invalid_setting_is_rejected(project_fixture, invalid_fields):
    study = {"kind": "prolific", "name": "Pilot", "sentences": 5}
    study |= {"finished_code": "DONE1", "screened_out_code": "OUT1"}
    api = make_client(project_fixture.admin)
    assert api.post(API, study | invalid_fields).status_code == 400
    assert "PROLIFIC_PID={{%PROLIFIC_PID%}}" in api.post(API, study).json()["url"]


def test_a_range_error_names_the_api_parameter_and_the_value(project_fixture):
    response = make_client(project_fixture.admin).post(API, {"kind": "open", "places": 0})
    assert "`places`: expected 1 to 100,000, found 0." in response.json()["detail"]
