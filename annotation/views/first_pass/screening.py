"""The screening page."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.cache import never_cache

from annotation.models import Member, Role
from annotation.views.base import render_project_page, require_project_role
from annotation.workflow.onboarding import steps


@never_cache
@require_project_role(Role.WORKER)
def show_screening(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the screening page, or redirect to an unfinished onboarding step."""
    if steps.find_next_step(member):
        return redirect("onboarding", member.project.name)
    return render_project_page(request, member, "first_pass/screening.html")


urlpatterns = [path("p/<str:project>/screening/", show_screening, name="screening")]
