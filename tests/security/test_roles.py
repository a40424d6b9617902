"""Access control of every route and method, for each role and for non-members."""

from copy import deepcopy

import pytest
from django.db import transaction
from django.urls import reverse
from rest_framework.test import APIClient

from annotation.models import Job, User
from annotation.workflow.accounts import api_tokens, auth_links
from annotation.workflow.first_pass import assignments
from annotation.workflow.jobs import lifecycle
from annotation.workflow.second_pass import batches
from tests.support.factories import add_answered_sentence, add_sentence, make_client
from tests.support.routes import MIN_LEVEL_BY_ROUTE, ROUTES

ACCESS_LEVELS = ["anyone", "outsider", "worker", "manager", "admin", "site admin"]
METHODS = ["get", "post", "put", "patch", "delete"]


@pytest.fixture
def route_arguments(project_fixture):
    """A value for each route parameter that identifies an existing object."""
    sentence = add_answered_sentence(project_fixture, "Mira left", [])
    add_sentence(project_fixture.project, "Oslo")
    invitation, path = auth_links.create_invitation(
        project_fixture.admin, role="worker", uses=1, days=1
    )
    return {
        "project": project_fixture.project.name,
        "sentence_id": sentence.pk,
        "number": batches.create_batch(project_fixture.manager).number,
        "ticket": assignments.lock_and_lease_assignments(project_fixture.worker, 1)
        .assignments[0]
        .token,
        "job_id": lifecycle.create_job(project_fixture.project, Job.Kind.PRETAG).pk,
        "member_id": project_fixture.other_worker.pk,
        "link_id": invitation.pk,
        "secret": path.strip("/").rpartition("/")[2],
        "token_id": api_tokens.create_api_token(project_fixture.outsider, "script")[0].pk,
        "name": "ORG",
        "ruling_id": project_fixture.project.rulings.create(
            text="Mira", decision="label", label="PER", manager=project_fixture.manager
        ).pk,
        "fix_id": project_fixture.project.bulk_edits.create(
            text="Mira", decision="keep", manager=project_fixture.manager
        ).pk,
        "suspect_id": project_fixture.project.audit_findings.create(
            sentence=sentence, approved_spans=[], proposed_spans=[], score=0.5
        ).pk,
        "group_id": project_fixture.project.groups.create(name="North").pk,
    }


def find_denial_status(response):
    """Return 401, 403 or 404 if `response` denies access, otherwise None."""
    if response.status_code == 302 and response.url.startswith(f"{reverse('sign-in')}?next="):
        return 401
    if response.status_code == 404:
        return 404 if b"There is no project named news" in response.content else None
    return response.status_code if response.status_code in (401, 403) else None


def test_every_route_is_listed():
    assert set(ROUTES) == set(MIN_LEVEL_BY_ROUTE)


@pytest.mark.once
@pytest.mark.parametrize("level", ACCESS_LEVELS)
def test_each_access_level_reaches_exactly_its_routes(project_fixture, route_arguments, level):
    users_by_level = {
        "outsider": project_fixture.outsider,
        "worker": project_fixture.worker,
        "manager": project_fixture.manager,
    }
    users_by_level |= {
        "admin": project_fixture.admin,
        "site admin": User.objects.create_superuser("operator"),
    }
    client = make_client(users_by_level[level]) if level in users_by_level else APIClient()
    cookies, mismatches = client.cookies, []
    for route, parameters in ROUTES.items():
        url = reverse(route, kwargs={name: route_arguments[name] for name in parameters})
        for method in METHODS:
            min_level = MIN_LEVEL_BY_ROUTE[route].split("/")[0 if method == "get" else -1]
            client.cookies = deepcopy(cookies)  # the rollback restores the session too
            with transaction.atomic():
                response = getattr(client, method)(url)
                transaction.set_rollback(True)
            if ACCESS_LEVELS.index(level) >= ACCESS_LEVELS.index(min_level):
                expected = None
            elif level == "anyone":
                expected = 401
            else:
                expected = 404 if level == "outsider" and "project" in parameters else 403
            if response.status_code != 405 and find_denial_status(response) != expected:
                mismatches.append((method, route, response.status_code, expected))
    assert mismatches == []
