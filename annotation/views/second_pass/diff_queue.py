"""Views for the DIFF queue and rulings."""

from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation.models import Member, Mention, Role
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import (
    catch_as_error_message,
    catch_as_form_error,
    get_form_kwargs,
    get_form_status,
    validate_parameters,
)
from annotation.views.second_pass.bulk_edits import (
    BulkEditForm,
    StringQueryForm,
    paginate_rows,
    report_bulk_edit,
)
from annotation.workflow.corpus import rulings
from annotation.workflow.second_pass import diff_queue
from annotation.workflow.second_pass.occurrences import Occurrence


class _PreviewSection(NamedTuple):
    heading: str
    occurrences: list[Occurrence]
    is_preselected: bool


class QueueQueryForm(forms.Form):
    """Query parameters of the DIFF queue page."""

    kept = forms.BooleanField(required=False)
    page = forms.IntegerField(min_value=1, max_value=diff_queue.MAX_PAGE_NUMBER, required=False)


class RulingSearchForm(forms.Form):
    """Query parameters of the ruling list."""

    text = forms.CharField(required=False, max_length=Mention.MAX_TEXT_LENGTH)


class RulingForm(BulkEditForm):
    """Bulk edit form with a note for workers."""

    note = forms.CharField(
        label="Note for workers",
        required=False,
        max_length=rulings.MAX_NOTE_LENGTH,
        widget=forms.TextInput({"dir": "auto", "placeholder": "Why, in a sentence"}),
    )


@never_cache
@require_project_role(Role.MANAGER)
def show_diff_queue(request: HttpRequest, member: Member) -> HttpResponse:
    """Show one page of the DIFF queue."""
    query_params = validate_parameters(QueueQueryForm(request.GET))
    queue_page = diff_queue.build_diff_queue(member.project, **query_params)
    return render_project_page(
        request,
        member,
        "second_pass/bulk_edits/diff_queue.html",
        queue=queue_page,
        query_params=query_params,
    )


@never_cache
@require_project_role(Role.MANAGER)
def edit_ruling(request: HttpRequest, member: Member) -> HttpResponse:
    """Preview a ruling on one string. On POST, save and apply it."""
    query_params = validate_parameters(StringQueryForm(request.GET))
    preview = diff_queue.preview_ruling(member.project, **query_params)
    ruling = preview.ruling
    initial = (
        {"choice": f"{ruling.decision}:{ruling.label or ''}", "note": ruling.note} if ruling else {}
    )
    form = RulingForm(initial=initial, **get_form_kwargs(request))
    if form.is_valid():
        with catch_as_form_error(form):
            result = diff_queue.save_and_apply_ruling(member, text=preview.text, **form.arguments)
            report_bulk_edit(
                request, member.project, result, f"Ruled on “{preview.text}”, which changed"
            )
            return redirect("diffs", member.project.name)
    return render_project_page(
        request,
        member,
        "second_pass/bulk_edits/rule.html",
        get_form_status(form),
        form=form,
        preview=preview,
        sections=_build_preview_sections(
            preview, request.GET.get("reason"), is_from_kept="kept" in request.GET
        ),
    )


def _build_preview_sections(
    preview: diff_queue.RulingPreview, reason: str | None, *, is_from_kept: bool
) -> list[_PreviewSection]:
    """Split `preview` into non-empty sections.

    Occurrences that match `reason` and `is_from_kept`, and those that the ruling already resolved,
    are preselected.
    """
    primary = _PreviewSection("Open", preview.open_occurrences, False)
    secondary = _PreviewSection("Kept as DIFF", preview.kept_occurrences, False)
    if is_from_kept:
        primary, secondary = secondary, primary
    with_reason: list[Occurrence] = []
    with_other_reason: list[Occurrence] = []
    for occurrence in primary.occurrences:
        (with_reason if reason in (None, occurrence.diff) else with_other_reason).append(occurrence)
    sections = [
        _PreviewSection(primary.heading, with_reason, True),
        _PreviewSection("Settled by this ruling", preview.resolved_occurrences, True),
        _PreviewSection("For another reason", with_other_reason, False),
        secondary,
    ]
    return [section for section in sections if section.occurrences]


@require_project_role(Role.MANAGER)
def list_rulings(request: HttpRequest, member: Member) -> HttpResponse:
    """List the rulings that match the `text` query parameter."""
    text = validate_parameters(RulingSearchForm(request.GET)).get("text", "")
    page = paginate_rows(request, rulings.search_rulings(member.project, text))
    return render_project_page(
        request, member, "second_pass/bulk_edits/rulings.html", page=page, text=text
    )


@require_project_role(Role.MANAGER)
@require_POST
def apply_ruling(request: HttpRequest, member: Member, ruling_id: int) -> HttpResponse:
    """Apply the ruling with `ruling_id` to the posted occurrences."""
    ruling, form = rulings.get_ruling(member.project, ruling_id), BulkEditForm(request.POST)
    validate_parameters(form)
    with catch_as_error_message(request):
        result = diff_queue.apply_ruling(member, ruling, **form.arguments)
        report_bulk_edit(request, member.project, result, f"The ruling on “{ruling.text}” settled")
    return redirect("diffs", member.project.name)


@require_project_role(Role.MANAGER)
@require_POST
def withdraw_ruling(request: HttpRequest, member: Member, ruling_id: int) -> HttpResponse:
    """Withdraw the ruling with `ruling_id` without reverting its edits."""
    ruling = rulings.get_ruling(member.project, ruling_id)
    rulings.withdraw_ruling(ruling)
    messages.success(request, f"Withdrew the ruling on “{ruling.text}”. Its cases stay settled.")
    return redirect("rulings", member.project.name)


@require_project_role(Role.MANAGER)
@require_POST
def undo_ruling(request: HttpRequest, member: Member, ruling_id: int) -> HttpResponse:
    """Withdraw the ruling with `ruling_id` and revert its edits."""
    ruling = rulings.get_ruling(member.project, ruling_id)
    message_prefix = f"Withdrew the ruling on “{ruling.text}” and put back"
    report_bulk_edit(
        request, member.project, diff_queue.undo_ruling(member, ruling), message_prefix
    )
    return redirect("rulings", member.project.name)


_DIFFS_ROUTE = "p/<str:project>/diffs/"
_RULING_ROUTE = f"{_DIFFS_ROUTE}rulings/<int:ruling_id>/"
urlpatterns = [
    path(_DIFFS_ROUTE, show_diff_queue, name="diffs"),
    path(f"{_DIFFS_ROUTE}rule/", edit_ruling, name="rule"),
    path(f"{_DIFFS_ROUTE}rulings/", list_rulings, name="rulings"),
    path(f"{_RULING_ROUTE}apply/", apply_ruling, name="apply-ruling"),
    path(f"{_RULING_ROUTE}withdraw/", withdraw_ruling, name="withdraw-ruling"),
    path(f"{_RULING_ROUTE}undo/", undo_ruling, name="undo-ruling"),
]
