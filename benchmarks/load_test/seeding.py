"""Seeding of a loaded project with the state that months of annotation would produce.

Raw SQL writes the rows of both passes, because the API would take hours. Django must be set up
before this module is imported.
"""

import json
from typing import Any

from django.db import transaction
from django.test import Client
from django.urls import reverse

from annotation.db.backend import IS_POSTGRESQL
from annotation.db.sql import execute_sql
from annotation.models import Job, Member, Project, Role, State, User
from annotation.workflow.accounts import api_tokens, members
from annotation.workflow.consensus.job import update_consensus
from annotation.workflow.corpus import text_index
from annotation.workflow.first_pass import assignments
from annotation.workflow.second_pass import batches
from tests.support.routes import MIN_LEVEL_BY_ROUTE, ROUTES

_SEED_SQL = """
UPDATE annotation_answer SET seconds = 3 + id %% 9;
INSERT INTO annotation_assignment (project_id, sentence_id, status, worker_id, token)
    SELECT {project}, sentence_id, 'answered', worker_id, 'a' || id FROM annotation_answer;
INSERT INTO annotation_batch (id, project_id, number, status, manager_id, created_at, closed_at)
    SELECT DISTINCT -1 - id / 4000, {project}, 1 + id / 4000, 'approved', {manager}, {now}, {now}
    FROM annotation_sentence WHERE state = 'answered' AND id < {approved_id_limit};
UPDATE annotation_sentence SET state = 'approved', spans = consensus, suggestions = consensus,
    batch_id = -1 - id / 4000, is_reviewed = id %% 3 = 0, pretagged = true, queued = true
    WHERE state = 'answered' AND id < {approved_id_limit};
UPDATE annotation_mention SET approved = true WHERE sentence_id < {approved_id_limit};
INSERT INTO annotation_batchentry (batch_id, sentence_id, part, consensus, returned, sent_back)
    SELECT batch_id, id, CASE WHEN is_reviewed THEN 'sample' ELSE 'others' END, spans, false, ''
    FROM annotation_sentence WHERE state = 'approved';
INSERT INTO annotation_event (sentence_id, actor_id, kind, comment, created_at)
    SELECT id, {manager}, 'approved', '', {now} FROM annotation_sentence WHERE state = 'approved';
UPDATE annotation_sentence SET sampled_one_in = 100 WHERE state = 'approved' AND id %% 7 = 0;
UPDATE annotation_sentence SET gold = true WHERE state = 'approved' AND is_reviewed AND id < 30000;
UPDATE annotation_sentence SET state = 'set_aside', pretagged = true, suggestions = '[]'
    WHERE state = 'new' AND id < {set_aside_id_limit}
"""


def seed_project(sentence_count: int) -> None:
    """Approve the first 80% of answered sentences and set aside the first 20% of new ones."""
    project = Project.objects.get()
    update_consensus(project)
    admin = members.add_member(project, User.objects.create_superuser("admin"), Role.ADMIN)
    script = _SEED_SQL.format(
        project=project.pk,
        manager=admin.pk,
        now="CURRENT_TIMESTAMP",
        approved_id_limit=sentence_count * 4 // 5,
        set_aside_id_limit=sentence_count // 5,
    )
    with transaction.atomic():
        for sql in script.split(";"):
            execute_sql(sql)
        for worker in project.members.filter(user=None):
            worker.user = User.objects.create_user(worker.name)
            worker.save()
    Project.objects.update(auto_train=False)
    if IS_POSTGRESQL:
        execute_sql("VACUUM ANALYZE")  # Simulate months of autovacuum.


def build_text_index() -> None:
    """Build the search index, as a Celery worker does after a load."""
    text_index.update_text_index(float("inf"))


def print_client_config() -> None:
    """Print the API tokens, an admin and a worker session id, and all paths as JSON."""
    project = Project.objects.get()
    admin, *workers = project.members.order_by("role", "pk").select_related("user")
    route_arguments = _build_route_arguments(project, admin, workers[0])
    paths = {
        route: [
            reverse(route, kwargs={name: route_arguments[name] for name in names}),
            MIN_LEVEL_BY_ROUTE[route],
        ]
        for route, names in ROUTES.items()
        if set(names) <= set(route_arguments)
    }
    token_secrets = [
        api_tokens.create_api_token(member.user, "benchmark")[1] for member in (admin, *workers)
    ]
    sessions = [_create_session(member) for member in (admin, workers[0])]
    print(json.dumps({"paths": paths, "tokens": token_secrets, "sessions": sessions}))


def _build_route_arguments(project: Project, admin: Member, worker: Member) -> dict[str, Any]:
    return {
        "project": project.name,
        "sentence_id": project.sentences.filter(state=State.APPROVED).earliest("pk").pk,
        "number": batches.create_batch(admin).number,
        "ticket": assignments.lock_and_lease_assignments(worker, 1).assignments[0].token,
        "job_id": project.jobs.filter(kind=Job.Kind.LOAD).earliest("pk").pk,
        "member_id": worker.pk,
        "name": "ORG",
    }


def _create_session(member: Member) -> str:
    (client := Client()).force_login(member.user)
    return client.cookies["sessionid"].value
