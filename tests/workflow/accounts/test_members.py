from urllib.parse import urlsplit

from annotation.models import Project, Role
from annotation.workflow.accounts import auth_links
from tests.support.factories import SCHEME, add_member, make_client
from tests.support.forms import submit_form


def test_an_invitation_is_shown_once_and_can_be_revoked(client, project_fixture):
    url = submit_form(
        project_fixture.admin, "/p/news/members/", role="worker", uses=3, days=1
    ).context["new_link"]
    assert client.get(urlsplit(url).path).status_code == 200
    assert url not in make_client(project_fixture.admin).get("/p/news/members/").text
    submit_form(
        project_fixture.admin,
        f"/p/news/invitations/{project_fixture.project.auth_links.get().pk}/revoke/",
    )
    assert client.get(urlsplit(url).path).status_code == 404


def test_invitations_through_the_api(project_fixture):
    api, path = make_client(project_fixture.admin), "/api/projects/news/invitations/"
    assert api.post(path, {"role": "worker", "days": 10**9}).status_code == 400
    invitation = api.post(path, {"role": "manager", "uses": 2}).json()
    assert "/link/" in invitation.pop("url")
    assert api.get(path).json() == [invitation]
    api.delete(f"{path}{invitation['id']}/")
    assert api.get(path).json() == []


def test_changing_a_role_and_removing(project_fixture):
    member_path = f"/p/news/members/{project_fixture.worker.pk}"
    assert "no role" in submit_form(project_fixture.admin, f"{member_path}/role/", role="king").text
    submit_form(project_fixture.admin, f"{member_path}/role/", role="manager")
    assert make_client(project_fixture.worker).get("/p/news/").status_code == 200
    submit_form(project_fixture.admin, f"{member_path}/remove/")
    assert make_client(project_fixture.worker).get("/p/news/").status_code == 404
    members = make_client(project_fixture.admin).get("/api/projects/news/members/").json()
    assert [member["name"] for member in members if member["role"] == "worker"] == ["other_worker"]


def test_the_only_admin_cannot_be_demoted_or_removed(project_fixture):
    api = make_client(project_fixture.admin)
    member_path = f"/api/projects/news/members/{project_fixture.admin.pk}/"
    assert api.patch(member_path, {"role": "worker"}).status_code == 409
    assert api.delete(member_path).status_code == 409


def test_a_removed_admin_cannot_return_by_their_own_invitation(project_fixture):
    second_admin = add_member(project_fixture.project, "second", Role.ADMIN)
    _, path = auth_links.create_invitation(second_admin, role=Role.ADMIN)
    make_client(project_fixture.admin).delete(f"/api/projects/news/members/{second_admin.pk}/")
    assert make_client(second_admin).post(path).status_code == 404


def test_an_admin_cannot_modify_another_project(project_fixture):
    other_member = add_member(
        Project.objects.create(name="other", language="en", scheme=SCHEME), "stranger"
    )
    link, _ = auth_links.create_invitation(other_member, role=Role.WORKER)
    api = make_client(project_fixture.admin)
    assert api.delete(f"/api/projects/news/members/{other_member.pk}/").status_code == 404
    assert api.delete(f"/api/projects/news/invitations/{link.pk}/").status_code == 404
