"""Users and their credentials. Link and token secrets are stored only as digests."""

from django.contrib.auth.models import AbstractUser
from django.db import models

from annotation.models.projects import Project, Role


class User(AbstractUser):
    """An account. A superuser is a site admin, who creates projects and administers all of them."""

    # Set for guest accounts, which have no password and work only in the browser that created them.
    prolific_id = models.CharField(max_length=64, blank=True, db_index=True)


class AuthLink(models.Model):
    """An expiring secret URL that authorizes the action given by `kind`."""

    class Kind(models.TextChoices):
        SETUP = "setup"  # creates the first admin
        INVITE = "invite"  # joins `project` in `role`
        SIGN_IN = "sign_in"  # signs `user` in
        RESET = "reset"  # sets a new password for `user`

    kind = models.CharField(max_length=16, choices=Kind)
    digest = models.CharField(max_length=64, unique=True)
    project = models.ForeignKey(Project, models.CASCADE, null=True, related_name="auth_links")
    role = models.CharField(max_length=16, choices=Role, blank=True)
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="auth_links")
    # The user who requested a password reset. None if it came from the command line.
    issuer = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    remaining_use_count = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField()


class ApiToken(models.Model):
    """A named token that authenticates API requests as `user`."""

    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100)
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)


class RateLimitCounter(models.Model):
    """The number of requests that one client has made against one limit in one time window."""

    key = models.CharField(max_length=64, primary_key=True)  # digest of limit, client and window
    count = models.IntegerField()
    ends_at = models.DateTimeField(db_index=True)
