"""Second-pass batch pages. They embed their sentences and save through the API."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.cache import never_cache

from annotation.api.schemas.second_pass import BatchResponse
from annotation.models import Batch, Member, Role
from annotation.views.base import build_editor_config, render_project_page, require_project_role
from annotation.workflow.second_pass import batches

PAGE_SIZE = 30


@require_project_role(Role.MANAGER)
def list_batches(request: HttpRequest, member: Member) -> HttpResponse:
    """List the open and approved batches. On POST, create a batch."""
    project = member.project
    if request.method == "POST":
        return redirect("batch", project.name, batches.create_batch(member).number)
    project_batches = batches.list_batches(project)
    approved_paginator = Paginator(project_batches.filter(status=Batch.Status.APPROVED), PAGE_SIZE)
    return render_project_page(
        request,
        member,
        "second_pass/batches.html",
        unbatched_count=batches.list_unbatched_sentences(project).count(),
        open_batches=project_batches.filter(status=Batch.Status.OPEN),
        approved_page=approved_paginator.get_page(request.GET.get("page")),
    )


@never_cache
@require_project_role(Role.MANAGER)
def show_batch(request: HttpRequest, member: Member, number: int) -> HttpResponse:
    """Show the review page of batch `number`."""
    batch = batches.get_batch(member.project, number)
    contents = BatchResponse.from_result(batches.build_batch_contents(batch))
    editor_config = build_editor_config(
        member,
        batch=number,
        status=batch.status,
        sentences=contents.sentences,
        parts=contents.section_ids,
        standing=contents.statistics,
    )
    return render_project_page(
        request,
        member,
        "second_pass/batch.html",
        batch=batch,
        section_ids=contents.section_ids,
        gold_candidate_count=len(batches.list_gold_candidates(batch)),
        has_unbatched_sentences=batches.list_unbatched_sentences(member.project).exists(),
        editor_config=editor_config,
    )


urlpatterns = [
    path("p/<str:project>/batches/", list_batches, name="batches"),
    path("p/<str:project>/batches/<int:number>/", show_batch, name="batch"),
]
