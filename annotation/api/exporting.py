"""Endpoints for exports and releases."""

from typing import Any

from django.http import FileResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.api.jobs import JobSerializer, start_job
from annotation.api.schemas.exporting import ReleaseResponse
from annotation.workflow.exporting import releases
from annotation.workflow.exporting.job import create_export_job
from annotation.workflow.exporting.parameters import (
    DEFAULT_SPLIT,
    EXPORT_FORMATS,
    KEPT_DIFF_MODES,
    STAGES,
    TAG_SCHEMES,
    TOKEN_UNITS,
)
from annotation.workflow.jobs import lifecycle


class ExportSerializer(serializers.Serializer[Any]):
    format = serializers.ChoiceField(list(EXPORT_FORMATS), required=False)
    stage = serializers.ChoiceField(list(STAGES), required=False)
    split = serializers.CharField(
        default=DEFAULT_SPLIT, help_text="A ratio such as `8:1:1`, or `none`."
    )
    tokens = serializers.ChoiceField(list(TOKEN_UNITS), required=False)
    tags = serializers.ChoiceField(list(TAG_SCHEMES), required=False)
    diff = serializers.ChoiceField(list(KEPT_DIFF_MODES), required=False)
    empty = serializers.IntegerField(
        required=False, help_text="Add screened sentences until this percentage has no entity."
    )


class ExportEndpoint(ProjectEndpoint):
    @extend_schema(tags=["jobs"], request=ExportSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Start an export. Its zip archive can be downloaded once the job is done."""
        data = self.parse_body(ExportSerializer)
        job = create_export_job(
            self.project,
            format=data.get("format", "conll"),
            stage=data.get("stage", "approved"),
            split=data["split"],
            tokens=data.get("tokens"),
            tags=data.get("tags", "iob2"),
            diff=data.get("diff", "list"),
            empty=data.get("empty", 0),
            actor=self.member,
        )
        return start_job(job)


class DownloadExportEndpoint(ProjectEndpoint):
    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, job_id: int) -> FileResponse:
        """Download the zip archive of a finished export."""
        release = releases.get_job_release(lifecycle.get_job(self.project, job_id))
        filename, file = releases.open_release_zip(release)
        return FileResponse(file, as_attachment=True, filename=filename)


class ReleaseListEndpoint(ProjectEndpoint):
    @extend_schema(tags=["jobs"], responses=OpenApiTypes.OBJECT)
    def get(self, request: Request) -> Response:
        """List the finished exports with their checksums, newest first."""
        return Response(
            list(map(ReleaseResponse.from_result, releases.list_releases(self.project)))
        )


class DownloadReleaseEndpoint(ProjectEndpoint):
    @extend_schema(tags=["jobs"], responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, number: int) -> FileResponse:
        """Download a release's zip archive, verified against its checksum."""
        filename, file = releases.open_release_zip(releases.get_release(self.project, number))
        return FileResponse(file, as_attachment=True, filename=filename)


urlpatterns = [
    path("projects/<str:project>/releases/", ReleaseListEndpoint.as_view(), name="releases"),
    path(
        "projects/<str:project>/releases/<int:number>/download/",
        DownloadReleaseEndpoint.as_view(),
        name="download-release",
    ),
    path("projects/<str:project>/export/", ExportEndpoint.as_view(), name="export"),
    path(
        "projects/<str:project>/jobs/<int:job_id>/download/",
        DownloadExportEndpoint.as_view(),
        name="download",
    ),
]
