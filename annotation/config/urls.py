"""The root URL configuration."""

from django.urls import include, path

urlpatterns = [
    path("api/", include("annotation.api.urls")),
    path("", include("annotation.views.urls")),
]
handler500 = "annotation.views.outages.handle_server_error"
