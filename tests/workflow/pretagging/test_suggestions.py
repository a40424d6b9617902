from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from annotation.core.records import Translation
from annotation.core.spans import Span
from annotation.models import Project, State
from annotation.workflow.first_pass import answers, assignments
from annotation.workflow.jobs import shards
from annotation.workflow.pretagging import purification, sharding, suggestions
from annotation.workflow.second_pass.actions import approve_sentences
from tasks.pretagging import inference
from tests.support.factories import add_sentence, make_span
from tests.support.jobs import run_load

pytestmark = pytest.mark.django_db(transaction=True)

MODEL = "dslim/bert-base-NER"
TEXT = "Angela Merkel visited Paris to open the Olympic Games."
KOREAN = "김민수는 2019년에 부산에서 삼성전자에 들어갔다."
ENGLISH = "Kim Min-su joined Samsung Electronics in Busan in 2019."
NO_ENTITY_TEXT = "비가 와서 집에서 책을 읽었다."
NO_ENTITY_TRANSLATION = "It rained, so I read a book at home."


@pytest.fixture
def korean_project(monkeypatch):
    """A Korean project with no model and a negligible sampling probability."""
    monkeypatch.setattr(purification, "EARLY_SAMPLING_INTERVAL", 10**15)
    monkeypatch.setattr(purification, "LATE_SAMPLING_INTERVAL", 10**15)
    call_command("create", "ko", "--language", "ko", "--model", "none", stdout=StringIO())
    return Project.objects.get(name="ko")


def add_pair(project, text, translation_text, spans=None):
    translation = Translation(language="en", text=translation_text, spans=spans)
    return add_sentence(project, text, state=State.NEW, translation=translation)


def run_pretag(project, model):
    project.model = model
    project.save(update_fields=["model"])
    stdout = StringIO()
    call_command("pretag", project.name, stdout=stdout)
    project.refresh_from_db()
    return stdout.getvalue()


def list_suggestions(sentence):
    sentence.refresh_from_db()
    return [(sentence.text[span.start : span.end], span.label) for span in sentence.suggestions]


def list_linked_texts(sentence):
    translation_text = sentence.translation.text
    return [
        (
            translation_text[slice(*link.translation_span.offsets)],
            link.source_offsets and sentence.text[slice(*link.source_offsets)],
        )
        for link in sentence.links
    ]


@pytest.mark.model
def test_suggestions_keep_source_and_confidence_and_unknown_types_are_dropped(project_fixture):
    sentence = add_sentence(project_fixture.project, TEXT, state=State.NEW)
    output = run_pretag(project_fixture.project, MODEL)
    assert list_suggestions(sentence) == [("Angela Merkel", "PER"), ("Paris", "LOC")]
    assert all(
        span.source == f"model:{MODEL}" and 0.5 < span.confidence <= 1
        for span in sentence.suggestions
    )
    assert sentence.state == State.READY
    assert project_fixture.project.label_map["MISC"] is None
    assert "MISC" in output


@pytest.mark.model
def test_pretagging_is_idempotent_and_changes_no_answer_or_approval(project_fixture):
    approved = add_sentence(project_fixture.project, TEXT, [Span(0, 6, "ORG", source="file")])
    answers.submit_answer(
        project_fixture.worker,
        assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments[0].token,
        [],
    )
    approve_sentences(project_fixture.manager, {approved.pk: 1})
    pending = add_sentence(project_fixture.project, TEXT, [Span(22, 27, "ORG", source="file")])

    for _ in range(2):
        run_pretag(project_fixture.project, MODEL)
        assert list_suggestions(pending) == [("Angela Merkel", "PER"), ("Paris", "ORG")]
        suggestions.invalidate_suggestions(project_fixture.project)

    assert list_suggestions(approved) == [("Angela", "ORG")]
    assert (approved.state, approved.spans) == (State.APPROVED, [])
    assert list(approved.answers.values_list("spans", "current")) == [([], True)]


@pytest.mark.model
def test_an_admins_mapping_is_used(project_fixture):
    project_fixture.project.label_map = {"MISC": "ORG", "PER": None}
    project_fixture.project.save()
    sentence = add_sentence(project_fixture.project, TEXT, state=State.NEW)
    run_pretag(project_fixture.project, MODEL)
    assert list_suggestions(sentence) == [("Paris", "LOC"), ("Olympic Games", "ORG")]


def test_a_missing_model_is_reported_and_workers_can_still_annotate(project_fixture, tmp_path):
    sentence = add_sentence(project_fixture.project, TEXT, state=State.NEW)
    with pytest.raises(CommandError, match="Workers can tag the sentences without it"):
        run_pretag(project_fixture.project, str(tmp_path / "missing"))
    assert list(suggestions.filter_pending_sentences(project_fixture.project)) == [sentence]
    assert (
        assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments[0].text
        == TEXT
    )


def test_with_no_model_every_sentence_is_released(project_fixture):
    for number in range(suggestions.INITIAL_CHUNK_SIZE + 1):
        add_sentence(project_fixture.project, f"Sentence {number}", state=State.NEW)
    assert "Made 65 sentences ready" in run_pretag(project_fixture.project, "")
    assert set(project_fixture.project.sentences.values_list("state", flat=True)) == {State.READY}
    assert "No sentence was waiting" in run_pretag(project_fixture.project, "")


