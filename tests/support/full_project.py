"""A project with objects of every type, and markup in every user-editable field."""

from dataclasses import dataclass
from html import escape

from django.core.files.base import ContentFile
from msgspec.structs import replace

from annotation.core.records import Translation
from annotation.core.relations import Relation
from annotation.core.scheme import Label, RelationType, Scheme, normalize_scheme
from annotation.core.spans import Span
from annotation.core.translation_checks import AlignmentLink
from annotation.models import Job, Member, State
from annotation.schemes import ExerciseDefinition
from annotation.workflow.accounts import api_tokens, auth_links, groups, join_links
from annotation.workflow.consensus.job import update_consensus
from annotation.workflow.first_pass import answers, assignments, screening
from annotation.workflow.jobs import lifecycle
from annotation.workflow.loading.job import create_load_job, run_load_job
from annotation.workflow.onboarding import exercises, guidelines, qualification, steps
from annotation.workflow.second_pass import batches, bulk_edits, diff_queue
from annotation.workflow.second_pass.actions import (
    correct_sentence,
    exclude_sentences,
    send_back_sentences,
)
from tests.support.annotated_corpus import run_consistency_check
from tests.support.factories import SCHEME, ProjectFixture, add_member, add_sentence, make_span
from tests.support.jobs import run_export, run_job_inline
from tests.support.training.model_versions import add_version

INJECTED_FIELDS = set()


def make_markup(field_name):
    """Return markup that breaks out of text, a script, a title or an attribute.

    It has no spaces, so that it is valid as a label name. Records `field_name` in INJECTED_FIELDS.
    """
    INJECTED_FIELDS.add(field_name)
    return f"\"'></script></title></textarea><x-{field_name}>"


WORD, LABEL, RELATION = make_markup("word"), make_markup("label"), make_markup("relation")
TEXT = f"Mira met {WORD} in Oslo {make_markup('sentence')}"
SPANS = [make_span(TEXT, "Mira", "PER"), make_span(TEXT, WORD, LABEL)]
RELATIONS = [Relation(0, 1, RELATION)]
_DIFF_SPANS = [
    SPANS[0],
    replace(SPANS[1], diff=make_markup("reason"), comment=make_markup("remark")),
]
_TRANSLATION_TEXT = f"{make_markup('translation')} 미라"


@dataclass
class FullProject:
    """The objects that `build_full_project` created."""

    project_fixture: ProjectFixture
    applicant: Member  # has an unfinished qualification test
    route_arguments: dict  # by route parameter, values that identify existing objects
    versions: dict  # by sentence id, for one sentence in each state


def build_full_project(project_fixture):
    project = project_fixture.project
    _inject_markup_names(project_fixture)
    applicant = _create_onboarding(project_fixture)
    group = groups.create_groups(project, name=make_markup("group"))[0]

    approved = [
        _add_answered_sentence(project_fixture, SPANS),
        _add_answered_sentence(project_fixture, SPANS),
    ]
    batch = batches.create_batch(project_fixture.manager)
    correct_sentence(
        project_fixture.manager, approved[0].pk, _fetch_version(approved[0]), SPANS[:1], []
    )
    batches.approve_batch(
        project_fixture.manager,
        batch,
        {sentence.pk: _fetch_version(sentence) for sentence in approved},
    )
    ruled, flagged, sent_back, excluded = (
        _add_answered_sentence(project_fixture, _DIFF_SPANS) for _ in range(4)
    )
    batches.create_batch(project_fixture.manager)
    update_consensus(project)
    occurrence = bulk_edits.OccurrenceReference(ruled.pk, _fetch_version(ruled), *SPANS[1].offsets)
    note = make_markup("ruling")
    diff_queue.save_and_apply_ruling(
        project_fixture.manager,
        text=WORD,
        decision="label",
        label=LABEL,
        note=note,
        cases=[occurrence],
    )
    exclude_sentences(
        project_fixture.manager, {excluded.pk: _fetch_version(excluded)}, make_markup("excuse")
    )
    send_back_sentences(
        project_fixture.manager, {sent_back.pk: _fetch_version(sent_back)}, make_markup("comment")
    )
    run_consistency_check(project)
    finding = project.audit_findings.create(
        sentence=approved[0], approved_spans=SPANS[:1], proposed_spans=SPANS, score=0.5
    )
    lifecycle.finish_job(lifecycle.create_job(project, Job.Kind.AUDIT), Job.Status.DONE, "Audited.")
    _add_translated_sentence(project)
    set_aside = add_sentence(project, f"{TEXT} aside", state=State.SET_ASIDE)
    uncertain = _add_translated_sentence(project, State.SCREENING)
    screening.lease_screenings(project_fixture.admin)

    invitation, path = auth_links.create_invitation(project_fixture.admin, role="worker")
    codes = {"finished_code": "DONE", "screened_out_code": "OUT"}
    study = join_links.create_join_link(
        project, kind="prolific", name=make_markup("study"), sentence_limit=5, **codes
    )
    version = add_version(project, 80, 70, model_type="bert")
    version.counts[LABEL], version.train_span_counts[LABEL] = [1, 2, 3], 3
    version.confusions.append([LABEL, "PER", 9])
    version.save()
    sentences = [flagged, approved[0], excluded, set_aside, uncertain]
    route_arguments = {
        "project": [project.name],
        "sentence_id": [sentence.pk for sentence in sentences],
        "number": [1, 2],
        "ticket": [
            assignments.lock_and_lease_assignments(project_fixture.admin, 1).assignments[0].token
        ],
        "job_id": _create_jobs(project_fixture),
        "member_id": [project_fixture.worker.pk, project_fixture.admin.pk],
        "link_id": [study.pk, invitation.pk],
        "secret": [
            path.split("/")[2],
            auth_links.issue_reset_link(project_fixture.worker.user).split("/")[2],
            join_links.create_join_link(project, kind="open").secret,
        ],
        "token_id": [
            api_tokens.create_api_token(project_fixture.admin.user, make_markup("token"))[0].pk
        ],
        "name": [LABEL, RELATION],
        "ruling_id": [project.rulings.get().pk],
        "fix_id": [project.bulk_edits.get().pk],
        "suspect_id": [finding.pk],
        "group_id": [group.pk],
    }
    return FullProject(
        project_fixture,
        applicant,
        route_arguments,
        {sentence.pk: _fetch_version(sentence) for sentence in sentences},
    )


