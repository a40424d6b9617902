"""Form helpers. Forms only parse input; the workflow enforces the rules."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.contrib import messages
from django.forms import BaseForm
from django.http import HttpRequest

from annotation.core.errors import InputError, SpanmillError
from annotation.views.parameters import label_parameters


def get_form_kwargs(request: HttpRequest) -> dict[str, Any]:
    """Return the keyword arguments that bind a form on POST, or {} for other methods."""
    return {"data": request.POST, "files": request.FILES} if request.method == "POST" else {}


@contextmanager
def catch_as_form_error(form: BaseForm) -> Iterator[None]:
    """Catch a SpanmillError and add it to `form`, which preserves the user's input."""
    try:
        yield
    except SpanmillError as error:
        form.add_error(None, label_parameters(str(error)))


def get_form_status(form: BaseForm) -> int:
    """Return HTTP status 400 if `form` has errors, otherwise 200."""
    return 400 if form.errors else 200


@contextmanager
def catch_as_error_message(request: HttpRequest) -> Iterator[None]:
    """Catch a SpanmillError and show it as a message on the next page.

    Use it for actions that have no form to show the error on.
    """
    try:
        yield
    except SpanmillError as error:
        messages.error(request, label_parameters(str(error)))


def validate_parameters(form: forms.Form) -> dict[str, Any]:
    """Return the non-empty cleaned values of `form`. Raise InputError if it is invalid.

    Use it for the parameters of links and buttons, which have no page to show form errors on.
    """
    if not form.is_valid():
        raise InputError(f"Invalid or missing request parameters: {', '.join(form.errors)}.")
    return {name: value for name, value in form.cleaned_data.items() if value}
