import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from annotation.core.spans import Span
from annotation.models import Answer, Job, Mention, State
from annotation.workflow.consensus.job import schedule_consensus_jobs, update_consensus
from annotation.workflow.first_pass import answers, assignments
from annotation.workflow.second_pass import batches
from tests.support.factories import add_answered_sentence, add_member
from tests.support.services.http_session import HttpSession
from tests.support.services.servers import wait_until

TEXT = "Mira left Oslo"
MIRA, OSLO, OSLO_ORG = Span(0, 4, "PER"), Span(10, 14, "LOC"), Span(10, 14, "ORG")
transactional = pytest.mark.django_db(transaction=True)


def refresh_row(row):
    row.refresh_from_db()
    return row


def make_answers_record(text, **spans_by_worker):
    answer_entries = [
        {
            "worker": worker,
            "spans": [
                dict(zip(("start", "end", "label"), span.key, strict=True)) for span in spans
            ],
        }
        for worker, spans in spans_by_worker.items()
    ]
    return {"text": text, "answers": answer_entries}


def run_command(*arguments):
    stdout = StringIO()
    call_command(*map(str, arguments), stdout=stdout)
    return stdout.getvalue()


@pytest.fixture
def load_records(project_fixture, tmp_path):
    def load_file(*records, load_as="answers"):
        (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, records)))
        return run_command("load", "news", tmp_path / "in.jsonl", "--as", load_as)

    return load_file


def test_the_consensus_follows_the_latest_answers(project_fixture):
    sentence = add_answered_sentence(project_fixture, TEXT, [MIRA])
    assert update_consensus(project_fixture.project) == 1
    assert (refresh_row(sentence).consensus, update_consensus(project_fixture.project)) == (
        [MIRA],
        0,
    )
    answers.submit_answer(
        project_fixture.worker,
        assignments.list_recent_assignments(project_fixture.worker)[0].token,
        [OSLO],
    )
    update_consensus(project_fixture.project)
    assert refresh_row(sentence).consensus == [OSLO]
    assert list(Mention.objects.values_list("text", "approved")) == [("Oslo", False)]


def test_a_batch_does_not_wait_for_the_job(project_fixture):
    sentence = add_answered_sentence(project_fixture, TEXT, [MIRA, OSLO], [MIRA, OSLO_ORG])
    batches.create_batch(project_fixture.manager)
    assert MIRA in refresh_row(sentence).consensus
    assert sentence.risk_reasons


def test_an_extra_answer_is_requested_only_while_uncertain_and_up_to_the_limit(project_fixture):
    agreed = [
        add_answered_sentence(project_fixture, f"{TEXT} {index}", [MIRA, OSLO], [MIRA, OSLO])
        for index in range(20)
    ]
    disputed = add_answered_sentence(project_fixture, "Jona left Bonn", [MIRA, OSLO], [OSLO_ORG])
    project_fixture.project.extra_answer_count = 1
    third = add_member(project_fixture.project, "third")
    fourth = add_member(project_fixture.project, "fourth")
    project_fixture.project.members.update(lease_count=1)

    update_consensus(project_fixture.project)
    assert {refresh_row(sentence).state for sentence in agreed} == {State.ANSWERED}
    assert assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments == []
    [assignment] = assignments.lock_and_lease_assignments(third, 5).assignments
    assert assignment.text == disputed.text

    answers.submit_answer(third, assignment.token, [Span(0, 4, "ORG"), Span(5, 14, "PER")])
    update_consensus(project_fixture.project)
    assert (
        refresh_row(disputed).state,
        assignments.lock_and_lease_assignments(fourth, 1).assignments,
    ) == (State.ANSWERED, [])


def test_no_extra_answer_is_requested_without_an_available_worker(project_fixture):
    disputed = add_answered_sentence(project_fixture, TEXT, [MIRA, OSLO], [OSLO_ORG])
    project_fixture.project.extra_answer_count = 3
    update_consensus(project_fixture.project)
    assert refresh_row(disputed).state == State.ANSWERED


