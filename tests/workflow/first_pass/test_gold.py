from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.core.evaluation import gold
from annotation.core.evaluation.span_diff import diff_spans
from annotation.core.spans import Span, validate_spans
from annotation.core.text.tokenization import tokenize_text
from annotation.models import Answer, Assignment, GoldAnswer, State
from annotation.workflow.first_pass import answers, assignments, suspension
from annotation.workflow.second_pass import batches
from annotation.workflow.second_pass.actions import approve_sentences, reopen_sentences
from tests.support.factories import add_answered_sentence, add_sentence, make_client

EXPECTED_SPANS = [Span(0, 4, "PER"), Span(10, 19, "ORG"), Span(23, 27, "LOC")]
GOLD_TEXT = "Mira left Oslo Bank in Bern, day"
REGULAR_TEXT = "Jona left Bonn Post in Rome, day"


@pytest.fixture
def project(project_fixture):
    for number in range(70):
        add_sentence(project_fixture.project, f"{REGULAR_TEXT} {number}", EXPECTED_SPANS)
    for number in range(20):
        add_sentence(
            project_fixture.project,
            f"{GOLD_TEXT} {number}",
            state=State.APPROVED,
            spans=EXPECTED_SPANS,
            gold=True,
        )
    return project_fixture.project


def submit_answers(worker, choose_spans, limit=60, prefetch_count=4):
    """Answer up to `limit` assignments with `choose_spans`, and return them in order."""
    answered, leased = [], assignments.lock_and_lease_assignments(worker, prefetch_count)
    while leased.assignments and len(answered) < limit:
        answered.append(assignment := leased.assignments[0])
        leased = answers.submit_answer(
            worker, assignment.token, choose_spans(assignment), prefetch_count=prefetch_count
        )
    return answered


def advance_to_gold(worker):
    while not (
        assignment := assignments.lock_and_lease_assignments(worker, 1).assignments[0]
    ).text.startswith(GOLD_TEXT):
        answers.submit_answer(worker, assignment.token, EXPECTED_SPANS)
    return assignment


def test_accepting_every_suggestion_pauses_a_worker_and_requeues_their_sentences(
    project_fixture, project
):
    answered = submit_answers(project_fixture.worker, lambda assignment: assignment.spans)
    assert len(answered) <= 50
    assert (
        assignments.lock_and_lease_assignments(project_fixture.worker, 4).waiting_reason == "paused"
    )
    assert not Answer.objects.filter(current=True).exists()

    project.gold_percent = 0
    reanswered = submit_answers(
        project_fixture.other_worker, lambda assignment: EXPECTED_SPANS, limit=100
    )
    assert len({assignment.text for assignment in reanswered}) == len(reanswered) == 70
    assert project.sentences.filter(state=State.ANSWERED).count() == 70


def test_an_accurate_worker_gets_each_gold_once_and_gold_enters_no_batch(project_fixture, project):
    answered = submit_answers(project_fixture.worker, lambda assignment: EXPECTED_SPANS)
    gold_assignments = [
        assignment for assignment in answered if assignment.text.startswith(GOLD_TEXT)
    ]
    assert (len(answered), project_fixture.worker.paused_at) == (60, None)
    assert 7 <= len(gold_assignments) == len({assignment.text for assignment in gold_assignments})
    assert all(assignment.spans != EXPECTED_SPANS for assignment in gold_assignments)
    assert list(GoldAnswer.objects.values_list("passed", flat=True)) == [True] * len(
        gold_assignments
    )
    assert batches.create_batch(project_fixture.manager).sentences.count() == 60 - len(
        gold_assignments
    )


def test_gold_keeps_its_position_among_the_leased_assignments(project_fixture, project):
    leased = assignments.lock_and_lease_assignments(project_fixture.worker, 4)
    for _ in range(30):
        first, *remaining = leased.assignments
        leased = answers.submit_answer(
            project_fixture.worker, first.token, EXPECTED_SPANS, prefetch_count=4
        )
        assert leased.assignments[:3] == remaining


def test_responses_do_not_distinguish_gold_from_regular_assignments(project_fixture, project):
    client, root = make_client(project_fixture.worker), "/api/projects/news/"

    def describe_shape(value):
        if isinstance(value, dict):
            return {key: describe_shape(child) for key, child in value.items()}
        if isinstance(value, list):
            return {repr(describe_shape(child)) for child in value} - {
                repr(describe_shape(EXPECTED_SPANS_JSON[0]))
            }
        return value if isinstance(value, bool) else type(value)

    def describe_responses(assignment):
        url = f"{root}assignments/{assignment['ticket']}/"
        before = client.post(f"{root}assignments/", {}).json()
        results = [
            client.post(f"{url}answer/", {"spans": spans, "key": key, "hold": 0}).json()
            for spans, key in [([], "a"), ([], "a"), (EXPECTED_SPANS_JSON, "b"), ([], "a")]
        ]
        latest = client.get(f"{root}answers/").json()["assignments"][0]
        counts = [result["answered"] - before["answered"] for result in results]
        is_latest = (
            latest["ticket"] == assignment["ticket"] and latest["spans"] == EXPECTED_SPANS_JSON
        )
        return repr(
            (
                describe_shape(assignment),
                len(assignment["ticket"]),
                list(map(describe_shape, results)),
                counts,
                is_latest,
            )
        )

    observations = {True: set(), False: set()}
    for _ in range(20):
        [assignment] = client.post(f"{root}assignments/", {}).json()["assignments"]
        observations[assignment["text"].startswith(GOLD_TEXT)].add(describe_responses(assignment))
    assert observations[True] == observations[False]
    assert observations[True].pop().endswith("[1, 1, 1, 1], True)")


