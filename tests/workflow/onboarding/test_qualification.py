import pytest

from annotation.models import Attempt, Member, Project
from annotation.workflow.administration import labels, projects
from annotation.workflow.first_pass import assignments
from annotation.workflow.onboarding import exercises, qualification
from annotation.workflow.onboarding.steps import (
    configure_onboarding,
    count_remaining_attempts,
    find_next_step,
)
from tests.support.factories import add_sentence, make_client
from tests.support.forms import submit_form
from tests.support.onboarding import (
    EXPECTED_SPANS,
    TEST_EXERCISES,
    configure_test_onboarding,
    take_qualification_test,
)

API = "/api/projects/news/test/"


def return_no_spans(text):
    return []


def fetch_next_step(worker):
    return make_client(worker).get("/api/projects/news/onboarding/").json()["next_step"]


def test_the_next_step_needs_no_query_and_never_blocks_a_manager(
    project_fixture, django_assert_num_queries
):
    configure_test_onboarding(project_fixture, "guidelines", "practice", "test")
    with django_assert_num_queries(0):
        steps = [
            find_next_step(member)
            for member in (project_fixture.worker, project_fixture.manager, project_fixture.admin)
        ]
    assert steps == ["guidelines", None, None]
    assert make_client(project_fixture.worker).post(API).status_code == 409


def test_passing_opens_the_queue(project_fixture):
    configure_test_onboarding(project_fixture, "test")
    add_sentence(project_fixture.project, "Mira left")
    assert assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments == []
    assert take_qualification_test(project_fixture.worker).score == 100
    assert len(assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments) == 1
    assert "You passed" in make_client(project_fixture.worker).get("/p/news/test/result/").text


@pytest.mark.parametrize(("threshold", "step"), [(66, None), (67, "test")])
def test_span_f1_is_compared_with_the_pass_threshold(project_fixture, threshold, step):
    configure_test_onboarding(project_fixture, "test", pass_threshold=threshold)
    result = take_qualification_test(project_fixture.worker, lambda text: EXPECTED_SPANS[text][:1])
    assert (result.score, result.mistake_counts, fetch_next_step(project_fixture.worker)) == (
        66,
        {"missing": 2},
        step,
    )


def test_an_attempt_resumes_and_never_reveals_the_expected_spans(project_fixture):
    configure_test_onboarding(project_fixture, "test")
    api = make_client(project_fixture.worker)
    submitted_spans = [{"start": 0, "end": 1, "label": "ORG"}]
    attempt = api.post(API).json()
    assert [sentence["spans"] for sentence in attempt["sentences"]] == [None, None]
    assert (
        api.post(f"{API}answer/", {"attempt": 1, "position": 0, "spans": submitted_spans}).content
        == b""
    )
    assert api.post(f"{API}finish/", {"attempt": 1}).status_code == 409
    exercises.replace_exercises(project_fixture.project, test=TEST_EXERCISES[:1])
    attempt["sentences"][0]["spans"] = submitted_spans
    assert api.post(API).json() == attempt
    assert (
        api.get("/p/news/test/").context["editor_config"]["attempt"]["sentences"][1]["spans"]
        is None
    )
    api.post(f"{API}answer/", {"attempt": 1, "position": 1, "spans": []})
    for response in (api.post(f"{API}finish/", {"attempt": 1}), api.get("/p/news/start/")):
        assert response.status_code == 200
        assert not any(word in response.text for word in ("PER", "LOC", "secret"))


def test_a_finished_attempt_counts_once_and_takes_no_more_answers(project_fixture):
    configure_test_onboarding(project_fixture, "test")
    assert take_qualification_test(
        project_fixture.worker, return_no_spans
    ) == qualification.finish_attempt(project_fixture.worker, 1)
    assert count_remaining_attempts(project_fixture.worker) == 1
    body = {"attempt": 1, "position": 0, "spans": []}
    assert make_client(project_fixture.worker).post(f"{API}answer/", body).status_code == 409
    assert make_client(project_fixture.other_worker).post(f"{API}answer/", body).status_code == 404


def test_a_second_attempt_draws_unseen_sentences(project_fixture):
    configure_test_onboarding(project_fixture, "test")
    seen_texts = []
    for _ in range(2):
        take_qualification_test(project_fixture.worker, lambda text: seen_texts.append(text) or [])
    assert len(set(seen_texts)) == 4


def test_attempts_are_limited_and_a_manager_grants_one_more(project_fixture):
    configure_test_onboarding(project_fixture, "test")
    for _ in range(2):
        take_qualification_test(project_fixture.worker, return_no_spans)
    page = make_client(project_fixture.worker).get("/p/news/start/")
    assert "accounts/study_exit.html" in [template.name for template in page.templates]
    assert make_client(project_fixture.worker).post(API).status_code == 409
    configure_onboarding(project_fixture.project, test_attempts=1)
    worker_page = f"/p/news/workers/{project_fixture.worker.pk}/"
    assert "Grant another attempt" in make_client(project_fixture.manager).get(worker_page).text
    for _ in range(2):
        submit_form(project_fixture.manager, f"{worker_page}grant-attempt/")
    assert count_remaining_attempts(Member.objects.get(pk=project_fixture.worker.pk)) == 1


def test_a_manager_exempts_a_worker_from_every_step(project_fixture):
    configure_test_onboarding(project_fixture, "guidelines", "practice", "test")
    submit_form(project_fixture.manager, f"/p/news/workers/{project_fixture.worker.pk}/qualify/")
    assert (
        fetch_next_step(project_fixture.worker),
        fetch_next_step(project_fixture.other_worker),
    ) == (None, "guidelines")


def test_an_open_attempt_follows_labels_that_are_renamed_or_deleted(project_fixture):
    configure_test_onboarding(project_fixture, "test")
    qualification.start_attempt(project_fixture.worker)
    labels.update_label(project_fixture.project, "PER", name="WHO")
    labels.delete_label(project_fixture.project, "LOC")
    assert (
        exercises.list_exercise_definitions(project_fixture.project, "test")[0].tagged_text
        == "<WHO>Ann</WHO> saw Rome."
    )
    expected_spans = {
        exercise.text: exercise.expected_spans
        for exercise in project_fixture.project.exercises.all()
    }
    assert take_qualification_test(project_fixture.worker, expected_spans.get).score == 100


def test_attempts_are_deleted_with_their_project(project_fixture):
    configure_test_onboarding(project_fixture, "test")
    take_qualification_test(project_fixture.worker)
    projects.delete_project(project_fixture.project, confirmation="news")
    assert not (Project.objects.exists() or Attempt.objects.exists())
