"""Endpoints for relations: progress, training, suggestions and the relation pass."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.api.fields import build_json_schema
from annotation.api.jobs import JobSerializer, start_job
from annotation.api.schemas.pretagging import RelationOverviewResponse
from annotation.models import Role
from annotation.workflow.administration import projects
from annotation.workflow.pretagging import relations
from annotation.workflow.training import scheduling

_OVERVIEW_RESPONSES = {200: build_json_schema(RelationOverviewResponse)}


class RelationSettingsSerializer(serializers.Serializer[Any]):
    with_entities = serializers.BooleanField(help_text="Annotate relations in the first pass.")


class RelationTrainingSerializer(serializers.Serializer[Any]):
    encoder = serializers.CharField(required=False, help_text="Applies only to this job.")
    minutes = serializers.FloatField(default=scheduling.DEFAULT_RELATION_TRAINING_MINUTES)
    without = serializers.ListField(
        child=serializers.ChoiceField(scheduling.RELATION_CLASSIFIER_COMPONENTS),
        default=list,
        max_length=len(scheduling.RELATION_CLASSIFIER_COMPONENTS),
    )


@extend_schema(tags=["relations"])
class RelationsEndpoint(ProjectEndpoint):
    pass


class RelationOverviewEndpoint(RelationsEndpoint):
    role, write_role = Role.MANAGER, Role.ADMIN

    @extend_schema(responses=_OVERVIEW_RESPONSES)
    def get(self, request: Request) -> Response:
        """Get the counts of approved relations by type, and of sentences that lack relations."""
        return Response(
            RelationOverviewResponse.from_result(relations.build_relation_overview(self.project))
        )

    @extend_schema(request=RelationSettingsSerializer, responses=_OVERVIEW_RESPONSES)
    def patch(self, request: Request) -> Response:
        """Set whether relations are annotated in the first pass or in a separate pass."""
        data = self.parse_body(RelationSettingsSerializer)
        projects.update_project(self.project, separate_relation_pass=not data["with_entities"])
        return Response(
            RelationOverviewResponse.from_result(relations.build_relation_overview(self.project))
        )


class TrainRelationsEndpoint(RelationsEndpoint):
    @extend_schema(request=RelationTrainingSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Train the relation classifier, and activate it if it scores higher."""
        data = self.parse_body(RelationTrainingSerializer)
        job = scheduling.create_relation_training_job(
            self.project,
            encoder=data.get("encoder"),
            minutes=data["minutes"],
            without=data["without"],
            actor=self.member,
        )
        return start_job(job)


class SuggestRelationsEndpoint(RelationsEndpoint):
    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Suggest relations where they are not annotated yet. Spans are not changed."""
        return start_job(relations.create_relation_job(self.project, actor=self.member))


class StartRelationPassEndpoint(RelationsEndpoint):
    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Start the relation pass for approved sentences whose relations are not annotated."""
        return start_job(
            relations.create_relation_job(self.project, release=True, actor=self.member)
        )


_RELATIONS_PATH = "projects/<str:project>/relations/"
urlpatterns = [
    path(_RELATIONS_PATH, RelationOverviewEndpoint.as_view(), name="relations"),
    path(f"{_RELATIONS_PATH}train/", TrainRelationsEndpoint.as_view(), name="train-relations"),
    path(
        f"{_RELATIONS_PATH}suggest/", SuggestRelationsEndpoint.as_view(), name="suggest-relations"
    ),
    path(f"{_RELATIONS_PATH}pass/", StartRelationPassEndpoint.as_view(), name="relate"),
]
