"""Views that show the guidelines and edit guidelines, exercises and onboarding steps."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from annotation.core.counters import format_count
from annotation.core.text import markdown
from annotation.models import Exercise, Member, Role
from annotation.views.base import build_editor_config, render_project_page, require_project_role
from annotation.views.forms import catch_as_error_message, catch_as_form_error, get_form_status
from annotation.workflow.onboarding import defaults, exercises, guidelines, steps


def _build_source_textarea(row_count: int) -> forms.Textarea:
    return forms.Textarea({"rows": row_count, "class": "source", "dir": "auto"})


def _build_integer_field(setting: str, label: str, help_text: str = "") -> forms.IntegerField:
    max_value = steps.SETTING_MAXIMUMS[setting]
    return forms.IntegerField(label=label, help_text=help_text, min_value=1, max_value=max_value)


class GuidelinesForm(forms.Form):
    """A new version of the guidelines and the version that it is based on."""

    text = forms.CharField(
        label="Guidelines, in Markdown", strip=False, widget=_build_source_textarea(22)
    )
    note = forms.CharField(
        label="What changed",
        required=False,
        max_length=guidelines.MAX_NOTE_LENGTH,
        help_text="Workers see this when they are told of the new version.",
    )
    based_on = forms.IntegerField(widget=forms.HiddenInput, min_value=0)


class ExercisesForm(forms.Form):
    """The practice and test sentences, in inline markup."""

    practice = forms.CharField(
        label="Practice sentences", required=False, widget=_build_source_textarea(12)
    )
    test = forms.CharField(
        label="Test sentences", required=False, widget=_build_source_textarea(12)
    )


class StepsForm(forms.Form):
    """The required onboarding steps and the test settings."""

    require_guidelines = forms.BooleanField(label="Read the guidelines", required=False)
    require_practice = forms.BooleanField(label="Practise", required=False)
    require_test = forms.BooleanField(label="Pass the test", required=False)
    pass_threshold = _build_integer_field("pass_threshold", "Pass mark", "Span F1, in percent.")
    test_attempts = _build_integer_field("test_attempts", "Attempts")
    test_length = _build_integer_field("test_length", "Sentences in an attempt")


@require_project_role(Role.WORKER)
def show_guidelines(
    request: HttpRequest, member: Member, number: int | None = None
) -> HttpResponse:
    """Show version `number` of the guidelines, or the current version, with its changes."""
    project = member.project
    displayed_version = (
        guidelines.find_current_guidelines(project)
        if number is None
        else guidelines.get_guidelines(project, number)
    )
    context: dict[str, Any] = {
        "step": steps.find_next_step(member),
        "editor_config": build_editor_config(member),
    }
    if displayed_version:
        has_unread_changes = (
            number is None and 0 < member.guidelines_read < displayed_version.version
        )
        base_version = (
            member.guidelines_read if has_unread_changes else displayed_version.version - 1
        )
        context |= {
            "guidelines": displayed_version,
            "html": markdown.render_markdown(displayed_version.text),
            "has_unread_changes": has_unread_changes,
            "base_version": base_version,
            "diff_hunks": guidelines.compute_guidelines_diff(displayed_version, base_version)
            if has_unread_changes or number
            else [],
            "versions": guidelines.list_guideline_versions(project),
            "has_practice": project.exercises.filter(step=Exercise.Step.PRACTICE).exists(),
        }
    return render_project_page(request, member, "onboarding/guidelines.html", **context)


@require_project_role(Role.WORKER)
@require_POST
def mark_guidelines_read(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    """Record that `member` has read version `number` of the guidelines."""
    guidelines.mark_guidelines_read(member, number)
    return redirect("onboarding", member.project.name)


@require_project_role(Role.ADMIN)
def edit_guidelines(request: HttpRequest, member: Member) -> HttpResponse:
    """Show and process the guidelines, exercises and onboarding steps forms.

    The POST parameter `action` identifies the submitted form.
    """
    project, action = member.project, request.POST.get("action")
    latest_version = guidelines.find_current_guidelines(project)
    text = latest_version.text if latest_version else defaults.generate_guidelines(project.scheme)
    guidelines_form = GuidelinesForm(
        request.POST.copy() if action in ("save", "preview") else None,
        initial={"text": text, "based_on": latest_version.version if latest_version else 0},
    )
    exercises_form = ExercisesForm(
        request.POST if action in ("sentences", "gold") else None,
        initial={
            step: exercises.format_definitions(exercises.list_exercise_definitions(project, step))
            for step in Exercise.Step.values
        },
    )
    steps_form = StepsForm(
        request.POST if action == "steps" else None,
        initial={setting: getattr(project, setting) for setting in steps.ONBOARDING_SETTINGS},
    )
    context: dict[str, Any] = {"editor_config": build_editor_config(member)}
    if guidelines_form.is_valid():
        data = guidelines_form.cleaned_data
        with catch_as_form_error(guidelines_form):
            if action == "save":
                new_version = guidelines.save_guidelines(member, **data)
                messages.success(request, f"The guidelines are at version {new_version.version}.")
                return redirect("guidelines", project.name)
            context["preview"] = markdown.render_markdown(
                guidelines.validate_guidelines(project, data["text"])
            )
        latest_version = guidelines.find_current_guidelines(project)
        if latest_version and latest_version.version != data["based_on"]:
            # The response shows the concurrent changes, so base the next save on their version.
            context |= {
                "conflicting_version": latest_version,
                "diff_hunks": guidelines.compute_guidelines_diff(latest_version, data["based_on"]),
            }
            guidelines_form.data["based_on"] = latest_version.version  # type: ignore[index]
    if exercises_form.is_valid():
        with catch_as_form_error(exercises_form):
            definitions_by_step = {
                step: exercises.parse_definitions(source)
                for step, source in exercises_form.cleaned_data.items()
            }
            exercises.replace_exercises(project, **definitions_by_step)
            messages.success(request, "The sentences are saved.")
            if action == "gold":
                with catch_as_error_message(request):
                    added_count = exercises.add_gold_to_test(project)
                    added_description = format_count(added_count, "gold sentence")
                    messages.info(request, f"Added {added_description} to the test.")
            # Replace the form's URL fragment, or the browser scrolls past the message.
            return redirect(reverse("edit-guidelines", args=[project.name], fragment="main"))
    if steps_form.is_valid():
        with catch_as_form_error(steps_form):
            steps.configure_onboarding(project, **steps_form.cleaned_data)
            messages.success(request, "The steps are saved.")
            return redirect("edit-guidelines", project.name)
    return render_project_page(
        request,
        member,
        "onboarding/edit.html",
        max(map(get_form_status, (guidelines_form, exercises_form, steps_form))),
        guidelines_form=guidelines_form,
        exercises_form=exercises_form,
        steps_form=steps_form,
        has_gold=project.sentences.filter_gold().exists(),
        **context,
    )


_GUIDELINES_ROUTE = "p/<str:project>/guidelines/"
urlpatterns = [
    path(_GUIDELINES_ROUTE, show_guidelines, name="guidelines"),
    path(f"{_GUIDELINES_ROUTE}edit/", edit_guidelines, name="edit-guidelines"),
    path(f"{_GUIDELINES_ROUTE}<int:number>/", show_guidelines, name="guidelines-version"),
    path(f"{_GUIDELINES_ROUTE}<int:number>/read/", mark_guidelines_read, name="read-guidelines"),
]
