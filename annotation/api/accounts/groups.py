"""Endpoints for groups of workers."""

from collections.abc import Collection
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.api.schemas.accounts import GroupUsageResponse
from annotation.models import Role
from annotation.workflow.accounts import groups


class GroupSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField()
    quota = serializers.IntegerField(
        allow_null=True, help_text="Maximum number of sentences; null for no limit."
    )
    taken = serializers.IntegerField(read_only=True)
    workers = serializers.IntegerField(read_only=True, help_text="Excludes paused workers.")
    too_few = serializers.BooleanField(
        read_only=True, help_text="Fewer workers than `answers_wanted`."
    )


class NewGroupsSerializer(serializers.Serializer[Any]):
    number = serializers.IntegerField(default=1)
    name = serializers.CharField(required=False, help_text="Numbered if `number` is above 1.")
    quota = serializers.IntegerField(default=None, allow_null=True)


class MoveSerializer(serializers.Serializer[Any]):
    members = serializers.ListField(child=serializers.IntegerField(), max_length=10_000)
    group = serializers.IntegerField(allow_null=True, help_text="Null for no group.")


_GROUP_LIST = GroupSerializer(many=True)


class GroupEndpoint(ProjectEndpoint):
    def list_usage(self, group_ids: Collection[int] = ()) -> list[GroupUsageResponse]:
        """Return the quota usage of the groups in `group_ids`, or of all if it is empty."""
        return [
            GroupUsageResponse.from_result(usage)
            for usage in groups.list_group_usage(self.project)
            if not group_ids or usage.id in group_ids
        ]


class GroupListEndpoint(GroupEndpoint):
    role, write_role = Role.MANAGER, Role.ADMIN

    @extend_schema(responses=_GROUP_LIST)
    def get(self, request: Request) -> Response:
        """List the groups with their quota usage."""
        return Response(self.list_usage())

    @extend_schema(request=NewGroupsSerializer, responses={201: _GROUP_LIST})
    def post(self, request: Request) -> Response:
        """Create `number` groups with the same quota."""
        data = self.parse_body(NewGroupsSerializer)
        new_groups = groups.create_groups(
            self.project, number=data["number"], name=data.get("name", ""), quota=data["quota"]
        )
        return Response(self.list_usage([group.pk for group in new_groups]), 201)


class GroupDetailEndpoint(GroupEndpoint):
    @extend_schema(request=GroupSerializer, responses=GroupSerializer)
    def patch(self, request: Request, group_id: int) -> Response:
        """Rename a group, or change its quota."""
        group = groups.get_group(self.project, group_id)
        data = self.parse_body(GroupSerializer, partial=True)
        groups.update_group(
            group, name=data.get("name", group.name), quota=data.get("quota", group.quota)
        )
        return Response(self.list_usage([group.pk])[0])

    @extend_schema(responses={204: None})
    def delete(self, request: Request, group_id: int) -> Response:
        """Delete a group. Its workers become unassigned."""
        groups.delete_group(groups.get_group(self.project, group_id))
        return Response(status=204)


class MoveMembersEndpoint(GroupEndpoint):
    @extend_schema(request=MoveSerializer, responses=_GROUP_LIST)
    def post(self, request: Request) -> Response:
        """Move members to a group."""
        data = self.parse_body(MoveSerializer)
        group = None if data["group"] is None else groups.get_group(self.project, data["group"])
        groups.move_members(self.project, data["members"], group)
        return Response(self.list_usage())


class DistributeWorkersEndpoint(GroupEndpoint):
    @extend_schema(request=None, responses=_GROUP_LIST)
    def post(self, request: Request) -> Response:
        """Distribute the unassigned workers evenly over the groups."""
        groups.distribute_workers(self.project)
        return Response(self.list_usage())


_GROUPS_PATH = "projects/<str:project>/groups/"
urlpatterns = [
    path(_GROUPS_PATH, GroupListEndpoint.as_view(), name="groups"),
    path(f"{_GROUPS_PATH}move/", MoveMembersEndpoint.as_view(), name="move-workers"),
    path(f"{_GROUPS_PATH}spread/", DistributeWorkersEndpoint.as_view(), name="spread-workers"),
    path(f"{_GROUPS_PATH}<int:group_id>/", GroupDetailEndpoint.as_view(), name="group"),
]
