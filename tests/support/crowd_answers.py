"""A sample sentence and helpers for the report tests."""

from annotation.models import GoldAnswer, State
from annotation.workflow.second_pass.actions import approve_sentences, correct_sentence
from tests.support.factories import add_sentence, make_span

TEXT = "Mira left Oslo Bank for Bergen"
MIRA, BANK = make_span(TEXT, "Mira", "PER"), make_span(TEXT, "Oslo Bank", "ORG")
BERGEN = make_span(TEXT, "Bergen", "LOC")


def fetch_version_map(sentence):
    sentence.refresh_from_db()
    return {sentence.pk: sentence.version}


def approve_sentence(project_fixture, sentence, spans=None, *, is_reviewed=True):
    if spans is not None:
        correct_sentence(
            project_fixture.manager, sentence.pk, fetch_version_map(sentence)[sentence.pk], spans
        )
    approve_sentences(
        project_fixture.manager, fetch_version_map(sentence), all_reviewed=is_reviewed
    )


def add_gold_answer(worker, spans, expected_spans, passed, seconds=None, text=TEXT):
    sentence = add_sentence(
        worker.project, text, state=State.APPROVED, gold=True, spans=expected_spans
    )
    return GoldAnswer.objects.create(
        sentence=sentence,
        worker=worker,
        spans=spans,
        expected_spans=expected_spans,
        passed=passed,
        seconds=seconds,
    )
