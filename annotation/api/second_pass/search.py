"""The endpoint for searching a project's sentences."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ManagerEndpoint
from annotation.api.fields import build_json_schema
from annotation.api.schemas.second_pass import SentenceDetailResponse, SentencePageResponse
from annotation.models import State
from annotation.models.queries.sentences import MAX_ID
from annotation.workflow.corpus import search
from annotation.workflow.second_pass import sentence_details


def _build_filter_field(help_text: str) -> serializers.CharField:
    return serializers.CharField(
        required=False, max_length=search.MAX_QUERY_LENGTH, help_text=help_text
    )


class SearchSerializer(serializers.Serializer[Any]):
    text = _build_filter_field("A substring of the sentence, case-insensitive.")
    entity = _build_filter_field("The full text of a span, case-insensitive.")
    label = _build_filter_field("The label of that span.")  # type: ignore[assignment]
    relation = _build_filter_field(
        f"A relation type, or {search.ANY_RELATION_TYPE} for any. `diff` then filters relations."
    )
    diff = serializers.ChoiceField(search.DIFF_FILTERS, required=False)
    worker = _build_filter_field("The name of a worker with an accepted answer.")
    state = serializers.ChoiceField(State.values, required=False)
    gold = serializers.BooleanField(default=False, help_text="Only gold sentences.")
    id = _build_filter_field("The sentence's number, or its id in the loaded file.")
    after = serializers.IntegerField(
        min_value=0, max_value=MAX_ID, default=0, help_text="`next_after` of the previous page."
    )


class SentenceListEndpoint(ManagerEndpoint):
    @extend_schema(
        operation_id="sentences_list",
        parameters=[SearchSerializer],
        responses={200: build_json_schema(SentencePageResponse)},
    )
    def get(self, request: Request) -> Response:
        """List the sentences that match all filters."""
        query = self.parse_query(SearchSerializer)
        page = search.search_sentences(
            self.project,
            text=query.get("text", ""),
            entity=query.get("entity", ""),
            label=query.get("label", ""),
            relation=query.get("relation", ""),
            diff=query.get("diff", ""),
            worker=query.get("worker", ""),
            state=query.get("state", ""),
            gold=query["gold"],
            id=query.get("id", ""),
            after=query["after"],
        )
        sentences = [
            SentenceDetailResponse.from_result(detail)
            for detail in sentence_details.build_sentence_details(self.project, page.sentences)
        ]
        return Response(SentencePageResponse(sentences=sentences, next_cursor=page.next_after))


urlpatterns = [
    path("projects/<str:project>/sentences/", SentenceListEndpoint.as_view(), name="sentences")
]
