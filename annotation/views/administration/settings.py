"""Views that edit a project's settings and delete a project."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from annotation.core.errors import InputError
from annotation.models import Member, Project, QueueOrder, Role
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import (
    catch_as_error_message,
    catch_as_form_error,
    get_form_kwargs,
    get_form_status,
)
from annotation.workflow.administration import projects

_TYPE_FIELD_PREFIX = "type:"  # Prefix of the fields that map the model's entity types to labels.


def _build_integer_field(setting: str, label: str, help_text: str) -> forms.IntegerField:
    min_value, max_value = projects.SETTING_RANGES[setting]
    return forms.IntegerField(
        label=label, help_text=help_text, min_value=min_value, max_value=max_value, required=False
    )


class TargetForm(forms.Form):
    """The project's target sentence count."""

    target_sentences = forms.IntegerField()


class SettingsForm(forms.Form):
    """The project's settings, with one field for each entry of its `label_map`."""

    model = forms.CharField(
        required=False,
        help_text="A token-classification model on the Hugging Face hub. Empty for no model. "
        "A site admin may also give a directory on the server.",
    )
    translation_model = forms.CharField(
        label="Model for translations",
        required=False,
        help_text="Empty for the default for their language, or none to leave them untagged.",
    )
    queue_order = forms.TypedChoiceField(
        choices=QueueOrder.choices,
        required=False,
        empty_value=None,
        help_text="Most useful first: uncertain sentences and rare labels early, near-duplicates "
        "last. Holds for sentences not yet in the queue.",
    )
    required_answer_count = _build_integer_field(
        "required_answer_count", "Workers a sentence", "Holds for sentences not yet in the queue."
    )
    lease_minutes = _build_integer_field(
        "lease_minutes", "Lease, in minutes", "Then an unanswered sentence may go to someone else."
    )
    batch_size = _build_integer_field(
        "batch_size", "Sentences in a batch", "What a manager approves at once."
    )
    sample_size = _build_integer_field(
        "sample_size", "Sample of a batch", "Drawn at random for the manager, beside the risky."
    )
    extra_answer_count = _build_integer_field(
        "extra_answer_count",
        "Extra answers",
        "At most. One at a time, while the consensus is unsure.",
    )
    overlap_percent = _build_integer_field(
        "overlap_percent", "Overlap, in percent", "Goes to every group, to measure agreement."
    )
    gold_percent = _build_integer_field(
        "gold_percent", "Gold, in percent", "Of a worker's sentences; more at first. 0 for none."
    )
    gold_threshold = _build_integer_field(
        "gold_threshold",
        "Mark, in percent",
        "The share of gold to pass, or be paused. 0 never pauses.",
    )

    def __init__(self, project: Project, **kwargs: Any) -> None:
        initial = {name: getattr(project, name) for name in self.base_fields}
        super().__init__(initial=initial, **kwargs)
        choices = [("", "(drop)"), *((name, name) for name in project.scheme.label_names)]
        for model_type, label in project.label_map.items():
            self.fields[_TYPE_FIELD_PREFIX + model_type] = forms.ChoiceField(
                label=model_type, choices=choices, initial=label or "", required=False
            )

    def list_type_fields(self) -> list[forms.BoundField]:
        """Return the fields that map the model's entity types to labels."""
        return [field for field in self if field.name.startswith(_TYPE_FIELD_PREFIX)]

    def get_changes(self) -> dict[str, Any]:
        """Return the submitted settings as keyword arguments for the project update."""
        # A type added after the page was rendered is not in the POST data, so it is unchanged.
        label_map = {
            field.name.removeprefix(_TYPE_FIELD_PREFIX): field.data or None
            for field in self.list_type_fields()
            if field.name in self.data
        }
        data = {key: self.cleaned_data[key] for key in self.base_fields}
        return {"label_map": label_map} | {
            name: value for name, value in data.items() if value is not None
        }


@require_project_role(Role.ADMIN)
def edit_settings(request: HttpRequest, member: Member) -> HttpResponse:
    """Show and process the project settings form."""
    form = SettingsForm(member.project, **get_form_kwargs(request))
    if form.is_valid():
        with catch_as_form_error(form):
            if projects.update_project(member.project, actor=member.user, **form.get_changes()):
                message = "Saved. The next pre-tag tags again the sentences not yet handed out."
                messages.success(request, message)
                return redirect("project", member.project.name)
            messages.success(request, "Saved.")
            return redirect("settings", member.project.name)
    gold_context = {
        "gold_count": projects.count_gold_sentences(member.project),
        "recommended_gold_count": projects.RECOMMENDED_GOLD_COUNT,
    }
    template = "administration/settings.html"
    return render_project_page(
        request, member, template, get_form_status(form), form=form, **gold_context
    )


@require_project_role(Role.ADMIN)
@require_POST
def update_target(request: HttpRequest, member: Member) -> HttpResponse:
    """Update the project's target sentence count."""
    form = TargetForm(request.POST)
    with catch_as_error_message(request):
        if not form.is_valid():
            raise InputError("Invalid target: expected an integer sentence count, such as 250000.")
        projects.update_project(member.project, actor=member.user, **form.cleaned_data)
        return redirect(reverse("project", args=[member.project.name]) + "#plan")
    return redirect("project", member.project.name)


@require_project_role(Role.ADMIN)
@require_POST
def delete_project(request: HttpRequest, member: Member) -> HttpResponse:
    """Delete the project if the posted confirmation is valid."""
    with catch_as_error_message(request):
        projects.delete_project(member.project, confirmation=request.POST.get("confirmation", ""))
        messages.success(request, f"{member.project} is deleted.")
        return redirect("projects")
    return redirect("settings", member.project.name)


urlpatterns = [
    path("p/<str:project>/settings/", edit_settings, name="settings"),
    path("p/<str:project>/settings/target/", update_target, name="target"),
    path("p/<str:project>/settings/delete/", delete_project, name="delete-project"),
]
