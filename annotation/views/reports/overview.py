"""The Overview page: a project's next step, progress, recent jobs and forecast."""

from collections import Counter
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path

from annotation.models import Job, Member, Project, Role, State
from annotation.views.base import activate_english, render_project_page, require_project_role
from annotation.workflow.administration import projects
from annotation.workflow.reports import forecast, status

_RECENT_JOB_COUNT = 4


@require_project_role(Role.WORKER)
def show_overview(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the project overview, or redirect a worker to the first pass."""
    project = member.project
    if not member.is_manager:
        return redirect("work", project.name)
    activate_english(request)
    project_status = status.build_project_status(project)
    jobs = status.list_visible_jobs(project)
    recent_jobs = list(jobs.select_related("started_by")[:_RECENT_JOB_COUNT])
    return render_project_page(
        request,
        member,
        "reports/overview.html",
        project_status=project_status,
        jobs=recent_jobs,
        has_active_job=any(job.is_active for job in recent_jobs),
        last_pretag=jobs.filter(kind=Job.Kind.PRETAG).first(),
        can_pretag=status.can_start_pretagging(project, project_status["sentences"]),
        forecast_rows=forecast.format_forecast(project_status["plan"]),
        target_range=projects.SETTING_RANGES["target_sentences"],
        **_build_label_chart_context(project, project_status),
    )


def _build_label_chart_context(project: Project, project_status: dict[str, Any]) -> dict[str, Any]:
    has_few_approved = project_status["states"][State.APPROVED] < status.MIN_REPRESENTATIVE_COUNT
    sample_size, suggestion_counts = (
        status.sample_suggestions(project) if has_few_approved else (0, Counter())
    )
    rows = [
        (label, project_status["labels"][label.name], suggestion_counts[label.name])
        for label in project.scheme.labels
    ]
    return {
        "label_rows": sorted(rows, key=lambda row: row[1:], reverse=True),
        "max_approved_count": max(row[1] for row in rows),
        "max_suggested_count": max(row[2] for row in rows),
        "sample_size": sample_size,
    }


urlpatterns = [path("p/<str:project>/", show_overview, name="project")]