def _inject_markup_names(project_fixture):
    """Forms reject such user and project names, but pages must not rely on that."""
    label = Label(
        LABEL,
        make_markup("description"),
        (make_markup("example"),),
        aliases=(make_markup("alias"),),
    )
    relation = RelationType(RELATION, make_markup("meaning"), (make_markup("instance"),))
    project_fixture.project.scheme = normalize_scheme(
        Scheme((*SCHEME.labels, label), make_markup("scheme"), (relation,))
    )
    project_fixture.project.label_map = {make_markup("type"): LABEL}
    project_fixture.project.model, project_fixture.project.required_answer_count = "some/model", 2
    project_fixture.project.gold_percent, project_fixture.project.screen_uncertain = 0, True
    project_fixture.project.save()
    for member in (project_fixture.admin, project_fixture.manager, project_fixture.worker):
        member.name = member.user.username = f"{member.role}{make_markup('user')}"
        member.user.is_superuser = member.is_admin
        member.user.save()
        member.save()


def _create_onboarding(project_fixture):
    tagged_text = f"<PER>Mira</PER> saw {escape(make_markup('exercise'), quote=False)}"
    text = (
        f"# {make_markup('guideline')}\n\n[a](javascript:alert(1))\n\n```tagged\n{tagged_text}\n```"
    )
    guidelines.save_guidelines(project_fixture.admin, text=text, based_on=0)
    guidelines.save_guidelines(
        project_fixture.admin, text=f"{text}\n\n{WORD}", based_on=1, note=make_markup("note")
    )
    test_samples = [ExerciseDefinition(f"{tagged_text} {number}") for number in range(2)]
    exercises.replace_exercises(
        project_fixture.project,
        practice=[ExerciseDefinition(tagged_text, make_markup("why"))],
        test=test_samples,
    )
    project_fixture.project.test_length, project_fixture.project.require_test = 1, True
    project_fixture.project.save()
    test_attempt = qualification.start_attempt(project_fixture.worker)
    qualification.submit_test_answer(
        project_fixture.worker, test_attempt.attempt, 0, [Span(0, 4, "PER")]
    )
    qualification.finish_attempt(project_fixture.worker, test_attempt.attempt)
    steps.qualify_worker(project_fixture.other_worker)
    applicant = add_member(project_fixture.project, "applicant")
    qualification.start_attempt(applicant)
    return applicant


def _add_translated_sentence(project, state=State.READY):
    return add_sentence(
        project,
        f"{TEXT} {project.sentences.count()}",
        SPANS,
        state,
        document=make_markup("document"),
        translation=Translation(language="ko", text=_TRANSLATION_TEXT),
        links=[
            AlignmentLink(Span(0, len(_TRANSLATION_TEXT) - 3, LABEL)),
            AlignmentLink(make_span(_TRANSLATION_TEXT, "미라", "PER"), (0, 4), 1),
        ],
    )


def _add_answered_sentence(project_fixture, spans):
    sentence = _add_translated_sentence(project_fixture.project)
    for worker in (project_fixture.worker, project_fixture.other_worker):
        token = assignments.lock_and_lease_assignments(worker, 1).assignments[0].token
        answers.submit_answer(worker, token, spans, relations=RELATIONS, seconds=5)
    return sentence


def _fetch_version(sentence):
    sentence.refresh_from_db()
    return sentence.version


def _create_jobs(project_fixture):
    def create_upload_job(**options):
        rows = f"text,start,end,label,{make_markup('column')}\n"
        rows += f"Mira saw {make_markup('cell')},0,4,<x-tag>,\n"
        rows = rows.replace('"', "") + "Too short,0,99,PER,\n"
        file = ContentFile(rows.encode(), make_markup("file").replace("/", "") + ".csv")
        return create_load_job(
            project_fixture.project, [file], actor=project_fixture.admin, **options
        )

    failed_job = lifecycle.create_job(project_fixture.project, Job.Kind.PRETAG)
    lifecycle.finish_job(failed_job, Job.Status.FAILED, make_markup("failure"))
    load_job = run_job_inline(
        create_upload_job(skip_bad=True, label_map={"<x-tag>": "PER"}), run_load_job
    )
    assert load_job.status == "done", load_job.message
    return [
        create_upload_job(draft=True).pk,
        run_export(project_fixture.project)[0].pk,
        load_job.pk,
    ]
