import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.core.errors import ConflictError, InputError
from annotation.core.spans import Span, validate_spans
from annotation.core.text.matching import StringMatcher, find_untagged_occurrences
from annotation.models import BulkEdit
from annotation.workflow.administration import labels
from annotation.workflow.first_pass import answers, assignments
from annotation.workflow.second_pass import bulk_edits, consistency
from annotation.workflow.second_pass.actions import (
    approve_sentences,
    correct_sentence,
    send_back_sentences,
)
from annotation.workflow.second_pass.consistency import UNTAGGED_GROUP
from tests.support.annotated_corpus import (
    add_approved_sentence,
    add_diff_sentence,
    fetch_entities,
    list_inconsistency_rows,
    run_consistency_check,
    to_references,
)
from tests.support.factories import add_sentence, make_client

API = "/api/projects/news/"


def group_occurrences(project_fixture, text, **options):
    concordance = consistency.build_concordance(project_fixture.project, text=text, **options)
    return {group.name: group.occurrences for group in concordance.groups}


def apply_test_bulk_edit(project_fixture, text, label, selected=None):
    if selected is None:
        selected = [
            occurrence
            for group in group_occurrences(project_fixture, text).values()
            for occurrence in group
        ]
    decision = "label" if label else "no_entity"
    result = bulk_edits.apply_bulk_edit(
        project_fixture.manager,
        text=text,
        decision=decision,
        label=label,
        cases=to_references(selected),
    )
    return BulkEdit.objects.filter(pk=result.bulk_edit_id).first()


def correct_as_other_manager(project_fixture, sentence, *spans):
    sentence.refresh_from_db()
    correct_sentence(project_fixture.other_manager, sentence.pk, sentence.version, list(spans))


def test_strings_are_ordered_by_occurrences_that_differ_from_the_majority_label(project_fixture):
    add_approved_sentence(
        project_fixture, "Mira met Kim in Oslo", ("Mira", "PER"), ("Kim", "PER"), ("Oslo", "LOC")
    )
    add_approved_sentence(project_fixture, "Oslo told Mira", ("Oslo", "ORG"), ("Mira", "PER"))
    add_approved_sentence(project_fixture, "Kim, Kim and Kim saw Oslo")
    add_sentence(project_fixture.project, "Mira is not judged yet")
    assert run_consistency_check(project_fixture.project) == [
        ("Oslo", {"LOC": 1, "ORG": 1}, 1),
        ("Kim", {"PER": 1}, 3),
    ]


@pytest.mark.parametrize(
    ("language", "string", "text", "longer_entity", "starts"),
    [
        ("en", "Oslo", "Oslofjord, Oslo Bank, Oslo's", "Oslo Bank", [22]),
        ("ko", "부산", "부산물이 나와서 부산에 갔고 부산 은행에 들렀다", "부산 은행", [9]),
        ("zh", "北京", "北京大学在北京", "北京大学", [5]),
        ("zh", "BC", "BBC和BC在上海", "上海", [4]),
    ],
)
def test_untagged_means_whole_tokens_outside_longer_spans(
    project_fixture, language, string, text, longer_entity, starts
):
    add_approved_sentence(project_fixture, string, (string, "LOC"))
    add_approved_sentence(project_fixture, text, (longer_entity, "ORG"), language=language)
    assert [
        occurrence.start
        for occurrence in group_occurrences(project_fixture, string)[UNTAGGED_GROUP]
    ] == starts
    assert run_consistency_check(project_fixture.project) == [(string, {"LOC": 1}, 1)]


def test_one_character_that_is_mostly_another_word_is_not_listed(project_fixture):
    add_approved_sentence(project_fixture, "A met a friend", ("A", "PER"))
    add_approved_sentence(project_fixture, "A cat. A dog.")
    assert run_consistency_check(project_fixture.project) == []


def test_a_bulk_edit_and_its_undo_update_spans_and_the_inconsistency_list(project_fixture):
    add_approved_sentence(project_fixture, "Oslo", ("Oslo", "LOC"))
    sentence = add_approved_sentence(project_fixture, "Oslo or Oslo", ("Oslo", "ORG"))
    before = run_consistency_check(project_fixture.project)
    bulk_edit = apply_test_bulk_edit(project_fixture, "Oslo", "LOC")
    assert (
        bulk_edit.occurrence_count,
        fetch_entities(sentence),
        list_inconsistency_rows(project_fixture.project),
    ) == (2, [("Oslo", "LOC")] * 2, [])
    bulk_edits.undo_bulk_edit(project_fixture.manager, bulk_edit)
    assert (fetch_entities(sentence), list_inconsistency_rows(project_fixture.project)) == (
        [("Oslo", "ORG")],
        before,
    )
    with pytest.raises(ConflictError, match="already undone"):
        bulk_edits.undo_bulk_edit(project_fixture.manager, bulk_edit)


