from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from annotation.core.errors import InputError, format_parameter
from annotation.core.spans import Span
from annotation.models import Job, Project
from annotation.workflow.loading import validation
from annotation.workflow.loading.job import run_load_job
from annotation.workflow.loading.writer import RecordWriter
from tasks.loading import load_and_start_next_job
from tests.support.factories import SCHEME
from tests.support.jobs import make_load_job, make_tagged_record, run_job_inline, run_load, to_jsonl

pytestmark = pytest.mark.django_db(transaction=True)

PERSON_RECORD = make_tagged_record("Mira left Oslo", ("Mira", "PER"))
TWO_SPAN_RECORD = make_tagged_record("Mira left Oslo", ("Mira", "PER"), ("Oslo", "LOC"))
SIX_RECORDS = to_jsonl(
    *(make_tagged_record(f"Mira {number}", ("Mira", "PER")) for number in range(6))
)


@pytest.fixture
def project(project_fixture, monkeypatch):
    monkeypatch.setattr(validation, "MAX_CHUNK_RECORDS", 2)
    return project_fixture.project


def list_sentence_values(project, *fields):
    return list(project.sentences.order_by("pk").values_list(*fields, flat=len(fields) == 1))


def test_spans_become_suggestions_and_unannotated_text_awaits_pretagging(project):
    job = run_load(
        project,
        to_jsonl(PERSON_RECORD, make_tagged_record("Nothing"), {"text": "Unjudged"}),
        "A line\n",
    )
    assert list_sentence_values(project, "state", "suggestions") == [
        ("ready", [Span(0, 4, "PER", source="file")]),
        ("ready", []),
        ("new", None),
        ("new", None),
    ]
    assert job.result == {"read": 4, "added": 4, "new": 2}


def test_approved_sentences_get_their_mentions(project):
    run_load(project, to_jsonl(make_tagged_record("Nothing"), TWO_SPAN_RECORD), load_as="approved")
    assert list_sentence_values(project, "state") == ["approved"] * 2
    assert set(project.mentions.values_list("sentence__text", "text", "label")) == {
        ("Mira left Oslo", "Mira", "PER"),
        ("Mira left Oslo", "Oslo", "LOC"),
    }


def test_as_text_ignores_every_span(project):
    record = make_tagged_record(
        "Mira", ("Mira", "OTHER"), translation=make_tagged_record("미라", ("미라", "PER"))
    )
    run_load(project, to_jsonl(record), load_as="text")
    sentence = project.sentences.get()
    assert (sentence.state, sentence.suggestions, sentence.translation.spans) == ("new", None, None)


def test_a_sentence_is_identified_by_its_id_or_else_its_text_and_translation(project):
    content = to_jsonl(
        {"text": "Same"},
        {"text": "Same"},
        {"text": "Same", "translation": {"text": "같다"}},
        {"text": "Same", "id": "a"},
        {"text": "Same", "id": 7},
        {"text": "Same", "id": "a"},
    )
    counts = {"read": 6, "added": 4, "new": 4, "already_known": 2}
    assert run_load(project, content).result == {**counts, "paired": 1, "beside_untranslated": 1}
    assert run_load(project, content).result == {
        "read": 6,
        "added": 0,
        "new": 0,
        "already_known": 6,
    }
    other_project = Project.objects.create(name="other", language="en", scheme=SCHEME)
    assert run_load(other_project, content).result["added"] == 4


def test_an_existing_sentence_gains_spans_relations_and_translation_spans(project):
    run_load(project, to_jsonl({"text": "Mira left Oslo", "translation": {"text": "미라"}}))
    run_load(project, to_jsonl({**PERSON_RECORD, "translation": {"text": "미라"}}))
    relations = [{"head": 0, "tail": 1, "label": "left"}]
    translation = make_tagged_record("미라", ("미라", "PER"))
    content = to_jsonl({**TWO_SPAN_RECORD, "relations": relations, "translation": translation})
    job = run_load(project, content, add_labels=True)
    sentence = project.sentences.get()
    assert (sentence.state, job.result["updated"]) == ("ready", 1)
    assert [span.label for span in sentence.suggestions] == ["PER", "LOC"]
    assert [relation.offsets for relation in sentence.suggested_relations] == [((0, 4), (10, 14))]
    assert sentence.translation.spans == [Span(0, 2, "PER")]


def test_an_existing_sentence_can_be_loaded_as_approved_once(project):
    run_load(project, to_jsonl(PERSON_RECORD))
    run_load(project, to_jsonl(TWO_SPAN_RECORD), load_as="approved")
    assert (
        run_load(project, to_jsonl(TWO_SPAN_RECORD), load_as="approved").result["already_known"]
        == 1
    )
    assert run_load(project, to_jsonl(PERSON_RECORD), load_as="approved").result["conflicts"] == 1
    assert (list_sentence_values(project, "state"), project.mentions.count()) == (["approved"], 2)


@pytest.mark.parametrize(
    ("is_queued", "record"),
    [(False, make_tagged_record("Mira left Oslo", ("Mira", "ORG"))), (True, TWO_SPAN_RECORD)],
)
def test_a_conflict_is_reported_and_changes_nothing(project, is_queued, record):
    run_load(project, to_jsonl(PERSON_RECORD))
    project.sentences.update(queued=is_queued)
    job = run_load(project, to_jsonl(record))
    assert job.result["conflicts"] == 1
    assert "'Mira left Oslo'" in job.message
    assert list_sentence_values(project, "suggestions") == [[Span(0, 4, "PER", source="file")]]


