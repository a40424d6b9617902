import re
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.test import Client
from django.utils import timezone

from annotation.models import AuthLink, Role, User
from annotation.workflow.accounts import auth_links
from tests.support.accounts import PASSWORD, build_signup_form
from tests.support.factories import make_client
from tests.support.forms import submit_form

pytestmark = pytest.mark.django_db


SITE_ADMIN_PASSWORD = "a long old phrase"


@pytest.fixture
def site_admin():
    return User.objects.create_superuser("root", password=SITE_ADMIN_PASSWORD)


def test_the_start_page_explains_how_to_create_the_first_admin(client):
    assert "Create the first admin" in client.get("/").text
    User.objects.create_superuser("root", password=PASSWORD)
    assert "Create the first admin" not in client.get("/").text


def test_all_setup_links_expire_once_an_admin_is_created(client):
    first, second = auth_links.issue_setup_link(), auth_links.issue_setup_link()
    assert client.get(first).status_code == 200
    assert client.post(first, build_signup_form("root", "password")).status_code == 400
    assert client.post(first, build_signup_form("root")).status_code == 302
    assert Client().post(second, build_signup_form("other")).status_code == 404
    assert User.objects.get().is_superuser
    assert auth_links.issue_setup_link() is None


def test_an_admin_without_a_password_does_not_end_setup():
    User.objects.create_superuser("demo")
    assert auth_links.issue_setup_link()


def test_signing_in_and_out(client, site_admin):
    assert client.post("/sign-in/", {"username": "root", "password": "no"}).context["form"].errors
    client.post("/sign-in/", {"username": "root", "password": SITE_ADMIN_PASSWORD})
    assert client.get("/projects/").status_code == 200
    client.post("/sign-out/")
    assert client.get("/projects/").url.startswith("/sign-in/")


def test_a_sign_in_link_survives_previews_and_works_once(client, project_fixture):
    path = auth_links.issue_sign_in_link(project_fixture.manager.user)
    assert [client.get(path).status_code for _ in range(2)] == [200, 200]
    assert client.get("/p/news/").status_code == 302
    client.post(path)
    assert client.get("/p/news/").status_code == 200
    assert Client().post(path).status_code == 404


def test_the_old_password_is_required_except_after_a_sign_in_link(client, site_admin):
    fields = {"new_password1": PASSWORD, "new_password2": PASSWORD}
    assert submit_form(site_admin, "/account/password/", **fields).status_code == 400
    call_command("link", stdout=(stdout := StringIO()))
    client.post(re.search(r"/link/\S+", stdout.getvalue())[0])
    assert client.post("/account/password/", fields).status_code == 302
    assert User.objects.get().check_password(PASSWORD)
    assert client.post("/account/password/", fields).status_code == 400


def test_the_link_command_names_an_unknown_user():
    with pytest.raises(CommandError, match="no user named nobody"):
        call_command("link", "nobody")


def test_an_invitation_is_limited_to_its_use_count(project_fixture):
    _, path = auth_links.create_invitation(project_fixture.admin, role=Role.MANAGER, uses=2)
    assert Client().post(path, build_signup_form("WORKER")).status_code == 400  # duplicate username
    assert Client().post(path, build_signup_form("영희")).url == "/p/news/"
    assert make_client(project_fixture.outsider).post(path).url == "/p/news/"
    assert Client().post(path, build_signup_form("late")).status_code == 404
    new_members = project_fixture.project.members.filter(name__in=["영희", "outsider", "late"])
    assert [(member.role, member.user.is_superuser) for member in new_members] == [
        ("manager", False)
    ] * 2


def test_an_invitation_never_lowers_a_role(project_fixture):
    _, path = auth_links.create_invitation(project_fixture.admin, role=Role.WORKER)
    make_client(project_fixture.manager).post(path)
    project_fixture.manager.refresh_from_db()
    assert (project_fixture.manager.role, AuthLink.objects.get().remaining_use_count) == (
        Role.MANAGER,
        1,
    )


def test_an_expired_invitation_is_rejected(client, project_fixture):
    _, path = auth_links.create_invitation(project_fixture.admin, role=Role.WORKER)
    AuthLink.objects.update(expires_at=timezone.now())
    assert client.post(path, build_signup_form("late")).status_code == 404


def test_a_token_is_shown_once_and_works_until_revoked(client, project_fixture):
    page_client = make_client(project_fixture.worker)
    secret = page_client.post("/account/tokens/", {"name": "ci"}, format="multipart").context[
        "secret"
    ]
    headers, token = {"Authorization": f"Bearer {secret}"}, project_fixture.worker.user.tokens.get()
    assert secret not in page_client.get("/account/tokens/").text
    assert client.get("/api/tokens/", headers=headers).json()[0]["name"] == "ci"
    assert make_client(project_fixture.admin).delete(f"/api/tokens/{token.pk}/").status_code == 404
    page_client.post(f"/account/tokens/{token.pk}/revoke/")
    assert client.get("/api/tokens/", headers=headers).status_code == 401


def test_a_token_created_through_the_api_can_revoke_itself(client, project_fixture):
    created_token = make_client(project_fixture.worker).post("/api/tokens/", {"name": "ci"}).json()
    headers = {"Authorization": f"Bearer {created_token['token']}"}
    assert client.delete(f"/api/tokens/{created_token['id']}/", headers=headers).status_code == 204
    assert client.get("/api/tokens/", headers=headers).status_code == 401


def test_errors_use_custom_pages(client):
    assert "No such page" in client.get("/nowhere/").text
    assert "has expired" in Client(enforce_csrf_checks=True).post("/sign-in/").text
