import pytest

from annotation.core.errors import ConflictError, InputError
from annotation.core.spans import Span
from annotation.models import Batch, Mention, State
from annotation.workflow.first_pass import answers, assignments, queue
from annotation.workflow.second_pass import batches, history, sentence_details
from annotation.workflow.second_pass.actions import (
    approve_sentences,
    correct_sentence,
    exclude_sentences,
    restore_sentences,
    send_back_sentences,
)
from tests.support.factories import add_answered_sentence, add_sentence, make_client

TEXT = "Mira left Oslo"
MIRA, OSLO, OSLO_ORG = Span(0, 4, "PER"), Span(10, 14, "LOC"), Span(10, 14, "ORG")


def add_answers(project_fixture, *span_lists, **options):
    return add_answered_sentence(project_fixture, TEXT, *span_lists, **options)


def refresh_row(row):
    row.refresh_from_db()
    return row


def fetch_versions(*sentences):
    return {sentence.pk: refresh_row(sentence).version for sentence in sentences}


def test_managers_get_different_batches_of_the_projects_size(project_fixture):
    project_fixture.project.batch_size = 2
    sentences = [add_answers(project_fixture, [MIRA]) for _ in range(3)]
    first = batches.create_batch(project_fixture.manager)
    second = batches.create_batch(project_fixture.other_manager)
    assert [refresh_row(sentence).batch for sentence in sentences] == [first, first, second]
    with pytest.raises(ConflictError, match="No answered sentence"):
        batches.create_batch(project_fixture.manager)


def test_the_sentence_detail_lists_every_proposed_span(project_fixture):
    suggestion = Span(5, 9, "ORG", confidence=0.4, source="file")
    sentence = add_answers(
        project_fixture, [MIRA, OSLO], [MIRA, OSLO_ORG], [MIRA, OSLO], suggestions=[suggestion]
    )
    [detail] = sentence_details.build_sentence_details(project_fixture.project, [sentence])
    assert detail.spans == [MIRA, OSLO]
    assert [
        (proposal.span, proposal.suggestion, proposal.workers) for proposal in detail.proposals
    ] == [
        (MIRA, None, ["worker", "other_worker", "admin"]),
        (Span(5, 9, "ORG"), suggestion, []),
        (OSLO, None, ["worker", "admin"]),
        (OSLO_ORG, None, ["other_worker"]),
    ]


def test_one_workers_diff_is_not_outvoted(project_fixture):
    diff_span = Span(0, 4, None, "nickname", "short for Miranda?")
    [detail] = sentence_details.build_sentence_details(
        project_fixture.project, [add_answers(project_fixture, [MIRA], [diff_span], [MIRA])]
    )
    assert detail.spans == [diff_span]


def test_approval_stores_the_displayed_spans_and_can_be_undone(project_fixture):
    unchanged = add_answers(project_fixture, [MIRA])
    corrected = add_answers(project_fixture, [OSLO_ORG])
    batch = batches.create_batch(project_fixture.manager)
    correct_sentence(project_fixture.manager, corrected.pk, corrected.version, [OSLO])
    batches.approve_batch(project_fixture.manager, batch, fetch_versions(unchanged, corrected))
    assert [
        (refresh_row(sentence).state, sentence.spans) for sentence in (unchanged, corrected)
    ] == [(State.APPROVED, [MIRA]), (State.APPROVED, [OSLO])]
    assert refresh_row(batch).status == Batch.Status.APPROVED
    assert sorted(Mention.objects.values_list("text", "label")) == [
        ("Mira", "PER"),
        ("Oslo", "LOC"),
    ]

    batches.reopen_batch(project_fixture.other_manager, batch)
    assert (refresh_row(corrected).state, corrected.spans, corrected.batch) == (
        State.ANSWERED,
        [OSLO],
        batch,
    )
    assert refresh_row(batch).status == Batch.Status.OPEN
    assert not Mention.objects.filter(approved=True).exists()


def test_two_managers_cannot_overwrite_each_other(project_fixture):
    sentence = add_answers(project_fixture, [MIRA])
    url = f"/api/projects/news/sentences/{sentence.pk}/"
    body = {"version": sentence.version, "spans": [{"start": 10, "end": 14, "label": "LOC"}]}
    assert make_client(project_fixture.manager).put(url, body).status_code == 200
    assert (
        make_client(project_fixture.other_manager).put(url, {**body, "spans": []}).status_code
        == 409
    )
    assert refresh_row(sentence).spans == [OSLO]


