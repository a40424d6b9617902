"""The CRF training loop through the real tasks: train, evaluate, retag, roll back."""

import os
from io import StringIO

import pytest
from django.conf import settings
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command

from annotation.core.errors import ConflictError
from annotation.core.scheme import Label, Scheme
from annotation.core.spans import Span
from annotation.models import Job, Project, Screened, Sentence, State
from annotation.workflow.administration import projects
from annotation.workflow.first_pass import assignments
from annotation.workflow.jobs import lifecycle
from annotation.workflow.pretagging import suggestions
from annotation.workflow.projects.model_names import MULTILINGUAL_MODEL
from annotation.workflow.projects.model_versions import get_model_version
from annotation.workflow.second_pass import batches
from annotation.workflow.training import activation, model_storage, scheduling
from tasks.pretagging.job import run_pretag_job
from tests.support.factories import add_answered_sentence, add_sentence, make_span
from tests.support.jobs import run_load, to_jsonl
from tests.support.training.corpus import generate_training_records

pytestmark = pytest.mark.django_db(transaction=True)

TEXT = "Yesterday Zorba flew to Quito."
EXPECTED_ENTITIES = [("Zorba", "PER"), ("Quito", "LOC")]


def load_approved(project, count=80, **options):
    assert (
        run_load(
            project, to_jsonl(*generate_training_records(count, **options)), load_as="approved"
        ).status
        == "done"
    )


def run_command(project, *arguments):
    stdout = StringIO()
    call_command(*arguments[:1], project.name, *arguments[1:], stdout=stdout)
    project.refresh_from_db()
    return stdout.getvalue()


def train_crf(project):
    return run_command(project, "train", "--quick")


def fetch_suggested_entities(sentence):
    sentence.refresh_from_db()
    return [
        (sentence.text[suggestion.start : suggestion.end], suggestion.label)
        for suggestion in sentence.suggestions or ()
    ]


def schedule_and_cancel_jobs():
    scheduling.schedule_training_jobs()
    active_jobs = Job.objects.filter(
        kind__in=scheduling.TRAINING_JOB_KINDS, status__in=Job.ACTIVE_STATUSES
    )
    kinds = [job.kind for job in active_jobs]
    for job in active_jobs:
        lifecycle.cancel_job(job)
    return kinds


def test_a_better_model_retags_only_unassigned_sentences(project_fixture):
    answered = add_answered_sentence(project_fixture, TEXT, [])
    leased = add_sentence(project_fixture.project, TEXT)
    assignments.lock_and_lease_assignments(project_fixture.worker, 1)
    unassigned = add_sentence(project_fixture.project, TEXT)
    new = add_sentence(project_fixture.project, TEXT, state="new")
    loaded = add_sentence(project_fixture.project, TEXT, [make_span(TEXT, "Quito", "ORG")])
    set_aside = add_sentence(project_fixture.project, TEXT, state=State.SET_ASIDE)
    empty = add_sentence(
        project_fixture.project, TEXT, state=State.SET_ASIDE, screened=Screened.EMPTY
    )
    load_approved(project_fixture.project)
    annotated = Sentence.objects.filter(state__in=[State.APPROVED, State.ANSWERED]).order_by("pk")
    before = list(annotated.values())

    assert "It is now in use." in train_crf(project_fixture.project)
    assert fetch_suggested_entities(unassigned) == EXPECTED_ENTITIES
    assert {suggestion.source for suggestion in unassigned.suggestions} == {"quick:1"}
    assert fetch_suggested_entities(loaded) == [("Zorba", "PER"), ("Quito", "ORG")]

    job = project_fixture.project.jobs.get(kind=Job.Kind.PRETAG)
    run_pretag_job(job.pk)
    job.refresh_from_db()
    assert "Found something in 1 that had been set aside" in job.message
    assert (fetch_suggested_entities(set_aside), set_aside.state) == (
        EXPECTED_ENTITIES,
        State.READY,
    )
    assert [fetch_suggested_entities(sentence) for sentence in (answered, leased, new, empty)] == [
        []
    ] * 4
    assert list(annotated.values()) == before

    run_command(project_fixture.project, "pretag")
    assert fetch_suggested_entities(new) == EXPECTED_ENTITIES


