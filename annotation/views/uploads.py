"""Middleware that rejects an oversized request before its body is read."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from django.shortcuts import render

MAX_UPLOAD_BYTES, MAX_REQUEST_BYTES = 8 << 30, 64 << 20


def limit_request_size(
    get_response: Callable[[HttpRequest], HttpResponseBase],
) -> Callable[..., HttpResponseBase]:
    """Return middleware that responds with 413 if Content-Length exceeds the limit."""

    def handle_request(request: HttpRequest) -> HttpResponseBase:
        content_length = request.META.get("CONTENT_LENGTH") or ""
        is_upload = request.path.endswith(("/load/", "/load/previews/"))
        max_bytes = MAX_UPLOAD_BYTES if is_upload else MAX_REQUEST_BYTES
        if not content_length.isdecimal() or int(content_length[:20]) <= max_bytes:
            return get_response(request)
        message = (
            f"The upload exceeds the limit of {MAX_UPLOAD_BYTES >> 30} GB. "
            "Compress it as a zip archive, or use `spanmill load`."
            if is_upload
            else f"The request exceeds the limit of {MAX_REQUEST_BYTES >> 20} MB."
        )
        if request.path.startswith("/api/"):
            return JsonResponse({"detail": message}, status=413)
        return render(request, "error.html", {"message": message}, status=413)

    return handle_request
