"""Views for worker groups. Managers can read them; admins can change them."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.http import require_POST

from annotation.core.counters import format_count
from annotation.core.errors import InputError
from annotation.models import Member, Role
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import catch_as_error_message, catch_as_form_error, get_form_status
from annotation.workflow.accounts import groups


class GroupForm(forms.Form):
    """The name and quota of a group."""

    name = forms.CharField(required=False, help_text="Several are numbered.")
    quota = forms.IntegerField(
        required=False, min_value=1, help_text="Sentences for each. Empty for no limit."
    )


class NewGroupsForm(GroupForm):
    """Form that creates one or more groups."""

    number = forms.IntegerField(
        label="How many", initial=1, min_value=1, max_value=groups.MAX_GROUPS
    )
    field_order = ["number"]


@require_project_role(Role.MANAGER)
def list_groups(request: HttpRequest, member: Member) -> HttpResponse:
    """List the groups and their workers."""
    return _render_groups_page(request, member, NewGroupsForm())


@require_project_role(Role.ADMIN)
@require_POST
def add_groups(request: HttpRequest, member: Member) -> HttpResponse:
    """Create the posted number of groups."""
    form = NewGroupsForm(request.POST)
    if form.is_valid():
        with catch_as_form_error(form):
            new_groups = groups.create_groups(member.project, **form.cleaned_data)
            messages.success(request, f"Added {format_count(len(new_groups), 'group')}.")
            return redirect("groups", member.project.name)
    return _render_groups_page(request, member, form)


@require_project_role(Role.ADMIN)
@require_POST
def update_group(request: HttpRequest, member: Member, group_id: int) -> HttpResponse:
    """Update the name and quota of the group with `group_id`."""
    group, form = groups.get_group(member.project, group_id), GroupForm(request.POST)
    with catch_as_error_message(request):
        if not form.is_valid():
            raise InputError(
                "Invalid group: expected a name, and an empty or positive integer quota."
            )
        groups.update_group(group, **form.cleaned_data)
        messages.success(request, "Saved.")
    return redirect("groups", member.project.name)


@require_project_role(Role.ADMIN)
@require_POST
def delete_group(request: HttpRequest, member: Member, group_id: int) -> HttpResponse:
    """Delete the group with `group_id` and leave its workers unassigned."""
    group = groups.get_group(member.project, group_id)
    groups.delete_group(group)
    messages.success(request, f"{group} is deleted. Its workers are in no group.")
    return redirect("groups", member.project.name)


@require_project_role(Role.ADMIN)
@require_POST
def move_workers(request: HttpRequest, member: Member) -> HttpResponse:
    """Move the selected workers to the posted group, or out of any group."""
    with catch_as_error_message(request):
        try:
            member_ids = [int(member_id) for member_id in request.POST.getlist("members")]
            group_id = int(request.POST.get("group") or 0)
        except ValueError:
            member_ids = []
        if not member_ids:
            raise InputError("Select the workers to move and a target group.")
        group = groups.get_group(member.project, group_id) if group_id else None
        groups.move_members(member.project, member_ids, group)
        messages.success(request, f"Moved {format_count(len(member_ids), 'worker')}.")
    return redirect("groups", member.project.name)


@require_project_role(Role.ADMIN)
@require_POST
def distribute_workers(request: HttpRequest, member: Member) -> HttpResponse:
    """Distribute the unassigned workers over the groups."""
    with catch_as_error_message(request):
        worker_count = groups.distribute_workers(member.project)
        messages.success(request, f"Placed {format_count(worker_count, 'worker')}.")
    return redirect("groups", member.project.name)


def _render_groups_page(request: HttpRequest, member: Member, form: NewGroupsForm) -> HttpResponse:
    return render_project_page(
        request,
        member,
        "accounts/groups.html",
        get_form_status(form),
        form=form,
        groups=groups.list_group_usage(member.project),
        workers=groups.list_assignable_members(member.project)
        .select_related("group")
        .order_by("group", "name"),
        ungrouped_count=groups.list_ungrouped_workers(member.project).count(),
    )


_GROUPS_ROUTE = "p/<str:project>/groups/"
urlpatterns = [
    path(_GROUPS_ROUTE, list_groups, name="groups"),
    path(f"{_GROUPS_ROUTE}add/", add_groups, name="add-groups"),
    path(f"{_GROUPS_ROUTE}move/", move_workers, name="move-workers"),
    path(f"{_GROUPS_ROUTE}spread/", distribute_workers, name="spread-workers"),
    path(f"{_GROUPS_ROUTE}<int:group_id>/", update_group, name="change-group"),
    path(f"{_GROUPS_ROUTE}<int:group_id>/delete/", delete_group, name="delete-group"),
]
