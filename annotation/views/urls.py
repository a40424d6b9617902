"""URL patterns of all HTML views."""

from django.urls import include, path

urlpatterns = [
    path("", include(f"annotation.views.{module}"))
    for module in (
        "accounts.authentication",
        "administration.projects",
        # Must precede the label routes, whose name parameter matches any path.
        "administration.relation_types",
        "administration.labels",
        "accounts.members",
        "onboarding.guidelines",
        "onboarding.steps",
        "accounts.join_links",
        "accounts.groups",
        "administration.settings",
        "loading",
        "jobs",
        "exporting",
        "reports.overview",
        "reports.workers",
        "training.model_versions",
        "pretagging.relations",
        "first_pass.assignments",
        "pretagging.purification",
        "first_pass.screening",
        "second_pass.batches",
        "second_pass.search",
        "second_pass.diff_queue",
        "second_pass.consistency",
        "second_pass.bulk_edits",
        "second_pass.audit",
        "health",
    )
]