def test_a_job_is_scheduled_once_and_only_when_there_are_new_answers(project_fixture):
    schedule_consensus_jobs()
    assert not Job.objects.exists()
    add_answered_sentence(project_fixture, TEXT, [MIRA])
    for _ in range(2):
        schedule_consensus_jobs()
    assert list(Job.objects.values_list("kind", flat=True)) == ["consensus"]


@transactional
def test_imported_answers_are_exported_as_a_consensus(project_fixture, load_records, tmp_path):
    record = make_answers_record(TEXT, a=[MIRA, OSLO], b=[MIRA, OSLO], c=[MIRA])
    output = load_records(
        {**record, "spans": [{"start": 5, "end": 9, "label": "ORG"}]}, {"text": "Raw"}
    )
    assert "1 answered, 1 to be pre-tagged" in output
    assert "Spans ignored" in output

    output_path = tmp_path / "out.jsonl"
    run_command(
        "export",
        "news",
        output_path,
        "--stage",
        "consensus",
        "--format",
        "jsonl",
        "--split",
        "none",
    )
    [exported] = map(json.loads, output_path.read_text().splitlines())
    assert exported["spans"] == record["answers"][0]["spans"]
    assert exported["answers"] == record["answers"]
    assert 0 <= exported["risk"] <= 1


@transactional
def test_loading_answers_again_adds_only_new_ones_and_reports_a_conflict(
    project_fixture, load_records
):
    load_records(make_answers_record(TEXT, a=[MIRA]))
    assert "Skipped as duplicates: 1" in load_records(make_answers_record(TEXT, a=[MIRA]))
    assert "Conflicts" in load_records(make_answers_record(TEXT, a=[OSLO], b=[OSLO]))
    stored_answers = Answer.objects.order_by("pk").values_list("worker__name", "spans")
    assert list(stored_answers) == [("a", [MIRA]), ("b", [OSLO])]


@transactional
def test_the_offsets_of_loaded_answers_are_remapped_by_normalization(project_fixture, load_records):
    load_records(make_answers_record("Hi\r\nMira", a=[Span(4, 8, "PER")]))
    assert Answer.objects.get().spans == [Span(3, 7, "PER")]


@transactional
@pytest.mark.parametrize(
    ("invalid_record", "message"),
    [
        (
            make_answers_record(TEXT, a=[Span(0, 99, "PER")]),
            r"line 2.*in the answer of a, span \[0,99\)",
        ),
        (make_answers_record(TEXT, a=[Span(0, 4, "WHO")]), "lacks these labels: 'WHO'"),
        ({"text": TEXT, "answers": [{"worker": "a", "spans": []}] * 2}, "a has 2 answers"),
    ],
)
def test_an_invalid_answer_is_reported_and_nothing_is_stored(
    project_fixture, load_records, invalid_record, message
):
    with pytest.raises(CommandError, match=message):
        load_records(make_answers_record("Fine", a=[]), invalid_record)
    assert not project_fixture.project.sentences.exists()


@transactional
def test_gold_is_loaded_as_approved_and_must_not_have_a_diff(project_fixture, load_records):
    load_records({"text": TEXT, "spans": []}, load_as="approved")
    load_records({"text": TEXT, "spans": []}, {"text": "Other", "spans": []}, load_as="gold")
    assert (
        list(project_fixture.project.sentences.values_list("state", "gold"))
        == [("approved", True)] * 2
    )
    diff_span = {"start": 0, "end": 4, "label": None, "diff": "nickname"}
    with pytest.raises(CommandError, match="cannot be gold"):
        load_records({"text": "Mira", "spans": [diff_span]}, load_as="gold")


def test_a_running_server_updates_the_consensus_automatically(spanmill):
    spanmill.start_server()
    admin = HttpSession.create_first_admin(spanmill.url, spanmill.links[0])
    admin.create_project(model="none")
    (spanmill.directory / "crowd.jsonl").write_text(
        json.dumps(make_answers_record(TEXT, a=[MIRA], b=[MIRA]))
    )
    spanmill.run("load", "news", "crowd.jsonl", "--as", "answers")
    wait_until(
        lambda: admin.call_api("GET", "projects/news/sentences/1/")["risk"] is not None, "the job"
    )
