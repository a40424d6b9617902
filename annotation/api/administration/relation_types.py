"""Endpoints for a project's relation types."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.models import Role
from annotation.workflow.administration import relation_types


def _build_string_list_field(help_text: str | None = None) -> serializers.ListField:
    return serializers.ListField(child=serializers.CharField(), required=False, help_text=help_text)


# The field names are those of `RelationType`, which the scheme file format fixes.
class RelationTypeSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    description = serializers.CharField(required=False, allow_blank=True)
    examples = _build_string_list_field()
    heads = _build_string_list_field("The allowed head labels; empty allows any.")
    tails = _build_string_list_field("The allowed tail labels; empty allows any.")


class MergeSerializer(serializers.Serializer[Any]):
    name = serializers.CharField(help_text="The type to remove.")
    into = serializers.CharField(help_text="The type that receives its relations.")


class RelationTypeListEndpoint(ProjectEndpoint):
    role, write_role = Role.WORKER, Role.ADMIN

    @extend_schema(responses=RelationTypeSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the relation types in order."""
        return Response(self.project.scheme.relations)

    @extend_schema(request=RelationTypeSerializer, responses={201: RelationTypeSerializer})
    def post(self, request: Request) -> Response:
        """Add a relation type."""
        type_fields = self.parse_body(RelationTypeSerializer)
        return Response(relation_types.add_relation_type(self.project, **type_fields), 201)


class RelationTypeDetailEndpoint(ProjectEndpoint):
    @extend_schema(request=RelationTypeSerializer, responses=RelationTypeSerializer)
    def patch(self, request: Request, name: str) -> Response:
        """Update a relation type. A new name is also applied to its stored relations."""
        type_fields = self.parse_body(RelationTypeSerializer, partial=True)
        return Response(relation_types.update_relation_type(self.project, name, **type_fields))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, name: str) -> Response:
        """Delete a relation type. Deleting a type in use is rejected, with its usage count."""
        relation_types.delete_relation_type(self.project, name)
        return Response(status=204)


class MergeRelationTypesEndpoint(ProjectEndpoint):
    @extend_schema(request=MergeSerializer, responses=RelationTypeSerializer)
    def post(self, request: Request) -> Response:
        """Merge one relation type into another. This cannot be undone."""
        data = self.parse_body(MergeSerializer)
        return Response(
            relation_types.merge_relation_type(self.project, data["name"], into=data["into"])
        )


_TYPES_PATH = "projects/<str:project>/relation-types/"
urlpatterns = [
    path(_TYPES_PATH, RelationTypeListEndpoint.as_view(), name="relation-types"),
    path(f"{_TYPES_PATH}<path:name>/", RelationTypeDetailEndpoint.as_view(), name="relation-type"),
    path(
        "projects/<str:project>/merge-relation-types/",
        MergeRelationTypesEndpoint.as_view(),
        name="merge-relation-types",
    ),
]
