"""Views that list inconsistently labelled strings and show their concordances."""

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.cache import never_cache

from annotation.models import Member, Role
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import (
    catch_as_form_error,
    get_form_kwargs,
    get_form_status,
    validate_parameters,
)
from annotation.views.second_pass.bulk_edits import (
    BulkEditForm,
    OccurrencesField,
    StringQueryForm,
    paginate_rows,
    report_bulk_edit,
)
from annotation.workflow.jobs import lifecycle
from annotation.workflow.second_pass import bulk_edits, consistency


class ConcordanceQueryForm(StringQueryForm):
    """Query parameters of the concordance page."""

    group = forms.CharField(required=False)


class ConcordanceEditForm(BulkEditForm):
    """Bulk edit form that requires at least one selected occurrence."""

    cases = OccurrencesField(error_messages={"required": "Tick the occurrences to change."})


@never_cache
@require_project_role(Role.MANAGER)
def list_inconsistencies(request: HttpRequest, member: Member) -> HttpResponse:
    """List inconsistently labelled strings. On POST, start a consistency job."""
    project = member.project
    if request.method == "POST":
        lifecycle.enqueue_job(consistency.create_consistency_job(project, actor=member))
        return redirect("consistency", project.name)
    return render_project_page(
        request,
        member,
        "second_pass/bulk_edits/consistency.html",
        page=paginate_rows(request, consistency.list_inconsistencies(project)),
        job=consistency.find_latest_consistency_job(project),
    )


@never_cache
@require_project_role(Role.MANAGER)
def show_concordance(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the occurrences of one string. On POST, apply a bulk edit to the selection."""
    project, query_params = member.project, validate_parameters(ConcordanceQueryForm(request.GET))
    form = ConcordanceEditForm(**get_form_kwargs(request))
    if form.is_valid():
        with catch_as_form_error(form):
            result = bulk_edits.apply_bulk_edit(member, text=query_params["text"], **form.arguments)
            report_bulk_edit(request, project, result, "Changed")
            return redirect(request.get_full_path())
    concordance = consistency.build_concordance(project, **query_params)
    return render_project_page(
        request,
        member,
        "second_pass/bulk_edits/concordance.html",
        get_form_status(form),
        form=form,
        query_params=query_params,
        concordance=concordance,
        latest_bulk_edit=bulk_edits.find_latest_bulk_edit(project, concordance.text),
    )


urlpatterns = [
    path("p/<str:project>/consistency/", list_inconsistencies, name="consistency"),
    path("p/<str:project>/consistency/string/", show_concordance, name="concordance"),
]
