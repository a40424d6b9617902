"""Views that upload files and preview how they are parsed before they are loaded."""

from dataclasses import dataclass
from typing import Any

from django import forms
from django.http import FileResponse, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path

from annotation.formats import FORMATS
from annotation.formats.io.options import DOCUMENT_UNITS, SELECTOR_OPTIONS
from annotation.formats.label_mapping import RELATION_PREFIX
from annotation.models import Job, Member, Role
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import catch_as_form_error, get_form_kwargs, get_form_status
from annotation.workflow.jobs import lifecycle
from annotation.workflow.jobs.payloads import decode_params
from annotation.workflow.loading.job import create_load_job, open_skipped_records
from annotation.workflow.loading.parameters import (
    LOAD_AS_CHOICES,
    LOAD_FORMATS,
    LoadParams,
    extract_load_options,
)
from annotation.workflow.loading.preview import (
    LoadPreview,
    UnknownLabel,
    build_preview,
    get_previewable_job,
    replace_load_options,
    start_previewed_load,
    validate_preview,
)

# These cannot collide with label names, which contain no spaces.
_ADD_CHOICE, _DROP_CHOICE = "+ add", "- drop"
_ENCODINGS = ["utf-8", "utf-16", "utf-16-le", "cp949", "gb18030", "cp950", "cp932", "cp1252"]
_ALWAYS_VISIBLE_FIELDS = {"load_as", "format", "encoding", "id_prefix", "skip_bad"}


class UploadForm(forms.Form):
    """The optional translation file of an upload."""

    translation = forms.FileField(
        label="Translation, if it is a file of its own",
        required=False,
        help_text="Plain text that translates the one file above, line by line.",
    )
    translation_language = forms.CharField(
        label="Its language",
        required=False,
        help_text="A code such as ko. Empty means en, unless the project is English.",
    )


class ReadOptionsForm(forms.Form):
    """The options that control how uploaded files are parsed."""

    load_as = forms.ChoiceField(label="Spans in the files", choices=LOAD_AS_CHOICES.items())
    format = forms.ChoiceField(
        required=False, choices=[("", "Tell from the content"), *LOAD_FORMATS.items()]
    )
    encoding = forms.CharField(required=False)
    translation_encoding = forms.CharField(label="The translation's encoding", required=False)
    translation_language = forms.CharField(label="The translation's language", required=False)
    documents = forms.ChoiceField(
        label="A document is", choices=DOCUMENT_UNITS.items(), required=False
    )
    tag_names = forms.CharField(
        label="Names of the tags", required=False, help_text="In order, as in O,B-PER,I-PER."
    )
    id_prefix = forms.CharField(
        required=False, help_text="Put before each id, when two files use the same ids."
    )
    split_sentences = forms.BooleanField(label="Split each cell into sentences", required=False)
    skip_bad = forms.BooleanField(
        label="Skip bad records, and let me download them", required=False
    )

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.fields |= {name: forms.CharField(required=False) for name in SELECTOR_OPTIONS}

    def configure_fields(self, preview: LoadPreview, job: Job) -> None:
        """Keep only the fields that apply to the files, and show their detected values."""
        detected_options = {
            option: value
            for file in reversed(preview.first_files)
            for option, value in file.detected_options.items()
        }
        choices = {
            option: value for file in preview.first_files for option, value in file.choices.items()
        }
        choices["encoding"] = choices["translation_encoding"] = _ENCODINGS
        visible_names = {*_ALWAYS_VISIBLE_FIELDS, *detected_options, *choices}
        visible_names.remove("translation_encoding")
        visible_names |= {name for name in self.fields if self[name].value()}
        if decode_params(job, LoadParams).translation:
            visible_names |= {"translation_encoding", "translation_language"}
        if "document_column" in choices:
            visible_names.add("split_sentences")
        if detected_options.get("format") == "huggingface":
            visible_names.add("tag_names")
        self.order_fields(["load_as", "format", "encoding", *SELECTOR_OPTIONS])
        self.fields = {name: field for name, field in self.fields.items() if name in visible_names}
        for name in self.fields.keys() & choices.keys():
            values = dict.fromkeys(filter(None, [*choices[name], self[name].value()]))
            if name.endswith("_column") and name not in ("text_column", "tag_column"):
                values["none"] = None
            automatic_label = (
                f"Automatic: {detected_options[name]}"
                if name in detected_options and not self[name].value()
                else "Automatic"
            )
            options = [("", automatic_label), *((value, value) for value in values)]
            self.fields[name].widget = forms.Select(choices=options)


