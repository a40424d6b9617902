"""Candidate pairs and input rows of the relation classifier, and training a tiny BERT."""

import math
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.core.relations import Relation, to_offset_relations
from annotation.core.scheme import RelationType, Scheme
from annotation.core.spans import Span
from annotation.workflow.pretagging import suggestions
from annotation.workflow.training import scheduling
from models_ml.relations import paired_labels, pairs
from models_ml.relations.encoding import ArchitectureConfig, encode_pair
from models_ml.relations.pairs import NO_RELATION, EntityPair
from tasks.pretagging.job import run_pretag_job
from tasks.pretagging.relations import run_relation_job
from tasks.training.job import run_training_job
from tests.support.factories import SCHEME, make_client
from tests.support.jobs import make_tagged_record, parse_jsonl, run_export, run_load, to_jsonl
from tests.support.relations import RELATION_TYPES, SPANS, TEXT, WORKS_FOR_RELATION

PEOPLE = ["mira", "jona", "lea", "tom", "ida", "noa"]
WORDS = [*PEOPLE, "hired", "by", "met", "and", "so", "per", *"[]{}"]
TYPED_SCHEME = Scheme(SCHEME.labels, relations=RELATION_TYPES)
UNCONSTRAINED_SCHEME = Scheme(SCHEME.labels, relations=(RelationType("any"),))


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    from tests.support.tiny_models import save_model

    return str(save_model(tmp_path_factory.mktemp("encoder"), dict.fromkeys(WORDS, "O")))


@pytest.fixture(scope="module")
def text_tokenizer(encoder):
    from models_ml.inference.pretrained import load_encoder
    from models_ml.inference.resolver import resolve_model

    return load_encoder(resolve_model(encoder, as_encoder=True)).window_tokenizer


def test_unlinked_pairs_are_negative_examples_and_a_diff_is_skipped():
    def list_class_labels(*relations):
        return [
            class_label
            for _, class_label in pairs.build_relation_examples(
                TEXT, SPANS, to_offset_relations(relations, SPANS), TYPED_SCHEME
            )
        ]

    assert list_class_labels(WORKS_FOR_RELATION) == ["→works_for", NO_RELATION]
    assert list_class_labels(Relation(1, 0, "knows"), Relation(1, 2, None, "only implied")) == [
        "←knows"
    ]


def test_cooccurring_labels_form_one_class_even_where_one_is_missing():
    def build_pair(number):
        return EntityPair(f"a b {number}", Span(0, 1, "PER"), Span(2, 3, "PER"))

    examples = [(build_pair(index), "→younger") for index in range(6)] + [
        (build_pair(index), "←older") for index in range(4)
    ]
    # co-occurs on three of those pairs by coincidence
    examples += [(build_pair(index), "→killed") for index in range(3, 30)]
    classes = {
        tuple(paired_labels.split_class_name(class_label))
        for _, class_label in paired_labels.merge_paired_labels(examples)
    }
    assert classes == {("←older", "→younger"), ("→killed",)}


@given(st.permutations([Span(offset, offset + 1, "PER") for offset in range(30)]))
def test_thirty_entities_give_few_pairs_in_whatever_order_they_come(spans):
    candidates = pairs.list_candidate_pairs("x" * 30, spans, UNCONSTRAINED_SCHEME)
    assert candidates == pairs.list_candidate_pairs(
        "x" * 30, sorted(spans, key=str), UNCONSTRAINED_SCHEME
    )
    assert len(candidates) == 120 and max(len(pair.intervening_spans) for pair in candidates) == 4


@given(st.lists(st.integers(0, 900), min_size=3, max_size=3), st.sampled_from([1, 12, 128]))
def test_both_entities_survive_truncation_at_any_text_length(
    text_tokenizer, filler_counts, context
):
    before, between, after = ("so " * count for count in filler_counts)
    text = f"{before}mira {between}jona {after}"
    spans = [Span(text.index(name), text.index(name) + 4, "PER") for name in ("mira", "jona")]
    row = encode_pair(
        EntityPair(text, *spans), text_tokenizer, ArchitectureConfig(context_length=context)
    )
    subwords = [text_tokenizer.backend.id_to_token(token_id) for token_id in row.ids]
    assert subwords[slice(*row.first_range)] + subwords[slice(*row.second_range)] == [
        "[",
        "mira",
        "]",
        "{",
        "jona",
        "}",
    ]
    assert len(subwords) <= 128


@pytest.mark.parametrize("component", scheduling.RELATION_CLASSIFIER_COMPONENTS)
def test_each_architecture_component_can_be_disabled(encoder, component):
    from models_ml.relations.network import RelationNetwork

    pair = EntityPair("mira met jona", Span(0, 4, "PER"), Span(9, 13, "PER"))
    full_probabilities, ablated_probabilities = (
        RelationNetwork.from_encoder(encoder, ["a", "b"], config).predict_probabilities([pair])
        for config in (ArchitectureConfig(), ArchitectureConfig(**{component: False}))
    )
    assert (
        math.isclose(ablated_probabilities.sum(), 1, rel_tol=1e-3)
        and (full_probabilities != ablated_probabilities).any()
    )


def iter_relation_records(count, seed):
    """Yield records where the verb gives the direction and the third person is unrelated."""
    random = Random(seed)
    for number in range(count):
        names = random.sample(PEOPLE, 3)
        verb, head, tail = random.choice([("hired", 0, 1), ("hired by", 1, 0)])
        text = f"{names[0]} {verb} {names[1]} and so {names[2]} met {seed}-{number}"
        relation = {"head": head, "tail": tail, "label": "knows"}
        yield make_tagged_record(text, *((name, "PER") for name in names), relations=[relation])


@pytest.mark.once
@pytest.mark.django_db(transaction=True)
def test_a_trained_classifier_suggests_relations_and_changes_no_span(
    project_fixture, project, encoder, settings, tmp_path
):
    settings.TRAINED_MODELS = tmp_path
    run_load(project, to_jsonl(*iter_relation_records(80, seed=1)), load_as="approved")
    run_training_job((job := scheduling.create_relation_training_job(project, encoder=encoder)).pk)
    job.refresh_from_db()
    assert "100.0 with it" in job.message and "now in use" in job.message
    page = make_client(project_fixture.manager).get("/p/news/models/").text
    assert "Macro F1" in page and "←knows" in page

    unseen = list(iter_relation_records(10, seed=2))
    entity_records = [{"text": record["text"], "spans": record["spans"][::-1]} for record in unseen]
    run_load(project, to_jsonl(*entity_records[:5]), load_as="approved", then_pretag=True)
    run_relation_job(project.jobs.get(kind="relate").pk)
    run_load(project, to_jsonl(*entity_records[5:]))
    run_pretag_job(suggestions.create_pretag_job(project).pk)
    files = run_export(project, format="jsonl", stage="suggested", split="none")[1]
    for expected, actual in zip(unseen, parse_jsonl(files["corpus.jsonl"]), strict=True):
        [relation] = actual["relations"]
        assert relation.pop("source") == "relations:1" and 0.5 < relation.pop("confidence") <= 1
        assert [relation] == expected["relations"]
        assert [Span(**fields).key for fields in actual["spans"]] == [
            Span(**fields).key for fields in expected["spans"]
        ]
    assert project.sentences.filter(relations__isnull=False).count() == 80
