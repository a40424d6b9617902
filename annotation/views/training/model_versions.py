"""Views that list, train, activate and download model versions."""

from django import forms
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation.models import Member, ModelType, ModelVersion, Role
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import catch_as_error_message, catch_as_form_error, get_form_status
from annotation.views.pretagging.relations import build_relation_score_context
from annotation.views.reports.charts import build_heat_map
from annotation.views.training.charts import EDIT_LABELS, build_line_chart, build_stacked_bars
from annotation.workflow.administration import projects
from annotation.workflow.jobs import lifecycle
from annotation.workflow.projects.model_versions import (
    find_active_relation_version,
    get_model_version,
)
from annotation.workflow.reports import edit_rates, model_metrics
from annotation.workflow.training import activation, datasets, scheduling

_PAGE_SIZE = 20
_AUTO_TRAIN_DISABLED_NOTICE = " Learning by itself is now off, or the next batch could undo this."


class TrainingForm(forms.Form):
    """The encoder and time limit of a training job."""

    encoder = forms.CharField(
        required=False, help_text="A hub name or a directory, for this training alone."
    )
    minutes = forms.FloatField(
        label="Minutes at most",
        initial=scheduling.DEFAULT_TRAINING_MINUTES,
        max_value=scheduling.MAX_TRAINING_MINUTES,
    )


@never_cache
@require_project_role(Role.MANAGER)
def list_model_versions(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the training status, charts and model versions."""
    return _render_models_page(request, member, TrainingForm())


def _render_models_page(request: HttpRequest, member: Member, form: TrainingForm) -> HttpResponse:
    project = member.project
    training_status = model_metrics.build_training_status(project)
    edit_statistics = edit_rates.compute_edit_rates(project)
    displayed_jobs = model_metrics.list_training_jobs(project)
    paginator = Paginator(model_metrics.list_model_versions(project), _PAGE_SIZE)
    form.fields["encoder"].widget.attrs["placeholder"] = training_status.effective_encoder
    return render_project_page(
        request,
        member,
        "training/models.html",
        get_form_status(form),
        form=form,
        training_status=training_status,
        jobs=displayed_jobs,
        is_training=any(
            job.is_active and job.kind in scheduling.TRAINING_JOB_KINDS for job in displayed_jobs
        ),
        resumable_job=scheduling.find_resumable_job(project),
        line_chart=build_line_chart(model_metrics.compute_learning_curves(project)),
        edit_statistics=edit_statistics,
        edit_bars=build_stacked_bars(edit_statistics.periods),
        edit_labels=EDIT_LABELS,
        **build_relation_score_context(find_active_relation_version(project)),
        page=paginator.get_page(request.GET.get("page")),
        min_approved_count=datasets.MIN_APPROVED_SENTENCES,
        min_fine_tuning_count=scheduling.MIN_FINE_TUNING_SENTENCES,
    )


@require_project_role(Role.ADMIN)
@require_POST
def start_training(request: HttpRequest, member: Member) -> HttpResponse:
    """Start a training job with the posted options."""
    form = TrainingForm(request.POST)
    if form.is_valid():
        with catch_as_form_error(form):
            lifecycle.enqueue_job(
                scheduling.create_training_job(member.project, actor=member, **form.cleaned_data)
            )
            return redirect("models", member.project.name)
    return _render_models_page(request, member, form)


@require_project_role(Role.ADMIN)
@require_POST
def start_crf_training(request: HttpRequest, member: Member) -> HttpResponse:
    """Start a job that trains only the CRF."""
    with catch_as_error_message(request):
        lifecycle.enqueue_job(
            scheduling.create_training_job(member.project, quick_only=True, actor=member)
        )
    return redirect("models", member.project.name)


@require_project_role(Role.ADMIN)
@require_POST
def resume_training(request: HttpRequest, member: Member) -> HttpResponse:
    """Resume an interrupted training job."""
    with catch_as_error_message(request):
        lifecycle.enqueue_job(scheduling.resume_training(member.project, actor=member))
    return redirect("models", member.project.name)


@require_project_role(Role.ADMIN)
@require_POST
def configure_training(request: HttpRequest, member: Member) -> HttpResponse:
    """Update the project's `auto_train` and `encoder` settings."""
    with catch_as_error_message(request):
        auto_train, encoder = "learns" in request.POST, request.POST.get("encoder")
        projects.update_project(
            member.project, auto_train=auto_train, encoder=encoder, actor=member.user
        )
        messages.success(request, f"Saved. Learning by itself is {'on' if auto_train else 'off'}.")
    return redirect("models", member.project.name)


@never_cache
@require_project_role(Role.MANAGER)
def show_model_version(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    """Show the scores and confusion matrix of model version `number`."""
    version = get_model_version(member.project, number)
    if version.model_type == ModelType.RELATIONS:
        return render_project_page(
            request,
            member,
            "pretagging/relations/version.html",
            **build_relation_score_context(version),
        )
    version_metrics = model_metrics.build_version_detail(version)
    colours = {label.name: label.colour for label in member.project.scheme.labels}
    return render_project_page(
        request,
        member,
        "training/version.html",
        version=version,
        label_scores=[
            ({"name": label_score.label, "colour": colours.get(label_score.label)}, label_score)
            for label_score in version_metrics.labels
        ],
        confusion_heat_map=build_heat_map(version_metrics.confusions, is_diagonal_agreement=False),
    )


@require_project_role(Role.ADMIN)
@require_POST
def activate_model_version(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    """Activate model version `number`."""
    version = get_model_version(member.project, number)
    with catch_as_error_message(request):
        activation.activate_version(member.project, version)
        messages.success(request, f"Version {number} is in use.{_get_auto_train_notice(version)}")
    return redirect("models", member.project.name)


@require_project_role(Role.ADMIN)
@require_POST
def deactivate_model_version(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    """Deactivate model version `number`."""
    version = get_model_version(member.project, number)
    with catch_as_error_message(request):
        activation.deactivate_version(member.project, version)
        messages.success(
            request, f"Version {number} is no longer used.{_get_auto_train_notice(version)}"
        )
    return redirect("models", member.project.name)


def _get_auto_train_notice(version: ModelVersion) -> str:
    return "" if version.model_type == ModelType.RELATIONS else _AUTO_TRAIN_DISABLED_NOTICE


@require_project_role(Role.ADMIN)
def download_model_version(request: HttpRequest, member: Member, number: int) -> FileResponse:
    """Return the archive of model version `number`."""
    filename, file = activation.open_model_archive(get_model_version(member.project, number))
    return FileResponse(file, as_attachment=True, filename=filename)


_MODELS_ROUTE = "p/<str:project>/models/"
urlpatterns = [
    path(_MODELS_ROUTE, list_model_versions, name="models"),
    path(f"{_MODELS_ROUTE}settings/", configure_training, name="configure-learning"),
    path(f"{_MODELS_ROUTE}train/", start_training, name="train"),
    path(f"{_MODELS_ROUTE}train/quick/", start_crf_training, name="train-quick"),
    path(f"{_MODELS_ROUTE}train/resume/", resume_training, name="resume-training"),
    path(f"{_MODELS_ROUTE}<int:number>/", show_model_version, name="model"),
    path(f"{_MODELS_ROUTE}<int:number>/use/", activate_model_version, name="use-model"),
    path(
        f"{_MODELS_ROUTE}<int:number>/stop-using/",
        deactivate_model_version,
        name="stop-using-model",
    ),
    path(f"{_MODELS_ROUTE}<int:number>/download/", download_model_version, name="download-model"),
]
