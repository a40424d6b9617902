"""Endpoints for projects, their settings and their status."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation import schemes
from annotation.api.administration.labels import LabelSerializer
from annotation.api.base import Endpoint, ProjectEndpoint
from annotation.api.onboarding.steps import StepsSerializer
from annotation.core.errors import InputError, format_parameter
from annotation.core.scheme import Label, Scheme
from annotation.models import Project, QueueOrder, Role
from annotation.workflow.administration import projects
from annotation.workflow.projects import permissions
from annotation.workflow.reports import status

_TRANSLATION_MODEL_HELP = "The model that tags translations, `none`, or blank for the default."


class ProjectSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    language = serializers.CharField()
    scheme = serializers.CharField(source="scheme.name")
    labels = LabelSerializer(source="scheme.labels", many=True)


class SettingsSerializer(StepsSerializer):
    model = serializers.CharField(allow_blank=True, help_text="Blank for no model.")
    translation_model = serializers.CharField(allow_blank=True, help_text=_TRANSLATION_MODEL_HELP)
    target_sentences = serializers.IntegerField(
        help_text="Target number of approved sentences with an entity."
    )
    label_map = serializers.DictField(
        child=serializers.CharField(allow_null=True),
        help_text="The label for each of the model's types; null drops the type.",
    )
    answers_wanted = serializers.IntegerField(source="required_answer_count")
    queue_order = serializers.ChoiceField(QueueOrder.choices)
    lease_minutes = serializers.IntegerField()
    batch_size = serializers.IntegerField()
    sample_size = serializers.IntegerField(
        help_text="Sampled sentences per batch, in addition to the risky ones."
    )
    extra_answers = serializers.IntegerField(
        source="extra_answer_count",
        help_text="Maximum additional answers while the consensus is uncertain.",
    )
    overlap_percent = serializers.IntegerField(
        help_text="Percentage of sentences assigned to every group."
    )
    gold_percent = serializers.IntegerField(
        help_text="Percentage of a worker's assignments that are gold."
    )
    gold_mark = serializers.IntegerField(
        source="gold_threshold", help_text="Minimum gold pass rate in percent; 0 disables pausing."
    )
    gold_sentences = serializers.SerializerMethodField()

    def get_gold_sentences(self, project: Project) -> int:
        return projects.count_gold_sentences(project)


class NewProjectSerializer(serializers.Serializer[Any]):
    name = serializers.CharField()
    language = serializers.CharField()
    scheme = serializers.CharField(required=False, help_text="A built-in scheme's name.")
    labels = LabelSerializer(
        many=True, required=False, help_text="Custom labels, instead of `scheme`."
    )
    model = serializers.CharField(
        required=False,
        help_text="A hub name, a directory or `none`. The default depends on the language.",
    )
    translation_model = serializers.CharField(
        required=False, allow_blank=True, help_text=_TRANSLATION_MODEL_HELP
    )
    answers_wanted = serializers.IntegerField(default=1)
    queue_order = serializers.ChoiceField(QueueOrder.choices, required=False)
    onboarding = serializers.BooleanField(
        default=True, help_text="False lets workers skip guidelines, practice and test."
    )


@extend_schema_serializer(component_name="Needs")
class AlertsSerializer(serializers.Serializer[Any]):
    paused_workers = serializers.IntegerField()
    open_diffs = serializers.IntegerField()
    no_gold = serializers.BooleanField(
        help_text="Several workers are active, but there is no gold sentence."
    )


@extend_schema_serializer(component_name="Figure")
class ForecastValueSerializer(serializers.Serializer[Any]):
    value = serializers.FloatField(allow_null=True, help_text="Null while it is unknown.")
    basis = serializers.CharField(help_text="The data that it is based on, or that is missing.")


@extend_schema_serializer(component_name="Plan")
class ForecastSerializer(serializers.Serializer[Any]):
    target = serializers.IntegerField()
    reached = serializers.IntegerField(help_text="Approved sentences with an entity.")
    yield_share = ForecastValueSerializer(help_text="From 0 to 1.")
    raw_sentences = ForecastValueSerializer(help_text="The total. The other values are remainders.")
    to_load = ForecastValueSerializer()
    worker_hours = ForecastValueSerializer()
    manager_sentences = ForecastValueSerializer()
    machine_hours = ForecastValueSerializer()


class StatusSerializer(serializers.Serializer[Any]):
    project = serializers.CharField()
    language = serializers.CharField()
    scheme = serializers.CharField()
    model = serializers.CharField(allow_null=True)
    trained = serializers.ListField(
        child=serializers.DictField(), help_text="The active models: number, learner, f1, f1_alone."
    )
    sentences = serializers.IntegerField()
    states = serializers.DictField(child=serializers.IntegerField())
    funnel = serializers.DictField(child=serializers.IntegerField())
    labels = serializers.DictField(child=serializers.IntegerField(), help_text="Approved spans.")
    next_step = serializers.CharField()
    needs = AlertsSerializer()
    plan = ForecastSerializer()


class ProjectListEndpoint(Endpoint):
    @extend_schema(operation_id="projects_list", responses=ProjectSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the caller's projects."""
        visible_projects = permissions.list_visible_projects(self.user).order_by("name")
        return Response(ProjectSerializer(visible_projects, many=True).data)

    @extend_schema(request=NewProjectSerializer, responses={201: ProjectSerializer})
    def post(self, request: Request) -> Response:
        """Create a project. Requires a site admin."""
        permissions.require_site_admin(self.user)
        data = self.parse_body(NewProjectSerializer)
        if ("scheme" in data) == ("labels" in data):
            raise InputError(
                f"Specify exactly one of {format_parameter('scheme')} "
                f"and {format_parameter('labels')}."
            )
        if "labels" in data:
            scheme = Scheme(tuple(Label(**label_fields) for label_fields in data["labels"]))
        else:
            scheme = schemes.load_builtin_scheme(data["scheme"])
        project = projects.create_project(
            name=data["name"],
            language=data["language"],
            scheme=scheme,
            model=data.get("model"),
            translation_model=data.get("translation_model", ""),
            required_answer_count=data["answers_wanted"],
            queue_order=data.get("queue_order", Project().queue_order),
            onboarding=data["onboarding"],
            actor=self.user,
        )
        return Response(ProjectSerializer(project).data, 201)


