"""Views for a project's members and invitations."""

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation.models import Member, Role
from annotation.views.base import get_authenticated_user, render_project_page, require_project_role
from annotation.views.forms import catch_as_error_message, get_form_kwargs, get_form_status
from annotation.workflow.accounts import auth_links, members


class InvitationForm(forms.Form):
    """The role, use limit and lifetime of an invitation."""

    role = forms.ChoiceField(choices=Role.choices)
    uses = forms.IntegerField(
        label="People", initial=1, min_value=1, max_value=auth_links.MAX_INVITATION_USES
    )
    days = forms.IntegerField(
        label="Days valid", initial=7, min_value=1, max_value=auth_links.MAX_INVITATION_DAYS
    )


@never_cache
@require_project_role(Role.ADMIN)
def list_members(request: HttpRequest, member: Member) -> HttpResponse:
    """List the members and invitations. On POST, create an invitation."""
    form, new_link = InvitationForm(**get_form_kwargs(request)), None
    if form.is_valid():
        new_link = (
            settings.PUBLIC_URL + auth_links.create_invitation(member, **form.cleaned_data)[1]
        )
    return _render_members_page(request, member, form, new_link=new_link)


def _render_members_page(
    request: HttpRequest, member: Member, form: forms.Form, **extra_context: object
) -> HttpResponse:
    return render_project_page(
        request,
        member,
        "accounts/members.html",
        get_form_status(form),
        form=form,
        members=members.list_members(member.project),
        invitations=auth_links.list_invitations(member.project),
        roles=Role.choices,
        **extra_context,
    )


@require_project_role(Role.ADMIN)
@require_POST
def change_role(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    """Set the role of the member with `member_id`."""
    target_member = members.get_member(member.project, member_id)
    with catch_as_error_message(request):
        members.change_role(target_member, request.POST.get("role", ""))
        messages.success(request, f"{target_member} now has the {target_member.role} role.")
    is_self_demotion = target_member == member and not target_member.is_admin
    return redirect("project" if is_self_demotion else "members", member.project.name)


@require_project_role(Role.ADMIN)
@require_POST
def remove_member(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    """Remove the member with `member_id` and keep their answers."""
    target_member = members.get_member(member.project, member_id)
    with catch_as_error_message(request):
        members.remove_member(target_member)
        messages.success(request, f"{target_member} is removed. Their answers stay.")
        if target_member == member:
            return redirect("projects")
    return redirect("members", member.project.name)


@never_cache
@require_project_role(Role.ADMIN)
@require_POST
def reset_password(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    """Create and show a password reset link for the member with `member_id`."""
    target_member = members.get_member(member.project, member_id)
    with catch_as_error_message(request):
        url = settings.PUBLIC_URL + auth_links.issue_reset_link(
            target_member.user, actor=get_authenticated_user(request)
        )
        instructions = (
            f"Send this link to {target_member} alone. It sets a new password, once, within a day."
        )
        return _render_members_page(
            request, member, InvitationForm(), reset_link=url, reset_instructions=instructions
        )
    return redirect("members", member.project.name)


@require_project_role(Role.ADMIN)
@require_POST
def revoke_invitation(request: HttpRequest, member: Member, link_id: int) -> HttpResponse:
    """Revoke the invitation with `link_id`."""
    auth_links.revoke_invitation(member.project, link_id)
    messages.success(request, "The invitation is revoked.")
    return redirect("members", member.project.name)


urlpatterns = [
    path("p/<str:project>/members/", list_members, name="members"),
    path("p/<str:project>/members/<int:member_id>/role/", change_role, name="change-role"),
    path("p/<str:project>/members/<int:member_id>/remove/", remove_member, name="remove-member"),
    path("p/<str:project>/members/<int:member_id>/reset/", reset_password, name="reset-password"),
    path(
        "p/<str:project>/invitations/<int:link_id>/revoke/",
        revoke_invitation,
        name="revoke-invitation",
    ),
]
