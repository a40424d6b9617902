"""Endpoints for the screening pass."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.api.fields import build_json_schema
from annotation.api.schemas.first_pass import ScreeningResponse
from annotation.models import Role
from annotation.workflow.first_pass import screening


class ScreeningAnswerSerializer(serializers.Serializer[Any]):
    has_entity = serializers.BooleanField()
    seconds = serializers.FloatField(
        min_value=0, max_value=86_400, default=None, help_text="Active time on the sentence."
    )


class ScreeningEndpoint(ProjectEndpoint):
    role = Role.WORKER


class LeaseScreeningEndpoint(ScreeningEndpoint):
    @extend_schema(request=None, responses={200: build_json_schema(ScreeningResponse)})
    def post(self, request: Request) -> Response:
        """Lease uncertain sentences for screening, and list all of the caller's leases."""
        return Response(ScreeningResponse.from_result(screening.lease_screenings(self.member)))


class AnswerScreeningEndpoint(ScreeningEndpoint):
    @extend_schema(request=ScreeningAnswerSerializer, responses={204: None})
    def post(self, request: Request, sentence_id: int) -> Response:
        """Answer whether a leased sentence has an entity."""
        data = self.parse_body(ScreeningAnswerSerializer)
        screening.submit_screening_answer(
            self.member, sentence_id, has_entity=data["has_entity"], seconds=data["seconds"]
        )
        return Response(status=204)


class UndoScreeningEndpoint(ScreeningEndpoint):
    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, sentence_id: int) -> Response:
        """Undo a recent screening answer and lease its sentence again."""
        screening.undo_screening_answer(self.member, sentence_id)
        return Response(status=204)


_SCREENING_PATH = "projects/<str:project>/screening/"
_SENTENCE_PATH = f"{_SCREENING_PATH}<int:sentence_id>/"
urlpatterns = [
    path(_SCREENING_PATH, LeaseScreeningEndpoint.as_view(), name="screening"),
    path(f"{_SENTENCE_PATH}answer/", AnswerScreeningEndpoint.as_view(), name="answer-screening"),
    path(f"{_SENTENCE_PATH}undo/", UndoScreeningEndpoint.as_view(), name="undo-screening"),
]
