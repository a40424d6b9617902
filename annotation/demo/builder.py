"""Builds the demo projects through the same workflow functions that users call."""

from collections.abc import Sequence

from django.contrib.auth.hashers import make_password
from django.db import transaction

from annotation import schemes
from annotation.core.counters import ReportCounters
from annotation.core.records import Record
from annotation.demo import empty_sentences, script, translations
from annotation.demo.script import DemoSentence
from annotation.models import Decision, Member, Project, Role, User
from annotation.workflow.administration import projects
from annotation.workflow.consensus.job import update_consensus
from annotation.workflow.first_pass import answers, assignments
from annotation.workflow.loading import writer
from annotation.workflow.onboarding import qualification
from annotation.workflow.second_pass import batches, consistency, diff_queue
from annotation.workflow.second_pass.actions import send_back_sentences

# The language and scheme of each project, by the name of its text file.
DEMO_PROJECTS = {
    "english": ("en", "conll"),
    "korean": ("ko", "ontonotes"),
    "chinese": ("zh-Hant", "cnec"),
}
_RULINGS = {
    "english": ("the Gulls", "ORG", "A team's nickname names the team."),
    "korean": ("누전", "ORG", "회사 이름의 줄임말은 기관으로 표시합니다."),
    "chinese": ("小飛刀", "PER", "指特定一人的綽號標為人名。"),
}
_NO_JOB_ID = 0
_SAMPLE_SIZE = 6  # Small enough that a demo batch can be approved by sample.
# The end index of each stage's sentences. The remaining sentences are new.
_APPROVED_END, _IN_BATCH_END, _ANSWERED_END, _READY_END = 6, 20, 26, 35


def build_demo() -> dict[Role, User]:
    """Create the demo projects that do not exist yet. Return one user for each role."""
    accounts = {role: _get_or_create_user(f"demo-{role}") for role in reversed(Role)}
    for name in DEMO_PROJECTS:
        if not Project.objects.filter(name=f"demo-{name}").exists():
            _build_project(name, accounts)
    return accounts


@transaction.atomic
def _build_project(name: str, accounts: dict[Role, User]) -> None:
    language, scheme_name = DEMO_PROJECTS[name]
    project = projects.create_project(
        name=f"demo-{name}",
        language=language,
        scheme=schemes.load_builtin_scheme(scheme_name),
        required_answer_count=2,
    )
    project.sample_size = _SAMPLE_SIZE
    project.save()
    members = {role: _add_member(project, user, role) for role, user in accounts.items()}
    manager, worker = members[Role.MANAGER], members[Role.WORKER]
    accurate_worker = _add_member(project, _get_or_create_user("demo-careful"), Role.WORKER)
    inaccurate_worker = _add_member(project, _get_or_create_user("demo-hasty"), Role.WORKER)
    applicant = _add_member(project, _get_or_create_user("demo-applicant"), Role.WORKER)
    _fail_qualification_test(applicant)
    lines = list(script.iter_demo_sentences(name))
    _load_sentences(project, lines)
    if language == "en":
        empty_sentences.add_empty_sentences(project)
    if language == "ko":
        translations.add_translations(project)

    _submit_answers(accurate_worker, lines[:_APPROVED_END])
    _submit_answers(worker, lines[:_APPROVED_END])
    batch = batches.create_batch(manager)
    batches.approve_batch(manager, batch, dict(batch.sentences.values_list("pk", "version")))

    batch_lines = lines[_APPROVED_END:_IN_BATCH_END]
    _submit_answers(accurate_worker, batch_lines)
    _submit_answers(worker, batch_lines, should_accept_suggestions=True)
    mistagged_line = next(line for line in batch_lines if _has_suggestion_error(line))
    sentence = batches.create_batch(manager).sentences.get(text=mistagged_line.text)
    comment = "A pre-tag here was wrong or missing. Please check each name."
    send_back_sentences(manager, {sentence.pk: sentence.version}, comment)
    _submit_answers(accurate_worker, [mistagged_line])

    # Ready sentences have one of two answers, so the demo user's answer completes them.
    _submit_answers(accurate_worker, lines[_IN_BATCH_END:_READY_END])
    _submit_answers(
        inaccurate_worker, lines[_IN_BATCH_END:_ANSWERED_END], should_accept_suggestions=True
    )
    _create_ruling_and_check_consistency(manager, *_RULINGS[name])
    # Last, or gold would be leased among the scripted answers.
    batches.promote_batch_to_gold(manager, batch)


def _create_ruling_and_check_consistency(manager: Member, text: str, label: str, note: str) -> None:
    """Create a ruling without applying it, so that the demo user can apply it."""
    update_consensus(manager.project)
    diff_queue.save_and_apply_ruling(
        manager, text=text, decision=Decision.LABEL, label=label, note=note
    )
    consistency.store_inconsistencies(
        manager.project, consistency.find_inconsistencies(manager.project, lambda _: None)
    )


def _get_or_create_user(username: str) -> User:
    return User.objects.get_or_create(
        username=username, defaults={"password": make_password(None)}
    )[0]


def _add_member(project: Project, user: User, role: Role) -> Member:
    """Add `user` as a qualified member who has read the guidelines."""
    return project.members.create(
        user=user, name=user.username, role=role, guidelines_read=1, qualified=True
    )


def _fail_qualification_test(applicant: Member) -> None:
    """Fail every attempt with empty answers, so that a manager has an applicant to review."""
    applicant.qualified, applicant.practice_done = False, True
    applicant.save()
    for _ in range(applicant.project.test_attempts):
        test_attempt = qualification.start_attempt(applicant)
        for position in range(len(test_attempt.sentences)):
            qualification.submit_test_answer(applicant, test_attempt.attempt, position, [])
        qualification.finish_attempt(applicant, test_attempt.attempt)


def _load_sentences(project: Project, lines: Sequence[DemoSentence]) -> None:
    records = [
        Record(document=line.document, text=line.text, spans=line.suggestions) for line in lines
    ]
    for record in records[_READY_END:]:
        record.spans = None
    writer.RecordWriter(project, _NO_JOB_ID, ReportCounters(), load_as="suggested").store(records)


def _submit_answers(
    worker: Member, lines: Sequence[DemoSentence], *, should_accept_suggestions: bool = False
) -> None:
    """Lease and answer each line, with its expected spans or with its suggestions."""
    spans_by_text = {
        line.text: line.suggestions if should_accept_suggestions else line.spans for line in lines
    }
    for _ in lines:
        [assignment] = assignments.lock_and_lease_assignments(worker, 1).assignments
        answers.submit_answer(
            worker,
            assignment.token,
            spans_by_text[assignment.text],
            seconds=len(assignment.text) / 8,
        )


def _has_suggestion_error(line: DemoSentence) -> bool:
    expected_spans = {span for span in line.spans if not span.diff}
    return expected_spans != {span.strip_provenance() for span in line.suggestions}
