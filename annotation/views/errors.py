"""Middleware that converts workflow errors and invalid URL arguments to responses."""

from typing import Any

from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin

from annotation.core.errors import RateLimitError, SpanmillError
from annotation.core.validation import iter_unstorable_value_errors
from annotation.views.parameters import label_parameters


class ErrorPageMiddleware(MiddlewareMixin):
    """Render a SpanmillError as an error page, and return 404 for invalid URL arguments."""

    def process_view(
        self, request: HttpRequest, view: object, args: object, kwargs: dict[str, Any]
    ) -> HttpResponse | None:
        if not (error_message := next(iter_unstorable_value_errors(kwargs), None)):
            return None
        if request.path.startswith("/api/"):
            return JsonResponse({"detail": error_message}, status=404)
        raise Http404

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, SpanmillError):
            return None
        context = {"message": label_parameters(str(error))}
        response = render(request, "error.html", context, status=error.status_code)
        if isinstance(error, RateLimitError):
            response["Retry-After"] = error.retry_after_seconds
        return response
