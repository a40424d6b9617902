from random import Random

import pytest
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st

from annotation.core.errors import InputError
from annotation.core.evaluation import gold
from annotation.core.relations import Relation, to_offset_relations
from annotation.core.spans import Span
from annotation.models import State
from annotation.workflow.consensus.job import update_consensus
from annotation.workflow.corpus import batch_statistics, search
from annotation.workflow.first_pass import answers, assignments, suspension
from annotation.workflow.pretagging.relations import build_relation_overview, create_relation_job
from annotation.workflow.reports import agreement, payroll
from annotation.workflow.second_pass import batches, history, sentence_details
from annotation.workflow.second_pass.actions import correct_sentence, send_back_sentences
from tasks.pretagging.relations import run_relation_job
from tests.support.factories import add_sentence, make_client
from tests.support.jobs import make_tagged_record, parse_jsonl, run_export, run_load, to_jsonl
from tests.support.relations import (
    BASED_IN_RELATION,
    RELATION_TYPES,
    SPANS,
    TEXT,
    WORKS_FOR_RELATION,
    submit_next_answer,
)

pytestmark = pytest.mark.django_db(transaction=True)
ENTITIES = ("Mira", "PER"), ("Kia Motors", "ORG"), ("Seoul", "LOC")
WORKS_FOR_RECORD = {"head": 0, "tail": 1, "label": "works_for"}


def fetch_sentence_detail(sentence):
    sentence.refresh_from_db()
    return sentence_details.build_sentence_details(sentence.project, [sentence])[0]


def approve_next_batch(project_fixture):
    batch = batches.create_batch(project_fixture.manager)
    batches.approve_batch(
        project_fixture.manager,
        batch,
        {
            sentence.id: sentence.version
            for sentence in batches.build_batch_contents(batch).sentences
        },
    )
    return batch


def export_corpus_records(project, stage="approved"):
    return parse_jsonl(
        run_export(project, format="jsonl", split="none", stage=stage)[1]["corpus.jsonl"]
    )


def add_sentence_requiring_answers(project, answer_count):
    project.required_answer_count = answer_count
    project.save()
    return add_sentence(project, TEXT, SPANS)


def run_relation_release(project):
    run_relation_job((job := create_relation_job(project, release=True)).pk)
    job.refresh_from_db()
    return job.message


def test_a_suggested_relation_is_approved_only_through_both_passes(project_fixture, project):
    run_load(project, to_jsonl(make_tagged_record(TEXT, *ENTITIES, relations=[WORKS_FOR_RECORD])))
    assert project.sentences.get().relations is None
    assert export_corpus_records(project, "suggested")[0]["relations"][0]["label"] == "works_for"
    assert submit_next_answer(
        project_fixture.worker, [WORKS_FOR_RELATION, BASED_IN_RELATION]
    ).relations == [WORKS_FOR_RELATION]
    assert len(export_corpus_records(project, "consensus")[0]["answers"][0]["relations"]) == 2
    approve_next_batch(project_fixture)
    assert [relation["label"] for relation in export_corpus_records(project)[0]["relations"]] == [
        "works_for",
        "based_in",
    ]
    assert build_relation_overview(project).approved_counts["based_in"] == 1
    steps = history.build_sentence_history(project.sentences.get())
    assert [len(step.relations or ()) for step in steps] == [0, 1, 2, 2]


def test_relation_endpoints_index_the_spans_as_submitted(project_fixture, project):
    sentence = add_sentence_requiring_answers(project, 1)
    submit_next_answer(
        project_fixture.worker, [Relation(1, 0, "works_for")], [Span(11, 22, "ORG"), SPANS[0]]
    )
    assert fetch_sentence_detail(sentence).relations == [WORKS_FOR_RELATION]


@pytest.mark.parametrize(
    ("relation", "cause"),
    [
        ({"head": 0, "tail": 3, "label": "knows"}, "points at span 3"),
        ({"head": -1, "tail": 0, "label": "knows"}, "points at span -1"),
        ({"head": 0, "tail": 0, "label": "knows"}, "to itself"),
        ({"head": 0, "tail": 1, "label": "likes"}, "is not in the scheme"),
        ({"head": 0, "tail": 1, "label": None}, "neither a label nor a DIFF"),
    ],
)
def test_an_invalid_relation_is_rejected_with_its_cause(project_fixture, project, relation, cause):
    sentence = add_sentence_requiring_answers(project, 1)
    [assignment] = assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments
    body = {"spans": make_tagged_record(TEXT, *ENTITIES)["spans"], "relations": [relation]}
    response = make_client(project_fixture.worker).post(
        reverse("api:answer", args=["news", assignment.token]), body
    )
    assert response.status_code == 400 and cause in response.content.decode()
    assert not sentence.answers.exists()


