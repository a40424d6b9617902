"""Prolific integration: study sessions and completion codes.

A Prolific id in a URL can be forged, so it never authenticates a user. An account belongs to the
browser that created it, and the same id in another browser creates another account.
"""

import re
import secrets
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlencode

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from annotation.core.errors import ConflictError, InputError
from annotation.models import JoinLink, Member, Project, Role, StudySession, User
from annotation.workflow.accounts import join_links, members
from annotation.workflow.first_pass import assignments
from annotation.workflow.locks import lock_worker
from annotation.workflow.onboarding import steps

SessionOutcome = StudySession.Outcome

QUERY_PARAMETERS = ("PROLIFIC_PID", "STUDY_ID", "SESSION_ID")


class ProlificParameters(NamedTuple):
    """The identifiers that Prolific appends to a study URL."""

    prolific_id: str
    study_id: str
    session_id: str


class CompletionRedirect(NamedTuple):
    """The outcome of a session, its completion code and the URL that submits the code."""

    outcome: str
    code: str
    url: str


def parse_prolific_parameters(query: Mapping[str, object]) -> ProlificParameters:
    """Parse QUERY_PARAMETERS from `query`. Raise InputError if one is missing or invalid."""
    values = [str(query.get(name, "")).strip() for name in QUERY_PARAMETERS]
    for name, value in zip(QUERY_PARAMETERS, values, strict=True):
        if not re.fullmatch(r"[\w-]{1,64}", value, re.ASCII):
            message = _("The address has no valid %(name)s. Open the study from Prolific.")
            raise InputError(message % {"name": name})
    return ProlificParameters(*values)


def find_resumable_session(
    link: JoinLink, parameters: ProlificParameters, user: User | None
) -> StudySession | None:
    """Return the open or completed session of `user` in this study, or None."""
    if user is None or user.prolific_id != parameters.prolific_id:
        return None
    member = join_links.find_membership(link.project, user)
    if member is None:
        return None
    sessions = member.study_sessions.filter(link=link, study_id=parameters.study_id)
    session = sessions.order_by("pk").last()
    return session if session and (session.answer_count is None or session.outcome) else None


@transaction.atomic
def start_study_session(link: JoinLink, parameters: ProlificParameters, user: User | None) -> User:
    """Start or resume a study session and return the account to sign in.

    `user` is the currently authenticated user, if any. Raise ConflictError if the participant was
    removed or screened out, and the errors of `join_links.check_capacity`.
    """
    if user is None or user.prolific_id != parameters.prolific_id:
        _reject_repeated_session(link, parameters)
        name = f"prolific-{secrets.token_hex(8)}"
        user = User.objects.create_user(name, prolific_id=parameters.prolific_id)
    if member := join_links.find_membership(link.project, user):
        lock_worker(member)
        if find_resumable_session(link, parameters, user):
            return user
        _close_current_session(member)
    join_links.reserve_slot(link)
    member = member or members.add_member(
        link.project, user, Role.WORKER, _generate_member_name(link.project, user)
    )
    member.study_sessions.create(
        link=link,
        study_id=parameters.study_id,
        session_id=parameters.session_id,
        previous_answer_count=member.answer_count,
    )
    member.answer_limit = member.answer_count + (link.sentence_limit or 0)
    member.save(update_fields=["answer_limit"])
    return user


def find_current_session(member: Member) -> StudySession | None:
    """Return the latest study session of `member`, or None."""
    return member.study_sessions.select_related("link").order_by("pk").last()


def list_study_sessions(project: Project) -> QuerySet[StudySession]:
    """Return the project's study sessions, newest first."""
    sessions = StudySession.objects.filter(link__project=project).order_by("-pk")
    return sessions.select_related("link", "member__project", "member__user")


def count_session_answers(session: StudySession) -> int:
    """Return the number of sentences answered in `session`."""
    if session.answer_count is not None:
        return session.answer_count
    return max(0, session.member.answer_count - session.previous_answer_count)


def compute_session_outcome(session: StudySession) -> str | None:
    """Return the outcome of `session`, or None if it has none.

    SCREENED_OUT is not final, because a manager can reverse its cause.
    """
    member = session.member
    if session.outcome or session.answer_count is not None:
        return session.outcome or None
    if member.answer_limit is not None and member.answer_count >= member.answer_limit:
        return SessionOutcome.FINISHED
    if member.paused_at or steps.find_next_step(member) == "failed":
        return SessionOutcome.SCREENED_OUT
    return None


def build_completion_redirect(session: StudySession) -> CompletionRedirect | None:
    """Return the redirect for `session`, or None if it has no outcome.

    This is the only function that gives a completion code to a worker.
    """
    if not (session_outcome := compute_session_outcome(session)):
        return None
    code = (
        session.link.finished_code
        if session_outcome == SessionOutcome.FINISHED
        else session.link.screened_out_code
    )
    return CompletionRedirect(
        session_outcome, code, f"{settings.PROLIFIC_RETURN_URL}?{urlencode({'cc': code})}"
    )


@transaction.atomic
def finish_session_early(member: Member) -> None:
    """Finish the session of `member` if no work remains, including skipped sentences."""
    session = find_current_session(member)
    if (
        session
        and not compute_session_outcome(session)
        and assignments.unskip_assignments(member, prefetch_count=1).waiting_reason
        in ("done", "quota")
    ):
        session.outcome = SessionOutcome.FINISHED
        session.save(update_fields=["outcome"])
        member.answer_limit = member.answer_count
        member.save(update_fields=["answer_limit"])


def _close_current_session(member: Member) -> None:
    """Freeze the last session's outcome and answer count, so no answer counts twice."""
    if session := find_current_session(member):
        session.outcome = compute_session_outcome(session) or ""
        session.answer_count = count_session_answers(session)
        session.save(update_fields=["outcome", "answer_count"])


def _reject_repeated_session(link: JoinLink, parameters: ProlificParameters) -> None:
    # Only the participant knows the session id, so nobody else can trigger this rejection.
    earlier_sessions = list_study_sessions(link.project).filter(
        session_id=parameters.session_id, member__user__prolific_id=parameters.prolific_id
    )
    if any(
        session.member.removed or compute_session_outcome(session) == SessionOutcome.SCREENED_OUT
        for session in earlier_sessions
    ):
        raise ConflictError(_("This study has ended for you. Use the browser where you began it."))


def _generate_member_name(project: Project, user: User) -> str:
    duplicate_count = project.members.filter(user__prolific_id=user.prolific_id).count()
    return f"{user.prolific_id} ({duplicate_count + 1})" if duplicate_count else user.prolific_id
