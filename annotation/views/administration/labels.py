"""Views of the label editor."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from msgspec.structs import asdict

from annotation.core.scheme import LABEL_KEYS
from annotation.models import Member, Role
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import (
    catch_as_error_message,
    catch_as_form_error,
    get_form_kwargs,
    get_form_status,
)
from annotation.workflow.administration import labels


class NewLabelForm(forms.Form):
    """The name, description and examples of a label."""

    name = forms.CharField(help_text="As it is written in exports. No spaces.")
    description = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2}),
        help_text="What to tag, and what not to. Workers see it beside the sentence.",
    )
    examples = forms.CharField(
        required=False, widget=forms.Textarea({"rows": 3}), help_text="One a line."
    )

    def clean_examples(self) -> tuple[str, ...]:
        return tuple(self.cleaned_data["examples"].splitlines())


class LabelForm(NewLabelForm):
    """All editable fields of an existing label."""

    colour = forms.CharField(widget=forms.ColorInput)
    key = forms.ChoiceField(
        required=False, choices=[("", "Any free key"), *((key, key) for key in LABEL_KEYS)]
    )


@require_project_role(Role.ADMIN)
def list_labels(request: HttpRequest, member: Member) -> HttpResponse:
    """List the labels. On POST, add one."""
    form = NewLabelForm(**get_form_kwargs(request))
    if form.is_valid():
        with catch_as_form_error(form):
            new_label = labels.add_label(member.project, **form.cleaned_data)
            messages.success(request, f"{new_label.name} is added.")
            return redirect("labels", member.project.name)
    return render_project_page(
        request, member, "administration/labels.html", get_form_status(form), form=form
    )


@require_project_role(Role.ADMIN)
def edit_label(request: HttpRequest, member: Member, name: str) -> HttpResponse:
    """Show, update or delete the label called `name`."""
    project, label = member.project, labels.get_label(member.project, name)
    if "delete" in request.POST:
        with catch_as_error_message(request):
            labels.delete_label(project, name)
            messages.success(request, f"{name} is deleted.")
        return redirect("labels", project.name)
    initial = asdict(label) | {"examples": "\n".join(label.examples)}
    form = LabelForm(initial=initial, **get_form_kwargs(request))
    if form.is_valid():
        with catch_as_form_error(form):
            updated_label = labels.update_label(project, name, **form.cleaned_data)
            messages.success(request, f"{updated_label.name} is saved.")
            return redirect("labels", project.name)
    return render_project_page(
        request, member, "administration/label.html", get_form_status(form), form=form, label=label
    )


urlpatterns = [
    path("p/<str:project>/labels/", list_labels, name="labels"),
    path("p/<str:project>/labels/<path:name>/", edit_label, name="label"),
]
