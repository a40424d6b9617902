import pytest

from annotation.models import Screened, Sentence, State
from annotation.workflow.pretagging import purification
from annotation.workflow.pretagging.purification import EntityEvidence
from tests.support.factories import add_sentence

ENTITY_DETECTED = EntityEvidence(True, True, False)
NOT_SEARCHED = EntityEvidence(False, False, False)
UNCERTAIN, NO_ENTITY = EntityEvidence(False, True, True), EntityEvidence(False, True, False)


def classify_test_sentence(project, evidence, text="It rained.", state=State.NEW, pk=1, **fields):
    sentence = Sentence(pk=pk, text=text, state=state, **fields)
    purification.classify_sentence(project, sentence, evidence)
    return sentence


@pytest.mark.parametrize("state", [State.NEW, State.READY, State.SET_ASIDE, State.SCREENING])
@pytest.mark.parametrize(
    ("evidence", "project_settings", "screened", "expected"),
    [
        (ENTITY_DETECTED, {}, None, State.READY),
        (NOT_SEARCHED, {}, None, State.READY),
        (UNCERTAIN, {}, None, State.READY),
        (UNCERTAIN, {"screen_uncertain": True}, None, State.SCREENING),
        (NO_ENTITY, {}, None, State.SET_ASIDE),
        (NO_ENTITY, {"purify": False}, None, State.READY),
        (UNCERTAIN, {"screen_uncertain": True}, Screened.EMPTY, State.SET_ASIDE),
        (ENTITY_DETECTED, {}, Screened.EMPTY, State.READY),
        (NO_ENTITY, {}, Screened.ENTITY, State.READY),
        (NO_ENTITY, {}, Screened.REQUEUED, State.READY),
    ],
)
def test_the_target_state_depends_on_the_evidence_settings_and_screening(
    project_fixture, state, evidence, project_settings, screened, expected
):
    vars(project_fixture.project).update(project_settings)
    assert (
        classify_test_sentence(
            project_fixture.project, evidence, state=state, screened=screened
        ).state
        == expected
    )


def test_the_sample_is_dense_at_first_and_deterministic(project_fixture, django_assert_num_queries):
    first_id = add_sentence(project_fixture.project, "First").pk

    def sample_sentences(pk):
        sentences = (
            classify_test_sentence(project_fixture.project, NO_ENTITY, f"Line {index}", pk=pk)
            for index in range(5000)
        )
        return {
            (sentence.text, sentence.sampled_one_in)
            for sentence in sentences
            if sentence.state == State.READY
        }

    with django_assert_num_queries(1):
        dense, sparse = sample_sentences(first_id), sample_sentences(first_id + 1)
    assert 430 < len(dense) < 570
    assert 30 < len(sparse) < 70
    assert {one_in for _, one_in in sparse} == {100}
    assert sample_sentences(first_id) == dense