EXPECTED_SPANS_JSON = [
    {"start": span.start, "end": span.end, "label": span.label} for span in EXPECTED_SPANS
]


def test_gold_has_no_pretags_where_other_sentences_have_none(project_fixture, project):
    project.sentences.update(suggestions=[])
    assert advance_to_gold(project_fixture.worker).spans == []


def test_skipped_gold_is_not_offered_as_work(project_fixture, project):
    assignment = advance_to_gold(project_fixture.worker)
    assert (
        assignments.skip_assignment(project_fixture.worker, assignment.token, 0).skipped_count == 1
    )
    assert not Assignment.objects.filter(sentence__gold=True, status="open").exists()


def test_gold_reopened_during_the_lease_is_not_graded(project_fixture, project):
    assignment = advance_to_gold(project_fixture.worker)
    reopen_sentences(project_fixture.manager, {project.sentences.get(text=assignment.text).pk: 0})
    assert answers.submit_answer(project_fixture.worker, assignment.token, []).is_accepted
    assert GoldAnswer.objects.get().passed is None


def test_managers_are_not_tested(project_fixture, project):
    assert not any(
        assignment.text.startswith(GOLD_TEXT)
        for assignment in submit_answers(project_fixture.manager, lambda assignment: [], 20)
    )


def test_pausing_keeps_approved_answers_and_resuming_allows_answering_again(project_fixture):
    approved, unapproved = (
        add_answered_sentence(project_fixture, f"{REGULAR_TEXT} {number}", EXPECTED_SPANS)
        for number in range(2)
    )
    batch = batches.create_batch(project_fixture.manager)
    approved.refresh_from_db()
    approve_sentences(project_fixture.manager, {approved.pk: approved.version})
    token = assignments.list_recent_assignments(project_fixture.worker)[0].token

    suspension.pause_worker(project_fixture.worker)
    assert not answers.submit_answer(project_fixture.worker, token, []).is_accepted
    assert list(Answer.objects.filter(current=True).values_list("sentence")) == [(approved.pk,)]
    assert list(batch.sentences.all()) == [approved]

    suspension.resume_worker(project_fixture.worker)
    assert [
        assignment.text
        for assignment in submit_answers(project_fixture.worker, lambda assignment: EXPECTED_SPANS)
    ] == [unapproved.text]


def test_leasing_stops_at_the_answer_limit(project_fixture, project):
    project_fixture.worker.answer_limit = 10
    assert len(submit_answers(project_fixture.worker, lambda assignment: EXPECTED_SPANS)) == 10
    assert (
        assignments.lock_and_lease_assignments(project_fixture.worker, 4).waiting_reason
        == "finished"
    )


@given(st.integers(), st.lists(st.sampled_from(EXPECTED_SPANS), unique=True))
def test_perturbed_suggestions_are_wrong_but_well_formed(seed, expected):
    labels = ["PER", "LOC", "ORG"]
    perturbed = gold.perturb_spans(
        GOLD_TEXT, tokenize_text(GOLD_TEXT, "word"), expected, labels, Random(seed)
    )
    assert validate_spans(GOLD_TEXT, perturbed, labels) == perturbed
    perturbed, expected = gold.SentenceAnnotations(perturbed), gold.SentenceAnnotations(expected)
    assert gold.grade_gold_answer(perturbed, perturbed, expected) is False
    assert gold.grade_gold_answer(perturbed, expected, expected) is True


def test_perturbation_produces_every_error_kind():
    tokens, labels = tokenize_text(GOLD_TEXT, "word"), ["PER", "LOC", "ORG"]
    perturbed = (
        gold.perturb_spans(GOLD_TEXT, tokens, EXPECTED_SPANS, labels, Random(seed))
        for seed in range(40)
    )
    kinds = {
        difference.kind for spans in perturbed for difference in diff_spans(spans, EXPECTED_SPANS)
    }
    assert kinds == {"missing", "spurious", "label", "boundary"}


def test_earlier_passes_do_not_offset_a_run_of_failures():
    assert gold.is_below_gold_threshold(50, [True] * 100 + [False] * 7)
    assert not gold.is_below_gold_threshold(50, [False] * 6)
    assert not gold.is_below_gold_threshold(50, [False, True] * 100)
    assert not gold.is_below_gold_threshold(0, [False] * 100)
