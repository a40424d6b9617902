import pytest

from annotation.models import State
from annotation.workflow.administration import projects
from annotation.workflow.first_pass import answers, assignments, queue
from tests.support.factories import add_member, add_sentence


@pytest.fixture
def project(project_fixture):
    for number in range(100):
        add_sentence(project_fixture.project, f"Sentence {number}")
    return project_fixture.project


def assign_group(worker, name, quota=None):
    worker.group, _ = worker.project.groups.get_or_create(name=name, quota=quota)
    worker.save()
    return worker


def submit_all_answers(worker):
    answered_texts, leased = set(), assignments.lock_and_lease_assignments(worker, 3)
    while leased.assignments:
        answered_texts.add(leased.assignments[0].text)
        leased = answers.submit_answer(worker, leased.assignments[0].token, [], prefetch_count=3)
    return answered_texts


def test_each_group_gets_its_quota_and_all_share_the_overlap(project_fixture, project):
    project.overlap_percent = 10
    worker_a = assign_group(project_fixture.worker, "A", 40)
    worker_b = assign_group(project_fixture.other_worker, "B", 40)
    texts_a, texts_b = submit_all_answers(worker_a), submit_all_answers(worker_b)
    assert (len(texts_a), len(texts_b), len(texts_a & texts_b)) == (40, 40, 4)
    assert assignments.lock_and_lease_assignments(worker_a, 1).waiting_reason == "quota"
    assert list(project.groups.values_list("assigned_count", flat=True)) == [40, 40]
    assert project.sentences.filter(state=State.ANSWERED).count() == 76


def test_a_released_sentence_stays_in_its_group(project_fixture, project):
    worker_a = assign_group(project_fixture.worker, "A", 5)
    worker_b = assign_group(project_fixture.other_worker, "B", 5)
    leased_texts = {
        assignment.text
        for assignment in assignments.lock_and_lease_assignments(worker_a, 5).assignments
    }
    queue.release_leases(worker_a)
    assert not submit_all_answers(worker_b) & leased_texts
    assert submit_all_answers(assign_group(add_member(project, "third"), "A", 5)) == leased_texts


def test_the_overlap_does_not_wait_for_a_group_without_workers(project_fixture, project):
    project.overlap_percent = 100
    project.groups.create(name="empty")
    worker_a = assign_group(project_fixture.worker, "A", 3)
    worker_b = assign_group(project_fixture.other_worker, "B", 3)
    assert submit_all_answers(worker_a) == submit_all_answers(worker_b)
    assert project.sentences.filter(state=State.ANSWERED).count() == 3


def test_without_groups_the_overlap_gets_one_more_answer(project_fixture, project):
    project.overlap_percent = 20
    assert (
        len(submit_all_answers(project_fixture.worker)),
        len(submit_all_answers(project_fixture.other_worker)),
    ) == (100, 20)


def test_lowering_the_required_answer_count_completes_pending_sentences(
    project_fixture, project, django_capture_on_commit_callbacks
):
    projects.update_project(project, required_answer_count=3)
    submit_all_answers(project_fixture.worker)
    with django_capture_on_commit_callbacks(execute=True):
        projects.update_project(project, required_answer_count=1)
    assert project.sentences.filter(state=State.ANSWERED).count() == 100
    assert not submit_all_answers(project_fixture.other_worker)
