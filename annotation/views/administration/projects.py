"""Views for the home page, the project list and project creation."""

from django import forms
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import path

from annotation import schemes
from annotation.models import Role
from annotation.views.accounts.authentication import show_sign_in
from annotation.views.base import activate_english, get_authenticated_user
from annotation.views.forms import catch_as_form_error, get_form_kwargs, get_form_status
from annotation.workflow.administration import projects
from annotation.workflow.corpus.queries import count_sentences_by_state
from annotation.workflow.projects import permissions
from annotation.workflow.reports.status import compute_funnel

_CUSTOM_SCHEME = "own"


class ProjectForm(forms.Form):
    """The settings of a new project."""

    name = forms.CharField(help_text="Letters, digits, - and _. It is part of the address.")
    language = forms.CharField(
        help_text="A code such as en, ko, zh-Hans or zh-Hant.",
        widget=forms.TextInput({"list": "languages", "autocapitalize": "none"}),
    )
    scheme = forms.ChoiceField(
        choices=[(name, name) for name in [*schemes.list_builtin_scheme_names(), _CUSTOM_SCHEME]],
        initial="ontonotes",
    )
    labels = forms.CharField(
        label="Your labels",
        required=False,
        widget=forms.Textarea({"rows": 5, "placeholder": "DRUG: The name of a medicine\nDOSE"}),
        help_text="One a line, or a scheme in JSON or TOML. "
        "Examples, colours and keys can be set afterwards.",
    )
    model = forms.CharField(
        required=False,
        help_text="A token-classification model on the Hugging Face hub, a directory on the "
        "server, or none. Leave it empty for the language's default.",
    )
    required_answer_count = forms.IntegerField(
        label="Workers a sentence",
        initial=1,
        min_value=1,
        max_value=projects.SETTING_RANGES["required_answer_count"][1],
    )


@login_not_required
def show_home(request: HttpRequest) -> HttpResponseBase:
    """Show the sign-in page or the project list.

    A worker with exactly one project is redirected to its first pass.
    """
    if not request.user.is_authenticated:
        return show_sign_in(request)
    user = get_authenticated_user(request)
    match list(user.memberships.filter(removed=False).select_related("project")[:2]):
        case [membership] if not (membership.is_manager or user.is_superuser):
            return redirect("work", membership.project.name)
    return list_projects(request)


def list_projects(request: HttpRequest) -> HttpResponse:
    """List the projects that the user can access, with their progress."""
    user = get_authenticated_user(request)
    visible_projects = list(permissions.list_visible_projects(user).order_by("name"))
    roles = dict(user.memberships.values_list("project", "role"))
    counts = count_sentences_by_state(visible_projects)
    summaries = [
        {
            "project": project,
            "role": Role.ADMIN if user.is_superuser else roles[project.pk],
            "states": counts[project.pk],
            "funnel": compute_funnel(counts[project.pk]),
        }
        for project in visible_projects
    ]
    return render(request, "administration/list.html", {"summaries": summaries})


def create_project(request: HttpRequest) -> HttpResponse:
    """Show and process the project creation form. The user must be a site admin."""
    user, form = get_authenticated_user(request), ProjectForm(**get_form_kwargs(request))
    permissions.require_site_admin(user)
    activate_english(request)
    if form.is_valid():
        with catch_as_form_error(form):
            data = form.cleaned_data
            is_custom_scheme = data["scheme"] == _CUSTOM_SCHEME
            project = projects.create_project(
                name=data["name"],
                language=data["language"],
                scheme=schemes.parse_scheme(data["labels"])
                if is_custom_scheme
                else schemes.load_builtin_scheme(data["scheme"]),
                model=data["model"] or None,
                required_answer_count=data["required_answer_count"],
                actor=user,
            )
            return redirect("project", project.name)
    context = {
        "form": form,
        "schemes": [
            schemes.load_builtin_scheme(name) for name in schemes.list_builtin_scheme_names()
        ],
    }
    return render(request, "administration/new.html", context, status=get_form_status(form))


urlpatterns = [
    path("", show_home, name="home"),
    path("projects/", list_projects, name="projects"),
    path("projects/new/", create_project, name="new-project"),
]
