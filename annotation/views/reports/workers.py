"""Views for worker metrics, agreement, payroll and a worker's own statistics."""

from io import BytesIO
from typing import NamedTuple

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import path
from django.utils.formats import date_format
from django.views.decorators.http import require_POST

from annotation.core.errors import InputError
from annotation.models import Member, Role
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import catch_as_error_message
from annotation.views.reports import charts
from annotation.workflow.accounts import members
from annotation.workflow.first_pass import suspension
from annotation.workflow.projects.validation import validate_choice
from annotation.workflow.reports import agreement, feedback, payroll, worker_metrics
from annotation.workflow.reports.worker_metrics import WorkerMetrics

_PAGE_SIZE = 100


class _Column(NamedTuple):
    field: str  # of WorkerMetrics
    heading: str
    initial_sort_prefix: str  # "-" for descending; the initial order puts the worst values first


# Keyed by the value of the `sort` query parameter.
_COLUMNS = {
    "name": _Column("name", "Worker", ""),
    "group": _Column("group", "Group", ""),
    "standing": _Column("status", "Standing", "-"),
    "answered": _Column("answer_count", "Answered", "-"),
    "gold_f1": _Column("gold_f1", "Gold F1", ""),
    "gold_passed": _Column("gold_pass_rate", "Gold passed", ""),
    "median_seconds": _Column("median_seconds", "Seconds", ""),
    "edits_per_100": _Column("edits_per_100", "Edits per 100", "-"),
}


class PeriodForm(forms.Form):
    """The date range of a payroll export."""

    since = forms.DateField(label="From", required=False, widget=forms.DateInput({"type": "date"}))
    until = forms.DateField(label="To", required=False, widget=forms.DateInput({"type": "date"}))


@require_project_role(Role.MANAGER)
def list_workers(request: HttpRequest, member: Member) -> HttpResponse:
    """List the workers' metrics, ordered by the `sort` query parameter.

    Raise InputError if `sort` does not name a column.
    """
    sort = request.GET.get("sort") or "-answered"
    sort_key, is_descending = sort.removeprefix("-"), sort.startswith("-")
    validate_choice("sort column", sort_key, _COLUMNS)
    all_metrics = worker_metrics.compute_all_worker_metrics(member.project)
    sorted_metrics = _sort_metrics(all_metrics, _COLUMNS[sort_key].field, descending=is_descending)
    reversed_sort = sort_key if is_descending else f"-{sort_key}"
    gold_f1_scores = (
        100 * metrics.gold_f1 for metrics in all_metrics if metrics.gold_f1 is not None
    )
    return render_project_page(
        request,
        member,
        "reports/workers.html",
        page=Paginator(sorted_metrics, _PAGE_SIZE).get_page(request.GET.get("page")),
        headings=[
            (heading, reversed_sort if key == sort_key else sort_prefix + key, key == sort_key)
            for key, (_, heading, sort_prefix) in _COLUMNS.items()
        ],
        direction="descending" if is_descending else "ascending",
        paused_count=sum(metrics.status == "paused" for metrics in all_metrics),
        gold_histogram=charts.build_histogram(gold_f1_scores, bin_width=10),
        speed_histogram=charts.build_histogram(metrics.median_seconds for metrics in all_metrics),
        edit_histogram=charts.build_histogram(metrics.edits_per_100 for metrics in all_metrics),
        max_edit_rate=max((metrics.edits_per_100 or 0 for metrics in all_metrics), default=0),
        gold_sample_size=worker_metrics.GOLD_SAMPLE_SIZE,
        timing_sample_size=worker_metrics.TIMING_SAMPLE_SIZE,
        review_sample_size=worker_metrics.REVIEW_SAMPLE_SIZE,
        period_form=PeriodForm(),
    )


def _sort_metrics(
    all_metrics: list[WorkerMetrics], field: str, *, descending: bool
) -> list[WorkerMetrics]:
    """Sort `all_metrics` by `field`, with None values last in both directions."""
    metrics_with_value = [metrics for metrics in all_metrics if getattr(metrics, field) is not None]
    metrics_with_value.sort(key=lambda metrics: getattr(metrics, field), reverse=descending)
    return metrics_with_value + [
        metrics for metrics in all_metrics if getattr(metrics, field) is None
    ]


