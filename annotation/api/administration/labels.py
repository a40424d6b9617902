"""Endpoints for a project's labels."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.models import Role
from annotation.workflow.administration import labels


# The field names are those of `Label`, which the scheme file format fixes.
class LabelSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    description = serializers.CharField(required=False, allow_blank=True)
    examples = serializers.ListField(child=serializers.CharField(), required=False)
    colour = serializers.CharField(required=False, allow_blank=True, help_text="`#rrggbb`")
    key = serializers.CharField(required=False, allow_blank=True)
    aliases = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="Its names in models' output."
    )


class LabelListEndpoint(ProjectEndpoint):
    role, write_role = Role.WORKER, Role.ADMIN

    @extend_schema(responses=LabelSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the labels in order."""
        return Response(self.project.scheme.labels)

    @extend_schema(request=LabelSerializer, responses={201: LabelSerializer})
    def post(self, request: Request) -> Response:
        """Add a label. A missing `colour` or `key` is assigned automatically."""
        label_fields = self.parse_body(LabelSerializer)
        return Response(labels.add_label(self.project, **label_fields), 201)


class LabelDetailEndpoint(ProjectEndpoint):
    @extend_schema(request=LabelSerializer, responses=LabelSerializer)
    def patch(self, request: Request, name: str) -> Response:
        """Update a label. Renaming a label in use is rejected, with its usage count."""
        label_fields = self.parse_body(LabelSerializer, partial=True)
        return Response(labels.update_label(self.project, name, **label_fields))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        """Delete a label. Deleting a label in use is rejected, with its usage count."""
        labels.delete_label(self.project, name)
        return Response(status=204)


urlpatterns = [
    path("projects/<str:project>/labels/", LabelListEndpoint.as_view(), name="labels"),
    path("projects/<str:project>/labels/<path:name>/", LabelDetailEndpoint.as_view(), name="label"),
]
