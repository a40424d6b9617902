"""The shared project fixture, and factories for members, spans and sentences."""

from dataclasses import dataclass

from rest_framework.test import APIClient

from annotation.core.records import hash_text
from annotation.core.scheme import Label, Scheme
from annotation.core.spans import Span
from annotation.models import Member, Project, Role, State, User
from annotation.workflow.first_pass import answers, assignments

SCHEME = Scheme(
    labels=(
        Label("PER", "A person", ("Mira",), "#2563eb", "p", ("PERSON",)),
        Label("LOC", "A place", ("Oslo",), "#15803d", "l", ("GPE",)),
        Label("ORG", "An organization", ("Oslo Bank",), "#b45309", "o"),
    )
)


@dataclass
class ProjectFixture:
    """The project "news", with members of every role and a user who is not a member."""

    project: Project
    admin: Member
    manager: Member
    other_manager: Member
    worker: Member
    other_worker: Member
    outsider: User

    @classmethod
    def create(cls):
        project = Project.objects.create(name="news", language="en", scheme=SCHEME)
        names = ["admin", "manager", "other_manager", "worker", "other_worker"]
        members = [add_member(project, name, Role(name.removeprefix("other_"))) for name in names]
        return cls(project, *members, User.objects.create_user("outsider"))


def add_member(project, name, role=Role.WORKER):
    """Create a user called `name`, and add them to `project` with `role`."""
    return project.members.create(user=User.objects.create_user(name), name=name, role=role)


def make_client(member_or_user):
    """Return a client for pages and the API, signed in as `member_or_user`."""
    client = APIClient()
    client.force_login(getattr(member_or_user, "user", member_or_user))
    return client


def make_span(text, substring, label, **fields):
    """Return the span over the first occurrence of `substring` in `text`."""
    start = text.index(substring)
    return Span(start, start + len(substring), label, **fields)


def add_sentence(project, text, suggestions=(), state=State.READY, **fields):
    """Insert a sentence directly, without a load job or a state transition."""
    return project.sentences.create(
        text=text, text_hash=hash_text(text), suggestions=list(suggestions), state=state, **fields
    )


def add_answered_sentence(project_fixture, text, *span_lists, suggestions=()):
    """Add a sentence with one answer per item of `span_lists`.

    The answers are submitted by worker, other_worker and admin, in that order.
    """
    project_fixture.project.required_answer_count = len(span_lists)
    project_fixture.project.save()
    sentence = add_sentence(project_fixture.project, text, suggestions)
    for worker, spans in zip(
        [project_fixture.worker, project_fixture.other_worker, project_fixture.admin],
        span_lists,
        strict=False,
    ):
        answers.submit_answer(
            worker, assignments.lock_and_lease_assignments(worker, 1).assignments[0].token, spans
        )
    sentence.refresh_from_db()
    return sentence


def add_consensus_sentences(project_fixture, text, spans, *risks):
    """Add one answered sentence per value in `risks`, with `spans` as its consensus."""
    sentences = [add_answered_sentence(project_fixture, text, spans) for _ in risks]
    for sentence, risk in zip(sentences, risks, strict=True):
        sentence.consensus, sentence.risk, sentence.risk_reasons = spans, risk, [f"Risk {risk}"]
        sentence.save()
    return sentences