@require_project_role(Role.MANAGER)
def show_worker(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    """Show the metrics and feedback of the worker with `member_id`."""
    worker = worker_metrics.get_worker(member.project, member_id)
    return render_project_page(
        request,
        member,
        "reports/worker.html",
        worker=worker,
        metrics=worker_metrics.compute_worker_metrics(worker),
        gold_answers=feedback.list_gold_comparisons(worker),
        corrections=feedback.list_corrections(worker),
        send_back_comments=feedback.list_send_back_comments(worker),
        timing_sample_size=worker_metrics.TIMING_SAMPLE_SIZE,
    )


@require_project_role(Role.MANAGER)
@require_POST
def pause_worker(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    """Pause the worker with `member_id` and requeue their unapproved sentences."""
    worker = members.get_member(member.project, member_id)
    with catch_as_error_message(request):
        suspension.pause_worker(worker)
        messages.success(request, f"{worker} is paused. Their unapproved sentences go out again.")
    return redirect("worker", member.project.name, member_id)


@require_project_role(Role.MANAGER)
@require_POST
def resume_worker(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    """Resume the paused worker with `member_id`."""
    worker = members.get_member(member.project, member_id)
    suspension.resume_worker(worker)
    messages.success(request, f"{worker} can work again.")
    return redirect("worker", member.project.name, member_id)


@require_project_role(Role.MANAGER)
def download_payroll(request: HttpRequest, member: Member) -> HttpResponseBase:
    """Return the payroll CSV for the date range in the query string."""
    period_form = PeriodForm(request.GET)
    with catch_as_error_message(request):
        if not period_form.is_valid():
            raise InputError("Invalid date: expected the format YYYY-MM-DD, such as 2026-03-31.")
        file = BytesIO(payroll.build_payroll_csv(member.project, **period_form.cleaned_data))
        filename = payroll.format_payroll_filename(member.project, **period_form.cleaned_data)
        return FileResponse(
            file, as_attachment=True, filename=filename, content_type=payroll.MEDIA_TYPE
        )
    return redirect("workers", member.project.name)


@require_project_role(Role.MANAGER)
def show_agreement(request: HttpRequest, member: Member) -> HttpResponse:
    """Show inter-annotator agreement and the confusion matrices."""
    report = agreement.compute_agreement_report(member.project)
    colours = {label.name: label.colour for label in member.project.scheme.labels}
    labels = sorted(report.labels.items(), key=lambda item: item[1].f1 or 0)
    return render_project_page(
        request,
        member,
        "reports/agreement.html",
        report=report,
        labels=[
            ({"name": name, "colour": colours.get(name)}, label_agreement)
            for name, label_agreement in labels
        ],
        between_workers=charts.build_heat_map(report.between_workers),
        against_approved=charts.build_heat_map(report.against_approved),
        relation_confusions=report.relations
        and charts.build_heat_map(report.relations.between_workers),
        max_sample_size=agreement.SAMPLE_SIZE,
    )


@require_project_role(Role.WORKER)
def show_my_work(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the work statistics of `member`."""
    worker_feedback = feedback.build_worker_feedback(member)
    daily_bars = [
        (str(day.day), date_format(day), count)
        for day, count in worker_feedback.daily_counts.items()
    ]
    return render_project_page(
        request,
        member,
        "reports/my_work.html",
        feedback=worker_feedback,
        daily_columns=charts.build_columns(daily_bars),
    )


urlpatterns = [
    path("p/<str:project>/workers/", list_workers, name="workers"),
    path("p/<str:project>/workers/pay/", download_payroll, name="pay"),
    path("p/<str:project>/workers/<int:member_id>/", show_worker, name="worker"),
    path("p/<str:project>/workers/<int:member_id>/pause/", pause_worker, name="pause-worker"),
    path("p/<str:project>/workers/<int:member_id>/resume/", resume_worker, name="resume-worker"),
    path("p/<str:project>/agreement/", show_agreement, name="agreement"),
    path("p/<str:project>/my-work/", show_my_work, name="my-work"),
]