def test_custom_labels_in_any_script_are_trained(project_fixture):
    scheme = Scheme(labels=(Label("나그네"), Label("B-目的地")))
    project = projects.create_project(name="own", language="en", scheme=scheme, model="none")
    sentence = add_sentence(project, TEXT)
    load_approved(project, 50, labels=scheme.label_names)
    train_crf(project)
    assert fetch_suggested_entities(sentence) == [("Zorba", "나그네"), ("Quito", "B-目的地")]


def test_a_model_that_is_no_better_is_recorded_but_not_activated(project_fixture):
    load_approved(project_fixture.project)
    train_crf(project_fixture.project)
    assert "It is not used." in train_crf(project_fixture.project)
    first, second = project_fixture.project.versions.order_by("number")
    assert (first.in_use, second.in_use, project_fixture.project.generation) == (True, False, 1)
    assert first.train_count + first.holdout_count == 80
    assert first.f1_before == 0 < first.total_counts.f1 == second.f1_before


def test_too_few_sentences_are_rejected(project_fixture):
    load_approved(project_fixture.project, 49)
    with pytest.raises(CommandError, match=r"requires 50 approved .* has 49"):
        train_crf(project_fixture.project)


def test_the_queue_front_is_tagged_first_then_the_oldest_generations(project_fixture, monkeypatch):
    monkeypatch.setattr(suggestions, "QUEUE_HEAD_SIZE", 1)
    Project.objects.update(generation=3)
    project_fixture.project.refresh_from_db()
    states = [("set_aside", 2), ("set_aside", 1), ("ready", 2), ("ready", 0), ("new", 0)]
    newer_set_aside, older_set_aside, first, second, new = (
        add_sentence(
            project_fixture.project, TEXT, state=state, generation=generation, pretagged=False
        )
        for state, generation in states
    )
    order = [
        sentence_id
        for chunk in suggestions.iter_pending_id_chunks(project_fixture.project)
        for sentence_id in chunk
    ]
    assert order == [
        sentence.pk for sentence in (first, new, second, older_set_aside, newer_set_aside)
    ]


def test_rollback_restores_a_models_suggestions_and_disables_auto_train(project_fixture):
    sentence = add_sentence(project_fixture.project, TEXT)
    load_approved(project_fixture.project)
    train_crf(project_fixture.project)
    version = get_model_version(project_fixture.project, 1)
    activation.deactivate_version(project_fixture.project, version)
    run_command(project_fixture.project, "pretag")
    assert (fetch_suggested_entities(sentence), project_fixture.project.auto_train) == ([], False)
    activation.activate_version(project_fixture.project, version)
    run_command(project_fixture.project, "pretag")
    assert fetch_suggested_entities(sentence) == EXPECTED_ENTITIES


def test_a_model_is_not_used_if_an_admin_changed_models_while_it_trained(
    project_fixture, monkeypatch
):
    load_approved(project_fixture.project)
    original_upload = model_storage.upload_model
    monkeypatch.setattr(
        model_storage,
        "upload_model",
        lambda directory: (original_upload(directory), Project.objects.update(generation=7)),
    )
    assert "It is not used." in train_crf(project_fixture.project)


def test_old_versions_lose_their_files_except_the_active_one(project_fixture, monkeypatch):
    monkeypatch.setitem(activation.RETAINED_VERSION_COUNTS, "quick", 1)
    load_approved(project_fixture.project, 50)
    archives = []
    for _ in range(4):
        train_crf(project_fixture.project)
        archives.append(project_fixture.project.versions.latest("number").archive)

    def check_archives_exist():
        return [
            default_storage.exists(activation.format_archive_path(archive)) for archive in archives
        ]

    assert check_archives_exist() == [True, False, True, True]
    with pytest.raises(ConflictError, match="version 2 were deleted"):
        activation.activate_version(
            project_fixture.project, get_model_version(project_fixture.project, 2)
        )

    directory = settings.TRAINED_MODELS / archives[0]
    os.utime(directory, (0, 0))
    model_storage.delete_unused_directories()
    assert directory.exists()
    projects.delete_project(project_fixture.project, confirmation=project_fixture.project.name)
    model_storage.delete_unused_directories()
    assert not any(check_archives_exist()) and not directory.exists()


