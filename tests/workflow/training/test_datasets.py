"""Training and holdout sets, and their interaction with the exported test split."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.core.errors import ConflictError
from annotation.core.splits import Splitter
from annotation.models import State
from annotation.workflow.training import datasets
from tests.support.factories import add_sentence
from tests.support.jobs import make_tagged_record, parse_jsonl, run_export, run_load, to_jsonl
from tests.support.training.corpus import generate_training_records

pytestmark = pytest.mark.django_db(transaction=True)


def load_approved(project, records):
    assert run_load(project, to_jsonl(*records), load_as="approved").status == "done"


def sample_split_texts(project, max_count=10_000):
    return [
        {sentence.text for sentence in subset}
        for subset in datasets.sample_dataset(project, max_count)
    ]


def export_split_texts(project, split="8:1:1"):
    files = run_export(project, format="jsonl", split=split)[1]
    return {
        name.partition(".")[0]: {record["text"] for record in parse_jsonl(files[name])}
        for name in ("train.jsonl", "valid.jsonl", "test.jsonl")
        if name in files
    }


def test_only_approved_sentences_without_a_diff_are_used(project_fixture):
    diff_record = make_tagged_record("Mira left Oslo", ("Mira", "PER"))
    diff_record["spans"][0]["diff"] = "nickname"
    valid_records = generate_training_records(20)
    load_approved(project_fixture.project, [*valid_records, diff_record])
    for state in (State.READY, State.ANSWERED, State.EXCLUDED):
        add_sentence(project_fixture.project, f"Mira is {state}", state=state, spans=[])
    assert set.union(*sample_split_texts(project_fixture.project)) == {
        record["text"] for record in valid_records
    }


@pytest.mark.parametrize("per_document", [None, 4, 150, 1000])
def test_the_holdout_fraction_is_bounded_and_split_assignments_are_permanent(
    project_fixture, per_document
):
    load_approved(project_fixture.project, generate_training_records(60, per_document=per_document))
    train_texts, holdout_texts = sample_split_texts(project_fixture.project)
    load_approved(
        project_fixture.project, generate_training_records(500, seed=1, per_document=per_document)
    )
    later_train_texts, later_holdout_texts = sample_split_texts(project_fixture.project)
    assert train_texts < later_train_texts and holdout_texts < later_holdout_texts
    assert 0.09 < len(holdout_texts) / 60 < 0.27 and 0.09 < len(later_holdout_texts) / 560 < 0.26


def test_equal_texts_are_in_the_same_split(project_fixture):
    records = generate_training_records(40)
    load_approved(
        project_fixture.project,
        [{**record, "id": index} for index, record in enumerate(records * 3)],
    )
    train_texts, holdout_texts = sample_split_texts(project_fixture.project)
    assert holdout_texts and not train_texts & holdout_texts


@pytest.mark.parametrize("per_document", [None, 3])
def test_no_training_text_is_in_the_test_split_whichever_came_first(project_fixture, per_document):
    train_texts = set()
    for seed in range(2):
        load_approved(
            project_fixture.project, generate_training_records(300, seed, per_document=per_document)
        )
        if seed:
            export_split_texts(project_fixture.project)
        train_texts |= sample_split_texts(project_fixture.project)[0]
        splits = export_split_texts(project_fixture.project)
        assert not train_texts & splits["test"]
        assert 0.08 < len(splits["test"]) / (300 * (seed + 1)) < 0.12


def test_a_training_text_does_not_follow_a_new_document_into_the_test_split(project_fixture):
    load_approved(project_fixture.project, generate_training_records(30))
    text = min(sample_split_texts(project_fixture.project)[0])
    project_fixture.project.sentences.filter(text=text).update(state=State.EXCLUDED)
    load_approved(
        project_fixture.project,
        [
            make_tagged_record(text, id="copy", document="d"),
            make_tagged_record("Other", document="d"),
        ],
    )
    splits = export_split_texts(project_fixture.project, "0:0:1")
    assert "Other" in splits["test"] and text not in splits["test"]


def test_a_test_split_reduced_by_training_is_reported(project_fixture):
    load_approved(project_fixture.project, generate_training_records(200))
    sample_split_texts(project_fixture.project)
    assert "learned" not in run_export(project_fixture.project, split="9:1:0")[0].message
    load_approved(project_fixture.project, generate_training_records(200, seed=1))
    sample_split_texts(project_fixture.project)
    assert (
        "models have learned from" in run_export(project_fixture.project, split="1:1:2")[0].message
    )


def test_a_capped_sample_has_the_newest_and_some_older_sentences(project_fixture):
    records = generate_training_records(300)
    load_approved(project_fixture.project, records)
    texts = [record["text"] for record in records]
    sample = set.union(*sample_split_texts(project_fixture.project, max_count=100))
    assert len(sample) == 100 and set(texts[-50:]) < sample and sample & set(texts[:100])


def test_a_corpus_with_no_entity_is_rejected(project_fixture):
    load_approved(
        project_fixture.project, [make_tagged_record(f"Sentence {number}") for number in range(60)]
    )
    with pytest.raises(ConflictError, match=r"Cannot train: no approved sentence .* has an entity"):
        sample_split_texts(project_fixture.project)


@given(st.lists(st.booleans()), st.tuples(*[st.integers(0, 9)] * 3).filter(any))
def test_no_ratio_puts_training_data_in_the_test_split(training_flags, ratio):
    splitter = Splitter(dict(zip(("train", "valid", "test"), ratio, strict=True)), {})
    assert ("test", True) not in [
        (splitter.assign_split(is_training_data=is_training), is_training)
        for is_training in training_flags
    ]