def test_batch_approval_with_a_stale_version_is_rejected(project_fixture):
    other_sentence = add_answers(project_fixture, [MIRA])
    sentence = add_answers(project_fixture, [MIRA])
    batch = batches.create_batch(project_fixture.manager)
    stale_versions = fetch_versions(other_sentence, sentence)
    answers.submit_answer(
        project_fixture.worker,
        assignments.list_recent_assignments(project_fixture.worker)[0].token,
        [OSLO],
    )
    response = make_client(project_fixture.manager).post(
        f"/api/projects/news/batches/{batch.number}/approve/", {"versions": stale_versions}
    )
    assert (response.status_code, refresh_row(other_sentence).state) == (409, State.ANSWERED)
    assert response.json()["detail"] == (
        f"Version conflict on sentence {sentence.pk}: "
        f"expected version {stale_versions[sentence.pk]}, found {refresh_row(sentence).version}. "
        "Reload the sentence and retry."
    )


def test_a_sentence_sent_back_reaches_its_worker_first_with_the_comment(project_fixture):
    sentence = add_answers(project_fixture, [OSLO_ORG], suggestions=[MIRA])
    batch = batches.create_batch(project_fixture.manager)
    add_sentence(project_fixture.project, "Other work")
    assignments.lock_and_lease_assignments(project_fixture.worker, 1)
    send_back_sentences(project_fixture.manager, fetch_versions(sentence), "Oslo is a place here.")

    assert assignments.lock_and_lease_assignments(project_fixture.other_worker, 1).assignments == []
    assignment = assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments[0]
    assert (assignment.comment, assignment.spans) == ("Oslo is a place here.", [OSLO_ORG])
    assert refresh_row(batch).status == Batch.Status.EMPTIED

    answers.submit_answer(project_fixture.worker, assignment.token, [OSLO])
    next_batch = batches.create_batch(project_fixture.manager)
    assert batches.build_batch_contents(next_batch).sentences[0].spans == [OSLO]
    assert [
        (entry.action, entry.actor)
        for entry in history.build_sentence_history(refresh_row(sentence))[2:]
    ] == [
        ("Answered (not counted)", "worker"),
        ("Sent back", "manager"),
        ("Answered again", "worker"),
    ]


def test_a_retry_of_the_old_answer_does_not_complete_a_sentence_sent_back(project_fixture):
    sentence = add_answers(project_fixture, [MIRA])
    token = assignments.list_recent_assignments(project_fixture.worker)[0].token
    send_back_sentences(project_fixture.manager, fetch_versions(sentence), "Look again.")
    result = answers.submit_answer(project_fixture.worker, token, [MIRA], prefetch_count=1)
    assert (result.is_accepted, result.assignments[0].comment) == (False, "Look again.")
    assert sentence.answers.count() == 1


def test_the_comment_goes_to_another_worker_after_the_lease_is_released(project_fixture):
    send_back_sentences(
        project_fixture.manager, fetch_versions(add_answers(project_fixture, [MIRA])), "Look again."
    )
    queue.release_leases(project_fixture.worker)
    assert (
        assignments.lock_and_lease_assignments(project_fixture.other_worker, 1)
        .assignments[0]
        .comment
        == "Look again."
    )


def test_sending_back_needs_a_comment(project_fixture):
    with pytest.raises(InputError, match="`comment` is blank"):
        send_back_sentences(
            project_fixture.manager, fetch_versions(add_answers(project_fixture, [MIRA])), " "
        )


def test_excluding_stops_the_work_and_restoring_resumes_it(project_fixture):
    sentence = add_sentence(project_fixture.project, TEXT)
    assignments.lock_and_lease_assignments(project_fixture.worker, 1)
    exclude_sentences(project_fixture.manager, fetch_versions(sentence), "Not a sentence.")
    assert assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments == []
    restore_sentences(project_fixture.manager, fetch_versions(sentence))
    answers.submit_answer(
        project_fixture.worker,
        assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments[0].token,
        [MIRA],
    )
    assert refresh_row(sentence).state == State.ANSWERED


def test_an_unanswered_sentence_cannot_be_approved(project_fixture):
    with pytest.raises(ConflictError, match="expected state answered, found ready"):
        approve_sentences(
            project_fixture.manager, fetch_versions(add_sentence(project_fixture.project, TEXT))
        )


def test_correcting_an_approved_sentence_updates_its_mentions(project_fixture):
    sentence = add_answers(project_fixture, [OSLO_ORG])
    approve_sentences(project_fixture.manager, fetch_versions(sentence))
    correct_sentence(project_fixture.manager, sentence.pk, refresh_row(sentence).version, [OSLO])
    assert list(Mention.objects.values_list("label", flat=True)) == ["LOC"]
