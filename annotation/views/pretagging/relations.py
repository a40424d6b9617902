"""Views for the relations page and the relation classifier."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation.models import Job, Member, ModelVersion, Role
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import catch_as_error_message
from annotation.views.reports import charts
from annotation.workflow.administration import projects
from annotation.workflow.jobs import lifecycle
from annotation.workflow.pretagging import relations
from annotation.workflow.reports import model_metrics
from annotation.workflow.training import scheduling


@never_cache
@require_project_role(Role.MANAGER)
def show_relations(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the relation overview and the approved count of each relation type."""
    project = member.project
    overview = relations.build_relation_overview(project)
    type_counts = [
        (relation_type, overview.approved_counts[relation_type.name])
        for relation_type in project.scheme.relations
    ]
    return render_project_page(
        request,
        member,
        "pretagging/relations/relations.html",
        overview=overview,
        type_counts=sorted(type_counts, key=lambda type_count: -type_count[1]),
        max_type_count=max(overview.approved_counts.values(), default=0),
        jobs=project.jobs.filter(kind=Job.Kind.RELATE).order_by("-pk")[:1],
    )


def build_relation_score_context(version: ModelVersion | None) -> dict[str, Any]:
    """Build the context of pretagging/relations/scores.html; empty if `version` is None."""
    if version is None:
        return {}
    version_metrics = model_metrics.build_version_detail(version)
    heat_map = charts.build_heat_map(
        version_metrics.confusions, sort_key=lambda label: label[1:] + label[0]
    )
    return {
        "relation_version": version,
        "relation_metrics": version_metrics,
        "relation_heat_map": heat_map,
    }


@require_project_role(Role.ADMIN)
@require_POST
def configure_relations(request: HttpRequest, member: Member) -> HttpResponse:
    """Update the project's `separate_relation_pass` setting."""
    projects.update_project(
        member.project, separate_relation_pass=request.POST.get("when") == "later"
    )
    messages.success(request, "Saved.")
    return redirect("relations", member.project.name)


@require_project_role(Role.ADMIN)
@require_POST
def start_relation_job(request: HttpRequest, member: Member) -> HttpResponse:
    """Start a job that suggests relations."""
    with catch_as_error_message(request):
        should_release = "release" in request.POST
        lifecycle.enqueue_job(
            relations.create_relation_job(member.project, release=should_release, actor=member)
        )
    return redirect("relations", member.project.name)


@require_project_role(Role.ADMIN)
@require_POST
def start_relation_training(request: HttpRequest, member: Member) -> HttpResponse:
    """Start a job that trains the relation classifier."""
    with catch_as_error_message(request):
        encoder = request.POST.get("encoder")
        lifecycle.enqueue_job(
            scheduling.create_relation_training_job(member.project, encoder=encoder, actor=member)
        )
    return redirect("models", member.project.name)


_RELATIONS_ROUTE = "p/<str:project>/relations/"
urlpatterns = [
    path(_RELATIONS_ROUTE, show_relations, name="relations"),
    path(f"{_RELATIONS_ROUTE}settings/", configure_relations, name="configure-relations"),
    path(f"{_RELATIONS_ROUTE}start/", start_relation_job, name="relate"),
    path(f"{_RELATIONS_ROUTE}train/", start_relation_training, name="train-relations"),
]
