"""Endpoints for purification and set-aside sentences."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.api.fields import build_json_schema
from annotation.api.jobs import JobSerializer, start_job
from annotation.api.schemas.reports import PurificationResponse
from annotation.models import Role
from annotation.workflow.pretagging import requeue
from annotation.workflow.reports import purification


@extend_schema_serializer(component_name="Switches")
class PurificationSettingsSerializer(serializers.Serializer[Any]):
    purify = serializers.BooleanField(help_text="Set aside sentences without a suggested span.")
    screen_doubtful = serializers.BooleanField(
        source="screen_uncertain", help_text="Send uncertain sentences to screening."
    )


class PurificationEndpoint(ProjectEndpoint):
    role, write_role = Role.MANAGER, Role.ADMIN

    @extend_schema(responses={200: build_json_schema(PurificationResponse)})
    def get(self, request: Request) -> Response:
        """Get the counts of set-aside sentences and the estimated loss."""
        return Response(
            PurificationResponse.from_result(purification.summarize_purification(self.project))
        )

    @extend_schema(
        request=PurificationSettingsSerializer,
        responses={200: build_json_schema(PurificationResponse)},
    )
    def patch(self, request: Request) -> Response:
        """Enable or disable purification or screening."""
        model_fields = self.parse_body(PurificationSettingsSerializer, partial=True)
        requeue.configure_purification(self.project, **model_fields)
        return Response(
            PurificationResponse.from_result(purification.summarize_purification(self.project))
        )


class RequeueAllEndpoint(ProjectEndpoint):
    role = Role.MANAGER

    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Requeue every set-aside sentence for the first pass."""
        return start_job(requeue.create_requeue_job(self.member))


class RequeueSentenceEndpoint(ProjectEndpoint):
    role = Role.MANAGER

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, sentence_id: int) -> Response:
        """Requeue a set-aside sentence for the first pass."""
        requeue.requeue_sentence(self.member, sentence_id)
        return Response(status=204)


_PROJECT_PATH = "projects/<str:project>/"
urlpatterns = [
    path(f"{_PROJECT_PATH}purification/", PurificationEndpoint.as_view(), name="purification"),
    path(f"{_PROJECT_PATH}purification/recall/", RequeueAllEndpoint.as_view(), name="recall-all"),
    path(
        f"{_PROJECT_PATH}sentences/<int:sentence_id>/recall/",
        RequeueSentenceEndpoint.as_view(),
        name="recall",
    ),
]