def test_missing_model_files_are_reported_with_a_remedy(project_fixture):
    load_approved(project_fixture.project)
    train_crf(project_fixture.project)
    add_sentence(project_fixture.project, TEXT, state=State.NEW)
    project_fixture.project.versions.update(archive="gone")
    with pytest.raises(CommandError, match=r"version 1 are missing.*stop using"):
        run_command(project_fixture.project, "pretag")


def test_training_is_scheduled_after_each_approval_and_bert_when_the_corpus_doubles(
    project_fixture, monkeypatch
):
    monkeypatch.setattr(scheduling, "MIN_FINE_TUNING_SENTENCES", 60)
    load_approved(project_fixture.project, 49)
    assert schedule_and_cancel_jobs() == []
    add_answered_sentence(project_fixture, TEXT, [Span(10, 15, "PER")])
    batch = batches.create_batch(project_fixture.manager)
    assert schedule_and_cancel_jobs() == []
    batches.approve_batch(
        project_fixture.manager, batch, dict(batch.sentences.values_list("pk", "version"))
    )
    assert (schedule_and_cancel_jobs(), schedule_and_cancel_jobs()) == (["learn"], [])
    for seed, (count, kind) in enumerate([(10, "train"), (59, "learn"), (1, "train")], 1):
        load_approved(project_fixture.project, count, seed=seed)
        assert schedule_and_cancel_jobs() == [kind]
    projects.update_project(project_fixture.project, auto_train=False)
    load_approved(project_fixture.project, 5, seed=9)
    assert schedule_and_cancel_jobs() == []


@pytest.mark.parametrize(
    ("language", "model", "encoder", "expected"),
    [
        ("zh-Hant", MULTILINGUAL_MODEL, "", "google-bert/bert-base-chinese"),
        ("de", "", "", scheduling.MULTILINGUAL_ENCODER),
        ("ko", "some/tagger", "", "some/tagger"),
        ("en", "some/tagger", "some/encoder", "some/encoder"),
    ],
)
def test_the_encoder_is_the_configured_one_or_the_language_default(
    language, model, encoder, expected
):
    assert (
        scheduling.select_entity_encoder(Project(language=language, model=model, encoder=encoder))
        == expected
    )


def test_one_fine_tuning_runs_at_a_time_and_a_crashed_one_can_be_resumed(project_fixture):
    load_approved(project_fixture.project, 50)
    first = scheduling.create_training_job(project_fixture.project, minutes=7)
    with pytest.raises(ConflictError, match="is still active"):
        scheduling.create_training_job(project_fixture.project)
    Job.objects.filter(pk=first.pk).update(
        status=Job.Status.RUNNING, lease_expires_at=first.created_at
    )
    second = scheduling.resume_training(project_fixture.project)
    assert second.params == first.params
    assert list(Job.objects.filter(status__in=Job.ACTIVE_STATUSES)) == [second]


@pytest.mark.parametrize("option", [("--minutes", "3"), ("--encoder", "my/encoder")])
def test_crf_training_rejects_fine_tuning_options(project_fixture, option):
    with pytest.raises(CommandError, match=f"Cannot use {option[0]} when training only the CRF"):
        run_command(project_fixture.project, "train", "--quick", *option)


def test_a_resumed_relation_training_keeps_its_stored_parameters(project_fixture):
    params = {
        "training": "abc",
        "corpus": 50,
        "base": "my/encoder",
        "minutes": 7.5,
        "relations": True,
        "without": [],
    }
    stopped_job = lifecycle.create_job(project_fixture.project, Job.Kind.TRAIN)
    Job.objects.filter(pk=stopped_job.pk).update(params=params, status=Job.Status.CANCELLED)

    assert scheduling.resume_training(project_fixture.project).params == params
