"""Endpoints for the consistency check and for bulk edits."""

from typing import Any

import msgspec
from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_field, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ManagerEndpoint, PageNumberSerializer
from annotation.api.fields import build_json_schema
from annotation.api.jobs import JobSerializer, start_job
from annotation.api.schemas.second_pass import (
    BulkEditResponse,
    BulkEditResultResponse,
    ConcordanceResponse,
    InconsistencyResponse,
    OccurrenceRequest,
)
from annotation.models import Decision
from annotation.models.queries.sentences import MAX_ID
from annotation.workflow.second_pass import bulk_edits, consistency

BULK_EDIT_RESPONSES = {200: build_json_schema(BulkEditResultResponse)}


@extend_schema_field(build_json_schema(list[OccurrenceRequest]))
class OccurrencesField(serializers.Field):  # type: ignore[type-arg]
    def to_internal_value(self, data: Any) -> list[bulk_edits.OccurrenceReference]:
        try:
            occurrences = msgspec.convert(data, list[OccurrenceRequest])
        except msgspec.ValidationError as error:
            raise serializers.ValidationError(str(error)) from error
        return [occurrence.to_reference() for occurrence in occurrences]


class TextQuerySerializer(serializers.Serializer[Any]):
    text = serializers.CharField()
    after = serializers.IntegerField(
        min_value=0, max_value=MAX_ID, default=0, help_text="`next_after` of the previous page."
    )


class ConcordanceQuerySerializer(TextQuerySerializer):
    group = serializers.CharField(required=False, help_text="The `name` of the group to paginate.")


@extend_schema_serializer(component_name="Verdict")
class BulkDecisionSerializer(serializers.Serializer[Any]):
    verdict = serializers.ChoiceField(Decision.values)
    label = serializers.CharField(allow_null=True, default=None)  # type: ignore[assignment]
    cases = OccurrencesField(help_text="Occurrences from a list response. Other keys are ignored.")


@extend_schema_serializer(component_name="Fix")
class BulkEditSerializer(BulkDecisionSerializer):
    text = serializers.CharField()


class ConsistencyEndpoint(ManagerEndpoint):
    @extend_schema(
        parameters=[PageNumberSerializer],
        responses={200: build_json_schema(list[InconsistencyResponse])},
    )
    def get(self, request: Request) -> Response:
        """List the results of the latest consistency check, most affected first, 200 per page."""
        page = consistency.list_inconsistencies(self.project)[self.get_page_slice()]
        return Response([InconsistencyResponse.from_model(inconsistency) for inconsistency in page])

    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Start a check for strings that are annotated in more than one way."""
        return start_job(consistency.create_consistency_job(self.project, actor=self.member))


class ConcordanceEndpoint(ManagerEndpoint):
    @extend_schema(
        parameters=[ConcordanceQuerySerializer],
        responses={200: build_json_schema(ConcordanceResponse)},
    )
    def get(self, request: Request) -> Response:
        """List the occurrences of `text` in context, grouped by annotation."""
        query = self.parse_query(ConcordanceQuerySerializer)
        result = consistency.build_concordance(
            self.project, text=query["text"], group=query.get("group", ""), after=query["after"]
        )
        return Response(ConcordanceResponse.from_result(result))


class BulkEditListEndpoint(ManagerEndpoint):
    @extend_schema(
        parameters=[PageNumberSerializer],
        responses={200: build_json_schema(list[BulkEditResponse])},
    )
    def get(self, request: Request) -> Response:
        """List the bulk edits, including those of rulings, newest first, 200 per page."""
        page = bulk_edits.list_bulk_edits(self.project)[self.get_page_slice()]
        return Response([BulkEditResponse.from_model(bulk_edit) for bulk_edit in page])

    @extend_schema(request=BulkEditSerializer, responses=BULK_EDIT_RESPONSES)
    def post(self, request: Request) -> Response:
        """Tag, relabel or untag `cases`. Sentences with a version conflict are skipped."""
        data = self.parse_body(BulkEditSerializer)
        result = bulk_edits.apply_bulk_edit(
            self.member,
            text=data["text"],
            decision=data["verdict"],
            label=data["label"],
            cases=data["cases"],
        )
        return Response(BulkEditResultResponse.from_result(result))


class UndoBulkEditEndpoint(ManagerEndpoint):
    @extend_schema(request=None, responses=BULK_EDIT_RESPONSES)
    def post(self, request: Request, fix_id: int) -> Response:
        """Undo a bulk edit, except where the same spans have changed since."""
        result = bulk_edits.undo_bulk_edit(
            self.member, bulk_edits.get_bulk_edit(self.project, fix_id)
        )
        return Response(BulkEditResultResponse.from_result(result))


_PROJECT_PATH = "projects/<str:project>/"
urlpatterns = [
    path(f"{_PROJECT_PATH}consistency/", ConsistencyEndpoint.as_view(), name="consistency"),
    path(f"{_PROJECT_PATH}occurrences/", ConcordanceEndpoint.as_view(), name="occurrences"),
    path(f"{_PROJECT_PATH}fixes/", BulkEditListEndpoint.as_view(), name="fixes"),
    path(
        f"{_PROJECT_PATH}fixes/<int:fix_id>/undo/", UndoBulkEditEndpoint.as_view(), name="undo-fix"
    ),
]