def test_votes_follow_resized_spans_and_need_both_endpoints(project_fixture, project):
    sentence = add_sentence_requiring_answers(project, 3)
    submit_next_answer(project_fixture.worker, [WORKS_FOR_RELATION, BASED_IN_RELATION])
    submit_next_answer(
        project_fixture.other_worker, [WORKS_FOR_RELATION], [SPANS[0], Span(12, 15, "ORG")]
    )
    submit_next_answer(project_fixture.admin, [Relation(0, 1, "founded"), BASED_IN_RELATION])
    update_consensus(project)
    detail = fetch_sentence_detail(sentence)
    assert (detail.spans, detail.relations) == (SPANS, [WORKS_FOR_RELATION, BASED_IN_RELATION])
    assert "Workers differ on a relation" in detail.risk_reasons and detail.risk > 0.5
    assert {
        proposal.relation.label: len(proposal.workers) for proposal in detail.relation_proposals
    } == {"works_for": 2, "based_in": 2, "founded": 1}


def test_agreement_compares_relations(project_fixture, project):
    add_sentence_requiring_answers(project, 2)
    submit_next_answer(project_fixture.worker, [WORKS_FOR_RELATION, BASED_IN_RELATION])
    submit_next_answer(project_fixture.other_worker, [Relation(0, 1, "founded"), BASED_IN_RELATION])
    relation_agreement = agreement.compute_agreement_report(project).relations
    assert (relation_agreement.overall.f1, relation_agreement.types["based_in"].f1) == (0.5, 1)
    assert (
        "Pairwise relation F1"
        in make_client(project_fixture.manager).get("/p/news/agreement/").text
    )


def test_a_diff_on_a_relation_is_never_outvoted_and_can_be_found(project_fixture, project):
    sentence = add_sentence_requiring_answers(project, 3)
    submit_next_answer(project_fixture.worker, [Relation(0, 1, None, "type unclear")])
    for worker in (project_fixture.other_worker, project_fixture.admin):
        submit_next_answer(worker, [BASED_IN_RELATION])
    update_consensus(project)
    assert (
        fetch_sentence_detail(sentence).risk == 1
        and build_relation_overview(project).open_diff_count == 1
    )
    assert search.search_sentences(project, relation="*", diff="open").sentences == [sentence]
    assert search.search_sentences(project, relation="knows").sentences == []
    correct_sentence(
        project_fixture.manager, sentence.pk, sentence.version, SPANS, [WORKS_FOR_RELATION]
    )
    assert build_relation_overview(project).open_diff_count == 0
    assert search.search_sentences(project, relation="works_for").sentences == [sentence]


def test_relations_follow_a_correction_that_names_only_spans(project_fixture, project):
    sentence = add_sentence_requiring_answers(project, 1)
    submit_next_answer(project_fixture.worker, [WORKS_FOR_RELATION, BASED_IN_RELATION])
    resized = [SPANS[0], Span(12, 15, "ORG")]
    correct_sentence(
        project_fixture.manager, sentence.pk, fetch_sentence_detail(sentence).version, resized
    )
    assert fetch_sentence_detail(sentence).relations == [WORKS_FOR_RELATION]
    correct_sentence(project_fixture.manager, sentence.pk, sentence.version, SPANS)
    assert fetch_sentence_detail(sentence).relations == [WORKS_FOR_RELATION, BASED_IN_RELATION]


def test_a_wrong_relation_in_the_sample_counts_as_an_error(project_fixture, project):
    sentence = add_sentence_requiring_answers(project, 1)
    submit_next_answer(project_fixture.worker, [WORKS_FOR_RELATION])
    update_consensus(project)
    project.sentences.update(risk=0)
    batch = batches.create_batch(project_fixture.manager)
    correct_sentence(
        project_fixture.manager,
        sentence.pk,
        fetch_sentence_detail(sentence).version,
        SPANS,
        [BASED_IN_RELATION],
    )
    assert batch_statistics.compute_batch_statistics(batch).error_count == 1


@pytest.fixture
def relation_pass_sentence(project_fixture, project):
    """Return a sentence with approved entities that is in the separate relation pass."""
    project.separate_relation_pass = True
    sentence = add_sentence_requiring_answers(project, 1)
    sentence.first_assignment = submit_next_answer(project_fixture.worker, None)
    sentence.first_batch = approve_next_batch(project_fixture)
    assert run_relation_release(project) == "Sent 1 sentence to the relation pass."
    return sentence


