"""Authentication with the header `Authorization: Bearer TOKEN`."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework import authentication
from rest_framework.exceptions import AuthenticationFailed

from annotation.models import User
from annotation.workflow.accounts import api_tokens


class TokenAuthentication(authentication.TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, str]:
        user = api_tokens.find_user_by_token(key)
        if user is None:
            raise AuthenticationFailed("The token is unknown, or has been revoked.")
        return user, key


class TokenScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = TokenAuthentication
    name = "token"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
