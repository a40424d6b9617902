"""Views that start exports and download releases."""

from django import forms
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path

from annotation.core.text.tokenization import get_default_token_unit
from annotation.models import Job, Member, Role
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import catch_as_form_error, get_form_kwargs, get_form_status
from annotation.views.jobs import paginate_jobs
from annotation.workflow.exporting import releases
from annotation.workflow.exporting.job import create_export_job
from annotation.workflow.exporting.parameters import (
    DEFAULT_SPLIT,
    EXPORT_FORMATS,
    KEPT_DIFF_MODES,
    RELATION_FORMAT_TITLES,
    STAGES,
    TAG_SCHEMES,
    TOKEN_UNITS,
)
from annotation.workflow.jobs import lifecycle


class ExportForm(forms.Form):
    """The options of an export job."""

    format = forms.ChoiceField(choices=EXPORT_FORMATS.items())
    stage = forms.ChoiceField(label="Sentences", choices=STAGES.items())
    split = forms.CharField(
        initial=DEFAULT_SPLIT, help_text="Train:valid:test, or none for one file."
    )
    tokens = forms.ChoiceField(choices=TOKEN_UNITS.items(), help_text="For CoNLL and Hugging Face.")
    tags = forms.TypedChoiceField(
        choices=TAG_SCHEMES.items(), required=False, empty_value="iob2", help_text="Likewise."
    )
    diff = forms.TypedChoiceField(
        label="Kept DIFFs", choices=KEPT_DIFF_MODES.items(), required=False, empty_value="list"
    )
    empty = forms.IntegerField(
        label="Without an entity (%)",
        required=False,
        help_text="Mixes in sentences screened as empty, up to this share.",
    )

    def clean_empty(self) -> int:
        return self.cleaned_data["empty"] or 0


@require_project_role(Role.ADMIN)
def export_corpus(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the export form and previous exports. On POST, start an export job."""
    project = member.project
    form = ExportForm(
        initial={"tokens": get_default_token_unit(project.language)}, **get_form_kwargs(request)
    )
    if form.is_valid():
        with catch_as_form_error(form):
            lifecycle.enqueue_job(create_export_job(project, actor=member, **form.cleaned_data))
            return redirect("export", project.name)
    export_jobs = paginate_jobs(request, member, kind=Job.Kind.EXPORT)
    context = {"form": form, "jobs": export_jobs, "relation_format_titles": RELATION_FORMAT_TITLES}
    return render_project_page(
        request, member, "exporting/export.html", get_form_status(form), **context
    )


@require_project_role(Role.ADMIN)
def download_export(request: HttpRequest, member: Member, job_id: int) -> FileResponse:
    """Return the zip archive of the export job with `job_id`."""
    release = releases.get_job_release(lifecycle.get_job(member.project, job_id))
    filename, file = releases.open_release_zip(release)
    return FileResponse(file, as_attachment=True, filename=filename)


urlpatterns = [
    path("p/<str:project>/export/", export_corpus, name="export"),
    path("p/<str:project>/jobs/<int:job_id>/download/", download_export, name="download"),
]
