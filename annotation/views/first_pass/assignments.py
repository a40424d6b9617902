"""The first-pass page. It embeds the initial assignments and then uses the API."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.cache import never_cache

from annotation.api.schemas.first_pass import LeasedAssignmentsResponse
from annotation.models import Member, Role
from annotation.views.base import build_editor_config, render_project_page, require_project_role
from annotation.workflow.accounts import prolific
from annotation.workflow.first_pass import assignments
from annotation.workflow.onboarding import steps

INITIAL_PREFETCH_COUNT = 4


@never_cache
@require_project_role(Role.WORKER)
def show_first_pass(request: HttpRequest, member: Member) -> HttpResponse:
    """Lease the initial assignments to `member` and show the first-pass page.

    Redirect if onboarding is unfinished or the Prolific study session has ended.
    """
    if steps.find_next_step(member):
        return redirect("onboarding", member.project.name)
    study_session = prolific.find_current_session(member)
    if study_session and prolific.compute_session_outcome(study_session):
        return redirect("leave", member.project.name)
    # Namespace of this member's browser storage. Ids alone are not unique across installations.
    storage_namespace = f"spanmill:{member.pk}:{member.created_at.timestamp()}"
    editor_config = build_editor_config(
        member,
        scope=storage_namespace,
        leases=LeasedAssignmentsResponse.from_result(
            assignments.lock_and_lease_assignments(member, prefetch_count=INITIAL_PREFETCH_COUNT)
        ),
        # Answer count from the worker's previous studies.
        answeredBefore=study_session.previous_answer_count if study_session else 0,
    )
    return render_project_page(
        request,
        member,
        "first_pass/work.html",
        editor_config=editor_config,
        study_session=study_session,
    )


urlpatterns = [path("p/<str:project>/work/", show_first_pass, name="work")]
