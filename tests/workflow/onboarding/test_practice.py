from annotation.workflow.onboarding import exercises, practice, steps
from tests.support.factories import make_client, make_span
from tests.support.onboarding import PRACTICE_EXERCISES, configure_test_onboarding

API = "/api/projects/news/practice/"


def test_each_kind_of_mistake_is_named_with_the_reason(project_fixture):
    configure_test_onboarding(project_fixture, "practice")
    first = practice.build_practice_session(project_fixture.worker).sentences[0]
    entities = [("Mira", "PER"), ("Oslo", "ORG"), ("today", "LOC")]
    feedback = practice.submit_practice_answer(
        project_fixture.worker, first.id, [make_span(first.text, *entity) for entity in entities]
    )
    assert [mistake.kind for mistake in feedback.mistakes] == [
        "boundary",
        "label",
        "missing",
        "spurious",
    ]
    assert (len(feedback.expected_spans), feedback.explanation) == (3, "All names.")


def test_practice_goes_in_order_resumes_and_ends(project_fixture):
    configure_test_onboarding(project_fixture, "practice")
    api = make_client(project_fixture.worker)
    sentences = api.get(API).json()["sentences"]
    first, last = ({"sentence": sentence["id"], "spans": []} for sentence in sentences)
    assert api.post(API, last).status_code == 409
    for _ in range(2):
        api.post(API, first)
    assert api.get(API).json()["position"] == 1
    assert api.get("/p/news/start/").url == "/p/news/practice/"
    api.post(API, last)
    assert api.get("/p/news/start/").url == "/p/news/work/"


def test_a_test_sentence_cannot_be_explained_as_practice(project_fixture):
    configure_test_onboarding(project_fixture, "practice")
    body = {"sentence": project_fixture.project.exercises.filter(step="test")[0].pk, "spans": []}
    assert make_client(project_fixture.worker).post(API, body).status_code == 409


def test_a_shortened_practice_can_still_be_finished(project_fixture):
    configure_test_onboarding(project_fixture, "practice")
    practice.submit_practice_answer(
        project_fixture.worker,
        practice.build_practice_session(project_fixture.worker).sentences[0].id,
        [],
    )
    exercises.replace_exercises(project_fixture.project, practice=PRACTICE_EXERCISES[1:])
    practice_session = practice.build_practice_session(project_fixture.worker)
    practice.submit_practice_answer(
        project_fixture.worker, practice_session.sentences[practice_session.position].id, []
    )
    assert steps.find_next_step(project_fixture.worker) is None
