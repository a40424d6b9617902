import pytest

from annotation.core.errors import ConflictError
from annotation.core.evaluation.bounds import compute_error_upper_bound
from annotation.core.spans import Span
from annotation.models import Assignment, Sentence, State
from annotation.workflow.administration import projects
from annotation.workflow.corpus import batch_statistics
from annotation.workflow.first_pass import answers, assignments
from annotation.workflow.second_pass import actions, batches, history
from tests.support.factories import add_answered_sentence, add_consensus_sentences, make_client

TEXT = "Mira left Oslo"
MIRA, OSLO = Span(0, 4, "PER"), Span(10, 14, "LOC")
API = "/api/projects/news/"
ZERO_ERROR_BOUND = compute_error_upper_bound(20, 10, 0)
ONE_ERROR_BOUND = compute_error_upper_bound(20, 10, 1) - 1


@pytest.fixture
def batch(project_fixture):
    """Two risky sentences, and twenty of which ten are sampled."""
    project_fixture.project.sample_size = 10
    add_consensus_sentences(
        project_fixture, TEXT, [MIRA], 0.6, *[number / 100 for number in range(20)], 0.9
    )
    return batches.create_batch(project_fixture.manager)


def get_section_ids(batch, name):
    return batches.build_batch_contents(batch).parts[name]


def fetch_versions(*ids):
    sentences = Sentence.objects.filter(pk__in=ids) if ids else Sentence.objects
    return dict(sentences.values_list("pk", "version"))


def correct_sentence(project_fixture, pk, spans):
    actions.correct_sentence(project_fixture.manager, pk, fetch_versions(pk)[pk], spans)


def check_and_approve(project_fixture, batch):
    if pending_ids := batch_statistics.compute_batch_statistics(batch).pending_ids:
        actions.verify_sentences(project_fixture.manager, fetch_versions(*pending_ids))
    batches.approve_batch(project_fixture.manager, batch, fetch_versions(), by_sample=True)
    batch.refresh_from_db()


def resubmit_answer(project_fixture, pk):
    answers.submit_answer(project_fixture.worker, Assignment.objects.get(sentence=pk).token, [OSLO])


def test_the_riskiest_come_first_and_the_sample_never_changes(batch):
    contents = batches.build_batch_contents(batch)
    assert [len(ids) for ids in contents.parts.values()] == [2, 10, 10]
    assert [detail.risk_reasons for detail in contents.sentences[:2]] == [
        ["Risk 0.9"],
        ["Risk 0.6"],
    ]
    sample_risks = [detail.risk for detail in contents.sentences[2:12]]
    assert sample_risks == sorted(sample_risks, reverse=True)
    assert batches.build_batch_contents(batch).parts == contents.parts


def test_a_small_batch_is_fully_checked_and_gets_its_consensus(project_fixture):
    sentences = [add_answered_sentence(project_fixture, TEXT, [MIRA]) for _ in range(3)]
    batch = batches.create_batch(project_fixture.manager)
    assert sorted(batch_statistics.compute_batch_statistics(batch).pending_ids) == [
        sentence.pk for sentence in sentences
    ]
    assert not batch.sentences.filter(risk=None).exists()
    check_and_approve(project_fixture, batch)
    assert batch.error_bound == 0


def test_approval_requires_the_checks_and_stores_the_bound_and_review_status(
    project_fixture, batch
):
    client = make_client(project_fixture.manager)
    body = {"versions": fetch_versions(), "by_sample": True}
    *pending_ids, last_id = client.get(f"{API}batches/1/standing/").json()["due"]
    client.post(f"{API}sentences/check/", {"versions": fetch_versions(*pending_ids)})
    response = client.post(f"{API}batches/1/approve/", body)
    assert (response.status_code, response.json()["detail"][:15]) == (409, "1 sentence must")

    client.post(f"{API}sentences/check/", {"versions": fetch_versions(last_id)})
    assert client.post(f"{API}batches/1/approve/", body).json()["status"] == "approved"
    assert client.get(f"{API}batches/").json()[0]["bound"] == ZERO_ERROR_BOUND / 22
    unreviewed = batch.sentences.filter(is_reviewed=False)
    assert {sentence.pk for sentence in unreviewed} == set(get_section_ids(batch, "others"))
    assert "No manager saw it" in history.build_sentence_history(unreviewed[0])[-1].comment