@pytest.mark.model
def test_a_korean_pair_gets_projected_spans_and_links_without_a_model_of_its_own(korean_project):
    sentence = add_pair(korean_project, KOREAN, ENGLISH)
    for _ in range(2):
        run_pretag(korean_project, "")
        assert list_suggestions(sentence) == [
            ("김민수", "PERSON"),
            ("2019년", "DATE"),
            ("부산", "GPE"),
            ("삼성전자", "ORG"),
        ]
        assert all("translation" in suggestion.source for suggestion in sentence.suggestions)
        assert list_linked_texts(sentence) == [
            ("Kim Min-su", "김민수"),
            ("Samsung Electronics", "삼성전자"),
            ("Busan", "부산"),
            ("2019", "2019년"),
        ]
        assert sentence.state == State.READY
        suggestions.invalidate_suggestions(korean_project)


@pytest.mark.model
def test_a_translation_with_spans_is_not_tagged_again(korean_project, tmp_path):
    korean_project.translation_model = str(tmp_path / "missing")  # loading it would fail the job
    korean_project.save()
    translation_spans = [make_span(ENGLISH, "Busan", "FAC")]
    sentence = add_pair(korean_project, KOREAN, ENGLISH, translation_spans)
    run_pretag(korean_project, "")
    assert ("부산", "FAC") in list_suggestions(sentence)
    assert list_linked_texts(sentence) == [("Busan", "부산")]
    assert sentence.translation.spans == translation_spans


@pytest.mark.model
def test_a_pair_in_which_nothing_is_found_is_set_aside(korean_project):
    sentence = add_pair(korean_project, NO_ENTITY_TEXT, NO_ENTITY_TRANSLATION)
    assert "Set aside 1 " in run_pretag(korean_project, "")
    assert (list_suggestions(sentence), sentence.links, sentence.state) == ([], [], State.SET_ASIDE)


def test_korean_that_no_tagger_processed_is_never_set_aside(korean_project):
    korean_project.translation_model = "none"
    korean_project.save()
    untranslated = add_sentence(korean_project, "바람이 많이 분다.", state=State.NEW)
    untagged = add_pair(korean_project, NO_ENTITY_TEXT, NO_ENTITY_TRANSLATION)
    assert "Set aside" not in run_pretag(korean_project, "")
    for sentence in (untranslated, untagged):
        assert (list_suggestions(sentence), sentence.links, sentence.state) == (
            [],
            None,
            State.READY,
        )


def test_without_the_translation_model_a_pair_is_ready_and_stays_pending(korean_project, tmp_path):
    korean_project.translation_model = str(tmp_path / "missing")
    korean_project.save()
    sentence = add_pair(korean_project, NO_ENTITY_TEXT, NO_ENTITY_TRANSLATION)
    with pytest.raises(CommandError, match="Run pre-tagging again when the model is available"):
        run_pretag(korean_project, "")
    assert list(suggestions.filter_pending_sentences(korean_project).filter(state=State.READY)) == [
        sentence
    ]


def test_pretagging_replaces_generated_suggestions_but_not_loaded_ones(project_fixture):
    loaded_span = Span(0, 4, "PER", source="rules")
    sentence = add_sentence(
        project_fixture.project, "Mira left Oslo.", [loaded_span, Span(10, 14, "LOC")]
    )
    sentence.generated_offsets = [(10, 14)]
    sentence.save()
    run_pretag(project_fixture.project, "")
    assert list_suggestions(sentence) == [("Mira", "PER")]


def test_pretagging_stops_at_the_target_count_and_can_be_resumed(korean_project):
    run_load(
        korean_project,
        "\n".join(f"그 책은 {number}권이 {number + 2000}년에 나왔다." for number in range(300)),
    )
    call_command("pretag", "ko", "--until", "100", stdout=(stdout := StringIO()))
    assert (
        100 <= (entity_sentence_count := suggestions.count_entity_sentences(korean_project)) < 300
    )
    assert f"{300 - entity_sentence_count} still wait" in stdout.getvalue()
    call_command("pretag", "ko", "--until", "100", stdout=StringIO())
    assert suggestions.count_entity_sentences(korean_project) == entity_sentence_count
    run_pretag(korean_project, "")
    assert suggestions.count_entity_sentences(korean_project) == 300


def test_an_expired_shard_is_reclaimed_and_stored_once(project_fixture):
    ids = [
        add_sentence(project_fixture.project, f"Sentence {index}", state=State.NEW).pk
        for index in range(3)
    ]
    shards.create_shards(job := suggestions.create_pretag_job(project_fixture.project), [ids])
    expired_shard = shards.claim_shard(job)
    tagger = inference.load_project_tagger(project_fixture.project)
    assert shards.claim_shard(job) is None
    job.shards.update(lease_expires_at=timezone.now())
    assert sharding.tag_shard(project_fixture.project, tagger, shards.claim_shard(job))
    # Now only the shard records completion.
    suggestions.invalidate_suggestions(project_fixture.project)
    assert sharding.tag_shard(project_fixture.project, tagger, expired_shard, is_helper=True)
    [counts] = job.shards.values_list("counts", flat=True)
    assert (counts["sentences"], counts["helped"]) == (3, 0)
