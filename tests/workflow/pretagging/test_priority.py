from io import StringIO
from random import Random

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from hypothesis import given
from hypothesis import strategies as st

from annotation.core.errors import InputError
from annotation.core.ranking import priority
from annotation.core.spans import Span
from annotation.core.text import minhash
from annotation.db.sql import execute_sql
from annotation.models import Job, Project, Screened, Signature, State
from annotation.models.queries import leases
from annotation.workflow.administration import projects
from annotation.workflow.first_pass import answers, assignments, queue
from annotation.workflow.pretagging import requeue, suggestions
from tasks.pretagging.job import run_pretag_job
from tests.support.factories import add_sentence, make_client
from tests.support.forms import submit_form

REPORT_TEXT = (
    "Shares of Oslo Bank rose by 3 percent on Monday, after the bank had reported its profit."
)
NEAR_DUPLICATE_TEXT = (
    "Shares of Oslo Bank rose by 12 percent on Monday after the bank had reported its profit"
)
UNRELATED_TEXT = (
    "Mira walked along the river until the lamps were lit, and then she took the tram home."
)
transactional = pytest.mark.django_db(transaction=True)


def build_suggestions(label="PER", confidence=0.9):
    return [Span(0, 4, label, confidence=confidence)]


def generate_random_text(seed):
    return "".join(Random(seed).choices("abcdefghijklmnopqrstuvwxyz", k=40))


def add_pretagged_sentences(project, uncertainties, texts=None):
    """Store new sentences as pre-tagging does. An uncertainty of None gives no suggestion."""
    texts = texts or map(generate_random_text, range(len(uncertainties)))
    sentences = [add_sentence(project, text, state=State.NEW) for text in texts]
    results = [
        suggestions.PretagResult(
            sentence,
            build_suggestions() if uncertainty else [],
            None,
            True,
            False,
            uncertainty=uncertainty,
        )
        for sentence, uncertainty in zip(sentences, uncertainties, strict=True)
    ]
    with transaction.atomic():
        suggestions.store_pretag_results(project, results, is_complete=True)
    return sentences


def set_queue_order(project, order):
    projects.update_project(project, queue_order=order)
    for job in project.jobs.filter(status__in=Job.ACTIVE_STATUSES):
        run_pretag_job(job.pk)


def complete_all_assignments(worker):
    sentences = []
    while leased := assignments.lock_and_lease_assignments(worker, 1).assignments:
        sentences.append(assignments.get_assignment(worker, leased[0].token).sentence)
        answers.submit_answer(worker, leased[0].token, [])
    return sentences


@given(st.text(), st.floats(0, 1), st.floats(0, 1))
def test_higher_uncertainty_never_ranks_later_and_a_duplicate_ranks_last(
    text, first_uncertainty, second_uncertainty
):
    certain_rank, uncertain_rank = (
        priority.compute_priority_rank(text, [], uncertainty, {})
        for uncertainty in sorted([first_uncertainty, second_uncertainty])
    )
    assert (
        1
        <= uncertain_rank
        <= certain_rank
        <= priority.MAX_UNIQUE_RANK
        < priority.compute_priority_rank(text, [], first_uncertainty, {}, is_near_duplicate=True)
    )


def test_at_equal_uncertainty_the_shorter_sentence_ranks_first():
    assert priority.compute_priority_rank(
        UNRELATED_TEXT, [], 0.5, {}
    ) < priority.compute_priority_rank(UNRELATED_TEXT * 3, [], 0.5, {})


def test_a_rare_label_goes_before_a_common_one():
    approved_counts = {"PER": 900, "LOC": 90}
    ranks = [
        priority.compute_priority_rank(
            UNRELATED_TEXT, build_suggestions(label), 0.3, approved_counts
        )
        for label in ("ORG", "LOC", "PER")
    ]
    assert ranks[0] < ranks[1] < ranks[2]


def test_before_training_uncertainty_is_derived_from_confidences():
    uncertain_rank, confident_rank = (
        priority.compute_priority_rank(
            UNRELATED_TEXT, build_suggestions("PER", confidence), None, {}
        )
        for confidence in (0.5, 0.95)
    )
    assert uncertain_rank < confident_rank


def test_only_near_duplicates_share_a_signature():
    report_signatures = set(minhash.compute_minhash_signatures(REPORT_TEXT))
    assert report_signatures & set(minhash.compute_minhash_signatures(NEAR_DUPLICATE_TEXT + " too"))
    texts = [
        REPORT_TEXT,
        UNRELATED_TEXT,
        "!",
        "?",
        "비가 왔다.",
        "눈이 왔다.",
        *map(generate_random_text, range(500)),
    ]
    signatures = [
        signature for text in texts for signature in minhash.compute_minhash_signatures(text)
    ]
    assert len(set(signatures)) == len(signatures)


@pytest.mark.parametrize(("order", "indexes"), [("document", [0, 1, 2]), ("useful", [1, 2, 0])])
def test_workers_get_sentences_in_the_projects_order(project_fixture, order, indexes, monkeypatch):
    monkeypatch.setattr(queue, "REFILL_BATCH_SIZE", 2)
    set_queue_order(project_fixture.project, order)
    sentences = add_pretagged_sentences(project_fixture.project, [0.1, 0.9, 0.5])
    assert complete_all_assignments(project_fixture.worker) == [
        sentences[index] for index in indexes
    ]


def test_a_near_duplicate_goes_last_but_is_not_dropped(project_fixture):
    set_queue_order(project_fixture.project, "useful")
    report, other = add_pretagged_sentences(
        project_fixture.project, [0.9, 0.1], [REPORT_TEXT, UNRELATED_TEXT]
    )
    [duplicate] = add_pretagged_sentences(project_fixture.project, [0.99], [NEAR_DUPLICATE_TEXT])
    assert complete_all_assignments(project_fixture.worker) == [report, other, duplicate]


