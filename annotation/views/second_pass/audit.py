"""The audit page. It corrects or dismisses audit findings through the API."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.cache import never_cache

from annotation.models import Member, Role
from annotation.models.queries.sentences import MAX_ID
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import catch_as_error_message, validate_parameters
from annotation.workflow.jobs import lifecycle
from annotation.workflow.second_pass import audit_findings
from annotation.workflow.training import audit, datasets


class PaginationForm(forms.Form):
    """The pagination cursor in the query string."""

    after = forms.IntegerField(min_value=0, max_value=MAX_ID, required=False)


@never_cache
@require_project_role(Role.MANAGER)
def show_audit(request: HttpRequest, member: Member) -> HttpResponse:
    """List the audit findings. On POST, start an audit job."""
    project = member.project
    if request.method == "POST":
        with catch_as_error_message(request):
            lifecycle.enqueue_job(audit.create_audit_job(project, actor=member))
        return redirect("audit", project.name)
    return render_project_page(
        request,
        member,
        "second_pass/audit.html",
        page=audit_findings.paginate_findings(
            project, **validate_parameters(PaginationForm(request.GET))
        ),
        job=audit.find_latest_audit_job(project),
        min_sentence_count=datasets.MIN_APPROVED_SENTENCES,
    )


urlpatterns = [path("p/<str:project>/audit/", show_audit, name="audit")]
