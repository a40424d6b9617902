"""Views for set-aside sentences and purification settings."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path, reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation.core.counters import format_count
from annotation.models import Member, Role
from annotation.models.queries.sentences import MAX_ID
from annotation.views.base import render_project_page, require_project_role
from annotation.views.forms import catch_as_error_message, validate_parameters
from annotation.workflow.jobs import lifecycle
from annotation.workflow.pretagging import requeue

_PAGE_SIZE = 25


class PaginationForm(forms.Form):
    """The pagination cursor of the set-aside sentence list."""

    after = forms.IntegerField(min_value=0, max_value=MAX_ID, required=False)


@never_cache
@require_project_role(Role.MANAGER)
def show_purification(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the purification settings and one page of set-aside sentences."""
    after = validate_parameters(PaginationForm(request.GET)).get("after") or 0
    sentences = requeue.list_set_aside_sentences(member.project, after, limit=_PAGE_SIZE + 1)
    return render_project_page(
        request,
        member,
        "pretagging/purification.html",
        sentences=sentences[:_PAGE_SIZE],
        after=after,
        next_after=sentences[-2].pk if len(sentences) > _PAGE_SIZE else None,
    )


@require_project_role(Role.ADMIN)
@require_POST
def configure_purification(request: HttpRequest, member: Member) -> HttpResponse:
    """Update the project's `purify` and `screen_uncertain` settings."""
    flags = {name: name in request.POST for name in ("purify", "screen_uncertain")}
    if sentence_count := requeue.configure_purification(member.project, **flags):
        sentence_phrase = format_count(sentence_count, "sentence")
        message = f"A pre-tag was started, to sort {sentence_phrase} with no suggestion."
    else:
        message = "It holds for sentences that are pre-tagged from now on."
    messages.success(request, f"Saved. {message}")
    return redirect("purification", member.project.name)


@require_project_role(Role.MANAGER)
@require_POST
def requeue_sentence(request: HttpRequest, member: Member, sentence_id: int) -> HttpResponse:
    """Send the set-aside sentence with `sentence_id` to the first pass."""
    after = validate_parameters(PaginationForm(request.POST)).get("after")
    with catch_as_error_message(request):
        requeue.requeue_sentence(member, sentence_id)
        messages.success(request, "Sent the sentence to the first pass.")
    query = {"after": after} if after else None
    return redirect(reverse("purification", args=[member.project.name], query=query))


@require_project_role(Role.MANAGER)
@require_POST
def requeue_all_sentences(request: HttpRequest, member: Member) -> HttpResponse:
    """Start a job that sends all set-aside sentences to the first pass."""
    lifecycle.enqueue_job(requeue.create_requeue_job(member))
    return redirect("project", member.project.name)


_PURIFICATION_ROUTE = "p/<str:project>/purification/"
urlpatterns = [
    path(_PURIFICATION_ROUTE, show_purification, name="purification"),
    path(f"{_PURIFICATION_ROUTE}switches/", configure_purification, name="switch-purification"),
    path(f"{_PURIFICATION_ROUTE}recall/", requeue_all_sentences, name="recall-all"),
    path(f"{_PURIFICATION_ROUTE}recall/<int:sentence_id>/", requeue_sentence, name="recall"),
]