@transactional
def test_a_near_duplicate_of_an_approved_sentence_goes_last(project_fixture):
    set_queue_order(project_fixture.project, "document")
    duplicate, other = add_pretagged_sentences(
        project_fixture.project, [0.9, 0.1], [NEAR_DUPLICATE_TEXT, UNRELATED_TEXT]
    )
    add_sentence(project_fixture.project, REPORT_TEXT, state=State.APPROVED, spans=[])
    set_queue_order(project_fixture.project, "useful")
    assert complete_all_assignments(project_fixture.worker) == [other, duplicate]


@transactional
@pytest.mark.parametrize(
    ("old_order", "new_order", "indexes"),
    [("document", "useful", [0, 1, 3, 4, 2]), ("useful", "document", [3, 4, 0, 1, 2])],
)
def test_a_change_of_order_applies_to_all_unqueued_sentences(
    project_fixture, old_order, new_order, indexes, monkeypatch
):
    monkeypatch.setattr(queue, "REFILL_BATCH_SIZE", 2)
    set_queue_order(project_fixture.project, old_order)
    sentences = add_pretagged_sentences(project_fixture.project, [0.1, 0.2, 0.3, 0.9, 0.6])
    assignments.lock_and_lease_assignments(project_fixture.worker, 1)
    set_queue_order(project_fixture.project, new_order)
    assert complete_all_assignments(project_fixture.worker) == [
        sentences[index] for index in indexes
    ]


def test_the_set_aside_sample_is_spread_evenly_through_the_queue(project_fixture):
    set_queue_order(project_fixture.project, "useful")
    random = Random(0)
    add_pretagged_sentences(
        project_fixture.project,
        [random.uniform(0.2, 1) if index % 5 == 0 else None for index in range(750)],
    )
    ready = project_fixture.project.sentences.filter(state=State.READY).order_by("rank", "pk")
    sampled = [bool(sentence.sampled_one_in) for sentence in ready]
    assert sum(sampled) > 40
    assert 0.35 < sum(sampled[: len(sampled) // 2]) / sum(sampled) < 0.65


def test_a_requeued_sentence_ranks_first(project_fixture):
    set_queue_order(project_fixture.project, "useful")
    uncertain, set_aside = add_pretagged_sentences(
        project_fixture.project, [0.9, None], [REPORT_TEXT, UNRELATED_TEXT]
    )
    requeue.requeue_sentence(project_fixture.manager, set_aside.pk)
    assert complete_all_assignments(project_fixture.worker) == [set_aside, uncertain]


@transactional
def test_an_entity_detected_only_in_screening_ranks_first(project_fixture):
    set_queue_order(project_fixture.project, "document")
    [uncertain] = add_pretagged_sentences(project_fixture.project, [0.9])
    missed = add_sentence(
        project_fixture.project, generate_random_text(1), screened=Screened.ENTITY, uncertainty=0.01
    )
    set_queue_order(project_fixture.project, "useful")
    assert complete_all_assignments(project_fixture.worker) == [missed, uncertain]


def test_a_new_model_tags_the_front_of_the_queue_first(project_fixture, monkeypatch):
    monkeypatch.setattr(suggestions, "QUEUE_HEAD_SIZE", 2)
    set_queue_order(project_fixture.project, "useful")
    _, first, second = add_pretagged_sentences(project_fixture.project, [0.1, 0.9, 0.5])
    project_fixture.project.generation += 1
    assert suggestions.list_queue_head_ids(project_fixture.project) == [first.pk, second.pk]


def test_a_refill_reads_one_index_and_sorts_nothing(project_fixture):
    if connection.vendor == "postgresql":
        execute_sql("SET LOCAL enable_sort = off")  # otherwise the planner sorts a table this small
    explain = connection.ops.explain_query_prefix()
    plan = str(
        execute_sql(f"{explain} {leases._QUEUE_SENTENCES}", project_fixture.project.pk, 32, 1)
    )
    assert "sentence_next_to_queue" in plan
    assert "B-TREE" not in plan
    assert "Sort" not in plan


def test_signatures_are_deleted_with_their_project(project_fixture):
    set_queue_order(project_fixture.project, "useful")
    add_pretagged_sentences(project_fixture.project, [0.5])
    assert Signature.objects.exists()
    projects.delete_project(project_fixture.project, confirmation="news")
    assert not Signature.objects.exists()


@pytest.mark.parametrize(
    ("first_order", "second_order"), [("useful", "document"), ("document", "useful")]
)
def test_the_order_is_set_by_command_page_and_api(project_fixture, first_order, second_order):
    call_command(
        "create", "ko", "--language", "ko", "--queue-order", first_order, stdout=StringIO()
    )
    assert Project.objects.get(name="ko").queue_order == first_order
    api, url = make_client(project_fixture.admin), "/api/projects/news/settings/"
    submit_form(project_fixture.admin, "/p/news/settings/", queue_order=first_order)
    submit_form(project_fixture.admin, "/p/news/settings/", batch_size=100)
    assert api.get(url).json()["queue_order"] == first_order
    assert api.patch(url, {"queue_order": second_order}).json()["queue_order"] == second_order
    assert api.patch(url, {"queue_order": "random"}).status_code == 400


def test_an_unknown_order_is_rejected_with_the_choices(project_fixture):
    with pytest.raises(InputError, match="Choose from document, useful"):
        projects.update_project(project_fixture.project, queue_order="random")
