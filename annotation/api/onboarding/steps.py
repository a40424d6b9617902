"""Endpoints for the practice, the qualifying test and onboarding progress."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.api.fields import SpansField, build_json_schema
from annotation.api.schemas.onboarding import (
    OnboardingProgressResponse,
    PracticeFeedbackResponse,
    PracticeResponse,
    TestAttemptResponse,
    TestResultResponse,
)
from annotation.models import Member, Role
from annotation.workflow.accounts import members
from annotation.workflow.onboarding import practice, qualification, steps


class StepsSerializer(serializers.Serializer[Any]):
    require_guidelines = serializers.BooleanField()
    require_practice = serializers.BooleanField()
    require_test = serializers.BooleanField()
    pass_mark = serializers.IntegerField(
        source="pass_threshold", help_text="Minimum span F1 in the test, in percent."
    )
    test_attempts = serializers.IntegerField()
    test_length = serializers.IntegerField(help_text="Sentences sampled for each attempt.")


class PracticeAnswerSerializer(serializers.Serializer[Any]):
    sentence = serializers.IntegerField(help_text="The sentence's `id`.")
    spans = SpansField()


class AttemptSerializer(serializers.Serializer[Any]):
    attempt = serializers.IntegerField()


class TestAnswerSerializer(AttemptSerializer):
    position = serializers.IntegerField(help_text="Zero-based index in the attempt's `sentences`.")
    spans = SpansField()


_PROGRESS_RESPONSES = {200: build_json_schema(OnboardingProgressResponse)}


def _build_progress_response(member: Member) -> Response:
    progress = OnboardingProgressResponse(
        next_step=steps.find_next_step(member),
        read_guidelines_version=member.guidelines_read,
        guidelines_version=member.project.guidelines_version,
        remaining_attempt_count=steps.count_remaining_attempts(member),
        results=[
            TestResultResponse.from_result(result)
            for result in qualification.list_attempt_results(member)
        ],
    )
    return Response(progress)


class OnboardingProgressEndpoint(ProjectEndpoint):
    role = Role.WORKER

    @extend_schema(responses=_PROGRESS_RESPONSES)
    def get(self, request: Request) -> Response:
        """Get the caller's progress.

        `next_step` is guidelines, practice, test or failed, or null once the caller is qualified.
        """
        return _build_progress_response(self.member)


class PracticeEndpoint(ProjectEndpoint):
    role = Role.WORKER

    @extend_schema(responses={200: build_json_schema(PracticeResponse)})
    def get(self, request: Request) -> Response:
        """Get the practice sentences and the caller's position in them."""
        return Response(PracticeResponse.from_result(practice.build_practice_session(self.member)))

    @extend_schema(
        request=PracticeAnswerSerializer,
        responses={200: build_json_schema(PracticeFeedbackResponse)},
    )
    def post(self, request: Request) -> Response:
        """Answer a practice sentence and get feedback."""
        data = self.parse_body(PracticeAnswerSerializer)
        result = practice.submit_practice_answer(
            self.member, sentence=data["sentence"], spans=data["spans"]
        )
        return Response(PracticeFeedbackResponse.from_result(result))


class StartTestEndpoint(ProjectEndpoint):
    role = Role.WORKER

    @extend_schema(request=None, responses={200: build_json_schema(TestAttemptResponse)})
    def post(self, request: Request) -> Response:
        """Start an attempt, or resume the open one."""
        return Response(TestAttemptResponse.from_result(qualification.start_attempt(self.member)))


class AnswerTestEndpoint(ProjectEndpoint):
    role = Role.WORKER

    @extend_schema(request=TestAnswerSerializer, responses={204: None})
    def post(self, request: Request) -> Response:
        """Answer a test sentence, or replace an earlier answer to it."""
        data = self.parse_body(TestAnswerSerializer)
        qualification.submit_test_answer(
            self.member, attempt=data["attempt"], position=data["position"], spans=data["spans"]
        )
        return Response(status=204)


class FinishTestEndpoint(ProjectEndpoint):
    role = Role.WORKER

    @extend_schema(
        request=AttemptSerializer, responses={200: build_json_schema(TestResultResponse)}
    )
    def post(self, request: Request) -> Response:
        """Finish the attempt and get its result."""
        data = self.parse_body(AttemptSerializer)
        result = qualification.finish_attempt(self.member, attempt=data["attempt"])
        return Response(TestResultResponse.from_result(result))


class WorkerOnboardingProgressEndpoint(ProjectEndpoint):
    role = Role.MANAGER

    @extend_schema(responses=_PROGRESS_RESPONSES)
    def get(self, request: Request, member_id: int) -> Response:
        """Get a worker's onboarding progress."""
        return _build_progress_response(members.get_member(self.project, member_id))


class GrantAttemptEndpoint(ProjectEndpoint):
    role = Role.MANAGER

    @extend_schema(request=None, responses=_PROGRESS_RESPONSES)
    def post(self, request: Request, member_id: int) -> Response:
        """Grant one more attempt to a worker with no remaining attempts."""
        worker = members.get_member(self.project, member_id)
        steps.grant_attempt(worker)
        return _build_progress_response(worker)


class QualifyWorkerEndpoint(ProjectEndpoint):
    role = Role.MANAGER

    @extend_schema(request=None, responses=_PROGRESS_RESPONSES)
    def post(self, request: Request, member_id: int) -> Response:
        """Qualify a worker, skipping all onboarding steps."""
        worker = members.get_member(self.project, member_id)
        steps.qualify_worker(worker)
        return _build_progress_response(worker)


_PROJECT_PATH = "projects/<str:project>/"
_MEMBER_PATH = f"{_PROJECT_PATH}members/<int:member_id>/"
urlpatterns = [
    path(f"{_PROJECT_PATH}onboarding/", OnboardingProgressEndpoint.as_view(), name="onboarding"),
    path(f"{_PROJECT_PATH}practice/", PracticeEndpoint.as_view(), name="practice"),
    path(f"{_PROJECT_PATH}test/", StartTestEndpoint.as_view(), name="test"),
    path(f"{_PROJECT_PATH}test/answer/", AnswerTestEndpoint.as_view(), name="answer-test"),
    path(f"{_PROJECT_PATH}test/finish/", FinishTestEndpoint.as_view(), name="finish-test"),
    path(
        f"{_MEMBER_PATH}onboarding/",
        WorkerOnboardingProgressEndpoint.as_view(),
        name="worker-onboarding",
    ),
    path(f"{_MEMBER_PATH}grant-attempt/", GrantAttemptEndpoint.as_view(), name="grant-attempt"),
    path(f"{_MEMBER_PATH}qualify/", QualifyWorkerEndpoint.as_view(), name="qualify-worker"),
]
