import pytest

from annotation.core.evaluation.proportions import Stratum, estimate_proportion
from annotation.core.spans import Span
from annotation.models import State
from annotation.workflow.corpus import mentions
from annotation.workflow.first_pass import answers, assignments
from annotation.workflow.pretagging import requeue, suggestions
from annotation.workflow.reports import purification
from annotation.workflow.second_pass import history
from tests.support.factories import add_sentence, make_client
from tests.support.jobs import run_job_inline

PAGE_PATH, API = "/p/news/purification/", "/api/projects/news/"


def add_set_aside_sentences(project_fixture, count, **fields):
    return [
        add_sentence(project_fixture.project, f"Aside {index}", state=State.SET_ASIDE, **fields)
        for index in range(count)
    ]


def add_approved_sentences(project_fixture, count, spans, **fields):
    sentences = [
        add_sentence(
            project_fixture.project, "Mira left", state=State.APPROVED, spans=spans, **fields
        )
        for _ in range(count)
    ]
    mentions.rebuild_mentions(project_fixture.project, sentences)


def test_equal_sampling_probabilities_give_wilsons_published_interval():
    estimate = estimate_proportion([Stratum(10, 263, 81)])  # Newcombe (1998), table II
    assert (estimate.low, estimate.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_a_sparser_stratum_has_more_weight():
    assert estimate_proportion([Stratum(10, 50, 0), Stratum(100, 15, 3)]).value == 0.15


def test_the_loss_is_estimated_once_enough_of_the_sample_is_verified(project_fixture):
    add_set_aside_sentences(project_fixture, 50)
    add_set_aside_sentences(project_fixture, 5, screened="empty")
    add_sentence(project_fixture.project, "Unchecked", sampled_one_in=10)
    add_approved_sentences(project_fixture, 13, [Span(0, 4, "PER")])
    add_approved_sentences(project_fixture, 18, [], sampled_one_in=10)
    assert (
        "Too few sentences are set aside"
        in make_client(project_fixture.manager).get(PAGE_PATH).text
    )
    pending = add_sentence(project_fixture.project, "Unchecked too", sampled_one_in=10)
    assert (
        "Too few of the random sample" in make_client(project_fixture.manager).get(PAGE_PATH).text
    )
    pending.delete()
    add_approved_sentences(project_fixture, 2, [Span(0, 4, "PER")], sampled_one_in=10)
    summary = purification.summarize_purification(project_fixture.project)
    assert (summary.sampled_count, summary.checked_count, summary.with_entity_count) == (21, 20, 2)
    lost_sentences = summary.loss.lost_count
    assert (
        lost_sentences.low,
        lost_sentences.value,
        lost_sentences.high,
        summary.loss.lost_fraction.value,
    ) == (1, 5, 15, 0.25)
    assert "<strong>25.0%</strong>" in make_client(project_fixture.manager).get(PAGE_PATH).text
    body = make_client(project_fixture.manager).get(f"{API}purification/").json()
    assert body["loss"]["share"]["value"] == 0.1


@pytest.mark.parametrize("url_template", [PAGE_PATH + "recall/{}/", API + "sentences/{}/recall/"])
def test_a_manager_requeues_one_sentence(project_fixture, url_template):
    _, second = add_set_aside_sentences(project_fixture, 2)
    make_client(project_fixture.manager).post(url_template.format(second.pk))
    assert [
        assignment.text
        for assignment in assignments.lock_and_lease_assignments(
            project_fixture.worker, 5
        ).assignments
    ] == [second.text]
    assert history.build_sentence_history(second)[-1].actor == "manager"
    api_url = f"{API}sentences/{second.pk}/recall/"
    assert make_client(project_fixture.manager).post(api_url).status_code == 409


@pytest.mark.parametrize("url", [f"{PAGE_PATH}recall/", f"{API}purification/recall/"])
def test_a_manager_requeues_all_set_aside_sentences(project_fixture, url, monkeypatch):
    monkeypatch.setattr(requeue, "REQUEUE_BATCH_SIZE", 2)
    add_set_aside_sentences(project_fixture, 5)
    make_client(project_fixture.manager).post(url)
    assert run_job_inline(project_fixture.project.jobs.get(), requeue.run_requeue_job).result == {
        "recalled": 5
    }
    assert set(project_fixture.project.sentences.values_list("state", "screened")) == {
        ("ready", "recalled")
    }


def test_enabling_screening_after_pretagging_applies_to_unqueued_sentences(project_fixture):
    def add_ready_sentence(**fields):
        fields = {"suggestions": [], "pretagged": True, **fields}
        return add_sentence(project_fixture.project, "Mira left", state=State.READY, **fields)

    uncertain = add_ready_sentence()
    add_ready_sentence(queued=True)
    add_ready_sentence(sampled_one_in=10)
    add_ready_sentence(screened="recalled")
    add_ready_sentence(suggestions=[Span(0, 4, "PER")])
    assert (
        requeue.configure_purification(project_fixture.project, purify=True, screen_uncertain=False)
        == 0
    )
    assert requeue.configure_purification(project_fixture.project, screen_uncertain=True) == 1
    assert project_fixture.project.jobs.get().kind == "pretag"
    [pending] = suggestions.filter_pending_sentences(project_fixture.project)
    result = suggestions.PretagResult(pending, [], None, has_tagger_run=True, is_uncertain=True)
    suggestions.store_pretag_results(project_fixture.project, [result], is_complete=True)
    assert project_fixture.project.sentences.get(state=State.SCREENING) == uncertain


def test_a_worker_can_lease_a_sentence_before_it_is_reclassified(project_fixture):
    add_sentence(project_fixture.project, "Mira left", [], pretagged=True)
    assert requeue.configure_purification(project_fixture.project, screen_uncertain=True) == 1
    [assignment] = assignments.lock_and_lease_assignments(project_fixture.worker, 5).assignments
    answers.submit_answer(project_fixture.worker, assignment.token, [Span(0, 4, "PER")])
    assert project_fixture.project.sentences.get().state == State.ANSWERED


def test_the_page_saves_the_purification_settings(project_fixture):
    make_client(project_fixture.admin).post(
        f"{PAGE_PATH}switches/", {"screen_uncertain": "on"}, format="multipart"
    )
    project_fixture.project.refresh_from_db()
    assert (project_fixture.project.purify, project_fixture.project.screen_uncertain) == (
        False,
        True,
    )
