"""Health check endpoint for load balancers and containers."""

from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, JsonResponse
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from annotation.models import Project


@login_not_required
@require_safe
@never_cache
def check_health(request: HttpRequest) -> JsonResponse:
    """Return 200 if the database is reachable, otherwise 503.

    The broker is not checked: annotation works without it, and jobs wait until it is available.
    """
    try:
        Project.objects.exists()
    except Error:
        return JsonResponse({"status": "the database cannot be reached"}, status=503)
    return JsonResponse({"status": "ok"})


urlpatterns = [path("health", check_health, name="health")]
