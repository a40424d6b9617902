"""Endpoints for the batches of the second pass."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ManagerEndpoint
from annotation.api.fields import MAX_COMMENT_LENGTH, VersionsField, build_json_schema
from annotation.api.schemas.corpus import BatchStatisticsResponse
from annotation.api.schemas.second_pass import BatchResponse, BatchSummaryResponse
from annotation.workflow.corpus import batch_statistics
from annotation.workflow.second_pass import batches

_MAX_BATCH_COUNT = 200
_BATCH_SCHEMA = build_json_schema(BatchResponse)


class ApprovalSerializer(serializers.Serializer[Any]):
    versions = VersionsField()
    by_sample = serializers.BooleanField(
        default=False, help_text="Mark only the verified sentences as reviewed."
    )


@extend_schema_serializer(component_name="Rest")
class SendBackSerializer(serializers.Serializer[Any]):
    versions = VersionsField()
    comment = serializers.CharField(max_length=MAX_COMMENT_LENGTH)


class ReviewEndpoint(ManagerEndpoint):
    def build_batch_response(self, number: int, status: int = 200) -> Response:
        result = batches.build_batch_contents(batches.get_batch(self.project, number))
        return Response(BatchResponse.from_result(result), status=status)


class BatchListEndpoint(ReviewEndpoint):
    @extend_schema(
        operation_id="batches_list", responses={200: build_json_schema(list[BatchSummaryResponse])}
    )
    def get(self, request: Request) -> Response:
        """List the latest 200 batches."""
        latest_batches = batches.list_batches(self.project)[:_MAX_BATCH_COUNT]
        return Response([BatchSummaryResponse.from_model(batch) for batch in latest_batches])

    @extend_schema(request=None, responses={201: _BATCH_SCHEMA})
    def post(self, request: Request) -> Response:
        """Create the next batch from the answered sentences."""
        return self.build_batch_response(batches.create_batch(self.member).number, status=201)


class BatchDetailEndpoint(ReviewEndpoint):
    @extend_schema(responses={200: _BATCH_SCHEMA})
    def get(self, request: Request, number: int) -> Response:
        """Get a batch with its sentences and statistics."""
        return self.build_batch_response(number)


class BatchStatisticsEndpoint(ReviewEndpoint):
    @extend_schema(responses={200: build_json_schema(BatchStatisticsResponse)})
    def get(self, request: Request, number: int) -> Response:
        """Get the sentences pending verification and the 95% upper bound on the error rate."""
        result = batch_statistics.compute_batch_statistics(batches.get_batch(self.project, number))
        return Response(BatchStatisticsResponse.from_result(result))


class ApproveBatchEndpoint(ReviewEndpoint):
    @extend_schema(request=ApprovalSerializer, responses={200: _BATCH_SCHEMA})
    def post(self, request: Request, number: int) -> Response:
        """Approve the batch. 409 on a version conflict or if a sentence is pending verification."""
        batch = batches.get_batch(self.project, number)
        data = self.parse_body(ApprovalSerializer)
        batches.approve_batch(
            self.member, batch, versions=data["versions"], by_sample=data["by_sample"]
        )
        return self.build_batch_response(number)


class SendBackUnverifiedEndpoint(ReviewEndpoint):
    @extend_schema(request=SendBackSerializer, responses={200: _BATCH_SCHEMA})
    def post(self, request: Request, number: int) -> Response:
        """Send back every unverified sentence of the batch."""
        batch = batches.get_batch(self.project, number)
        data = self.parse_body(SendBackSerializer)
        batches.send_back_unchecked(
            self.member, batch, versions=data["versions"], comment=data["comment"]
        )
        return self.build_batch_response(number)


class MakeBatchGoldEndpoint(ReviewEndpoint):
    @extend_schema(request=None, responses={200: _BATCH_SCHEMA})
    def post(self, request: Request, number: int) -> Response:
        """Mark as gold the approved sentences that a manager reviewed and that have no DIFF."""
        batches.promote_batch_to_gold(self.member, batches.get_batch(self.project, number))
        return self.build_batch_response(number)


class ReopenBatchEndpoint(ReviewEndpoint):
    @extend_schema(request=None, responses={200: _BATCH_SCHEMA})
    def post(self, request: Request, number: int) -> Response:
        """Undo the batch's approval."""
        batches.reopen_batch(self.member, batches.get_batch(self.project, number))
        return self.build_batch_response(number)


_BATCHES_PATH = "projects/<str:project>/batches/"
urlpatterns = [
    path(_BATCHES_PATH, BatchListEndpoint.as_view(), name="batches"),
    path(f"{_BATCHES_PATH}<int:number>/", BatchDetailEndpoint.as_view(), name="batch"),
    path(
        f"{_BATCHES_PATH}<int:number>/approve/",
        ApproveBatchEndpoint.as_view(),
        name="approve-batch",
    ),
    path(
        f"{_BATCHES_PATH}<int:number>/reopen/", ReopenBatchEndpoint.as_view(), name="reopen-batch"
    ),
    path(
        f"{_BATCHES_PATH}<int:number>/standing/",
        BatchStatisticsEndpoint.as_view(),
        name="batch-standing",
    ),
    path(
        f"{_BATCHES_PATH}<int:number>/send-back/",
        SendBackUnverifiedEndpoint.as_view(),
        name="send-back-batch",
    ),
    path(
        f"{_BATCHES_PATH}<int:number>/make-gold/",
        MakeBatchGoldEndpoint.as_view(),
        name="make-batch-gold",
    ),
]
