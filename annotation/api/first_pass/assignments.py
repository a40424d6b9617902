"""Endpoints of the first pass. A worker can access only their own assignments.

`ticket` is the public name of an assignment's token, and `hold` that of the prefetch count.
"""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.api.fields import MAX_SPAN_COUNT, RelationsField, SpansField, build_json_schema
from annotation.api.schemas.first_pass import (
    AssignmentResponse,
    LeasedAssignmentsResponse,
    NeighboursResponse,
    SubmissionResponse,
)
from annotation.models import Role
from annotation.workflow.first_pass import answers
from annotation.workflow.first_pass.assignments import (
    MAX_PREFETCH_COUNT,
    get_assignment,
    get_sentence_context,
    list_recent_assignments,
    lock_and_lease_assignments,
    skip_assignment,
    unskip_assignments,
)

_LEASE_RESPONSES = {200: build_json_schema(LeasedAssignmentsResponse)}


class CheckKeysField(serializers.ListField):
    child = serializers.CharField(max_length=64)

    def __init__(self, **options: Any) -> None:
        super().__init__(max_length=MAX_SPAN_COUNT, **options)


@extend_schema_serializer(component_name="Hold")
class PrefetchSerializer(serializers.Serializer[Any]):
    hold = serializers.IntegerField(
        min_value=0,
        max_value=MAX_PREFETCH_COUNT,
        default=1,
        help_text="The number of assignments to have leased after the request.",
    )


@extend_schema_serializer(component_name="Answer")
class AnswerSerializer(PrefetchSerializer):
    spans = SpansField()
    relations = RelationsField()
    key = serializers.CharField(
        max_length=64,
        default=None,
        help_text="An idempotency key, unique per submission. A retry with it stores nothing.",
    )
    seconds = serializers.FloatField(
        min_value=0, max_value=86_400, default=None, help_text="Active time on the sentence."
    )
    dismissed = CheckKeysField(
        default=list,
        help_text="The keys of checks to dismiss. Keys of inactive checks are ignored.",
    )


class FirstPassEndpoint(ProjectEndpoint):
    role = Role.WORKER


class LeaseAssignmentsEndpoint(FirstPassEndpoint):
    @extend_schema(request=PrefetchSerializer, responses=_LEASE_RESPONSES)
    def post(self, request: Request) -> Response:
        """Lease assignments, and list all of the caller's leases."""
        data = self.parse_body(PrefetchSerializer)
        result = lock_and_lease_assignments(self.member, prefetch_count=data["hold"])
        return Response(LeasedAssignmentsResponse.from_result(result))


class SubmitAnswerEndpoint(FirstPassEndpoint):
    @extend_schema(request=AnswerSerializer, responses={200: build_json_schema(SubmissionResponse)})
    def post(self, request: Request, ticket: str) -> Response:
        """Submit or replace the answer to an assignment, and lease the next assignments."""
        data = self.parse_body(AnswerSerializer)
        result = answers.submit_answer(
            self.member,
            ticket,
            data["spans"],
            relations=data["relations"],
            key=data["key"],
            seconds=data["seconds"],
            prefetch_count=data["hold"],
            dismissed=data["dismissed"],
        )
        return Response(SubmissionResponse.from_result(result))


class SkipAssignmentEndpoint(FirstPassEndpoint):
    @extend_schema(request=PrefetchSerializer, responses=_LEASE_RESPONSES)
    def post(self, request: Request, ticket: str) -> Response:
        """Skip an assignment, releasing it to other workers."""
        data = self.parse_body(PrefetchSerializer)
        result = skip_assignment(self.member, ticket, prefetch_count=data["hold"])
        return Response(LeasedAssignmentsResponse.from_result(result))


class UnskipAssignmentsEndpoint(FirstPassEndpoint):
    @extend_schema(request=PrefetchSerializer, responses=_LEASE_RESPONSES)
    def post(self, request: Request) -> Response:
        """Make the sentences that the caller skipped available to them again."""
        data = self.parse_body(PrefetchSerializer)
        result = unskip_assignments(self.member, prefetch_count=data["hold"])
        return Response(LeasedAssignmentsResponse.from_result(result))


class AssignmentNeighboursEndpoint(FirstPassEndpoint):
    @extend_schema(responses={200: build_json_schema(NeighboursResponse)})
    def get(self, request: Request, ticket: str) -> Response:
        """Get the texts before and after an assignment's sentence."""
        result = get_sentence_context(get_assignment(self.member, ticket).sentence)
        return Response(NeighboursResponse.from_result(result))


class RecentAnswersEndpoint(FirstPassEndpoint):
    @extend_schema(responses={200: build_json_schema(dict[str, list[AssignmentResponse]])})
    def get(self, request: Request) -> Response:
        """List the caller's latest answers, newest first, under `assignments`."""
        assignments = [
            AssignmentResponse.from_result(assignment)
            for assignment in list_recent_assignments(self.member)
        ]
        return Response({"assignments": assignments})


_ASSIGNMENTS_PATH = "projects/<str:project>/assignments/"
urlpatterns = [
    path(
        f"{_ASSIGNMENTS_PATH}<slug:ticket>/answer/", SubmitAnswerEndpoint.as_view(), name="answer"
    ),
    path(f"{_ASSIGNMENTS_PATH}<slug:ticket>/skip/", SkipAssignmentEndpoint.as_view(), name="skip"),
    path(
        f"{_ASSIGNMENTS_PATH}<slug:ticket>/neighbours/",
        AssignmentNeighboursEndpoint.as_view(),
        name="neighbours",
    ),
    path(f"{_ASSIGNMENTS_PATH}unskip/", UnskipAssignmentsEndpoint.as_view(), name="unskip"),
    path(_ASSIGNMENTS_PATH, LeaseAssignmentsEndpoint.as_view(), name="assignments"),
    path("projects/<str:project>/answers/", RecentAnswersEndpoint.as_view(), name="answers"),
]
