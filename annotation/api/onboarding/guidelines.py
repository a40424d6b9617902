"""Endpoints for the guidelines and for the practice and test sentences."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ProjectEndpoint
from annotation.api.schemas.onboarding import ExerciseResponse
from annotation.core.text import markdown
from annotation.models import Exercise, Guidelines, Project, Role
from annotation.schemes import ExerciseDefinition
from annotation.workflow.onboarding import exercises, guidelines


class VersionSerializer(serializers.Serializer[Any]):
    version = serializers.IntegerField()
    author = serializers.CharField(allow_null=True)
    note = serializers.CharField()
    created_at = serializers.DateTimeField()


class GuidelinesSerializer(VersionSerializer):
    text = serializers.CharField(help_text="Markdown.")
    html = serializers.SerializerMethodField()

    def get_html(self, version: Guidelines) -> str:
        return markdown.render_markdown(version.text)


class DraftSerializer(serializers.Serializer[Any]):
    text = serializers.CharField(trim_whitespace=False, write_only=True)
    html = serializers.CharField(read_only=True)


class NewGuidelinesSerializer(serializers.Serializer[Any]):
    text = serializers.CharField(trim_whitespace=False)
    based_on = serializers.IntegerField(help_text="The version that was edited; 0 for none.")
    note = serializers.CharField(default="", allow_blank=True)


@extend_schema_serializer(component_name="Sample")
class ExerciseSerializer(serializers.Serializer[Any]):
    tagged = serializers.CharField(help_text="Inline notation: `<PER>Mira</PER> left.`")
    why = serializers.CharField(default="", allow_blank=True)


class ExercisesSerializer(serializers.Serializer[Any]):
    practice = ExerciseSerializer(many=True, required=False)
    test = ExerciseSerializer(many=True, required=False)


def _list_exercises(project: Project, step: str) -> list[ExerciseResponse]:
    return [
        ExerciseResponse.from_result(exercise)
        for exercise in exercises.list_exercise_definitions(project, step)
    ]


class GuidelinesEndpoint(ProjectEndpoint):
    role, write_role = Role.WORKER, Role.ADMIN

    @extend_schema(responses=GuidelinesSerializer)
    def get(self, request: Request) -> Response:
        """Get the current guidelines."""
        version = guidelines.get_guidelines(self.project, self.project.guidelines_version)
        return Response(GuidelinesSerializer(version).data)

    @extend_schema(request=NewGuidelinesSerializer, responses=GuidelinesSerializer)
    def put(self, request: Request) -> Response:
        """Save a new version. 409 if `based_on` is not the current version."""
        data = self.parse_body(NewGuidelinesSerializer)
        version = guidelines.save_guidelines(
            self.member, text=data["text"], based_on=data["based_on"], note=data["note"]
        )
        return Response(GuidelinesSerializer(version).data)


class GuidelinesPreviewEndpoint(ProjectEndpoint):
    @extend_schema(request=DraftSerializer, responses=DraftSerializer)
    def post(self, request: Request) -> Response:
        """Validate and render guidelines without saving them."""
        text = guidelines.validate_guidelines(
            self.project, self.parse_body(DraftSerializer)["text"]
        )
        return Response({"html": markdown.render_markdown(text)})


class GuidelinesVersionListEndpoint(ProjectEndpoint):
    role = Role.WORKER

    @extend_schema(responses=VersionSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the versions, newest first."""
        return Response(
            VersionSerializer(guidelines.list_guideline_versions(self.project), many=True).data
        )


class GuidelinesVersionDetailEndpoint(ProjectEndpoint):
    role = Role.WORKER

    @extend_schema(responses=GuidelinesSerializer)
    def get(self, request: Request, number: int) -> Response:
        """Get one version."""
        return Response(GuidelinesSerializer(guidelines.get_guidelines(self.project, number)).data)


class MarkGuidelinesReadEndpoint(ProjectEndpoint):
    role = Role.WORKER

    @extend_schema(request=None, responses={204: None})
    def post(self, request: Request, number: int) -> Response:
        """Mark this version as read by the caller."""
        guidelines.mark_guidelines_read(self.member, number)
        return Response(status=204)


class ExercisesEndpoint(ProjectEndpoint):
    @extend_schema(responses=ExercisesSerializer)
    def get(self, request: Request) -> Response:
        """List the practice and test sentences with their expected spans."""
        return Response(
            {step: _list_exercises(self.project, step) for step in Exercise.Step.values}
        )

    @extend_schema(request=ExercisesSerializer, responses=ExercisesSerializer)
    def put(self, request: Request) -> Response:
        """Replace the sentences of each step that the body contains."""
        exercises_by_step = {
            step: [
                ExerciseDefinition(tagged_text=entry["tagged"], explanation=entry["why"])
                for entry in entries
            ]
            for step, entries in self.parse_body(ExercisesSerializer).items()
        }
        exercises.replace_exercises(self.project, **exercises_by_step)
        return self.get(request)


class AddGoldToTestEndpoint(ProjectEndpoint):
    @extend_schema(request=None, responses=ExercisesSerializer)
    def post(self, request: Request) -> Response:
        """Add the project's gold sentences to the test."""
        exercises.add_gold_to_test(self.project)
        return Response({"test": _list_exercises(self.project, Exercise.Step.TEST)})


_GUIDELINES_PATH = "projects/<str:project>/guidelines/"
urlpatterns = [
    path(_GUIDELINES_PATH, GuidelinesEndpoint.as_view(), name="guidelines"),
    path(
        f"{_GUIDELINES_PATH}preview/",
        GuidelinesPreviewEndpoint.as_view(),
        name="preview-guidelines",
    ),
    path(
        f"{_GUIDELINES_PATH}versions/",
        GuidelinesVersionListEndpoint.as_view(),
        name="guidelines-versions",
    ),
    path(
        f"{_GUIDELINES_PATH}versions/<int:number>/",
        GuidelinesVersionDetailEndpoint.as_view(),
        name="guidelines-version",
    ),
    path(
        f"{_GUIDELINES_PATH}versions/<int:number>/read/",
        MarkGuidelinesReadEndpoint.as_view(),
        name="read-guidelines",
    ),
    path("projects/<str:project>/exercises/", ExercisesEndpoint.as_view(), name="exercises"),
    path(
        "projects/<str:project>/exercises/from-gold/",
        AddGoldToTestEndpoint.as_view(),
        name="test-from-gold",
    ),
]
