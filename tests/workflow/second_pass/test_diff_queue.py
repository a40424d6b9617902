import pytest

from annotation.core.errors import ConflictError, InputError
from annotation.core.spans import Span
from annotation.models import Project, Ruling, State
from annotation.workflow.administration import projects
from annotation.workflow.corpus import rulings
from annotation.workflow.first_pass import assignments
from annotation.workflow.second_pass import diff_queue, occurrences
from annotation.workflow.second_pass.actions import correct_sentence
from tests.support.annotated_corpus import (
    add_approved_sentence,
    add_diff_sentence,
    fetch_entities,
    to_references,
)
from tests.support.factories import add_sentence, make_client, make_span

API = "/api/projects/news/"


def apply_test_ruling(project_fixture, decision="label", label="ORG", text="Gulls", **options):
    preview = diff_queue.preview_ruling(project_fixture.project, text=text)
    options.setdefault(
        "cases", to_references(preview.open_occurrences + preview.resolved_occurrences)
    )
    label = label if decision == "label" else None
    return diff_queue.save_and_apply_ruling(
        project_fixture.manager, text=text, decision=decision, label=label, **options
    )


def list_matching_rulings(project, text):
    return [(ruling.text, ruling.label) for ruling in rulings.find_rulings_in_text(project, text)]


def test_the_queue_groups_by_string_and_reason_commonest_first(project_fixture):
    add_diff_sentence(project_fixture, "Brussels pays", "Brussels", "ambiguous")
    add_diff_sentence(project_fixture, "Gulls won", comment="A team?")
    add_diff_sentence(project_fixture, "Go Gulls")
    add_diff_sentence(project_fixture, "Gulls fly", reason="ambiguous")
    groups = diff_queue.build_diff_queue(project_fixture.project).groups
    assert [(group.text, group.reason, group.count) for group in groups] == [
        ("Gulls", "nickname", 2),
        ("Brussels", "ambiguous", 1),
        ("Gulls", "ambiguous", 1),
    ]
    first, second = groups[0].examples
    assert (first.right_context, second.left_context) == (" won", "Go ")
    assert first.comments == [occurrences.Comment("worker", "A team?")]


def test_a_ruling_resolves_selected_occurrences_without_verifying_their_sentences(project_fixture):
    answered = add_diff_sentence(project_fixture, "Gulls won")
    unselected = add_diff_sentence(project_fixture, "Gulls fly")
    diff_span = Span(0, 5, None, "nickname")
    approved_sentence = add_approved_sentence(
        project_fixture, "Gulls left Oslo", diff_span, ("Oslo", "LOC"), is_reviewed=False
    )
    first, _, third = diff_queue.preview_ruling(
        project_fixture.project, text="Gulls"
    ).open_occurrences
    late = add_diff_sentence(project_fixture, "Go Gulls")

    assert (
        apply_test_ruling(project_fixture, cases=to_references([first, third])).changed_count == 2
    )
    assert (fetch_entities(answered), fetch_entities(approved_sentence)) == (
        [("Gulls", "ORG")],
        [("Gulls", "ORG"), ("Oslo", "LOC")],
    )
    assert fetch_entities(unselected) == fetch_entities(late) == [("Gulls", "nickname")]
    assert (answered.state, answered.is_checked, approved_sentence.is_reviewed) == (
        State.ANSWERED,
        False,
        False,
    )
    assert answered.events.get().comment == "Ruling on “Gulls”: ORG"
    assert diff_queue.build_diff_queue(project_fixture.project).open_count == 2


def test_a_sentence_changed_since_the_preview_is_skipped_and_reported(project_fixture):
    changed = add_diff_sentence(project_fixture, "Gulls won")
    unchanged = add_diff_sentence(project_fixture, "Go Gulls")
    previewed = to_references(
        diff_queue.preview_ruling(project_fixture.project, text="Gulls").open_occurrences
    )
    correct_sentence(
        project_fixture.other_manager, changed.pk, changed.version, [Span(0, 5, "PER")]
    )
    assert apply_test_ruling(project_fixture, "no_entity", cases=previewed).skipped_ids == [
        changed.pk
    ]
    assert (fetch_entities(changed), fetch_entities(unchanged)) == ([("Gulls", "PER")], [])


