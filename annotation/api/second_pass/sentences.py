"""Endpoints for reviewing individual sentences in the second pass."""

from collections.abc import Callable
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ManagerEndpoint
from annotation.api.fields import (
    MAX_COMMENT_LENGTH,
    RelationsField,
    SpansField,
    VersionsField,
    build_json_schema,
)
from annotation.api.first_pass.assignments import CheckKeysField
from annotation.api.schemas.first_pass import NeighboursResponse
from annotation.api.schemas.second_pass import HistoryEntryResponse, SentenceDetailResponse
from annotation.workflow.corpus.queries import get_sentence, list_sentences_by_id
from annotation.workflow.first_pass import assignments
from annotation.workflow.second_pass import dismissals, history, sentence_details
from annotation.workflow.second_pass.actions import (
    approve_sentences,
    correct_sentence,
    exclude_sentences,
    mark_as_gold,
    reopen_sentences,
    restore_sentences,
    retire_gold,
    send_back_sentences,
    verify_sentences,
)


class CorrectionSerializer(serializers.Serializer[Any]):
    version = serializers.IntegerField(help_text="The expected version of the sentence.")
    spans = SpansField()
    relations = RelationsField()


class DecisionSerializer(serializers.Serializer[Any]):
    versions = VersionsField()


@extend_schema_serializer(component_name="Commented")
class CommentedDecisionSerializer(DecisionSerializer):
    comment = serializers.CharField(max_length=MAX_COMMENT_LENGTH, allow_blank=True, default="")


class DismissalSerializer(serializers.Serializer[Any]):
    checks = CheckKeysField(help_text="The `key` of each check.")
    undo = serializers.BooleanField(
        default=False, help_text="Restore the dismissed checks instead."
    )


class SentenceEndpoint(ManagerEndpoint):
    def build_sentence_response(self, sentence_id: int) -> Response:
        [detail] = sentence_details.build_sentence_details(
            self.project, [get_sentence(self.project, sentence_id)]
        )
        return Response(SentenceDetailResponse.from_result(detail))


class SentenceDetailEndpoint(SentenceEndpoint):
    @extend_schema(responses={200: build_json_schema(SentenceDetailResponse)})
    def get(self, request: Request, sentence_id: int) -> Response:
        """Get a sentence with its annotation, answers and review status."""
        return self.build_sentence_response(sentence_id)

    @extend_schema(
        request=CorrectionSerializer, responses={200: build_json_schema(SentenceDetailResponse)}
    )
    def put(self, request: Request, sentence_id: int) -> Response:
        """Correct the spans and relations. 409 if `version` is not the current version."""
        data = self.parse_body(CorrectionSerializer)
        correct_sentence(
            self.member,
            sentence_id,
            version=data["version"],
            spans=data["spans"],
            relations=data["relations"],
        )
        return self.build_sentence_response(sentence_id)


class DismissChecksEndpoint(SentenceEndpoint):
    @extend_schema(
        request=DismissalSerializer, responses={200: build_json_schema(SentenceDetailResponse)}
    )
    def post(self, request: Request, sentence_id: int) -> Response:
        """Dismiss translation checks for all members."""
        data = self.parse_body(DismissalSerializer)
        dismissals.dismiss_checks(
            self.member, sentence_id, checks=data["checks"], undo=data["undo"]
        )
        return self.build_sentence_response(sentence_id)


class SentenceHistoryEndpoint(SentenceEndpoint):
    @extend_schema(responses={200: build_json_schema(list[HistoryEntryResponse])})
    def get(self, request: Request, sentence_id: int) -> Response:
        """List the events in a sentence's history."""
        entries = history.build_sentence_history(get_sentence(self.project, sentence_id))
        return Response([HistoryEntryResponse.from_result(entry) for entry in entries])


class SentenceNeighboursEndpoint(SentenceEndpoint):
    @extend_schema(responses={200: build_json_schema(NeighboursResponse)})
    def get(self, request: Request, sentence_id: int) -> Response:
        """Get the texts before and after a sentence."""
        result = assignments.get_sentence_context(get_sentence(self.project, sentence_id))
        return Response(NeighboursResponse.from_result(result))


def _build_action_view(
    action: Callable[..., None], description: str, *, has_comment: bool = False
) -> Any:
    """Build a view that calls `action(manager, versions)`, with the comment if `has_comment`."""
    serializer_class = CommentedDecisionSerializer if has_comment else DecisionSerializer

    class SentenceActionEndpoint(SentenceEndpoint):
        @extend_schema(
            description=description,
            request=serializer_class,
            responses={200: build_json_schema(list[SentenceDetailResponse])},
        )
        def post(self, request: Request) -> Response:
            data = self.parse_body(serializer_class)
            if has_comment:
                action(self.member, data["versions"], data["comment"])
            else:
                action(self.member, data["versions"])
            sentences = list_sentences_by_id(self.project, data["versions"])
            details = sentence_details.build_sentence_details(self.project, sentences)
            return Response([SentenceDetailResponse.from_result(detail) for detail in details])

    return SentenceActionEndpoint.as_view()


_ACTION_VIEWS = {
    "check": _build_action_view(
        verify_sentences, "Mark answered sentences as verified, until a worker changes them."
    ),
    "approve": _build_action_view(
        approve_sentences, "Approve answered sentences with their current spans."
    ),
    "reopen": _build_action_view(
        reopen_sentences, "Undo an approval. The sentences join a later batch."
    ),
    "send-back": _build_action_view(
        send_back_sentences,
        "Request new answers from the same workers. Earlier answers remain only in the history.",
        has_comment=True,
    ),
    "exclude": _build_action_view(
        exclude_sentences,
        "Exclude sentences from the queue and from exports until they are restored.",
        has_comment=True,
    ),
    "restore": _build_action_view(
        restore_sentences, "Restore excluded sentences to their previous state, without approval."
    ),
    "make-gold": _build_action_view(
        mark_as_gold, "Mark approved sentences as gold, to test workers."
    ),
    "retire-gold": _build_action_view(
        retire_gold, "Stop using sentences as gold. They remain approved."
    ),
}
_SENTENCES_PATH = "projects/<str:project>/sentences/"
_SENTENCE_PATH = f"{_SENTENCES_PATH}<int:sentence_id>/"
urlpatterns = [
    *(path(f"{_SENTENCES_PATH}{name}/", view, name=name) for name, view in _ACTION_VIEWS.items()),
    path(_SENTENCE_PATH, SentenceDetailEndpoint.as_view(), name="sentence"),
    path(f"{_SENTENCE_PATH}dismiss/", DismissChecksEndpoint.as_view(), name="dismiss"),
    path(f"{_SENTENCE_PATH}history/", SentenceHistoryEndpoint.as_view(), name="history"),
    path(
        f"{_SENTENCE_PATH}neighbours/",
        SentenceNeighboursEndpoint.as_view(),
        name="sentence-neighbours",
    ),
]
