"""Views that start pre-tagging, and list, poll and cancel jobs."""

from django.core.paginator import Page, Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from annotation.models import Job, Member, Role
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import catch_as_error_message
from annotation.workflow.jobs import lifecycle
from annotation.workflow.pretagging import suggestions
from annotation.workflow.pretagging.payloads import is_retagging_job
from annotation.workflow.reports import status
from annotation.workflow.training import scheduling

_PAGE_SIZE = 20


@require_project_role(Role.ADMIN)
@require_POST
def start_pretagging(request: HttpRequest, member: Member) -> HttpResponse:
    """Start a pre-tagging job, optionally limited to the project's sentence target."""
    target_count = member.project.target_sentences if "to_target" in request.POST else None
    with catch_as_error_message(request):
        lifecycle.enqueue_job(
            suggestions.create_pretag_job(member.project, until=target_count, actor=member)
        )
    return redirect("project", member.project.name)


@require_project_role(Role.MANAGER)
def list_jobs(request: HttpRequest, member: Member) -> HttpResponse:
    """List the project's jobs."""
    return render_project_page(
        request, member, "jobs/all.html", jobs=paginate_jobs(request, member)
    )


@require_project_role(Role.MANAGER)
def show_job_progress(request: HttpRequest, member: Member, job_id: int) -> HttpResponse:
    """Render the progress fragment that htmx polls.

    When the job has ended, reload the page, because its other content has changed too.
    """
    job = lifecycle.get_job(member.project, job_id)
    if not job.is_active:
        return HttpResponseClientRefresh()
    return render_project_page(request, member, "jobs/job.html", job=job)


@require_project_role(Role.ADMIN)
@require_POST
def cancel_job(request: HttpRequest, member: Member, job_id: int) -> HttpResponse:
    """Cancel the job with `job_id` and redirect to the page for its kind."""
    job = lifecycle.get_job(member.project, job_id)
    lifecycle.cancel_job(job)
    if job.kind in scheduling.TRAINING_JOB_KINDS or is_retagging_job(job):
        return redirect("models", member.project.name)
    return redirect("export" if job.kind == Job.Kind.EXPORT else "project", member.project.name)


def paginate_jobs(request: HttpRequest, member: Member, **filters: str) -> Page[Job]:
    """Return the requested page of the visible jobs that match the field `filters`."""
    queryset = (
        status.list_visible_jobs(member.project).filter(**filters).select_related("started_by")
    )
    return Paginator(queryset, _PAGE_SIZE).get_page(request.GET.get("page"))


urlpatterns = [
    path("p/<str:project>/pretag/", start_pretagging, name="pretag"),
    path("p/<str:project>/jobs/", list_jobs, name="jobs"),
    path("p/<str:project>/jobs/<int:job_id>/progress/", show_job_progress, name="job-progress"),
    path("p/<str:project>/jobs/<int:job_id>/cancel/", cancel_job, name="cancel-job"),
]