def test_an_existing_id_with_different_text_suggests_a_prefix(project):
    run_load(project, to_jsonl({"id": 1, "text": "One"}))
    conflicting_content = SIX_RECORDS + to_jsonl({"id": 1, "text": "Other"})
    job = run_load(project, conflicting_content)
    assert "file1.txt, line 7" in job.message
    assert format_parameter("id_prefix") in job.message
    assert project.sentences.count() == 1
    run_load(project, conflicting_content, id_prefix="b-")
    assert project.sentences.get(key="b-1").text == "Other"


@pytest.mark.parametrize(
    ("last_file", "options", "message"),
    [
        ('{"text": "a"}\n{"txt": "b"}', {}, "file3.txt, line 2: invalid record"),
        (to_jsonl({"id": "x", "text": "b"}), {}, "'x' has a different text in file1.txt, line 1"),
        ("a B-CAR\n\nb B-DOG", {}, "'CAR' (first in file3.txt, line 1); 'DOG'"),
        ("No spans", {"load_as": "approved"}, "file3.txt, line 1: a sentence without `spans`"),
    ],
)
def test_one_bad_file_stores_nothing(project, last_file, options, message):
    job = run_load(
        project, to_jsonl(make_tagged_record("a", id="x")), SIX_RECORDS, last_file, **options
    )
    assert job.status == "failed"
    assert message in job.message
    assert not project.sentences.exists()


def test_answers_are_reported_as_not_loaded(project):
    job = run_load(project, to_jsonl({"text": "a", "answers": [{"worker": "w", "spans": []}]}))
    assert "answers not loaded (parameter `load_as=answers` loads them): 1" in job.message


@pytest.mark.parametrize(
    "options",
    [
        {"load_as": "x"},
        {"format": "x"},
        {"encoding": "x"},
        {"encoding": "hex"},
        {"id_prefix": "\0"},
    ],
)
def test_invalid_options_create_no_job(project, options):
    with pytest.raises(InputError):
        make_load_job(project, "Mira", **options)
    assert not project.jobs.exists()


def patch_second_chunk(monkeypatch, action):
    original_store = RecordWriter.store

    def store_and_call_action(writer, records):
        original_store(writer, records)
        if records[-1].text == "Mira 3":
            monkeypatch.setattr(RecordWriter, "store", original_store)
            action()

    monkeypatch.setattr(RecordWriter, "store", store_and_call_action)


def run_load_until_crash(project, monkeypatch, **options):
    def raise_exit():
        raise SystemExit

    patch_second_chunk(monkeypatch, raise_exit)
    job = make_load_job(project, SIX_RECORDS, **options)
    with pytest.raises(SystemExit):
        run_job_inline(job, run_load_job)
    Job.objects.update(lease_expires_at=timezone.now())
    return job


def test_a_crashed_load_resumes(project, monkeypatch):
    job = run_load_until_crash(project, monkeypatch)
    assert project.sentences.count() == 2
    assert run_job_inline(job, run_load_job).result == {"read": 6, "added": 6, "new": 0}
    assert list_sentence_values(project, "text") == [f"Mira {number}" for number in range(6)]


def test_cancelling_deletes_the_added_sentences_that_are_unused(project, monkeypatch):
    run_load(project, "Earlier")
    job = run_load_until_crash(project, monkeypatch, load_as="approved")
    project.sentences.filter(text="Mira 1").update(queued=True)
    Job.objects.update(cancelling=True)
    assert run_job_inline(job, run_load_job).status == "cancelled"
    assert "Took back 1 sentence that it had added. Kept 1" in job.message
    assert (list_sentence_values(project, "text"), project.mentions.count()) == (
        ["Earlier", "Mira 1"],
        1,
    )


def test_pretagging_follows_only_when_there_is_something_to_tag(project):
    Project.objects.update(model="some/model")
    run_load(project, to_jsonl(PERSON_RECORD), then_pretag=True)
    assert not project.jobs.filter(kind="pretag").exists()
    run_load(project, "Untagged", then_pretag=True)
    assert project.jobs.filter(kind="pretag").count() == 1


def test_a_resumed_load_does_not_start_pretagging_twice(project):
    def load_and_crash(run):
        load_and_start_next_job(run)
        raise SystemExit

    job = make_load_job(project, "Untagged", then_pretag=True)
    with pytest.raises(SystemExit):
        run_job_inline(job, load_and_crash)
    Job.objects.update(lease_expires_at=timezone.now())
    run_job_inline(job, load_and_start_next_job)
    assert job.message.endswith("\nPre-tagging was started.")
    assert project.jobs.filter(kind="pretag").count() == 1


def test_the_command_prints_the_next_step(project, tmp_path):
    (tmp_path / "in.txt").write_text("Mira left\n")
    stdout = StringIO()
    call_command("load", "news", tmp_path / "in.txt", stdout=stdout)
    assert stdout.getvalue().endswith("Next: spanmill pretag news\n")
    with pytest.raises(CommandError, match=r"missing\.txt does not exist"):
        call_command("load", "news", tmp_path / "missing.txt")


@pytest.mark.parametrize("state", ["set_aside", "screening"])
def test_loaded_spans_move_a_sentence_to_the_first_pass(project, state):
    run_load(project, PERSON_RECORD["text"])
    project.sentences.update(state=state)
    run_load(project, to_jsonl(PERSON_RECORD))
    assert list_sentence_values(project, "state") == ["ready"]