def test_approval_without_by_sample_marks_all_sentences_reviewed(project_fixture, batch):
    make_client(project_fixture.manager).post(
        f"{API}batches/1/approve/", {"versions": fetch_versions()}
    )
    batch.refresh_from_db()
    assert (batch.error_bound, batch.sentences.filter(is_reviewed=True).count()) == (0, 22)


def test_an_edit_counts_as_a_check_and_as_an_error_until_it_is_undone(project_fixture, batch):
    pk = get_section_ids(batch, "sample")[0]
    correct_sentence(project_fixture, get_section_ids(batch, "risky")[0], [])
    correct_sentence(project_fixture, pk, [])
    statistics = batch_statistics.compute_batch_statistics(batch)
    assert (pk in statistics.pending_ids, statistics.error_count, statistics.max_error_count) == (
        False,
        1,
        ONE_ERROR_BOUND,
    )
    correct_sentence(project_fixture, pk, [MIRA])
    statistics = batch_statistics.compute_batch_statistics(batch)
    assert (pk in statistics.pending_ids, statistics.error_count, statistics.max_error_count) == (
        False,
        0,
        ZERO_ERROR_BOUND,
    )


@pytest.mark.parametrize("remove", [actions.send_back_sentences, actions.exclude_sentences])
def test_a_sampled_sentence_removed_from_the_batch_counts_as_an_error(
    project_fixture, batch, remove
):
    remove(project_fixture.manager, fetch_versions(get_section_ids(batch, "sample")[0]), "Wrong.")
    check_and_approve(project_fixture, batch)
    assert batch.error_bound == ONE_ERROR_BOUND / 21


def test_too_many_errors_outside_the_sample_invalidate_its_bound(project_fixture, batch):
    first_id, *other_ids = get_section_ids(batch, "others")
    for pk in other_ids[:ZERO_ERROR_BOUND]:
        correct_sentence(project_fixture, pk, [])
    assert batch_statistics.compute_batch_statistics(batch).max_error_count == ZERO_ERROR_BOUND
    actions.send_back_sentences(project_fixture.manager, fetch_versions(first_id), "Wrong.")
    assert (
        batch_statistics.compute_batch_statistics(batch).max_error_count
        == 9 - ZERO_ERROR_BOUND
        > ZERO_ERROR_BOUND
    )


@pytest.mark.parametrize("name", ["risky", "sample", "others"])
def test_a_resubmitted_sentence_must_be_checked_again(project_fixture, batch, name):
    pk = get_section_ids(batch, name)[0]
    actions.verify_sentences(
        project_fixture.manager,
        fetch_versions(pk, *batch_statistics.compute_batch_statistics(batch).pending_ids),
    )
    resubmit_answer(project_fixture, pk)
    contents = batches.build_batch_contents(batch)
    assert contents.statistics.pending_ids == [pk]
    assert contents.statistics.error_count == (name == "sample")
    [detail] = [detail for detail in contents.sentences if detail.id == pk]
    assert (detail.is_verified, detail.risk_reasons[-1]) == (
        False,
        "Changed since the batch was formed",
    )


def test_a_check_of_a_stale_version_is_rejected(project_fixture, batch):
    stale_versions = fetch_versions(get_section_ids(batch, "sample")[0])
    resubmit_answer(project_fixture, *stale_versions)
    with pytest.raises(ConflictError, match="Version conflict"):
        actions.verify_sentences(project_fixture.manager, stale_versions)


