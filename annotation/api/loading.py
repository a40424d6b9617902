"""Endpoints for loading files, directly or after a preview."""

from typing import Any

from django.http import FileResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.api.jobs import JobSerializer, start_job
from annotation.api.schemas.loading import LoadPreviewResponse
from annotation.formats.io.options import DOCUMENT_UNITS
from annotation.models import Job
from annotation.workflow.jobs import lifecycle
from annotation.workflow.loading import job as loading_job
from annotation.workflow.loading import preview
from annotation.workflow.loading.parameters import LOAD_AS_CHOICES, LOAD_FORMATS

FORMAT_NAMES = list(LOAD_FORMATS)


def _build_text_field(help_text: str) -> serializers.CharField:
    return serializers.CharField(required=False, help_text=help_text)


# The field names are the keyword parameters of `build_load_params`.
@extend_schema_serializer(component_name="Reading")
class LoadOptionsSerializer(serializers.Serializer[Any]):
    load_as = serializers.ChoiceField(list(LOAD_AS_CHOICES), required=False)
    format = serializers.ChoiceField(FORMAT_NAMES, required=False)
    encoding = _build_text_field("Default: detected from the content and the project language.")
    id_prefix = _build_text_field("Prepended to each id.")
    translation_language = _build_text_field("Default: the language declared in the file, or en.")
    translation_encoding = _build_text_field("Default: `encoding`.")
    text_column = _build_text_field("A column header or number, or a Label Studio field.")
    translation_column = _build_text_field("Same syntax as `text_column`, or `none`.")
    id_column = _build_text_field("Same syntax as `text_column`.")
    document_column = _build_text_field("Same syntax as `text_column`.")
    tag_column = _build_text_field("A CoNLL column number, or the key of Hugging Face tags.")
    tag_names = _build_text_field("Comma-separated names of numeric tags, in order.")
    text_element = _build_text_field("Comma-separated XML element names.")
    document_element = _build_text_field("An XML element name.")
    documents = serializers.ChoiceField(list(DOCUMENT_UNITS), required=False)
    split_sentences = serializers.BooleanField(default=False)
    label_map = serializers.JSONField(
        required=False,
        help_text='For example {"PER": "PERSON", "MISC": null}; null drops the spans.',
    )
    add_labels = serializers.BooleanField(default=False)
    skip_bad = serializers.BooleanField(default=False)
    then_pretag = serializers.BooleanField(default=False)


@extend_schema_serializer(component_name="Load")
class LoadSerializer(LoadOptionsSerializer):
    files = serializers.ListField(child=serializers.FileField(allow_empty_file=True))
    translation = serializers.FileField(
        required=False, help_text="A line-aligned plain-text translation of a single file."
    )


class _UploadEndpoint(ProjectEndpoint):
    parser_classes = [MultiPartParser]

    def create_load_job(self, *, is_draft: bool) -> Job:
        load_options = self.parse_body(LoadSerializer)
        files, translation = load_options.pop("files"), load_options.pop("translation", None)
        return loading_job.create_load_job(
            self.project,
            files,
            translation=translation,
            draft=is_draft,
            actor=self.member,
            **load_options,
        )


class LoadEndpoint(_UploadEndpoint):
    @extend_schema(tags=["jobs"], request=LoadSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Start loading files."""
        return start_job(self.create_load_job(is_draft=False))


class CreatePreviewEndpoint(_UploadEndpoint):
    @extend_schema(tags=["jobs"], request=LoadSerializer, responses={201: OpenApiTypes.OBJECT})
    def post(self, request: Request) -> Response:
        """Preview how files are read, without storing sentences. The files are kept for a day."""
        job = self.create_load_job(is_draft=True)
        return Response(LoadPreviewResponse.from_result(preview.build_preview(job)), 201)


class _PreviewEndpoint(ProjectEndpoint):
    def override_options(self, job_id: int) -> Job:
        """Return the previewed job with the request's options applied, without saving it."""
        job = preview.get_previewable_job(self.project, job_id)
        load_options = self.parse_body(LoadOptionsSerializer, partial=True)
        preview.update_load_options(job, **load_options)
        return job


class UpdatePreviewEndpoint(_PreviewEndpoint):
    @extend_schema(
        operation_id="preview_again",
        tags=["jobs"],
        request=LoadOptionsSerializer,
        responses=OpenApiTypes.OBJECT,
    )
    def post(self, request: Request, job_id: int) -> Response:
        """Preview the same files again. These options override those of the upload."""
        job = self.override_options(job_id)
        return Response(LoadPreviewResponse.from_result(preview.build_preview(job)))


class LoadPreviewedFilesEndpoint(_PreviewEndpoint):
    @extend_schema(tags=["jobs"], request=LoadOptionsSerializer, responses={202: JobSerializer})
    def post(self, request: Request, job_id: int) -> Response:
        """Start loading the previewed files. These options override those of the upload."""
        return start_job(preview.start_previewed_load(self.override_options(job_id), self.member))


class SkippedRecordsEndpoint(ProjectEndpoint):
    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, job_id: int) -> FileResponse:
        """Download a zip archive of the invalid records that a load skipped."""
        filename, file = loading_job.open_skipped_records(lifecycle.get_job(self.project, job_id))
        return FileResponse(file, as_attachment=True, filename=filename)


_PREVIEWS_PATH = "projects/<str:project>/load/previews/"
urlpatterns = [
    path("projects/<str:project>/load/", LoadEndpoint.as_view(), name="load"),
    path(_PREVIEWS_PATH, CreatePreviewEndpoint.as_view(), name="previews"),
    path(f"{_PREVIEWS_PATH}<int:job_id>/", UpdatePreviewEndpoint.as_view(), name="preview"),
    path(
        f"{_PREVIEWS_PATH}<int:job_id>/start/",
        LoadPreviewedFilesEndpoint.as_view(),
        name="start-previewed",
    ),
    path(
        "projects/<str:project>/jobs/<int:job_id>/skipped/",
        SkippedRecordsEndpoint.as_view(),
        name="skipped",
    ),
]
