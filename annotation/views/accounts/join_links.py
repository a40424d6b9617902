"""Views that manage join links, join a project and redirect back to Prolific."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation.models import JoinLink, Member, Role, User
from annotation.views.accounts import clients
from annotation.views.accounts.authentication import SignUpForm, sign_in_user
from annotation.views.base import get_authenticated_user, render_project_page, require_project_role
from annotation.views.forms import catch_as_form_error, get_form_kwargs, get_form_status
from annotation.workflow.accounts import join_links, members, prolific, rate_limits

Kind = JoinLink.Kind

STUDY_SESSION_PAGE_SIZE = 100


class OpenLinkForm(forms.Form):
    """The capacity of an open join link."""

    capacity = forms.IntegerField(
        label="Places",
        initial=100,
        min_value=1,
        max_value=join_links.MAX_CAPACITY,
        help_text="How many may join by it.",
    )


class StudyForm(OpenLinkForm):
    """The settings of a Prolific study's join link."""

    name = forms.CharField(max_length=100, initial="Study", help_text="For this page only.")
    sentence_limit = forms.IntegerField(
        label="Sentences",
        initial=50,
        min_value=1,
        max_value=join_links.MAX_SENTENCE_LIMIT,
        help_text="From each person.",
    )
    finished_code = forms.CharField(help_text="From the study's completion paths.")
    screened_out_code = forms.CharField(
        label="Screened-out code", help_text="For who fails the test or is paused."
    )
    field_order = ["name", "sentence_limit", "capacity"]


FORM_CLASS_BY_KIND: dict[str, type[forms.Form]] = {
    Kind.OPEN: OpenLinkForm,
    Kind.PROLIFIC: StudyForm,
}


@never_cache
@require_project_role(Role.ADMIN)
def list_join_links(request: HttpRequest, member: Member) -> HttpResponse:
    """List the join links and study sessions. On POST, create or update a link."""
    project = member.project
    links = list(project.join_links.order_by("pk"))
    links += [JoinLink(kind=Kind.PROLIFIC)]  # Each unsaved link represents a form that creates one.
    if all(link.kind != Kind.OPEN for link in links):
        links += [JoinLink(kind=Kind.OPEN)]
    entries: list[dict[str, Any]] = []
    status = 200
    for link in links:
        form = _build_link_form(request, link)
        if form.is_valid():
            with catch_as_form_error(form):
                if link.pk:
                    join_links.update_join_link(link, **form.cleaned_data)
                else:
                    join_links.create_join_link(project, kind=link.kind, **form.cleaned_data)
                messages.success(request, "Saved.")
                return redirect("joining", project.name)
        status = max(status, get_form_status(form))
        entries.append(
            {"link": link, "form": form, "url": link.pk and join_links.build_join_url(link)}
        )
    page = Paginator(prolific.list_study_sessions(project), STUDY_SESSION_PAGE_SIZE).get_page(
        request.GET.get("page")
    )
    return render_project_page(
        request,
        member,
        "accounts/join_links.html",
        status,
        open_entry=next(entry for entry in entries if entry["link"].kind == Kind.OPEN),
        study_entries=[entry for entry in entries if entry["link"].kind == Kind.PROLIFIC],
        page=page,
        session_rows=[
            (
                study_session,
                prolific.count_session_answers(study_session),
                prolific.compute_session_outcome(study_session),
            )
            for study_session in page
        ],
    )


def _build_link_form(request: HttpRequest, link: JoinLink) -> forms.Form:
    form_class, prefix = FORM_CLASS_BY_KIND[link.kind], f"link{link.pk}" if link.pk else link.kind
    initial = {name: getattr(link, name) for name in form_class.base_fields} if link.pk else None
    data = request.POST if request.POST.get("form") == prefix else None
    return form_class(data, prefix=prefix, initial=initial)