def test_the_relation_pass_adds_relations_and_never_unapproves_entities(
    project_fixture, project, relation_pass_sentence
):
    assert relation_pass_sentence.first_assignment.relations is None
    assert (
        "relations" not in export_corpus_records(project)[0]
        and len(export_corpus_records(project)[0]["spans"]) == 3
    )
    assignment = submit_next_answer(project_fixture.worker, [WORKS_FOR_RELATION], SPANS[:2])
    assert assignment.has_fixed_spans and assignment.relations == []
    update_consensus(project)
    assert project.mentions.filter(approved=True).count() == 3
    assert "relations" not in export_corpus_records(project)[0]
    assert export_corpus_records(project, "consensus")[0]["relations"] == [WORKS_FOR_RECORD]
    assert [
        recent.has_fixed_spans
        for recent in assignments.list_recent_assignments(project_fixture.worker)
    ] == [True]
    approve_next_batch(project_fixture)
    [record] = export_corpus_records(project)
    assert (len(record["spans"]), record["relations"]) == (3, [WORKS_FOR_RECORD])
    assert (
        batch_statistics.compute_batch_statistics(relation_pass_sentence.first_batch).error_count
        == 0
    )
    assert b",worker,,,2,2," in payroll.build_payroll_csv(project)
    for page in (
        "relations/",
        "workers/",
        f"workers/{project_fixture.worker.pk}/",
        "agreement/",
        "models/",
    ):
        assert make_client(project_fixture.manager).get(f"/p/news/{page}").status_code == 200


def test_entities_cannot_change_in_the_relation_pass(
    project_fixture, project, relation_pass_sentence
):
    assert not answers.submit_answer(
        project_fixture.worker, relation_pass_sentence.first_assignment.token, []
    ).is_accepted
    with pytest.raises(InputError, match="asks for relations"):
        submit_next_answer(project_fixture.other_worker, None)
    assert fetch_sentence_detail(relation_pass_sentence).spans == SPANS


def test_sending_back_or_pausing_in_the_relation_pass_voids_only_relations(
    project_fixture, project, relation_pass_sentence
):
    submit_next_answer(project_fixture.worker, [BASED_IN_RELATION])
    send_back_sentences(
        project_fixture.manager,
        {relation_pass_sentence.pk: fetch_sentence_detail(relation_pass_sentence).version},
        "Look again",
    )
    assert submit_next_answer(project_fixture.worker, [WORKS_FOR_RELATION]).relations == [
        BASED_IN_RELATION
    ]
    suspension.pause_worker(project_fixture.worker)
    assert submit_next_answer(project_fixture.other_worker, []).spans == SPANS
    assert [
        stored_answer.relations
        for stored_answer in relation_pass_sentence.answers.filter(current=True).order_by("pk")
    ] == [None, []]


@pytest.mark.parametrize("in_relation_pass", [False, True])
def test_accepting_every_suggested_relation_fails_gold(project_fixture, project, in_relation_pass):
    offset_relations = to_offset_relations([WORKS_FOR_RELATION, BASED_IN_RELATION], SPANS)
    extra_fields = {"spans": SPANS, "in_relation_pass": True} if in_relation_pass else {}
    for number in range(12):
        add_sentence(
            project, f"{TEXT} {number}", SPANS, suggested_relations=offset_relations, **extra_fields
        )
        gold_fields = {
            "state": State.APPROVED,
            "spans": SPANS,
            "relations": offset_relations,
            "gold": True,
        }
        add_sentence(project, f"{TEXT} gold {number}", **gold_fields)
    while not project_fixture.worker.gold_answers.exists():
        [assignment] = assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments
        assert assignment.has_fixed_spans == in_relation_pass
        answers.submit_answer(
            project_fixture.worker,
            assignment.token,
            assignment.spans,
            relations=assignment.relations,
        )
    assert project_fixture.worker.gold_answers.get().passed is False
    answers.submit_answer(
        project_fixture.worker,
        assignment.token,
        SPANS,
        relations=[WORKS_FOR_RELATION, BASED_IN_RELATION],
    )
    assert project_fixture.worker.gold_answers.get().passed is True


@given(
    st.integers(), st.lists(st.sampled_from([WORKS_FOR_RELATION, BASED_IN_RELATION]), unique=True)
)
def test_perturbed_relations_never_equal_the_expected_ones(seed, relations):
    expected = gold.SentenceAnnotations(SPANS, to_offset_relations(relations, SPANS))
    perturbed = gold.perturb_relations(expected, SPANS, RELATION_TYPES, Random(seed))
    assert (
        gold.grade_gold_answer(gold.SentenceAnnotations(SPANS, perturbed), expected, expected)
        is True
    )