def test_reopening_keeps_the_sample_the_checks_and_the_errors(project_fixture, batch):
    sections = batches.build_batch_contents(batch).parts
    correct_sentence(project_fixture, sections["sample"][0], [])
    check_and_approve(project_fixture, batch)
    batches.reopen_batch(project_fixture.manager, batch)
    batch.refresh_from_db()
    assert (batch.error_bound, batch_statistics.compute_batch_statistics(batch).pending_ids) == (
        None,
        [],
    )
    assert batches.build_batch_contents(batch).parts == sections
    check_and_approve(project_fixture, batch)
    assert (batch.error_bound, batch.sentences.filter(is_reviewed=True).count()) == (
        ONE_ERROR_BOUND / 22,
        12,
    )


def test_an_error_found_in_the_sample_after_approval_raises_the_bound(project_fixture, batch):
    check_and_approve(project_fixture, batch)
    correct_sentence(project_fixture, get_section_ids(batch, "sample")[0], [])
    batch.refresh_from_db()
    assert batch.error_bound == ONE_ERROR_BOUND / 22


def test_excluding_and_restoring_does_not_draw_a_new_sample(project_fixture, batch):
    actions.exclude_sentences(project_fixture.manager, fetch_versions())
    actions.restore_sentences(project_fixture.manager, fetch_versions())
    next_batch = batches.create_batch(project_fixture.manager)
    assert len(batch_statistics.compute_batch_statistics(next_batch).pending_ids) == 22


def test_unchecked_sentences_are_sent_back_and_resampled(project_fixture, batch):
    risky_ids = get_section_ids(batch, "risky")
    actions.verify_sentences(project_fixture.manager, fetch_versions(*risky_ids))
    body = {"versions": fetch_versions(), "comment": "Places are missing."}
    result = make_client(project_fixture.manager).post(f"{API}batches/1/send-back/", body).json()
    assert [detail["id"] for detail in result["sentences"]] == risky_ids
    with pytest.raises(ConflictError, match="has been checked"):
        batches.send_back_unchecked(project_fixture.manager, batch, fetch_versions(), "Again.")
    check_and_approve(project_fixture, batch)
    assert batch.error_bound == 0

    for _ in range(20):
        leased = assignments.lock_and_lease_assignments(project_fixture.worker, 1)
        assignment = leased.assignments[0]
        assert assignment.comment == "Places are missing."
        answers.submit_answer(project_fixture.worker, assignment.token, [MIRA, OSLO])
    Sentence.objects.filter(state=State.ANSWERED).update(consensus=[MIRA, OSLO], risk=0.1)
    next_batch = batches.create_batch(project_fixture.manager)
    assert len(batch_statistics.compute_batch_statistics(next_batch).pending_ids) == 10


def test_gold_is_created_from_a_batchs_reviewed_sentences_or_any_approved_one(
    project_fixture, batch
):
    client = make_client(project_fixture.manager)
    assert client.post(f"{API}batches/1/make-gold/").status_code == 409
    correct_sentence(
        project_fixture,
        get_section_ids(batch, "risky")[0],
        [Span(0, 4, None, "nickname", kept=True)],
    )
    check_and_approve(project_fixture, batch)
    client.post(f"{API}batches/1/make-gold/")
    assert batch.sentences.filter(gold=True).count() == 11

    pk = get_section_ids(batch, "others")[0]
    [detail] = client.post(f"{API}sentences/make-gold/", {"versions": fetch_versions(pk)}).json()
    assert (detail["gold"], detail["seen"]) == (True, True)
    [detail] = client.post(f"{API}sentences/retire-gold/", {"versions": fetch_versions(pk)}).json()
    assert (detail["gold"], detail["seen"]) == (False, True)


def test_a_project_with_a_batch_can_be_deleted(project_fixture, batch):
    projects.delete_project(project_fixture.project, confirmation="news")
    assert not Sentence.objects.exists()
