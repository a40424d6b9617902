"""Views for authentication, auth links, passwords and API tokens."""

from typing import Any, cast

from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import (
    AuthenticationForm,
    PasswordChangeForm,
    SetPasswordForm,
    UserCreationForm,
)
from django.contrib.auth.views import LoginView, LogoutView
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST
from django.views.i18n import set_language

from annotation.models import AuthLink, User
from annotation.views.accounts import clients
from annotation.views.base import get_authenticated_user
from annotation.views.forms import catch_as_form_error, get_form_kwargs, get_form_status
from annotation.workflow.accounts import api_tokens, auth_links, members, rate_limits

_LINK_SIGN_IN_SESSION_KEY = "came_by_link"


class SignUpForm(UserCreationForm):  # type: ignore[type-arg]
    """Form that creates a user account."""

    class Meta(UserCreationForm.Meta):
        model = User
        help_texts = {
            "username": gettext_lazy("Letters and digits of any script, and . - _ @ +. No spaces.")
        }

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        _shorten_password_help(self, "password1", "password2")


class SignInForm(AuthenticationForm):
    """Authentication form that rate-limits password attempts."""

    def clean(self) -> dict[str, Any]:
        if self.errors:  # No password is checked, so no attempt is counted.
            return self.cleaned_data
        username, request = self.cleaned_data["username"], cast(HttpRequest, self.request)
        ip_address = clients.get_client_address(request)
        browser_id = clients.get_browser_id(request, username)
        with rate_limits.throttle_login_attempts(username, address=ip_address, browser=browser_id):
            return super().clean()


class RateLimitedPasswordChangeForm(PasswordChangeForm):
    """Password change form that rate-limits attempts at the old password."""

    def clean_old_password(self) -> str:
        username = self.user.get_username()
        with rate_limits.throttle_login_attempts(username, browser=f"signed in as {username}"):
            return super().clean_old_password()


class SignInView(LoginView):
    """Sign-in page that sets the browser cookie on success."""

    form_class = SignInForm
    template_name = "accounts/sign_in.html"
    extra_context = {"needs_setup": auth_links.needs_setup}

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        response = super().form_valid(form)
        clients.set_browser_cookie(response, form.get_user().get_username())
        return response


class TokenForm(forms.Form):
    """Form that names a new API token."""

    name = forms.CharField(max_length=100, label=gettext_lazy("What is it for?"))


def sign_in_user(request: HttpRequest, user: User, response: HttpResponse) -> HttpResponse:
    """Sign `user` in, set the browser cookie on `response` and return it."""
    login(request, user)
    clients.set_browser_cookie(response, user.username)
    return response


@login_not_required
@never_cache
def open_auth_link(request: HttpRequest, secret: str) -> HttpResponse:
    """Dispatch the auth link with `secret` to the handler for its kind."""
    with rate_limits.throttle_link_lookups(clients.get_client_address(request)):
        auth_link = auth_links.get_link(secret)
    if auth_link.kind == AuthLink.Kind.RESET:
        return _handle_reset_link(request, auth_link)
    if auth_link.kind == AuthLink.Kind.SIGN_IN:
        return _handle_sign_in_link(request, auth_link)
    if auth_link.kind == AuthLink.Kind.INVITE and request.user.is_authenticated:
        if request.method == "POST":
            member = auth_links.accept_invitation(auth_link, get_authenticated_user(request))
            return redirect("project", member.project.name)
        return render(request, "accounts/link.html", {"link": auth_link})
    return _handle_sign_up_link(request, auth_link)


def _handle_sign_in_link(request: HttpRequest, link: AuthLink) -> HttpResponse:
    if request.method != "POST":
        return render(request, "accounts/link.html", {"link": link})
    response = sign_in_user(request, auth_links.consume_sign_in_link(link), redirect("home"))
    request.session[_LINK_SIGN_IN_SESSION_KEY] = True
    return response


