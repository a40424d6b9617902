"""Helpers shared by the project views."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

import msgspec
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import reverse
from django.utils import translation
from msgspec.structs import replace

from annotation.models import Member, Role, User
from annotation.workflow.projects import permissions

View = Callable[..., HttpResponseBase]


def get_authenticated_user(request: HttpRequest) -> User:
    """Return the user of a `request` that passed the login-required middleware."""
    return cast(User, request.user)


def activate_english(request: HttpRequest) -> None:
    """Force English for `request`. Pages that workers never see are not translated."""
    translation.activate("en")
    request.english_only = True  # type: ignore[attr-defined]


def require_project_role(role: Role) -> Callable[[View], View]:
    """Return a view decorator that requires `role` in the project named in the URL.

    The view receives the user's Member as its second argument instead of `project`.
    """

    def decorate_view(view: View) -> View:
        @wraps(view)
        def call_view(request: HttpRequest, project: str, **kwargs: Any) -> HttpResponseBase:
            member = permissions.require_member(get_authenticated_user(request), project, role)
            if role != Role.WORKER:
                activate_english(request)
            return view(request, member, **kwargs)

        return call_view

    return decorate_view


def render_project_page(
    request: HttpRequest, member: Member, template: str, status: int = 200, **context: Any
) -> HttpResponse:
    """Render `template` with `member` and its project added to `context`."""
    context = {"member": member, "project": member.project, **context}
    return render(request, template, context, status=status)


def build_editor_config(member: Member, **extra_config: object) -> Any:
    """Build the span editor's configuration, plus `extra_config`, for `json_script`."""
    api_url = reverse("api:project", args=[member.project.name])
    labels = [
        replace(label, description=translation.gettext(label.description))
        for label in member.project.scheme.labels
    ]
    relations = [
        replace(relation, description=translation.gettext(relation.description))
        for relation in member.project.scheme.relations
    ]
    return msgspec.to_builtins(
        {"api": api_url, "labels": labels, "relationTypes": relations, **extra_config}
    )
