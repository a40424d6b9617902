"""HTTP 503 responses for a full disk or an unavailable database.

Each response names the cause. The worker page retries the request.
"""

import logging
import sys

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.utils.deprecation import MiddlewareMixin
from django.utils.translation import gettext
from django.views import defaults

from annotation.db.errors import describe_disk_full_error, is_database_unavailable

RETRY_AFTER_SECONDS = 5

logger = logging.getLogger(__name__)


class OutageMiddleware(MiddlewareMixin):
    """Convert an outage exception in a view to a 503 response."""

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        return _build_outage_response(request, error)


def handle_server_error(request: HttpRequest) -> HttpResponse:
    """Return 503 for an outage, otherwise Django's default 500 response.

    Django calls this directly for an exception in middleware, such as a failed session read.
    """
    error = sys.exception()
    outage_response = _build_outage_response(request, error) if error else None
    return outage_response or defaults.server_error(request)


def _build_outage_response(request: HttpRequest, error: BaseException) -> HttpResponse | None:
    if cause := describe_disk_full_error(error):
        logger.error("%s", cause)
        message = gettext("The server's disk is full. Nothing can be saved until there is room.")
    elif is_database_unavailable(error):
        logger.error("The database cannot be used: %s", str(error).partition("\n")[0])
        message = gettext("The server's database cannot be reached just now.")
    else:
        return None
    headers = {"Retry-After": str(RETRY_AFTER_SECONDS)}
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=503, headers=headers)
    # Rendered without the request, so no database query runs.
    html = render_to_string("error.html", {"message": message})
    return HttpResponse(html, status=503, headers=headers)
