"""Group creation and membership."""

import pytest
from django.utils import timezone

from annotation.models import Group, Member, Project, User
from annotation.workflow.accounts import auth_links, groups
from tests.support.factories import SCHEME, add_member, make_client
from tests.support.forms import submit_form

API, PAGE = "/api/projects/news/groups/", "/p/news/groups/"


def list_group_sizes(project):
    return [group.worker_count for group in groups.list_group_usage(project)]


def invite_member(project_fixture, name, role="worker"):
    return auth_links.accept_invitation(
        auth_links.create_invitation(project_fixture.admin, role=role)[0], User(username=name)
    )


def test_groups_are_created_in_bulk_and_numbered_consecutively(project_fixture):
    assert (
        "0 of 21,000"
        in submit_form(project_fixture.admin, f"{PAGE}add/", number=3, quota=21000).text
    )
    [created_group] = make_client(project_fixture.admin).post(API, {}).json()
    assert (created_group["name"], created_group["quota"]) == ("Group 4", None)


@pytest.mark.parametrize(
    "body", [{"number": 0}, {"number": 101}, {"quota": 10**12}, {"name": "x" * 100, "number": 2}]
)
def test_an_invalid_request_creates_no_group(project_fixture, body):
    assert make_client(project_fixture.admin).post(API, body).status_code == 400
    assert not Group.objects.exists()


def test_a_group_is_renamed_and_deleted_and_its_workers_stay(project_fixture):
    first, _ = groups.create_groups(project_fixture.project, number=2, quota=5)
    submit_form(
        project_fixture.admin, f"{PAGE}move/", members=[project_fixture.worker.pk], group=first.pk
    )
    api = make_client(project_fixture.admin)
    assert api.patch(f"{API}{first.pk}/", {"name": "Group 2"}).status_code == 409
    updated_group = api.patch(f"{API}{first.pk}/", {"name": "North"}).json()
    assert (updated_group["name"], updated_group["quota"], updated_group["workers"]) == (
        "North",
        5,
        1,
    )
    assert (
        "North is deleted" in submit_form(project_fixture.admin, f"{PAGE}{first.pk}/delete/").text
    )
    assert Member.objects.get(pk=project_fixture.worker.pk).group is None


def test_distribution_balances_group_sizes_and_skips_managers(project_fixture):
    first, *_ = groups.create_groups(project_fixture.project, number=3)
    groups.move_members(
        project_fixture.project, [project_fixture.worker.pk, project_fixture.other_worker.pk], first
    )
    for name in "abcde":
        add_member(project_fixture.project, name)
    assert "Placed 5 workers" in submit_form(project_fixture.admin, f"{PAGE}spread/").text
    assert list_group_sizes(project_fixture.project) == [3, 2, 2]


def test_a_new_worker_joins_the_smallest_group_with_remaining_quota(project_fixture):
    full, larger, smaller = groups.create_groups(project_fixture.project, number=3, quota=5)
    Group.objects.filter(pk=full.pk).update(assigned_count=5)
    groups.move_members(project_fixture.project, [project_fixture.worker.pk], larger)
    assert invite_member(project_fixture, "a").group == smaller
    assert invite_member(project_fixture, "b", "manager").group is None
    Group.objects.update(assigned_count=5)
    assert invite_member(project_fixture, "c").group == full


def test_managers_are_warned_of_a_group_with_too_few_active_workers(project_fixture):
    Project.objects.update(required_answer_count=2)
    groups.create_groups(project_fixture.project)
    groups.distribute_workers(project_fixture.project)
    assert "Too few workers" not in make_client(project_fixture.manager).get(PAGE).text
    Member.objects.filter(pk=project_fixture.worker.pk).update(paused_at=timezone.now())
    assert "Too few workers" in make_client(project_fixture.manager).get(PAGE).text


def test_nobody_is_moved_across_projects(project_fixture):
    other_project = Project.objects.create(name="other", language="en", scheme=SCHEME)
    [project_group] = groups.create_groups(project_fixture.project)
    [other_group] = groups.create_groups(other_project)
    for member, group in [
        (project_fixture.worker, other_group),
        (add_member(other_project, "a"), project_group),
    ]:
        body = {"members": [member.pk], "group": group.pk}
        assert make_client(project_fixture.admin).post(f"{API}move/", body).status_code == 404
