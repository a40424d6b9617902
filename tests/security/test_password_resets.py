"""Password resets by an admin allow no privilege escalation."""

import re
from io import StringIO

import pytest
from django.core.management import call_command
from django.test import Client

from annotation.models import Project, Role, User
from annotation.workflow.accounts import api_tokens, auth_links, members
from tests.support.factories import SCHEME, add_member, make_client
from tests.support.forms import submit_form

PASSWORD = "seven quiet rivers"
NEW_PASSWORD_FORM = {"new_password1": PASSWORD, "new_password2": PASSWORD}


def request_reset(actor, member):
    return make_client(actor).post(f"/api/projects/news/members/{member.pk}/reset-password/")


def extract_link_path(text):
    return re.search(r"/link/[\w-]+/", text)[0]


def reset_by_command(project_fixture):
    call_command("link", "worker", "--reset", stdout=(stdout := StringIO()))
    return stdout.getvalue()


@pytest.fixture
def other_project(db):
    return Project.objects.create(name="other", language="en", scheme=SCHEME)


@pytest.mark.parametrize(
    "create_link",
    [
        lambda project_fixture: (
            submit_form(
                project_fixture.admin, f"/p/news/members/{project_fixture.worker.pk}/reset/"
            ).text
        ),
        lambda project_fixture: request_reset(project_fixture.admin, project_fixture.worker).text,
        reset_by_command,
    ],
    ids=["page", "api", "command"],
)
def test_the_link_sets_a_password_once_and_revokes_all_other_credentials(
    client, project_fixture, create_link
):
    user, session = project_fixture.worker.user, make_client(project_fixture.worker)
    token = api_tokens.create_api_token(user, "script")[1]
    earlier_path = auth_links.issue_sign_in_link(user)
    path = extract_link_path(create_link(project_fixture))
    assert client.get(path).status_code == 200
    assert client.post(path, dict.fromkeys(NEW_PASSWORD_FORM, "password")).status_code == 400
    assert client.get("/projects/").status_code == 302
    assert client.post(path, NEW_PASSWORD_FORM).status_code == 302
    assert client.get("/projects/").status_code == 200
    assert User.objects.get(pk=user.pk).check_password(PASSWORD)
    assert [
        Client().post(link_path, NEW_PASSWORD_FORM).status_code
        for link_path in (path, earlier_path)
    ] == [404, 404]
    assert (session.get("/projects/").status_code, api_tokens.find_user_by_token(token)) == (
        302,
        None,
    )


def test_a_new_link_invalidates_the_previous_link(client, project_fixture):
    paths = [
        extract_link_path(request_reset(project_fixture.admin, project_fixture.worker).text)
        for _ in range(2)
    ]
    assert [client.get(path).status_code for path in paths] == [404, 200]


def test_only_a_site_admin_resets_a_site_admin(project_fixture):
    root = members.add_member(
        project_fixture.project, User.objects.create_superuser("root"), Role.ADMIN
    )
    assert request_reset(project_fixture.admin, root).status_code == 403
    page = submit_form(project_fixture.admin, f"/p/news/members/{root.pk}/reset/").text
    assert "Ask a site admin" in page
    assert "/link/" not in page
    assert request_reset(User.objects.create_superuser("second"), root).status_code == 201


def test_resetting_a_member_of_two_projects_requires_an_admin_of_both(
    project_fixture, other_project
):
    members.add_member(other_project, project_fixture.worker.user, Role.WORKER)
    status_codes = [request_reset(project_fixture.admin, project_fixture.worker).status_code]
    for role in (Role.MANAGER, Role.ADMIN):
        other_membership = members.add_member(other_project, project_fixture.admin.user, role)
        status_codes.append(
            request_reset(project_fixture.admin, project_fixture.worker).status_code
        )
    add_member(other_project, "successor", Role.ADMIN)
    members.remove_member(other_membership)
    status_codes.append(request_reset(project_fixture.admin, project_fixture.worker).status_code)
    assert status_codes == [403, 403, 201, 403]


def test_a_link_is_invalid_once_its_user_gains_rights_or_its_issuer_loses_them(
    client, project_fixture, other_project
):
    second_admin = add_member(project_fixture.project, "second", Role.ADMIN)
    paths = [
        extract_link_path(request_reset(second_admin, member).text)
        for member in (project_fixture.worker, project_fixture.manager)
    ]
    members.add_member(other_project, project_fixture.worker.user, Role.ADMIN)
    assert [client.get(path).status_code for path in paths] == [404, 200]
    members.change_role(second_admin, Role.MANAGER)
    assert [client.post(path, NEW_PASSWORD_FORM).status_code for path in paths] == [404, 404]


def test_there_is_no_link_for_oneself_a_guest_or_an_imported_worker(project_fixture):
    guest = User.objects.create_user("guest", prolific_id="abc")
    other_members = [
        members.add_member(project_fixture.project, guest, Role.WORKER),
        project_fixture.project.members.create(name="loaded", role=Role.WORKER),
    ]
    assert [
        request_reset(project_fixture.admin, member).status_code
        for member in (project_fixture.admin, *other_members)
    ] == [403, 409, 409]