def _handle_reset_link(request: HttpRequest, link: AuthLink) -> HttpResponse:
    form = SetPasswordForm(cast(User, link.user), **get_form_kwargs(request))
    _shorten_password_help(form, "new_password1", "new_password2")
    if form.is_valid():
        user = auth_links.reset_password(link, form.cleaned_data["new_password1"])
        response = sign_in_user(request, user, redirect("home"))
        messages.success(request, _("Your password is changed."))
        return response
    context = {"link": link, "form": form}
    return render(request, "accounts/link.html", context, status=get_form_status(form))


def _handle_sign_up_link(request: HttpRequest, link: AuthLink) -> HttpResponse:
    auth_links.check_join_limit(link)  # Check before password hashing, which is deliberately slow.
    form = SignUpForm(**get_form_kwargs(request))
    if form.is_valid():
        with catch_as_form_error(form):
            new_user = form.save(commit=False)
            if link.kind == AuthLink.Kind.SETUP:
                auth_links.create_site_admin(link, new_user)
            else:
                auth_links.accept_invitation(link, new_user)
            response = redirect("project", link.project.name) if link.project else redirect("home")
            return sign_in_user(request, new_user, response)
    context = {"link": link, "form": form}
    return render(request, "accounts/link.html", context, status=get_form_status(form))


def change_password(request: HttpRequest) -> HttpResponse:
    """Show and process the password change form. Prolific accounts are rejected."""
    user = get_authenticated_user(request)
    members.reject_prolific_user(user)
    # A sign-in link recovers a lost password, so the old password is not required after one.
    should_skip_old_password = (
        request.session.get(_LINK_SIGN_IN_SESSION_KEY) or not user.has_usable_password()
    )
    form_class = SetPasswordForm if should_skip_old_password else RateLimitedPasswordChangeForm
    form = form_class(user, **get_form_kwargs(request))
    _shorten_password_help(form, "new_password1", "new_password2")
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop(_LINK_SIGN_IN_SESSION_KEY, None)
        messages.success(request, _("Your password is changed."))
        return redirect("home")
    return render(request, "accounts/password.html", {"form": form}, status=get_form_status(form))


def _shorten_password_help(
    form: forms.BaseForm, password_field: str, confirmation_field: str
) -> None:
    form.fields[password_field].help_text = _("At least 8 characters, and not a common one.")
    form.fields[confirmation_field].help_text = ""


@never_cache
def list_api_tokens(request: HttpRequest) -> HttpResponse:
    """List the user's API tokens. On POST, create one and show its secret once."""
    user = get_authenticated_user(request)
    form, secret = TokenForm(**get_form_kwargs(request)), None
    if form.is_valid():
        secret = api_tokens.create_api_token(user, form.cleaned_data["name"])[1]
        form = TokenForm()
    context = {
        "form": form,
        "secret": secret,
        "tokens": user.tokens.order_by("-pk"),
        "public_url": settings.PUBLIC_URL,
    }
    return render(request, "accounts/tokens.html", context, status=get_form_status(form))


@require_POST
def revoke_token(request: HttpRequest, token_id: int) -> HttpResponse:
    """Revoke the user's API token with `token_id`."""
    api_tokens.revoke_api_token(get_authenticated_user(request), token_id)
    messages.success(request, _("The token is revoked."))
    return redirect("tokens")


show_sign_in = SignInView.as_view()

urlpatterns = [
    path("sign-in/", show_sign_in, name="sign-in"),
    path("sign-out/", login_not_required(LogoutView.as_view()), name="sign-out"),
    path("language/", login_not_required(set_language), name="language"),
    path("link/<str:secret>/", open_auth_link, name="link"),
    path("account/password/", change_password, name="password"),
    path("account/tokens/", list_api_tokens, name="tokens"),
    path("account/tokens/<int:token_id>/revoke/", revoke_token, name="revoke-token"),
]