@require_project_role(Role.ADMIN)
@require_POST
def toggle_join_link(request: HttpRequest, member: Member, link_id: int) -> HttpResponse:
    """Enable or disable the join link with `link_id`."""
    is_enabled = "on" in request.POST
    join_links.update_join_link(
        join_links.get_join_link(member.project, link_id), enabled=is_enabled
    )
    messages.success(request, f"The link is {'on' if is_enabled else 'off'}.")
    return redirect("joining", member.project.name)


@require_project_role(Role.ADMIN)
@require_POST
def replace_join_link(request: HttpRequest, member: Member, link_id: int) -> HttpResponse:
    """Replace the secret of the join link with `link_id`, which invalidates its old URL."""
    join_links.rotate_join_secret(join_links.get_join_link(member.project, link_id))
    messages.success(request, "The link has a new address. The old one no longer works.")
    return redirect("joining", member.project.name)


@login_not_required
@never_cache
def join_project(request: HttpRequest, secret: str) -> HttpResponse:
    """Join a project through the open or Prolific join link with `secret`."""
    with rate_limits.throttle_link_lookups(clients.get_client_address(request)):
        link = join_links.get_join_link_by_secret(secret)
    user = get_authenticated_user(request) if request.user.is_authenticated else None
    handle_link = _handle_open_link if link.kind == Kind.OPEN else _handle_prolific_link
    return handle_link(request, link, user)


def _handle_open_link(request: HttpRequest, link: JoinLink, user: User | None) -> HttpResponse:
    if user and join_links.find_membership(link.project, user):
        return redirect("project", link.project.name)
    join_links.check_capacity(link)  # Check before password hashing, which is deliberately slow.
    if user:
        members.reject_prolific_user(user)
        if request.method == "POST":
            return redirect("project", join_links.join_project(link, user).project.name)
        return render(request, "accounts/link.html", {"link": link})
    form = SignUpForm(**get_form_kwargs(request))
    if form.is_valid():
        with catch_as_form_error(form):
            new_user = form.save(commit=False)
            join_links.join_project(link, new_user)
            return sign_in_user(request, new_user, redirect("work", link.project.name))
    context = {"link": link, "form": form}
    return render(request, "accounts/link.html", context, status=get_form_status(form))


def _handle_prolific_link(request: HttpRequest, link: JoinLink, user: User | None) -> HttpResponse:
    prolific_parameters = prolific.parse_prolific_parameters(request.GET)
    if study_session := prolific.find_resumable_session(link, prolific_parameters, user):
        if completion_redirect := prolific.build_completion_redirect(study_session):
            return render_project_page(
                request,
                study_session.member,
                "accounts/study_ended.html",
                completion_redirect=completion_redirect,
            )
        return redirect("work", link.project.name)
    join_links.check_capacity(link)
    if request.method == "POST":
        login(request, prolific.start_study_session(link, prolific_parameters, user))
        return redirect("work", link.project.name)
    context = {
        "project_name": link.project.name,
        "sentence_limit": link.sentence_limit,
        "is_other_user_signed_in": user and user.prolific_id != prolific_parameters.prolific_id,
    }
    return render(request, "accounts/join.html", context)


@never_cache
@require_project_role(Role.WORKER)
def leave_study(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the Prolific completion page. On POST, end the study session first."""
    if request.method == "POST":
        prolific.finish_session_early(member)
        return redirect("leave", member.project.name)
    study_session = prolific.find_current_session(member)
    if completion_redirect := study_session and prolific.build_completion_redirect(study_session):
        return render_project_page(
            request, member, "accounts/study_ended.html", completion_redirect=completion_redirect
        )
    return redirect("work", member.project.name)


urlpatterns = [
    path("join/<str:secret>/", join_project, name="join"),
    path("p/<str:project>/leave/", leave_study, name="leave"),
    path("p/<str:project>/joining/", list_join_links, name="joining"),
    path(
        "p/<str:project>/joining/<int:link_id>/switch/", toggle_join_link, name="switch-join-link"
    ),
    path(
        "p/<str:project>/joining/<int:link_id>/replace/",
        replace_join_link,
        name="replace-join-link",
    ),
]
