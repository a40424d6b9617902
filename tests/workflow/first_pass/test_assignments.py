from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connection
from django.db.models import Count
from django.utils import timezone

from annotation.core.spans import Span
from annotation.models import Answer, Assignment, Member, State
from annotation.workflow.first_pass import answers, assignments, queue
from annotation.workflow.second_pass.actions import approve_sentences
from tests.support.factories import add_member, add_sentence, make_client

TEXT = "Mira left Oslo"
MIRA, OSLO = Span(0, 4, "PER"), Span(10, 14, "LOC")


def lease_one_assignment(worker):
    return assignments.lock_and_lease_assignments(worker, 1).assignments[0]


def expire_leases():
    Assignment.objects.update(expires_at=timezone.now() - timedelta(seconds=1))


def set_required_answer_count(project, count):
    project.required_answer_count = count
    project.save()


def fetch_state(sentence):
    sentence.refresh_from_db()
    return sentence.state


def post_answer(worker, token, **body):
    return make_client(worker).post(f"/api/projects/news/assignments/{token}/answer/", body)


def run_in_parallel(function, arguments):
    barrier = Barrier(len(arguments))

    def call_function(argument):
        barrier.wait()
        try:
            return function(argument)
        finally:
            connection.close()

    with ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(call_function, arguments))


def test_an_answer_returns_the_next_sentence(project_fixture):
    first = add_sentence(
        project_fixture.project, TEXT, [Span(0, 4, "PER", confidence=0.9, source="file")]
    )
    add_sentence(project_fixture.project, "Second")
    assignment = (
        make_client(project_fixture.worker)
        .post("/api/projects/news/assignments/", {})
        .json()["assignments"][0]
    )
    assert assignment["spans"] == [{"start": 0, "end": 4, "label": "PER"}]
    assert assignment["tokens"] == [[0, 4], [5, 9], [10, 14]]

    result = post_answer(
        project_fixture.worker, assignment["ticket"], spans=assignment["spans"], seconds=2.5
    ).json()

    assert [assignment["text"] for assignment in result["assignments"]] == ["Second"]
    assert (result["counted"], result["answered"]) == (True, 1)
    assert fetch_state(first) == State.ANSWERED
    assert list(first.answers.values_list("spans", "seconds")) == [([MIRA], 2.5)]


def test_leasing_again_returns_the_same_assignments(project_fixture):
    for number in range(9):
        add_sentence(project_fixture.project, f"Sentence {number}")
    first = assignments.lock_and_lease_assignments(project_fixture.worker, 3)
    assert [assignment.text[-1] for assignment in first.assignments] == ["0", "1", "2"]
    assert assignments.lock_and_lease_assignments(project_fixture.worker, 3) == first


@pytest.mark.parametrize(
    ("span", "message"),
    [
        ({"start": 4, "end": 0, "label": "PER"}, "[4,0) PER"),
        ({"start": 10, "end": 15, "label": "LOC"}, "[10,15) LOC"),
        ({"start": 10, "end": 14, "label": "CITY"}, "[10,14) CITY"),
        ({"start": 2, "end": 9, "label": "ORG"}, "[2,9) ORG"),
        ({"start": 10, "end": 14, "label": None}, "[10,14)"),
        ({"start": "10", "end": 14, "label": "LOC"}, "$[1].start"),
    ],
)
def test_an_invalid_span_is_reported_and_nothing_is_stored(project_fixture, span, message):
    sentence = add_sentence(project_fixture.project, TEXT)
    valid_span = {"start": 0, "end": 4, "label": "PER"}
    response = post_answer(
        project_fixture.worker,
        lease_one_assignment(project_fixture.worker).token,
        spans=[valid_span, span],
    )
    assert response.status_code == 400
    assert message in response.json()["detail"]
    assert (Answer.objects.count(), fetch_state(sentence)) == (0, State.READY)


def test_a_worker_cannot_set_a_spans_kept_confidence_or_source(project_fixture):
    add_sentence(project_fixture.project, TEXT)
    submitted_span = Span(0, 4, None, "nickname", "why?", kept=True, confidence=1, source="model:x")
    answers.submit_answer(
        project_fixture.worker, lease_one_assignment(project_fixture.worker).token, [submitted_span]
    )
    assert Answer.objects.get().spans == [Span(0, 4, None, "nickname", "why?")]


