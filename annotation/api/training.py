"""Endpoints for training, model versions and edit rates."""

from typing import Any

from django.http import FileResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_serializer
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import ManagerEndpoint, PageNumberSerializer
from annotation.api.fields import build_json_schema
from annotation.api.jobs import JobSerializer, start_job
from annotation.api.schemas.reports import EditRatesResponse
from annotation.api.schemas.training import (
    LearningCurvesResponse,
    ModelVersionDetailResponse,
    ModelVersionPageResponse,
    ModelVersionResponse,
    TrainingStatusResponse,
)
from annotation.models import Role
from annotation.workflow.administration import projects
from annotation.workflow.projects.model_versions import get_model_version
from annotation.workflow.reports import edit_rates, model_metrics
from annotation.workflow.training import activation, scheduling

_STATUS_RESPONSES = {200: build_json_schema(TrainingStatusResponse)}


@extend_schema_serializer(component_name="Learning")
class TrainingSettingsSerializer(serializers.Serializer[Any]):
    learns = serializers.BooleanField(help_text="Train automatically after approvals.")
    encoder = serializers.CharField(
        allow_blank=True, help_text="The model to fine-tune. Blank for the default."
    )


class TrainingSerializer(serializers.Serializer[Any]):
    quick_only = serializers.BooleanField(default=False, help_text="Train only the CRF model.")
    encoder = serializers.CharField(required=False, help_text="Applies only to this job.")
    minutes = serializers.FloatField(
        required=False, help_text=f"Default: {scheduling.DEFAULT_TRAINING_MINUTES}."
    )


@extend_schema(tags=["models"])
class ModelsEndpoint(ManagerEndpoint):
    def build_status_response(self) -> Response:
        return Response(
            TrainingStatusResponse.from_result(model_metrics.build_training_status(self.project))
        )


class TrainingStatusEndpoint(ModelsEndpoint):
    write_role = Role.ADMIN

    @extend_schema(responses=_STATUS_RESPONSES)
    def get(self, request: Request) -> Response:
        """Get the active models, and the F1 of the suggestions now and before training."""
        return self.build_status_response()

    @extend_schema(request=TrainingSettingsSerializer, responses=_STATUS_RESPONSES)
    def patch(self, request: Request) -> Response:
        """Enable or disable automatic training, or set the encoder."""
        data = self.parse_body(TrainingSettingsSerializer, partial=True)
        projects.update_project(
            self.project,
            auto_train=data.get("learns"),
            encoder=data.get("encoder"),
            actor=self.user,
        )
        return self.build_status_response()


class LearningCurvesEndpoint(ModelsEndpoint):
    @extend_schema(responses={200: build_json_schema(LearningCurvesResponse)})
    def get(self, request: Request) -> Response:
        """Get F1 by approved sentence count, for each model type and for the suggestions."""
        return Response(
            LearningCurvesResponse.from_result(model_metrics.compute_learning_curves(self.project))
        )


class EditRatesEndpoint(ModelsEndpoint):
    @extend_schema(responses={200: build_json_schema(EditRatesResponse)})
    def get(self, request: Request) -> Response:
        """Get the workers' edits per 100 sentences, oldest period first."""
        return Response(EditRatesResponse.from_result(edit_rates.compute_edit_rates(self.project)))


class TrainEndpoint(ModelsEndpoint):
    role = Role.ADMIN

    @extend_schema(request=TrainingSerializer, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Train the CRF and BERT models, and activate those that improve F1."""
        data = self.parse_body(TrainingSerializer)
        job = scheduling.create_training_job(
            self.project,
            quick_only=data["quick_only"],
            encoder=data.get("encoder"),
            minutes=data.get("minutes"),
            actor=self.member,
        )
        return start_job(job)


class ResumeTrainingEndpoint(ModelsEndpoint):
    role = Role.ADMIN

    @extend_schema(request=None, responses={202: JobSerializer})
    def post(self, request: Request) -> Response:
        """Resume the last training job, if it was cancelled or failed."""
        return start_job(scheduling.resume_training(self.project, actor=self.member))


class ModelVersionListEndpoint(ModelsEndpoint):
    @extend_schema(
        operation_id="models_list",
        parameters=[PageNumberSerializer],
        responses={200: build_json_schema(ModelVersionPageResponse)},
    )
    def get(self, request: Request) -> Response:
        """List the model versions, newest first."""
        all_versions = model_metrics.list_model_versions(self.project)
        page = [
            ModelVersionResponse.from_result(model_metrics.summarize_version(version))
            for version in all_versions[self.get_page_slice()]
        ]
        return Response(ModelVersionPageResponse(count=all_versions.count(), versions=page))


class ModelVersionDetailEndpoint(ModelsEndpoint):
    @extend_schema(responses={200: build_json_schema(ModelVersionDetailResponse)})
    def get(self, request: Request, number: int) -> Response:
        """Get a model version with its scores by label and its confusion matrix.

        In `confusions` a null `column` is a missed span, a null `row` a spurious one, and the
        same label twice a wrong boundary.
        """
        result = model_metrics.build_version_detail(get_model_version(self.project, number))
        return Response(ModelVersionDetailResponse.from_detail(result))


class ActivateModelEndpoint(ModelsEndpoint):
    role = Role.ADMIN

    @extend_schema(request=None, responses=_STATUS_RESPONSES)
    def post(self, request: Request, number: int) -> Response:
        """Activate this version and disable automatic training."""
        activation.activate_version(self.project, get_model_version(self.project, number))
        return self.build_status_response()


class DeactivateModelEndpoint(ModelsEndpoint):
    role = Role.ADMIN

    @extend_schema(request=None, responses=_STATUS_RESPONSES)
    def post(self, request: Request, number: int) -> Response:
        """Deactivate the model of this version's type and disable automatic training."""
        activation.deactivate_version(self.project, get_model_version(self.project, number))
        return self.build_status_response()


class DownloadModelEndpoint(ModelsEndpoint):
    role = Role.ADMIN

    @extend_schema(responses={(200, "*/*"): OpenApiTypes.BINARY})
    def get(self, request: Request, number: int) -> FileResponse:
        """Download a fine-tuned BERT as a zipped model directory for `transformers`."""
        filename, file = activation.open_model_archive(get_model_version(self.project, number))
        return FileResponse(file, as_attachment=True, filename=filename)


_PROJECT_PATH = "projects/<str:project>/"
_VERSION_PATH = f"{_PROJECT_PATH}models/<int:number>/"
urlpatterns = [
    path(f"{_PROJECT_PATH}learning/", TrainingStatusEndpoint.as_view(), name="learning"),
    path(
        f"{_PROJECT_PATH}learning/curve/", LearningCurvesEndpoint.as_view(), name="learning-curve"
    ),
    path(f"{_PROJECT_PATH}learning/edits/", EditRatesEndpoint.as_view(), name="edits"),
    path(f"{_PROJECT_PATH}train/", TrainEndpoint.as_view(), name="train"),
    path(f"{_PROJECT_PATH}train/resume/", ResumeTrainingEndpoint.as_view(), name="resume-training"),
    path(f"{_PROJECT_PATH}models/", ModelVersionListEndpoint.as_view(), name="models"),
    path(_VERSION_PATH, ModelVersionDetailEndpoint.as_view(), name="model"),
    path(f"{_VERSION_PATH}use/", ActivateModelEndpoint.as_view(), name="use-model"),
    path(f"{_VERSION_PATH}stop-using/", DeactivateModelEndpoint.as_view(), name="stop-using-model"),
    path(f"{_VERSION_PATH}download/", DownloadModelEndpoint.as_view(), name="download-model"),
]
