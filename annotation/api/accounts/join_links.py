"""Endpoints for join links and Prolific study sessions."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.models import JoinLink, StudySession
from annotation.workflow.accounts import join_links, prolific


class JoinSettingsSerializer(serializers.Serializer[Any]):
    enabled = serializers.BooleanField(required=False)
    places = serializers.IntegerField(
        source="capacity", required=False, help_text="Maximum number of joins. Default: 100."
    )
    name = serializers.CharField(required=False, max_length=100, help_text="The study's name.")
    sentences = serializers.IntegerField(
        source="sentence_limit",
        required=False,
        allow_null=True,
        min_value=1,
        help_text="Sentences per study participant.",
    )
    finished_code = serializers.CharField(required=False)
    screened_out_code = serializers.CharField(required=False)


class JoinLinkSerializer(JoinSettingsSerializer):
    id = serializers.IntegerField(read_only=True)
    kind = serializers.RegexField("^(open|prolific)$", help_text="`open` or `prolific`.")
    joined = serializers.IntegerField(source="joined_count", read_only=True)
    url = serializers.SerializerMethodField()

    def get_url(self, link: JoinLink) -> str:
        return join_links.build_join_url(link)


@extend_schema_serializer(component_name="Visit")
class StudySessionSerializer(serializers.Serializer[Any]):
    member = serializers.IntegerField(source="member_id")
    prolific_id = serializers.CharField(source="member.user.prolific_id")
    study_id = serializers.CharField()
    session_id = serializers.CharField()
    answered = serializers.SerializerMethodField("count_answers")
    outcome = serializers.SerializerMethodField(help_text="`finished`, `screened_out` or null.")
    created_at = serializers.DateTimeField()

    def count_answers(self, session: StudySession) -> int:
        return prolific.count_session_answers(session)

    def get_outcome(self, session: StudySession) -> str | None:
        return prolific.compute_session_outcome(session)


class JoinLinkListEndpoint(ProjectEndpoint):
    @extend_schema(responses=JoinLinkSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the open link and the links of Prolific studies."""
        return Response(JoinLinkSerializer(self.project.join_links.order_by("pk"), many=True).data)

    @extend_schema(request=JoinLinkSerializer, responses={201: JoinLinkSerializer})
    def post(self, request: Request) -> Response:
        """Create a link. A study's link requires `name`, `sentences` and both completion codes."""
        model_fields = self.parse_body(JoinLinkSerializer)
        link = join_links.create_join_link(
            self.project, kind=model_fields.pop("kind"), **model_fields
        )
        return Response(JoinLinkSerializer(link).data, 201)


class JoinLinkDetailEndpoint(ProjectEndpoint):
    @extend_schema(request=JoinSettingsSerializer, responses=JoinLinkSerializer)
    def patch(self, request: Request, link_id: int) -> Response:
        """Update, enable or disable a link."""
        link = join_links.get_join_link(self.project, link_id)
        model_fields = self.parse_body(JoinSettingsSerializer, partial=True)
        join_links.update_join_link(link, **model_fields)
        return Response(JoinLinkSerializer(link).data)


class ReplaceJoinLinkEndpoint(ProjectEndpoint):
    @extend_schema(request=None, responses=JoinLinkSerializer)
    def post(self, request: Request, link_id: int) -> Response:
        """Generate a new URL for a link. Existing members are not affected."""
        link = join_links.get_join_link(self.project, link_id)
        join_links.rotate_join_secret(link)
        return Response(JoinLinkSerializer(link).data)


class StudySessionListEndpoint(ProjectEndpoint):
    @extend_schema(responses=StudySessionSerializer(many=True))
    def get(self, request: Request, link_id: int) -> Response:
        """List the Prolific sessions of a link, with their answer counts and outcomes."""
        sessions = prolific.list_study_sessions(self.project).filter(
            link=join_links.get_join_link(self.project, link_id)
        )
        return Response(StudySessionSerializer(sessions, many=True).data)


_LINKS_PATH = "projects/<str:project>/join-links/"
urlpatterns = [
    path(_LINKS_PATH, JoinLinkListEndpoint.as_view(), name="join-links"),
    path(f"{_LINKS_PATH}<int:link_id>/", JoinLinkDetailEndpoint.as_view(), name="join-link"),
    path(
        f"{_LINKS_PATH}<int:link_id>/replace/",
        ReplaceJoinLinkEndpoint.as_view(),
        name="replace-join-link",
    ),
    path(f"{_LINKS_PATH}<int:link_id>/visits/", StudySessionListEndpoint.as_view(), name="visits"),
]