def test_another_workers_assignment_token_is_not_found(project_fixture):
    add_sentence(project_fixture.project, TEXT)
    token = lease_one_assignment(project_fixture.worker).token
    other_client = make_client(project_fixture.other_worker)
    assert post_answer(project_fixture.other_worker, token, spans=[]).status_code == 404
    assert (
        other_client.get(f"/api/projects/news/assignments/{token}/neighbours/").status_code == 404
    )
    answers.submit_answer(project_fixture.worker, token, [MIRA])
    assert other_client.get("/api/projects/news/answers/").json() == {"assignments": []}


def test_a_correction_is_a_new_version_and_a_late_retry_does_not_undo_it(project_fixture):
    add_sentence(project_fixture.project, TEXT)
    token = lease_one_assignment(project_fixture.worker).token
    answers.submit_answer(project_fixture.worker, token, [MIRA], key="first")
    answers.submit_answer(project_fixture.worker, token, [MIRA, OSLO], key="second")
    result = answers.submit_answer(project_fixture.worker, token, [MIRA], key="first")
    stored_answers = list(Answer.objects.order_by("pk").values_list("spans", "current"))
    assert stored_answers == [([MIRA], False), ([MIRA, OSLO], True)]
    assert result.answer_count == 1
    assert [
        (assignment.token, assignment.spans)
        for assignment in assignments.list_recent_assignments(project_fixture.worker)
    ] == [(token, [MIRA, OSLO])]


def test_a_correction_after_approval_is_kept_but_changes_nothing(project_fixture):
    sentence = add_sentence(project_fixture.project, TEXT)
    token = lease_one_assignment(project_fixture.worker).token
    answers.submit_answer(project_fixture.worker, token, [MIRA])
    approve_sentences(project_fixture.manager, {sentence.pk: 1})
    results = [
        answers.submit_answer(project_fixture.worker, token, [OSLO], key="late") for _ in range(2)
    ]
    assert [
        (result.is_accepted, "already approved" in result.rejection_reason) for result in results
    ] == [(False, True)] * 2
    assert (fetch_state(sentence), sentence.spans) == (State.APPROVED, [MIRA])
    assert list(sentence.answers.order_by("pk").values_list("current", flat=True)) == [True, False]


def test_a_sentence_is_leased_to_the_required_number_of_distinct_workers(project_fixture):
    set_required_answer_count(project_fixture.project, 2)
    sentence = add_sentence(project_fixture.project, TEXT)
    [assignment] = assignments.lock_and_lease_assignments(project_fixture.worker, 5).assignments
    assert (
        answers.submit_answer(
            project_fixture.worker, assignment.token, [], prefetch_count=5
        ).assignments
        == []
    )
    assert fetch_state(sentence) == State.READY
    second = lease_one_assignment(project_fixture.other_worker)
    assert (
        assignments.lock_and_lease_assignments(project_fixture.manager, 1).waiting_reason == "done"
    )
    answers.submit_answer(project_fixture.other_worker, second.token, [])
    assert fetch_state(sentence) == State.ANSWERED


def test_an_expired_lease_is_reassigned_and_the_late_answer_is_not_counted(project_fixture):
    sentence = add_sentence(project_fixture.project, TEXT)
    expired_assignment = lease_one_assignment(project_fixture.worker)
    assert assignments.lock_and_lease_assignments(project_fixture.other_worker, 1).assignments == []
    expire_leases()
    new_assignment = lease_one_assignment(project_fixture.other_worker)
    assert not answers.submit_answer(
        project_fixture.worker, expired_assignment.token, [MIRA]
    ).is_accepted
    assert answers.submit_answer(
        project_fixture.other_worker, new_assignment.token, [OSLO]
    ).is_accepted
    assert list(sentence.answers.filter(current=True).values_list("spans", flat=True)) == [[OSLO]]
    assert sentence.answers.count() == 2


@pytest.mark.parametrize("is_leased_again", [False, True])
def test_a_late_answer_counts_if_the_sentence_was_not_reassigned(project_fixture, is_leased_again):
    sentence = add_sentence(project_fixture.project, TEXT)
    expired_assignment = lease_one_assignment(project_fixture.worker)
    queue.release_leases(project_fixture.worker)
    if is_leased_again:
        assert lease_one_assignment(project_fixture.worker).token != expired_assignment.token
    result = answers.submit_answer(
        project_fixture.worker, expired_assignment.token, [MIRA], prefetch_count=1
    )
    assert (result.is_accepted, result.assignments) == (True, [])
    assert fetch_state(sentence) == State.ANSWERED
    assert assignments.lock_and_lease_assignments(project_fixture.other_worker, 1).assignments == []


