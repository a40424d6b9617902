"""The OpenAPI document and its Swagger UI page. Neither contains project data."""

from django.urls import path
from django.views.decorators.cache import cache_page
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

# The CSP forbids inline code: the split view has no inline script, api_docs.html no inline style.
docs_view = SpectacularSwaggerSplitView.as_view(
    url_name="api:schema", template_name="api_docs.html"
)

urlpatterns = [
    path("schema/", cache_page(600)(SpectacularAPIView.as_view()), name="schema"),
    path("docs/", docs_view, name="docs"),
]
