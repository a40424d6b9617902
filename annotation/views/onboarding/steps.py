"""Views for a worker's onboarding steps and a manager's overrides."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotation.api.schemas.onboarding import PracticeResponse, TestAttemptResponse
from annotation.models import Exercise, Member, Role
from annotation.views.base import build_editor_config, render_project_page, require_project_role
from annotation.views.forms import catch_as_error_message
from annotation.workflow.accounts import members
from annotation.workflow.onboarding import practice, qualification, steps


@never_cache
@require_project_role(Role.WORKER)
def start_onboarding(request: HttpRequest, member: Member) -> HttpResponse:
    """Show or redirect to the next onboarding step of `member`."""
    match steps.find_next_step(member):
        case "guidelines":
            return redirect("guidelines", member.project.name)
        case "practice":
            return redirect("practice", member.project.name)
        case None:
            return redirect("work", member.project.name)
    return _render_test_status(request, member)


@never_cache
@require_project_role(Role.WORKER)
def show_practice(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the practice page, or redirect to the guidelines if it has no sentences."""
    practice_session = practice.build_practice_session(member)
    if not practice_session.sentences:
        return redirect("guidelines", member.project.name)
    editor_config = build_editor_config(
        member, practice=PracticeResponse.from_result(practice_session)
    )
    return render_project_page(
        request, member, "onboarding/practice.html", editor_config=editor_config, step="practice"
    )


@never_cache
@require_project_role(Role.WORKER)
def show_test(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the open attempt at the qualification test. On POST, start an attempt."""
    if request.method == "POST":
        with catch_as_error_message(request):
            qualification.start_attempt(member)
        return redirect("test", member.project.name)
    if test_attempt := qualification.find_open_attempt(member):
        editor_config = build_editor_config(
            member, attempt=TestAttemptResponse.from_result(test_attempt)
        )
        return render_project_page(
            request, member, "onboarding/test.html", editor_config=editor_config, step="test"
        )
    return redirect("test-result", member.project.name)


@never_cache
@require_project_role(Role.WORKER)
def show_test_result(request: HttpRequest, member: Member) -> HttpResponse:
    """Show the result of a passed test, or redirect to the next onboarding step."""
    last_attempt = member.attempts.last()
    if last_attempt and last_attempt.is_passed:
        return _render_test_status(request, member)
    return redirect("onboarding", member.project.name)


def _render_test_status(request: HttpRequest, member: Member) -> HttpResponse:
    """Render the page that is shown before, between and after test attempts."""
    project, results = member.project, qualification.list_attempt_results(member)
    exercise_count = project.exercises.filter(step=Exercise.Step.TEST).count()
    return render_project_page(
        request,
        member,
        "onboarding/result.html",
        step=steps.find_next_step(member),
        result=results[-1] if results else None,
        has_open_attempt=member.attempts.filter(score=None).exists(),
        sentence_count=min(exercise_count, project.test_length),
        remaining_attempt_count=steps.count_remaining_attempts(member),
    )


@require_project_role(Role.MANAGER)
@require_POST
def grant_attempt(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    """Grant one more test attempt to the worker with `member_id`."""
    worker = members.get_member(member.project, member_id)
    with catch_as_error_message(request):
        steps.grant_attempt(worker)
        messages.success(request, f"{worker} has one more attempt.")
    return redirect("worker", member.project.name, worker.pk)


@require_project_role(Role.MANAGER)
@require_POST
def qualify_worker(request: HttpRequest, member: Member, member_id: int) -> HttpResponse:
    """Exempt the worker with `member_id` from onboarding."""
    worker = members.get_member(member.project, member_id)
    steps.qualify_worker(worker)
    messages.success(request, f"{worker} is let through.")
    return redirect("worker", member.project.name, worker.pk)


_WORKER_ROUTE = "p/<str:project>/workers/<int:member_id>/"
urlpatterns = [
    path("p/<str:project>/start/", start_onboarding, name="onboarding"),
    path("p/<str:project>/practice/", show_practice, name="practice"),
    path("p/<str:project>/test/", show_test, name="test"),
    path("p/<str:project>/test/result/", show_test_result, name="test-result"),
    path(f"{_WORKER_ROUTE}grant-attempt/", grant_attempt, name="grant-attempt"),
    path(f"{_WORKER_ROUTE}qualify/", qualify_worker, name="qualify-worker"),
]