def test_leasing_renews_the_workers_existing_leases(project_fixture):
    add_sentence(project_fixture.project, TEXT)
    lease_one_assignment(project_fixture.worker)
    expire_leases()
    lease_one_assignment(project_fixture.worker)
    assert assignments.lock_and_lease_assignments(project_fixture.other_worker, 1).assignments == []


def test_a_skipped_sentence_goes_to_others_and_returns_only_on_request(project_fixture):
    add_sentence(project_fixture.project, TEXT)
    after_skip = assignments.skip_assignment(
        project_fixture.worker, lease_one_assignment(project_fixture.worker).token, 1
    )
    assert (after_skip.assignments, after_skip.skipped_count) == ([], 1)
    assignments.skip_assignment(
        project_fixture.other_worker, lease_one_assignment(project_fixture.other_worker).token, 1
    )
    after_unskip = assignments.unskip_assignments(project_fixture.worker, 1)
    assert (
        [assignment.text for assignment in after_unskip.assignments],
        after_unskip.skipped_count,
    ) == ([TEXT], 0)


def test_an_empty_lease_result_reports_the_reason(project_fixture):
    assert (
        assignments.lock_and_lease_assignments(project_fixture.worker, 1).waiting_reason == "empty"
    )
    add_sentence(project_fixture.project, TEXT, state=State.NEW)
    assert (
        assignments.lock_and_lease_assignments(project_fixture.worker, 1).waiting_reason
        == "pretagging"
    )


def test_neighbours_stay_within_the_document(project_fixture):
    texts = [("a", "Elsewhere"), ("b", "One"), ("b", "Two"), ("b", "Three")]
    sentences = [add_sentence(project_fixture.project, text, document=name) for name, text in texts]
    assert assignments.get_sentence_context(sentences[2]) == assignments.SentenceContext(
        ["One"], ["Three"]
    )


@pytest.mark.django_db(transaction=True)
def test_concurrent_workers_lease_different_sentences(project_fixture):
    for number in range(2):
        add_sentence(project_fixture.project, f"Sentence {number}")
    leased = run_in_parallel(
        lease_one_assignment, [project_fixture.worker, project_fixture.other_worker]
    )
    assert sorted(assignment.text for assignment in leased) == ["Sentence 0", "Sentence 1"]


@pytest.mark.django_db(transaction=True)
def test_concurrent_duplicate_answers_are_stored_once(project_fixture):
    add_sentence(project_fixture.project, TEXT)
    token = lease_one_assignment(project_fixture.worker).token
    worker_copies = [Member.objects.get(pk=project_fixture.worker.pk) for _ in range(4)]
    results = run_in_parallel(
        lambda worker: answers.submit_answer(worker, token, [MIRA]), worker_copies
    )
    assert [(result.is_accepted, result.answer_count) for result in results] == [(True, 1)] * 4
    assert Answer.objects.count() == 1


@pytest.mark.django_db(transaction=True)
def test_concurrent_workers_give_each_sentence_exactly_the_required_answer_count(project_fixture):
    set_required_answer_count(project_fixture.project, 3)
    for number in range(70):
        add_sentence(project_fixture.project, f"Sentence {number}")
    workers = [add_member(project_fixture.project, f"w{number}") for number in range(6)]

    def submit_all_answers(worker):
        leased = assignments.lock_and_lease_assignments(worker, 3)
        while leased.assignments:
            assignment = leased.assignments[0]
            if int(assignment.text.split()[1]) % 12 == workers.index(worker):
                leased = assignments.skip_assignment(worker, assignment.token, 3)
            else:
                leased = answers.submit_answer(worker, assignment.token, [], prefetch_count=3)

    run_in_parallel(submit_all_answers, workers)
    # A worker may have stopped while another still leased a sentence that it later skipped.
    for worker in workers:
        submit_all_answers(worker)

    annotated_sentences = project_fixture.project.sentences.annotate(
        answer_count=Count("answers"), worker_count=Count("answers__worker", distinct=True)
    )
    assert set(annotated_sentences.values_list("state", "answer_count", "worker_count")) == {
        (State.ANSWERED, 3, 3)
    }