@require_project_role(Role.ADMIN)
def upload_files(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the upload form. On POST, create a draft load job and redirect to its preview."""
    project, form = member.project, UploadForm(**get_form_kwargs(request))
    if form.is_valid():
        with catch_as_form_error(form):
            files, options = request.FILES.getlist("files"), form.cleaned_data
            job = create_load_job(project, files, actor=member, draft=True, **options)
            return redirect("preview", project.name, job.pk)
    return render_project_page(
        request, member, "loading/load.html", get_form_status(form), form=form
    )


@require_project_role(Role.ADMIN)
def preview_upload(request: HttpRequest, member: Member, job_id: int) -> HttpResponse:
    """Preview the draft load job with `job_id`. On POST, update its options or start it."""
    job = get_previewable_job(member.project, job_id)
    form = ReadOptionsForm(initial=extract_load_options(job), **get_form_kwargs(request))
    if form.is_valid():
        with catch_as_form_error(form):
            replace_load_options(
                job, **form.cleaned_data, **_parse_label_mapping(request), then_pretag=True
            )
    preview = build_preview(job)
    if form.is_valid() and "load" in request.POST:
        with catch_as_form_error(form):
            validate_preview(preview, job)
        if not form.errors:
            lifecycle.enqueue_job(start_previewed_load(job, member))
            return redirect("project", member.project.name)
    form.configure_fields(preview, job)
    scheme = member.project.scheme
    context = {
        "job": job,
        "preview": preview,
        "form": form,
        "files_with_formats": [
            (file, FORMATS.get(file.detected_options.get("format", "")))
            for file in preview.first_files
        ],
        "unknown_label_sections": [
            _UnknownLabelSection("Labels", "span", "", scheme.label_names, preview.labels),
            _UnknownLabelSection(
                "Relation types",
                "relation",
                RELATION_PREFIX,
                scheme.relation_names,
                preview.relation_types,
            ),
        ],
        "add_choice": _ADD_CHOICE,
        "drop_choice": _DROP_CHOICE,
    }
    return render_project_page(
        request, member, "loading/preview.html", get_form_status(form), **context
    )


def _parse_label_mapping(request: HttpRequest) -> dict[str, Any]:
    choices = {
        key.removeprefix("label:"): str(choice)
        for key, choice in request.POST.items()
        if key.startswith("label:") and choice
    }
    return {
        "label_map": {
            source_label: {
                _ADD_CHOICE: source_label.removeprefix(RELATION_PREFIX),
                _DROP_CHOICE: None,
            }.get(target_label, target_label)
            for source_label, target_label in choices.items()
        },
        "add_labels": [
            name for name, target_label in choices.items() if target_label == _ADD_CHOICE
        ],
    }


@dataclass
class _UnknownLabelSection:
    """The labels or relation types that occur in the files but not in the scheme."""

    title: str
    noun: str
    prefix: str
    scheme_labels: list[str]
    unknown_labels: list[UnknownLabel]

    @property
    def rows(self) -> list[tuple[UnknownLabel, str]]:
        return [(label, self._get_selected_choice(label)) for label in self.unknown_labels]

    def _get_selected_choice(self, label: UnknownLabel) -> str:
        if label.target in self.scheme_labels:
            return label.target or ""
        return (_ADD_CHOICE if label.target else _DROP_CHOICE) if label.is_resolved else ""


@require_project_role(Role.ADMIN)
def download_skipped_records(request: HttpRequest, member: Member, job_id: int) -> FileResponse:
    """Return the records that the load job with `job_id` skipped."""
    filename, file = open_skipped_records(lifecycle.get_job(member.project, job_id))
    return FileResponse(file, as_attachment=True, filename=filename)


urlpatterns = [
    path("p/<str:project>/load/", upload_files, name="load"),
    path("p/<str:project>/load/<int:job_id>/", preview_upload, name="preview"),
    path("p/<str:project>/jobs/<int:job_id>/skipped/", download_skipped_records, name="skipped"),
]
