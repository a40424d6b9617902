"""The bulk edit history, and helpers shared by the ruling and bulk edit views."""

from collections.abc import Iterable
from typing import Any

import msgspec
from django import forms
from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.utils.html import format_html, format_html_join
from django.views.decorators.http import require_POST

from annotation.core.counters import format_count
from annotation.models import Decision, Member, Project, Role
from annotation.models.queries.sentences import MAX_ID
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import catch_as_error_message
from annotation.workflow.second_pass import bulk_edits

PAGE_SIZE = 50
_MAX_SKIPPED_LINK_COUNT = 20


class StringQueryForm(forms.Form):
    """Query parameters of a page about one string."""

    text = forms.CharField()
    after = forms.IntegerField(min_value=0, max_value=MAX_ID, required=False)


class OccurrencesField(forms.Field):
    """The selected occurrences, each posted as `sentence:version:start:end`."""

    widget = forms.MultipleHiddenInput

    def to_python(self, value: Iterable[str] | None) -> list[bulk_edits.OccurrenceReference]:
        field_names = bulk_edits.OccurrenceReference.__struct_fields__
        try:
            data = [dict(zip(field_names, item.split(":"), strict=True)) for item in value or ()]
            return msgspec.convert(data, list[bulk_edits.OccurrenceReference], strict=False)
        except ValueError:
            raise forms.ValidationError(
                "A selected occurrence is malformed. Reload the page and retry."
            ) from None


class BulkEditForm(forms.Form):
    """A decision and the occurrences that it applies to.

    `choice` encodes the decision and its label: `label:PER`, `no_entity:` or `keep:`.
    """

    choice = forms.CharField(error_messages={"required": "Choose what the cases should be."})
    cases = OccurrencesField(required=False)

    def clean_choice(self) -> dict[str, str | None]:
        """Split `choice` into the decision and its label."""
        decision, _, label = self.cleaned_data["choice"].partition(":")
        if decision not in Decision.values:
            raise forms.ValidationError("Choose what the cases should be.")
        return {"decision": decision, "label": label or None}

    @property
    def arguments(self) -> dict[str, Any]:
        """The cleaned data as keyword arguments, with `choice` expanded."""
        data = dict(self.cleaned_data)
        return {**data.pop("choice"), **data}

    @property
    def selected_values(self) -> set[str]:
        """The posted values of the selected checkboxes."""
        return set(self["cases"].data or ())


def paginate_rows(request: HttpRequest, rows: QuerySet[Any]) -> Page[Any]:
    """Return the page of `rows` that the `page` query parameter selects."""
    return Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))


def report_bulk_edit(
    request: HttpRequest, project: Project, result: bulk_edits.BulkEditResult, message_prefix: str
) -> None:
    """Add a message with the change count of `result`, and warn of skipped sentences."""
    messages.success(request, f"{message_prefix} {format_count(result.changed_count, 'case')}.")
    if result.skipped_ids:
        search_url = reverse("sentences", args=[project.name])
        link_arguments = (
            (search_url, pk, pk) for pk in result.skipped_ids[:_MAX_SKIPPED_LINK_COUNT]
        )
        warning = format_html(
            "Skipped {} that had changed meanwhile: {}{}",
            format_count(len(result.skipped_ids), "sentence"),
            format_html_join(", ", '<a href="{}?id={}">{}</a>', link_arguments),
            ", …" if len(result.skipped_ids) > _MAX_SKIPPED_LINK_COUNT else ".",
        )
        messages.warning(request, warning)


@require_project_role(Role.MANAGER)
def list_bulk_edits(request: HttpRequest, member: Member) -> HttpResponse:
    """List the project's bulk edits."""
    page = paginate_rows(request, bulk_edits.list_bulk_edits(member.project))
    return render_project_page(request, member, "second_pass/bulk_edits/changes.html", page=page)


@require_project_role(Role.MANAGER)
@require_POST
def undo_bulk_edit(request: HttpRequest, member: Member, fix_id: int) -> HttpResponse:
    """Revert the bulk edit with `fix_id`."""
    bulk_edit = bulk_edits.get_bulk_edit(member.project, fix_id)
    with catch_as_error_message(request):
        report_bulk_edit(
            request, member.project, bulk_edits.undo_bulk_edit(member, bulk_edit), "Put back"
        )
    return redirect("fixes", member.project.name)


urlpatterns = [
    path("p/<str:project>/consistency/changes/", list_bulk_edits, name="fixes"),
    path("p/<str:project>/consistency/changes/<int:fix_id>/undo/", undo_bulk_edit, name="undo-fix"),
]