class ProjectDetailEndpoint(ProjectEndpoint):
    role, write_role = Role.WORKER, Role.ADMIN

    @extend_schema(operation_id="projects_retrieve", tags=["projects"], responses=ProjectSerializer)
    def get(self, request: Request) -> Response:
        """Get the project and its labels."""
        return Response(ProjectSerializer(self.project).data)

    @extend_schema(
        operation_id="projects_destroy",
        tags=["projects"],
        parameters=[OpenApiParameter("confirm", required=True, description="The project's name.")],
        responses={204: None},
    )
    def delete(self, request: Request) -> Response:
        """Delete the project with all its sentences, answers and exports."""
        projects.delete_project(self.project, confirmation=request.query_params.get("confirm", ""))
        return Response(status=204)


@extend_schema(tags=["projects"], request=SettingsSerializer, responses=SettingsSerializer)
class ProjectSettingsEndpoint(ProjectEndpoint):
    def get(self, request: Request) -> Response:
        """Get the project's settings."""
        return Response(SettingsSerializer(self.project).data)

    def patch(self, request: Request) -> Response:
        """Update settings. A new model or label map takes effect at the next pre-tagging job."""
        # Keyed by Project field name, through the serializer's `source` arguments.
        changes = self.parse_body(SettingsSerializer, partial=True)
        projects.update_settings(self.project, actor=self.user, **changes)
        return self.get(request)


class ProjectStatusEndpoint(ProjectEndpoint):
    role = Role.MANAGER

    @extend_schema(tags=["projects"], responses=StatusSerializer)
    def get(self, request: Request) -> Response:
        """Get sentence counts by state, span counts by label, the next step and the forecast."""
        return Response(status.build_project_status(self.project))


urlpatterns = [
    path("projects/", ProjectListEndpoint.as_view(), name="projects"),
    path("projects/<str:project>/", ProjectDetailEndpoint.as_view(), name="project"),
    path("projects/<str:project>/settings/", ProjectSettingsEndpoint.as_view(), name="settings"),
    path("projects/<str:project>/status/", ProjectStatusEndpoint.as_view(), name="status"),
]
