"""Endpoints that start pre-tagging, and list, poll and cancel jobs."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.models import Job, Role
from annotation.workflow.jobs import lifecycle
from annotation.workflow.pretagging import suggestions
from annotation.workflow.reports.status import list_visible_jobs

_MAX_JOB_COUNT = 100


class JobSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField()
    kind = serializers.CharField(help_text=", ".join(Job.Kind.values))
    status = serializers.CharField(help_text=", ".join(Job.Status.values))
    cancelling = serializers.BooleanField()
    phase = serializers.CharField()
    done = serializers.IntegerField(source="done_count")
    total = serializers.IntegerField(source="total_count", help_text="0 while it is unknown.")
    seconds_left = serializers.IntegerField(source="remaining_seconds", allow_null=True)
    message = serializers.CharField(help_text="The result summary or the error message.")
    params = serializers.DictField()
    result = serializers.DictField()
    created_at = serializers.DateTimeField()
    finished_at = serializers.DateTimeField(allow_null=True)


class PretagSerializer(serializers.Serializer[Any]):
    until = serializers.IntegerField(
        required=False, help_text="Stop once the project has this many sentences with an entity."
    )


def start_job(job: Job) -> Response:
    """Enqueue `job` and return it with status 202."""
    return Response(JobSerializer(lifecycle.enqueue_job(job)).data, 202)


class PretagEndpoint(ProjectEndpoint):
    @extend_schema(tags=["jobs"], request=PretagSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Start pre-tagging the pending sentences."""
        data = self.parse_body(PretagSerializer)
        return start_job(
            suggestions.create_pretag_job(self.project, until=data.get("until"), actor=self.member)
        )


class JobListEndpoint(ProjectEndpoint):
    role = Role.MANAGER

    @extend_schema(responses=JobSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the latest 100 jobs, newest first."""
        latest_jobs = list_visible_jobs(self.project)[:_MAX_JOB_COUNT]
        return Response(JobSerializer(latest_jobs, many=True).data)


class JobDetailEndpoint(ProjectEndpoint):
    role = Role.MANAGER

    @extend_schema(responses=JobSerializer)
    def get(self, request: Request, job_id: int) -> Response:
        """Get a job's progress or result."""
        return Response(JobSerializer(lifecycle.get_job(self.project, job_id)).data)


class CancelJobEndpoint(ProjectEndpoint):
    @extend_schema(request=None, responses=JobSerializer)
    def post(self, request: Request, job_id: int) -> Response:
        """Cancel a job. A running job stops at its next step."""
        job = lifecycle.get_job(self.project, job_id)
        lifecycle.cancel_job(job)
        return Response(JobSerializer(job).data)


urlpatterns = [
    path("projects/<str:project>/pretag/", PretagEndpoint.as_view(), name="pretag"),
    path("projects/<str:project>/jobs/", JobListEndpoint.as_view(), name="jobs"),
    path("projects/<str:project>/jobs/<int:job_id>/", JobDetailEndpoint.as_view(), name="job"),
    path(
        "projects/<str:project>/jobs/<int:job_id>/cancel/",
        CancelJobEndpoint.as_view(),
        name="cancel-job",
    ),
]
