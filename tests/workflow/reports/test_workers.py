import pytest

from annotation.models import Project, Role
from annotation.templatetags.rendering import tagged
from annotation.workflow.first_pass import answers, assignments
from annotation.workflow.reports import worker_metrics
from tests.support.crowd_answers import BANK, BERGEN, MIRA, TEXT, add_gold_answer, approve_sentence
from tests.support.factories import (
    SCHEME,
    add_answered_sentence,
    add_member,
    add_sentence,
    make_client,
    make_span,
)


def fetch_worker_metrics(project_fixture, worker):
    entries = make_client(project_fixture.manager).get("/api/projects/news/workers/").json()
    return next(entry for entry in entries if entry["id"] == worker.pk)


def test_gold_f1_counts_spans_and_excludes_retired_gold(project_fixture):
    add_gold_answer(project_fixture.worker, [MIRA], [MIRA], True)
    add_gold_answer(project_fixture.worker, [MIRA], [MIRA, BANK, BERGEN], False)
    add_gold_answer(project_fixture.worker, [], [MIRA], None)
    worker_entry = fetch_worker_metrics(project_fixture, project_fixture.worker)
    assert (worker_entry["gold"], worker_entry["gold_passed"]) == (2, 0.5)
    assert worker_entry["gold_f1"] == pytest.approx(2 / 3)
    assert fetch_worker_metrics(project_fixture, project_fixture.other_worker)["gold_f1"] is None


def test_speed_is_the_median_of_the_latest_answers(project_fixture, monkeypatch):
    monkeypatch.setattr(worker_metrics, "TIMING_SAMPLE_SIZE", 4)
    for seconds in (500, 2, None, 90, 3):
        add_sentence(project_fixture.project, TEXT)
        token = (
            assignments.lock_and_lease_assignments(project_fixture.worker, 1).assignments[0].token
        )
        answers.submit_answer(project_fixture.worker, token, [], seconds=seconds)
    assert fetch_worker_metrics(project_fixture, project_fixture.worker)["median_seconds"] == 3


def test_edits_are_counted_by_kind_only_in_reviewed_sentences(project_fixture):
    submitted_spans = [make_span(TEXT, "Mira", "LOC"), make_span(TEXT, "Bank", "ORG")]
    approve_sentence(
        project_fixture,
        add_answered_sentence(project_fixture, TEXT, submitted_spans),
        [MIRA, BANK, BERGEN],
    )
    approve_sentence(project_fixture, add_answered_sentence(project_fixture, TEXT, [MIRA]))
    approve_sentence(
        project_fixture, add_answered_sentence(project_fixture, TEXT, [MIRA]), is_reviewed=False
    )
    worker_entry = fetch_worker_metrics(project_fixture, project_fixture.worker)
    assert (worker_entry["reviewed"], worker_entry["edits_per_100"]) == (2, 150)
    assert worker_entry["edits_by_kind"] == {
        "missing": 50,
        "spurious": 0,
        "label": 50,
        "boundary": 50,
    }
    detail = (
        make_client(project_fixture.manager)
        .get(f"/api/projects/news/workers/{project_fixture.worker.pk}/")
        .json()
    )
    assert detail["scorecard"] == worker_entry


@pytest.mark.parametrize(
    ("sort", "first_name"), [("gold_f1", "worker"), ("-gold_f1", "other_worker")]
)
def test_workers_without_the_metric_sort_last(project_fixture, sort, first_name):
    project_fixture.project.members.create(name="a loaded one", role=Role.WORKER)
    add_gold_answer(project_fixture.worker, [], [MIRA], False)
    add_gold_answer(project_fixture.other_worker, [MIRA], [MIRA], True)
    entries = (
        make_client(project_fixture.manager).get("/p/news/workers/", {"sort": sort}).context["page"]
    )
    assert (entries[0].name, entries[2].status) == (first_name, "loaded")


def test_every_column_heading_links_to_a_valid_sort(project_fixture):
    manager = make_client(project_fixture.manager)
    sorts = [sort for _, sort, _ in manager.get("/p/news/workers/").context["headings"]]
    assert {"-standing", "answered", "gold_passed"} < set(sorts)
    for sort in sorts:
        assert manager.get("/p/news/workers/", {"sort": sort}).status_code == 200


def test_the_pages_state_their_sample_sizes(project_fixture):
    manager = make_client(project_fixture.manager)
    page = manager.get("/p/news/workers/").text
    for expected in ("last 100 gold sentences", "last 50 answers", "newest 2,000 approved"):
        assert expected in page
    assert "last 50 answers" in manager.get(f"/p/news/workers/{project_fixture.worker.pk}/").text


def test_an_unknown_sort_and_another_projects_worker_are_rejected(project_fixture):
    other_project = Project.objects.create(name="other", language="en", scheme=SCHEME)
    manager = make_client(project_fixture.manager)
    assert manager.get("/p/news/workers/?sort=__class__").status_code == 400
    assert (
        manager.get(f"/p/news/workers/{add_member(other_project, 'stranger').pk}/").status_code
        == 404
    )


def test_a_manager_pauses_and_resumes_by_page_and_api(project_fixture):
    manager = make_client(project_fixture.manager)
    path = f"news/workers/{project_fixture.worker.pk}"
    for prefix in ("/p", "/api/projects"):
        manager.post(f"{prefix}/{path}/pause/")
        assert fetch_worker_metrics(project_fixture, project_fixture.worker)["standing"] == "paused"
        assert "1 worker is paused" in manager.get("/p/news/").text
        manager.post(f"{prefix}/{path}/resume/")
        assert fetch_worker_metrics(project_fixture, project_fixture.worker)["standing"] == "active"
    assert (
        manager.post(f"/api/projects/news/workers/{project_fixture.admin.pk}/pause/").status_code
        == 409
    )


def test_rendered_text_nests_spans_and_is_escaped():
    text = "<b>🚲 Oslo Bank&"
    spans = [
        make_span(text, "Oslo", "LOC"),
        make_span(text, "Oslo Bank", "ORG"),
        make_span(text, "&", "GONE"),
    ]
    html = tagged(text, spans, "en", SCHEME)
    assert '>&lt;b&gt;🚲 <mark class="span" data-label="ORG"' in html
    assert '#15803d">Oslo</mark> Bank</mark><mark class="span" data-label="GONE"' in html
