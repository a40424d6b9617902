"""API tokens. The secret is displayed once, at creation, and only its hash is stored."""

import hashlib
import secrets

from annotation.core.errors import NotFoundError
from annotation.models import ApiToken, User
from annotation.models.queries.accounts import fetch_token_owner
from annotation.workflow.accounts import members


def hash_secret(secret: str) -> str:
    """Return the SHA-256 hex digest of `secret`."""
    return hashlib.sha256(secret.encode()).hexdigest()


def create_api_token(user: User, name: str) -> tuple[ApiToken, str]:
    """Create a token for `user` and return it with its secret.

    Raise ForbiddenError if `user` is a Prolific account.
    """
    members.reject_prolific_user(user)
    secret = f"spanmill_{secrets.token_urlsafe(32)}"
    return user.tokens.create(name=name, digest=hash_secret(secret)), secret


def revoke_api_token(user: User, token_id: int) -> None:
    """Delete a token of `user`. Raise NotFoundError if they have no `token_id`."""
    deleted_count, _ = user.tokens.filter(pk=token_id).delete()
    if not deleted_count:
        raise NotFoundError(f"API token {token_id} not found.")


def find_user_by_token(secret: str) -> User | None:
    """Return the active user who owns the token `secret`, or None."""
    return fetch_token_owner(hash_secret(secret))