def test_a_changed_ruling_updates_its_occurrences_and_can_be_fully_undone(project_fixture):
    sentence = add_diff_sentence(project_fixture, "Gulls won", comment="A team?")
    apply_test_ruling(project_fixture, "no_entity")
    apply_test_ruling(project_fixture)
    assert fetch_entities(sentence) == [("Gulls", "ORG")]
    apply_test_ruling(project_fixture, "keep")
    assert (fetch_entities(sentence), sentence.spans[0].kept) == ([("Gulls", "nickname")], True)
    assert (
        diff_queue.build_diff_queue(project_fixture.project).groups,
        list_matching_rulings(project_fixture.project, "Gulls"),
    ) == ([], [("Gulls", "DIFF")])
    assert diff_queue.build_diff_queue(project_fixture.project, kept=True).groups[0].count == 1

    assert diff_queue.undo_ruling(project_fixture.manager, Ruling.objects.get()).skipped_ids == []
    assert (fetch_entities(sentence), sentence.spans) == ([("Gulls", "nickname")], None)
    assert (
        diff_queue.build_diff_queue(project_fixture.project).open_count,
        list_matching_rulings(project_fixture.project, "Gulls"),
    ) == (1, [])


def test_a_ruling_preview_omits_occurrences_that_a_manager_has_since_corrected(project_fixture):
    sentence = add_diff_sentence(project_fixture, "Gulls won")
    apply_test_ruling(project_fixture)
    sentence.refresh_from_db()
    correct_sentence(project_fixture.manager, sentence.pk, sentence.version, [Span(0, 5, "PER")])
    assert (
        diff_queue.preview_ruling(project_fixture.project, text="Gulls").resolved_occurrences == []
    )


def test_a_later_diff_shows_the_ruling_and_is_resolved_by_it_unless_it_has_changed(project_fixture):
    apply_test_ruling(project_fixture)
    late = add_diff_sentence(project_fixture, "Go Gulls")
    [group] = diff_queue.build_diff_queue(project_fixture.project).groups
    arguments = {
        "decision": "label",
        "label": group.ruling.label,
        "cases": to_references(group.examples),
    }
    apply_test_ruling(project_fixture, label="PER", cases=[])
    with pytest.raises(ConflictError, match="changed or withdrawn"):
        diff_queue.apply_ruling(project_fixture.manager, Ruling.objects.get(), **arguments)
    apply_test_ruling(project_fixture, cases=[])
    diff_queue.apply_ruling(project_fixture.manager, Ruling.objects.get(), **arguments)
    assert fetch_entities(late) == [("Gulls", "ORG")]


def test_a_long_preview_is_paginated(project_fixture, monkeypatch):
    monkeypatch.setattr(occurrences, "PAGE_SIZE", 2)
    ids = [
        add_approved_sentence(project_fixture, "Gulls", Span(0, 5, None, "nickname")).pk
        for _ in range(5)
    ]
    apply_test_ruling(project_fixture)
    first = diff_queue.preview_ruling(project_fixture.project, text="Gulls")
    second = diff_queue.preview_ruling(
        project_fixture.project, text="Gulls", after=first.next_after
    )
    assert [
        occurrence.sentence_id
        for occurrence in first.resolved_occurrences
        + first.open_occurrences
        + second.open_occurrences
    ] == ids
    assert (first.next_after, second.resolved_occurrences, second.next_after) == (ids[3], [], None)


@pytest.mark.parametrize(
    "invalid_fields",
    [{"label": "NONE"}, {"label": None}, {"text": " "}, {"note": "x" * 2001}, {"text": "won"}],
)
def test_an_invalid_ruling_stores_nothing(project_fixture, invalid_fields):
    add_diff_sentence(project_fixture, "Gulls won")
    previewed = to_references(
        diff_queue.preview_ruling(project_fixture.project, text="Gulls").open_occurrences
    )
    arguments = {
        "text": "Gulls",
        "decision": "label",
        "label": "ORG",
        "cases": previewed,
        **invalid_fields,
    }
    with pytest.raises(InputError):
        diff_queue.save_and_apply_ruling(project_fixture.manager, **arguments)
    assert (
        Ruling.objects.count(),
        diff_queue.build_diff_queue(project_fixture.project).open_count,
    ) == (0, 1)


