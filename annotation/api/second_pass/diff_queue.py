"""Endpoints for the DIFF queue and rulings."""

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ManagerEndpoint, PageNumberSerializer
from annotation.api.fields import build_json_schema
from annotation.api.schemas.corpus import RulingResponse
from annotation.api.schemas.second_pass import (
    BulkEditResultResponse,
    DiffQueueResponse,
    RulingPreviewResponse,
)
from annotation.api.second_pass.bulk_edits import (
    BULK_EDIT_RESPONSES,
    BulkDecisionSerializer,
    BulkEditSerializer,
    TextQuerySerializer,
)
from annotation.workflow.corpus import rulings
from annotation.workflow.second_pass import diff_queue


class DiffQuerySerializer(PageNumberSerializer):
    kept = serializers.BooleanField(default=False)


@extend_schema_serializer(component_name="Ruling")
class RulingSerializer(BulkEditSerializer):
    note = serializers.CharField(max_length=rulings.MAX_NOTE_LENGTH, allow_blank=True, default="")


class DiffQueueEndpoint(ManagerEndpoint):
    @extend_schema(
        parameters=[DiffQuerySerializer], responses={200: build_json_schema(DiffQueueResponse)}
    )
    def get(self, request: Request) -> Response:
        """List open or kept DIFFs, grouped by text and reason, most frequent first."""
        query = self.parse_query(DiffQuerySerializer)
        result = diff_queue.build_diff_queue(self.project, kept=query["kept"], page=query["page"])
        return Response(DiffQueueResponse.from_result(result))


class RulingPreviewEndpoint(ManagerEndpoint):
    @extend_schema(
        parameters=[TextQuerySerializer], responses={200: build_json_schema(RulingPreviewResponse)}
    )
    def get(self, request: Request) -> Response:
        """List the occurrences that a ruling on `text` can change."""
        query = self.parse_query(TextQuerySerializer)
        result = diff_queue.preview_ruling(self.project, text=query["text"], after=query["after"])
        return Response(RulingPreviewResponse.from_result(result))


class RulingListEndpoint(ManagerEndpoint):
    @extend_schema(
        parameters=[PageNumberSerializer], responses={200: build_json_schema(list[RulingResponse])}
    )
    def get(self, request: Request) -> Response:
        """List the rulings, including withdrawn ones, newest first, 200 per page."""
        page = rulings.list_rulings(self.project)[self.get_page_slice()]
        return Response(
            [RulingResponse.from_result(rulings.summarize_ruling(ruling)) for ruling in page]
        )

    @extend_schema(request=RulingSerializer, responses=BULK_EDIT_RESPONSES)
    def post(self, request: Request) -> Response:
        """Create or replace the ruling on `text`, and apply it to `cases`."""
        data = self.parse_body(RulingSerializer)
        result = diff_queue.save_and_apply_ruling(
            self.member,
            text=data["text"],
            decision=data["verdict"],
            label=data["label"],
            note=data["note"],
            cases=data["cases"],
        )
        return Response(BulkEditResultResponse.from_result(result))


class RulingDetailEndpoint(ManagerEndpoint):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, ruling_id: int) -> Response:
        """Withdraw a ruling. The spans that it changed are not restored."""
        rulings.withdraw_ruling(rulings.get_ruling(self.project, ruling_id))
        return Response(status=204)


class ApplyRulingEndpoint(ManagerEndpoint):
    @extend_schema(request=BulkDecisionSerializer, responses=BULK_EDIT_RESPONSES)
    def post(self, request: Request, ruling_id: int) -> Response:
        """Apply a ruling to `cases`. 409 if `verdict` or `label` differs from the ruling's."""
        ruling = rulings.get_ruling(self.project, ruling_id)
        data = self.parse_body(BulkDecisionSerializer)
        result = diff_queue.apply_ruling(
            self.member, ruling, decision=data["verdict"], label=data["label"], cases=data["cases"]
        )
        return Response(BulkEditResultResponse.from_result(result))


class UndoRulingEndpoint(ManagerEndpoint):
    @extend_schema(request=None, responses=BULK_EDIT_RESPONSES)
    def post(self, request: Request, ruling_id: int) -> Response:
        """Withdraw a ruling and undo all of its changes."""
        result = diff_queue.undo_ruling(self.member, rulings.get_ruling(self.project, ruling_id))
        return Response(BulkEditResultResponse.from_result(result))


_PROJECT_PATH = "projects/<str:project>/"
_RULING_PATH = f"{_PROJECT_PATH}rulings/<int:ruling_id>/"
urlpatterns = [
    path(f"{_PROJECT_PATH}diffs/", DiffQueueEndpoint.as_view(), name="diffs"),
    path(f"{_PROJECT_PATH}diffs/preview/", RulingPreviewEndpoint.as_view(), name="ruling-preview"),
    path(f"{_PROJECT_PATH}rulings/", RulingListEndpoint.as_view(), name="rulings"),
    path(_RULING_PATH, RulingDetailEndpoint.as_view(), name="ruling"),
    path(f"{_RULING_PATH}apply/", ApplyRulingEndpoint.as_view(), name="apply-ruling"),
    path(f"{_RULING_PATH}undo/", UndoRulingEndpoint.as_view(), name="undo-ruling"),
]
