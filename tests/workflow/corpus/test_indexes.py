"""Optimizations for large projects: trigger counters, the text index and the ranker."""

from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.core.spans import Span
from annotation.core.text import signature_index
from annotation.models import Sentence, State, StateCount, TextIndex, indexes
from annotation.workflow.administration import projects
from annotation.workflow.corpus import search, text_index
from annotation.workflow.corpus.queries import count_sentences_by_state
from annotation.workflow.pretagging import suggestions
from annotation.workflow.reports import status
from tests.support.factories import SCHEME, add_sentence
from tests.support.jobs import run_load


def get_nonzero_counts(project):
    return +Counter(count_sentences_by_state([project])[project.pk])


def test_counts_follow_inserts_updates_and_deletes_of_any_size(project_fixture):
    project, random = project_fixture.project, Random(0)
    run_load(project, "\n".join(f"Sentence {number}." for number in range(60)))
    for _ in range(20):
        sentences = project.sentences.filter(text__endswith=f"{random.randrange(10)}.")
        sentences.update(state=random.choice(State.values))
        add_sentence(project, "One more", state=random.choice(State.values))
        project.sentences.order_by("pk").first().delete()
        assert get_nonzero_counts(project) == Counter(
            project.sentences.values_list("state", flat=True)
        )
    projects.delete_project(project, confirmation=project.name)
    assert not StateCount.objects.exists()


@pytest.mark.postgresql
def test_per_connection_counts_are_merged_into_one_row(project_fixture):
    add_sentence(project_fixture.project, "Mira left", state=State.NEW)
    StateCount.objects.bulk_create(
        StateCount(project=project_fixture.project, state=State.NEW, slot=-slot, count=2)
        for slot in range(1, 301)
    )
    indexes.merge_state_counts()
    assert (StateCount.objects.count(), get_nonzero_counts(project_fixture.project)) == (
        1,
        {"new": 601},
    )


@settings(max_examples=25)
@given(st.text(min_size=1), st.data())
def test_the_signature_index_has_no_false_negatives(text, data):
    start = data.draw(st.integers(0, len(text) - 1))
    substring = text[start : data.draw(st.integers(start + 1, len(text)))]
    bits = signature_index.build_segment(
        [(0, "something else"), (3 * signature_index.TEXTS_PER_BLOCK, text)]
    )
    slices = [
        bits[offset : offset + signature_index.SLICE_BYTES]
        for offset in signature_index.compute_slice_offsets(substring.lower())
    ]
    assert (
        set(signature_index.find_candidate_blocks(slices)) - {0} == {3}
        or substring.lower().upper() != substring.upper()
    )


def test_an_indexed_search_matches_a_full_scan(project_fixture, monkeypatch):
    other_project = projects.create_project(name="other", language="en", scheme=SCHEME)
    words, random = ["Éire", "서울", "李", "oslo", "100%", "a_b"], Random(0)
    first_id = 2 * signature_index.TEXTS_PER_SEGMENT
    Sentence.objects.bulk_create(
        Sentence(
            pk=first_id + 200 * number,
            project=other_project if number % 5 == 0 else project_fixture.project,
            text=" ".join(random.sample(words, 2)),
            text_hash=0,
            gold=number % 3 == 0,
            state=random.choice([State.NEW, State.READY]),
        )
        for number in range(400)
    )

    def search_ids(**filters):
        page = search.search_sentences(project_fixture.project, **filters)
        remaining_ids = (
            search_ids(**filters | {"after": page.next_after}) if page.next_after else []
        )
        return [sentence.pk for sentence in page.sentences] + remaining_ids

    searches = [{"text": text} for text in (*words, "éIRE", "울 李", "o", "nowhere")]
    searches += [{"text": "李", "state": "ready"}, {"text": "李", "gold": True}]
    scan_results = [search_ids(**filters) for filters in searches]
    # Includes the open segment.
    assert text_index.update_text_index(timeout_seconds=60) and TextIndex.objects.count() == 4
    monkeypatch.setattr(search, "MAX_FULL_SCAN_COUNT", 0)
    assert [search_ids(**filters) for filters in searches] == scan_results
    assert len(scan_results[0]) > search.PAGE_SIZE


def tag_in_order(project, limit=None):
    """Simulate a tagger that finds every capitalized word. Return the texts in order."""
    tagged_texts = []
    for ids in suggestions.iter_pending_id_chunks(project):
        chunk = project.sentences.in_bulk(ids)
        results = [
            suggestions.PretagResult(
                sentence, [Span(0, 1, "PER")][: not sentence.text.islower()], None, True, False
            )
            for sentence in chunk.values()
        ]
        suggestions.store_pretag_results(project, results, is_complete=True)
        tagged_texts += [chunk[pk].text for pk in ids]
        if limit and len(tagged_texts) >= limit:
            break
    return tagged_texts


def generate_texts(size, entity_fraction):
    random = Random(0)
    for number in range(size):
        words = ["".join(random.choices("abcdefgh", k=4)) for _ in range(8)]
        words[3] = words[3].title() if random.random() < entity_fraction else words[3]
        yield f"{' '.join(words)} {number}"


def test_with_rare_entities_high_scoring_sentences_come_first_and_none_is_dropped(project_fixture):
    run_load(project_fixture.project, "\n".join(texts := list(generate_texts(2000, 0.06))))
    order = tag_in_order(project_fixture.project, limit=400)
    entity_texts = {text for text in texts if not text.islower()}
    assert len(entity_texts.intersection(order)) > 0.9 * len(entity_texts)
    yield_estimate = status.build_project_status(project_fixture.project)["plan"]["yield_share"]
    assert 0.04 < yield_estimate["value"] < 0.08 and "passed over" in yield_estimate["basis"]
    assert sorted(order + tag_in_order(project_fixture.project)) == sorted(texts)


def test_with_common_entities_the_load_order_is_kept(project_fixture):
    run_load(project_fixture.project, "\n".join(texts := list(generate_texts(400, 0.8))))
    assert tag_in_order(project_fixture.project) == texts