def test_rulings_are_found_in_a_text_but_not_inside_a_word_or_a_longer_ruling(project_fixture):
    for text in ["Oslo", "Oslo Bank", "서울", "北京"]:
        apply_test_ruling(project_fixture, text=text)
    assert list_matching_rulings(project_fixture.project, "Oslofjord, Oslo2 and éOslo") == []
    assert list_matching_rulings(project_fixture.project, "Oslo Bank") == [("Oslo Bank", "ORG")]
    matches = list_matching_rulings(project_fixture.project, "Oslo와 서울에서 我去北京了 Oslo's")
    assert [text for text, _ in matches] == ["Oslo", "서울", "北京"]


def test_finding_rulings_makes_no_query_until_they_change(
    project_fixture, django_assert_num_queries
):
    apply_test_ruling(project_fixture)
    list_matching_rulings(project_fixture.project, "Gulls")
    with django_assert_num_queries(0):
        assert list_matching_rulings(project_fixture.project, "Go Gulls") == [("Gulls", "ORG")]
    rulings.withdraw_ruling(Ruling.objects.get())
    assert list_matching_rulings(Project.objects.get(), "Gulls") == []


def test_an_assignment_includes_the_matching_ruling(project_fixture):
    apply_test_ruling(project_fixture, note="The team")
    add_sentence(project_fixture.project, "Go Gulls")
    [assignment] = assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments
    assert assignment.rulings == [rulings.WorkerRuling("Gulls", "ORG", "The team")]


def test_a_project_with_rulings_can_be_deleted(project_fixture):
    add_diff_sentence(project_fixture, "Gulls won")
    apply_test_ruling(project_fixture)
    projects.delete_project(project_fixture.project, confirmation="news")
    assert not Ruling.objects.exists()


def test_the_api_accepts_the_occurrences_that_it_listed(project_fixture):
    sentence = add_diff_sentence(project_fixture, "Gulls won")
    client = make_client(project_fixture.manager)
    [group] = client.get(f"{API}diffs/").json()["groups"]
    open_occurrences = client.get(f"{API}diffs/preview/", {"text": group["text"]}).json()["open"]
    body = {"text": "Gulls", "verdict": "no_entity", "cases": open_occurrences}
    assert client.post(f"{API}rulings/", body, format="json").json()["changed"] == 1
    [ruling] = client.get(f"{API}rulings/").json()
    assert client.delete(f"{API}rulings/{ruling['id']}/").status_code == 204
    assert fetch_entities(sentence) == []
    assert client.post(f"{API}rulings/{ruling['id']}/undo/").json()["changed"] == 1
    assert fetch_entities(sentence) == [("Gulls", "nickname")]


@pytest.mark.parametrize("case", ["1:2", "a:b:c:d", f"{2**70}:0:0:5", "1:0:-1:5"])
def test_a_malformed_form_is_rejected_and_keeps_the_note(project_fixture, case):
    body = {"choice": "label:ORG", "note": "The team", "cases": [case]}
    response = make_client(project_fixture.manager).post(
        "/p/news/diffs/rule/?text=Gulls", body, "multipart"
    )
    assert (response.status_code, Ruling.objects.count()) == (400, 0)
    assert "The team" in response.text and "malformed" in response.text


def test_markup_in_a_string_stays_text(project_fixture):
    text = "<b>x</b> won"
    add_approved_sentence(
        project_fixture, text, make_span(text, "<b>x</b>", None, diff="<b>", comment="<b>")
    )
    client = make_client(project_fixture.manager)
    client.post(
        "/p/news/diffs/rule/?text=<b>x</b>", {"choice": "keep:", "note": "<b>"}, "multipart"
    )
    assert Ruling.objects.get().note == "<b>"
    for page in ["diffs/", "diffs/rule/", "diffs/rulings/", "consistency/string/"]:
        html = client.get(f"/p/news/{page}", {"text": "<b>x</b>"}).text
        assert ("&lt;b&gt;x" in html, "<b>" in html) == (True, False)
