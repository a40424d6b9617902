"""Views that add and edit relation types. The labels page lists them."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from msgspec.structs import asdict

from annotation.core.scheme import Scheme
from annotation.models import Member, Role
from annotation.views.administration.labels import NewLabelForm
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import (
    catch_as_error_message,
    catch_as_form_error,
    get_form_kwargs,
    get_form_status,
)
from annotation.workflow.administration import relation_types

_TEMPLATE_NAME = "administration/relation_type.html"


class RelationTypeForm(NewLabelForm):
    """A relation type and the labels that its head and tail may have."""

    def __init__(self, scheme: Scheme, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fields["description"].help_text = "What it means, and which end is the head."
        for name, label in ("heads", "The head may be"), ("tails", "The tail may be"):
            self.fields[name] = forms.MultipleChoiceField(
                label=label,
                choices=[(label_name, label_name) for label_name in scheme.label_names],
                required=False,
                widget=forms.CheckboxSelectMultiple,
            )


def _redirect_to_list(member: Member) -> HttpResponse:
    return redirect(f"{reverse('labels', args=[member.project.name])}#relation-types")


@require_project_role(Role.ADMIN)
def add_relation_type(request: HttpRequest, member: Member) -> HttpResponse:
    """Show and process the form for a new relation type."""
    form = RelationTypeForm(member.project.scheme, **get_form_kwargs(request))
    if form.is_valid():
        with catch_as_form_error(form):
            new_type = relation_types.add_relation_type(member.project, **form.cleaned_data)
            messages.success(request, f"{new_type.name} is added.")
            return _redirect_to_list(member)
    return render_project_page(request, member, _TEMPLATE_NAME, get_form_status(form), form=form)


@require_project_role(Role.ADMIN)
def edit_relation_type(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    """Show, update, delete or merge the relation type called `name`."""
    project, relation_type = member.project, relation_types.get_relation_type(member.project, name)
    if "delete" in request.POST or "into" in request.POST:
        with catch_as_error_message(request):
            messages.success(request, _delete_or_merge_type(member, name, request.POST.get("into")))
            return redirect("labels", project.name)
        return redirect("relation-type", project.name, name)
    initial = asdict(relation_type) | {"examples": "\n".join(relation_type.examples)}
    form = RelationTypeForm(project.scheme, initial=initial, **get_form_kwargs(request))
    if form.is_valid():
        with catch_as_form_error(form):
            updated_type = relation_types.update_relation_type(project, name, **form.cleaned_data)
            messages.success(request, f"{updated_type.name} is saved.")
            return _redirect_to_list(member)
    other_types = [
        other_type for other_type in project.scheme.relations if other_type != relation_type
    ]
    context = {"form": form, "relation_type": relation_type, "other_types": other_types}
    return render_project_page(request, member, _TEMPLATE_NAME, get_form_status(form), **context)


def _delete_or_merge_type(member: Member, name: str, target_name: str | None) -> str:
    """Merge `name` into `target_name`, or delete it if that is None. Return a message."""
    if target_name is None:
        relation_types.delete_relation_type(member.project, name)
        return f"{name} is deleted."
    relation_types.merge_relation_type(member.project, name, into=target_name)
    return f"{name} is merged into {target_name}."


# Nested under the labels URL so that the labels tab is the current tab.
_RELATION_TYPES_ROUTE = "p/<str:project>/labels/-/relation-types/"
urlpatterns = [
    path(_RELATION_TYPES_ROUTE, add_relation_type, name="add-relation-type"),
    path(f"{_RELATION_TYPES_ROUTE}<path:name>/", edit_relation_type, name="relation-type"),
]
