"""Endpoints for the caller's API tokens."""

from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.api.base import Endpoint
from annotation.workflow.accounts import api_tokens


class TokenSerializer(serializers.Serializer[Any]):
    id = serializers.IntegerField(read_only=True)
    name = serializers.CharField(max_length=100)
    created_at = serializers.DateTimeField(read_only=True)


class NewTokenSerializer(TokenSerializer):
    token = serializers.CharField(read_only=True)


class TokenListEndpoint(Endpoint):
    @extend_schema(responses=TokenSerializer(many=True))
    def get(self, request: Request) -> Response:
        """List the caller's tokens, without their secrets."""
        return Response(TokenSerializer(self.user.tokens.order_by("pk"), many=True).data)

    @extend_schema(request=TokenSerializer, responses={201: NewTokenSerializer})
    def post(self, request: Request) -> Response:
        """Create a token. Only this response contains its secret."""
        token, secret = api_tokens.create_api_token(
            self.user, self.parse_body(TokenSerializer)["name"]
        )
        return Response({**TokenSerializer(token).data, "token": secret}, 201)


class TokenDetailEndpoint(Endpoint):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, token_id: int) -> Response:
        """Revoke one of the caller's tokens."""
        api_tokens.revoke_api_token(self.user, token_id)
        return Response(status=204)


urlpatterns = [
    path("tokens/", TokenListEndpoint.as_view(), name="tokens"),
    path("tokens/<int:token_id>/", TokenDetailEndpoint.as_view(), name="token"),
]