def test_undoing_never_overwrites_a_later_change(project_fixture):
    retagged, widened, unaffected = (
        add_approved_sentence(project_fixture, "Oslo Bank hired Mira", ("Oslo", "LOC"))
        for _ in range(3)
    )
    bulk_edit = apply_test_bulk_edit(project_fixture, "Oslo", None)
    correct_as_other_manager(project_fixture, retagged, Span(0, 4, "PER"))
    correct_as_other_manager(project_fixture, widened, Span(0, 9, "ORG"))
    correct_as_other_manager(project_fixture, unaffected, Span(16, 20, "PER"))
    assert bulk_edits.undo_bulk_edit(project_fixture.manager, bulk_edit).skipped_ids == [
        retagged.pk,
        widened.pk,
    ]
    assert (fetch_entities(retagged), fetch_entities(widened)) == (
        [("Oslo", "PER")],
        [("Oslo Bank", "ORG")],
    )
    assert fetch_entities(unaffected) == [("Oslo", "LOC"), ("Mira", "PER")]


def test_undoing_skips_a_sentence_that_was_answered_again(project_fixture):
    sentence = add_diff_sentence(project_fixture, "Gulls won")
    bulk_edit = apply_test_bulk_edit(project_fixture, "Gulls", "ORG")
    sentence.refresh_from_db()
    send_back_sentences(project_fixture.manager, {sentence.pk: sentence.version}, "Again")
    answers.submit_answer(
        project_fixture.worker,
        assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments[0].token,
        [Span(0, 5, "ORG")],
    )
    sentence.refresh_from_db()
    approve_sentences(project_fixture.manager, {sentence.pk: sentence.version})
    assert bulk_edits.undo_bulk_edit(project_fixture.manager, bulk_edit).skipped_ids == [
        sentence.pk
    ]


def test_undoing_does_not_restore_a_deleted_label(project_fixture):
    sentence = add_approved_sentence(project_fixture, "Oslo", ("Oslo", "ORG"))
    bulk_edit = apply_test_bulk_edit(project_fixture, "Oslo", "LOC")
    labels.delete_label(project_fixture.project, "ORG")
    assert bulk_edits.undo_bulk_edit(project_fixture.manager, bulk_edit).skipped_ids == [
        sentence.pk
    ]


def test_an_occurrence_that_would_cross_a_span_rejects_the_whole_bulk_edit(project_fixture):
    valid = add_approved_sentence(project_fixture, "New York")
    conflicting = add_approved_sentence(project_fixture, "New York Times", ("York Times", "ORG"))
    references = [
        bulk_edits.OccurrenceReference(sentence.pk, 0, 0, 8) for sentence in (valid, conflicting)
    ]
    with pytest.raises(InputError, match=f"sentence {conflicting.pk}.*crosses"):
        bulk_edits.apply_bulk_edit(
            project_fixture.manager,
            text="New York",
            decision="label",
            label="LOC",
            cases=references,
        )
    assert fetch_entities(valid) == []


@pytest.mark.parametrize("group", ["LOC", UNTAGGED_GROUP])
def test_paging_through_a_group_returns_every_sentence_once(project_fixture, monkeypatch, group):
    monkeypatch.setattr("annotation.workflow.second_pass.occurrences.PAGE_SIZE", 2)
    monkeypatch.setattr(consistency, "_SENTENCE_BATCH_SIZE", 4)
    ids = [
        add_approved_sentence(project_fixture, "Oslo, Oslo", ("Oslo", "LOC")).pk for _ in range(7)
    ]
    returned_ids, after = [], 0
    while after is not None:
        [page] = consistency.build_concordance(
            project_fixture.project, text="Oslo", group=group, after=after
        ).groups
        returned_ids = returned_ids + [occurrence.sentence_id for occurrence in page.occurrences]
        after = page.next_after
    assert returned_ids == ids


def test_the_api_applies_lists_and_undoes_bulk_edits(project_fixture):
    sentence = add_approved_sentence(project_fixture, "In Oslo")
    client = make_client(project_fixture.manager)
    add_approved_sentence(project_fixture, "Oslo", ("Oslo", "LOC"))
    assert client.post(f"{API}consistency/").status_code == 202
    run_consistency_check(project_fixture.project)
    [inconsistency] = client.get(f"{API}consistency/").json()
    _, untagged_group = client.get(f"{API}occurrences/", {"text": inconsistency["text"]}).json()[
        "groups"
    ]
    body = {
        "text": "Oslo",
        "verdict": "label",
        "label": "LOC",
        "cases": untagged_group["occurrences"],
    }
    client.post(f"{API}fixes/", body, format="json")
    assert fetch_entities(sentence) == [("Oslo", "LOC")]
    [bulk_edit] = client.get(f"{API}fixes/").json()
    client.post(f"{API}fixes/{bulk_edit['id']}/undo/")
    assert fetch_entities(sentence) == []


@given(st.text("甲乙丙", max_size=12), st.sets(st.text("甲乙丙", min_size=1, max_size=3)))
def test_the_matcher_agrees_with_a_naive_search(text, strings):
    expected = {
        (offset, offset + len(string))
        for string in strings
        for offset in range(12)
        if text.startswith(string, offset)
    }
    assert sorted(StringMatcher(strings).iter_offsets(text)) == sorted(expected)


@given(st.text("甲乙", min_size=6, max_size=12), st.text("甲乙", min_size=1, max_size=4))
def test_all_untagged_occurrences_can_be_tagged_together(text, string):
    spans = [Span(2, 4, "LOC")]
    spans += [Span(*offsets, "ORG") for offsets in find_untagged_occurrences(text, string, spans)]
    assert len(validate_spans(text, spans)) == len(spans)
    assert find_untagged_occurrences(text, string, spans) == []
