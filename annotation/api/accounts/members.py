"""Endpoints for a project's members and invitations."""

from typing import Any

from django.conf import settings
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.models import Role
from annotation.workflow.accounts import auth_links, members


class MemberSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(read_only=True)
    role = serializers.ChoiceField(Role.choices)
    group = serializers.IntegerField(source="group_id", read_only=True, allow_null=True)


class InvitationSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(read_only=True)
    role = serializers.ChoiceField(Role.choices)
    uses = serializers.IntegerField(default=1, write_only=True)
    days = serializers.IntegerField(default=7, write_only=True)
    uses_left = serializers.IntegerField(source="remaining_use_count", read_only=True)
    expires_at = serializers.DateTimeField(read_only=True)


class NewInvitationSerializer(InvitationSerializer):
    url = serializers.CharField(read_only=True)


class ResetSerializer(serializers.Serializer[Any]):
    url = serializers.CharField()


class MemberListEndpoint(ProjectEndpoint):
    @extend_schema(responses=MemberSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the members by name."""
        return Response(MemberSerializer(members.list_members(self.project), many=True).data)


class MemberDetailEndpoint(ProjectEndpoint):
    @extend_schema(request=MemberSerializer, responses=MemberSerializer)
    def patch(self, request: Request, member_id: int) -> Response:
        """Change a member's role."""
        member = members.get_member(self.project, member_id)
        members.change_role(member, self.parse_body(MemberSerializer)["role"])
        return Response(MemberSerializer(member).data)

    @extend_schema(responses={204: None})
    def delete(self, request: Request, member_id: int) -> Response:
        """Remove a member. Their answers are kept."""
        members.remove_member(members.get_member(self.project, member_id))
        return Response(status=204)


class ResetPasswordEndpoint(ProjectEndpoint):
    @extend_schema(request=None, responses={201: ResetSerializer})
    def post(self, request: Request, member_id: int) -> Response:
        """Create a single-use password reset link that expires after a day.

        403 if the member has permissions outside the projects that the caller administers.
        """
        link_path = auth_links.issue_reset_link(
            members.get_member(self.project, member_id).user, actor=self.user
        )
        return Response({"url": settings.PUBLIC_URL + link_path}, 201)


class InvitationListEndpoint(ProjectEndpoint):
    @extend_schema(responses=InvitationSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the invitations that are still valid."""
        return Response(
            InvitationSerializer(auth_links.list_invitations(self.project), many=True).data
        )

    @extend_schema(request=InvitationSerializer, responses={201: NewInvitationSerializer})
    def post(self, request: Request) -> Response:
        """Create an invitation. Only this response contains its `url`."""
        data = self.parse_body(InvitationSerializer)
        link, link_path = auth_links.create_invitation(
            self.member, role=data["role"], uses=data["uses"], days=data["days"]
        )
        url = settings.PUBLIC_URL + link_path
        return Response({**InvitationSerializer(link).data, "url": url}, 201)


class InvitationDetailEndpoint(ProjectEndpoint):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, link_id: int) -> Response:
        """Revoke an invitation."""
        auth_links.revoke_invitation(self.project, link_id)
        return Response(status=204)


urlpatterns = [
    path("projects/<str:project>/members/", MemberListEndpoint.as_view(), name="members"),
    path(
        "projects/<str:project>/members/<int:member_id>/",
        MemberDetailEndpoint.as_view(),
        name="member",
    ),
    path(
        "projects/<str:project>/members/<int:member_id>/reset-password/",
        ResetPasswordEndpoint.as_view(),
        name="reset-password",
    ),
    path(
        "projects/<str:project>/invitations/", InvitationListEndpoint.as_view(), name="invitations"
    ),
    path(
        "projects/<str:project>/invitations/<int:link_id>/",
        InvitationDetailEndpoint.as_view(),
        name="invitation",
    ),
]
