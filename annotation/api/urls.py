from django.urls import include, path

app_name = "api"
urlpatterns = [
    path("", include(f"annotation.api.{module}"))
    for module in (
        "first_pass.assignments",
        "pretagging.purification",
        "first_pass.screening",
        "second_pass.batches",
        "second_pass.search",
        "second_pass.diff_queue",
        "second_pass.bulk_edits",
        "second_pass.audit",
        "second_pass.sentences",
        "administration.projects",
        "administration.labels",
        "administration.relation_types",
        "accounts.members",
        "onboarding.guidelines",
        "onboarding.steps",
        "accounts.join_links",
        "accounts.groups",
        "loading",
        "jobs",
        "exporting",
        "reports",
        "training",
        "pretagging.relations",
        "accounts.api_tokens",
        "openapi",
    )
]
