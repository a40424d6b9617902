"""Endpoints for worker metrics, pausing, payroll, agreement and feedback to workers."""

from io import BytesIO
from typing import Any

from django.http import FileResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.api.fields import build_json_schema
from annotation.api.schemas.reports import (
    AgreementResponse,
    CorrectionResponse,
    GoldAnswerResponse,
    ReturnedAnswerResponse,
    WorkerDetailResponse,
    WorkerFeedbackResponse,
    WorkerMetricsResponse,
)
from annotation.models import Role
from annotation.workflow.accounts import members
from annotation.workflow.first_pass import suspension
from annotation.workflow.reports import agreement, feedback, payroll, worker_metrics


class PeriodSerializer(serializers.Serializer[Any]):
    since = serializers.DateField(required=False, help_text="The first day, in UTC.")
    until = serializers.DateField(required=False, help_text="The last day, in UTC.")


@extend_schema(tags=["workers"])
class WorkersEndpoint(ProjectEndpoint):
    role = Role.MANAGER


class WorkerListEndpoint(WorkersEndpoint):
    @extend_schema(
        operation_id="workers_list", responses={200: build_json_schema(list[WorkerMetricsResponse])}
    )
    def get(self, request: Request) -> Response:
        """List each worker's gold F1, speed and correction rate, from their latest answers."""
        return Response(
            [
                WorkerMetricsResponse.from_result(metrics)
                for metrics in worker_metrics.compute_all_worker_metrics(self.project)
            ]
        )


class WorkerDetailEndpoint(WorkersEndpoint):
    @extend_schema(
        operation_id="workers_retrieve", responses={200: build_json_schema(WorkerDetailResponse)}
    )
    def get(self, request: Request, member_id: int) -> Response:
        """Get a worker's metrics, latest gold answers and latest corrections."""
        worker = worker_metrics.get_worker(self.project, member_id)
        detail = WorkerDetailResponse(
            metrics=WorkerMetricsResponse.from_result(
                worker_metrics.compute_worker_metrics(worker)
            ),
            gold_answers=[
                GoldAnswerResponse.from_result(answer)
                for answer in feedback.list_gold_comparisons(worker)
            ],
            corrections=[
                CorrectionResponse.from_result(correction)
                for correction in feedback.list_corrections(worker)
            ],
            returned_answers=[
                ReturnedAnswerResponse.from_result(answer)
                for answer in feedback.list_send_back_comments(worker)
            ],
        )
        return Response(detail)


class PauseWorkerEndpoint(WorkersEndpoint):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, member_id: int) -> Response:
        """Pause a worker. Their unapproved sentences are requeued."""
        suspension.pause_worker(members.get_member(self.project, member_id))
        return Response(status=204)


class ResumeWorkerEndpoint(WorkersEndpoint):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, member_id: int) -> Response:
        """Resume a paused worker."""
        suspension.resume_worker(members.get_member(self.project, member_id))
        return Response(status=204)


class PayrollEndpoint(WorkersEndpoint):
    @extend_schema(parameters=[PeriodSerializer], responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: Request) -> FileResponse:
        """Download a CSV of each member's answered and accepted sentences and active time."""
        query = self.parse_query(PeriodSerializer)
        since, until = query.get("since"), query.get("until")
        file = BytesIO(payroll.build_payroll_csv(self.project, since=since, until=until))
        filename = payroll.format_payroll_filename(self.project, since=since, until=until)
        return FileResponse(
            file, as_attachment=True, filename=filename, content_type=payroll.MEDIA_TYPE
        )


class AgreementEndpoint(WorkersEndpoint):
    @extend_schema(responses={200: build_json_schema(AgreementResponse)})
    def get(self, request: Request) -> Response:
        """Get pairwise span F1 by label and group, and label confusions, on recent sentences."""
        return Response(
            AgreementResponse.from_result(agreement.compute_agreement_report(self.project))
        )


class WorkerFeedbackEndpoint(WorkersEndpoint):
    role = Role.WORKER

    @extend_schema(responses={200: build_json_schema(WorkerFeedbackResponse)})
    def get(self, request: Request) -> Response:
        """Get the caller's progress, and managers' corrections of and comments on their answers."""
        return Response(
            WorkerFeedbackResponse.from_result(feedback.build_worker_feedback(self.member))
        )


_WORKERS_PATH = "projects/<str:project>/workers/"
urlpatterns = [
    path(_WORKERS_PATH, WorkerListEndpoint.as_view(), name="workers"),
    path(f"{_WORKERS_PATH}<int:member_id>/", WorkerDetailEndpoint.as_view(), name="worker"),
    path(
        f"{_WORKERS_PATH}<int:member_id>/pause/", PauseWorkerEndpoint.as_view(), name="pause-worker"
    ),
    path(
        f"{_WORKERS_PATH}<int:member_id>/resume/",
        ResumeWorkerEndpoint.as_view(),
        name="resume-worker",
    ),
    path("projects/<str:project>/pay/", PayrollEndpoint.as_view(), name="pay"),
    path("projects/<str:project>/agreement/", AgreementEndpoint.as_view(), name="agreement"),
    path("projects/<str:project>/my-work/", WorkerFeedbackEndpoint.as_view(), name="my-work"),
]
