"""Endpoints for auditing approved sentences and resolving the findings."""

from collections.abc import Callable
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ManagerEndpoint
from annotation.api.fields import build_json_schema
from annotation.api.jobs import JobSerializer, start_job
from annotation.api.schemas.second_pass import AuditFindingResponse, AuditPageResponse
from annotation.models import Member
from annotation.models.queries.sentences import MAX_ID
from annotation.workflow.second_pass import audit_findings
from annotation.workflow.training import audit


class AuditQuerySerializer(serializers.Serializer[Any]):
    after = serializers.IntegerField(
        min_value=0, max_value=MAX_ID, default=0, help_text="`next_after` of the previous page."
    )


@extend_schema_serializer(component_name="SeenVersion")
class SentenceVersionSerializer(serializers.Serializer[Any]):
    version = serializers.IntegerField(help_text="The expected version of the sentence.")


class AuditEndpoint(ManagerEndpoint):
    @extend_schema(
        parameters=[AuditQuerySerializer], responses={200: build_json_schema(AuditPageResponse)}
    )
    def get(self, request: Request) -> Response:
        """List open audit findings by descending error probability, 25 per page."""
        query = self.parse_query(AuditQuerySerializer)
        return Response(
            AuditPageResponse.from_result(
                audit_findings.paginate_findings(self.project, after=query["after"])
            )
        )

    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Start an audit of the approved sentences."""
        return start_job(audit.create_audit_job(self.project, actor=self.member))


def _build_action_view(
    action: Callable[[Member, int, int], audit_findings.FindingDetail], description: str
) -> Any:
    """Build a view that calls `action(manager, finding_id, version)`."""

    class FindingActionEndpoint(ManagerEndpoint):
        @extend_schema(
            description=description,
            request=SentenceVersionSerializer,
            responses={200: build_json_schema(AuditFindingResponse)},
        )
        def post(self, request: Request, suspect_id: int) -> Response:
            version = self.parse_body(SentenceVersionSerializer)["version"]
            return Response(
                AuditFindingResponse.from_result(action(self.member, suspect_id, version))
            )

    return FindingActionEndpoint.as_view()


_AUDIT_PATH = "projects/<str:project>/audit/"
_FINDING_PATH = f"{_AUDIT_PATH}<int:suspect_id>/"
urlpatterns = [
    path(_AUDIT_PATH, AuditEndpoint.as_view(), name="audit"),
    path(
        f"{_FINDING_PATH}fix/",
        _build_action_view(
            audit_findings.fix_finding, "Apply the proposed spans as a manager's correction."
        ),
        name="fix-suspect",
    ),
    path(
        f"{_FINDING_PATH}keep/",
        _build_action_view(
            audit_findings.keep_finding, "Dismiss the finding until the sentence's spans change."
        ),
        name="keep-suspect",
    ),
    path(
        f"{_FINDING_PATH}undo/",
        _build_action_view(audit_findings.undo_finding_decision, "Undo `fix` or `keep`."),
        name="undo-suspect",
    ),
]
