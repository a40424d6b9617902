from io import StringIO

import pytest
from django.core.management import call_command
from django.utils import timezone

from annotation.core.spans import Span
from annotation.models import Sentence
from annotation.workflow.reports import forecast as reports_forecast
from annotation.workflow.reports import status
from tests.support.factories import make_client
from tests.support.forms import submit_form

MIRA = [Span(0, 4, "PER")]


def add_sentences(project, count, state, suggestions=(), **fields):
    fields = {"text": "Mira left", "text_hash": 0, "pretagged": state != "new", **fields}
    fields["suggestions"] = None if state == "new" else list(suggestions)
    return Sentence.objects.bulk_create(
        Sentence(project=project, state=state, **fields) for _ in range(count)
    )


def get_forecast_values(project):
    forecast = status.build_project_status(project)["plan"]
    return {
        name: entry["value"] if isinstance(entry, dict) else entry
        for name, entry in forecast.items()
    }


def test_estimates_are_none_without_measurements(project_fixture):
    add_sentences(project_fixture.project, 3, "new")
    assert list(get_forecast_values(project_fixture.project).values()) == [250_000, 0, *[None] * 6]
    assert make_client(project_fixture.manager).get("/p/news/").text.count("Not known yet") == 6


def test_a_yield_of_zero_gives_no_estimate(project_fixture):
    add_sentences(project_fixture.project, 3, "ready")
    forecast = get_forecast_values(project_fixture.project)
    assert (forecast["yield_share"], forecast["raw_sentences"]) == (0, None)


def test_the_yield_determines_the_required_raw_sentence_count(project_fixture):
    add_sentences(project_fixture.project, 29, "ready", MIRA)
    add_sentences(project_fixture.project, 11, "ready")
    add_sentences(project_fixture.project, 440, "set_aside")
    add_sentences(project_fixture.project, 20, "screening")
    add_sentences(project_fixture.project, 100, "new")
    forecast = make_client(project_fixture.manager).get("/api/projects/news/status/").json()["plan"]
    assert forecast["yield_share"]["value"] == pytest.approx(0.058)
    assert forecast["raw_sentences"]["value"] == 4_310_345
    assert forecast["to_load"]["value"] == 4_310_345 - 600
    page, stdout = make_client(project_fixture.manager).get("/p/news/").text, StringIO()
    call_command("status", "news", stdout=stdout)
    for output in (page, stdout.getvalue()):
        assert "5.8%" in output
        assert "4.3 million" in output
    assert "In screening" in page


def test_approvals_correct_the_yield_above_the_minimum_reviewed_count(project_fixture, monkeypatch):
    add_sentences(project_fixture.project, 6, "approved", MIRA, spans=MIRA, is_reviewed=True)
    add_sentences(project_fixture.project, 2, "approved", MIRA, spans=[], is_reviewed=False)
    add_sentences(project_fixture.project, 1, "approved", spans=MIRA, is_reviewed=True)
    add_sentences(project_fixture.project, 1, "approved", spans=[], is_reviewed=True)
    add_sentences(project_fixture.project, 12, "ready", MIRA)
    add_sentences(project_fixture.project, 2, "ready")
    add_sentences(project_fixture.project, 76, "set_aside")
    assert get_forecast_values(project_fixture.project)["yield_share"] == pytest.approx(0.2)
    monkeypatch.setattr(reports_forecast, "MIN_REVIEWED_COUNT", 10)
    assert get_forecast_values(project_fixture.project)["yield_share"] == pytest.approx(
        (20 * 6 / 8 + 4 / 2) / 100
    )


def test_sentences_loaded_as_approved_count_for_the_target_and_not_the_yield(project_fixture):
    project_fixture.project.target_sentences = 100
    add_sentences(project_fixture.project, 40, "approved", spans=MIRA)
    add_sentences(project_fixture.project, 1, "ready", MIRA)
    add_sentences(project_fixture.project, 9, "set_aside")
    forecast = get_forecast_values(project_fixture.project)
    assert (forecast["reached"], forecast["raw_sentences"], forecast["to_load"]) == (40, 600, 590)


def test_hours_are_estimated_from_timed_answers_and_jobs(project_fixture):
    project_fixture.project.target_sentences = 3602
    for is_reviewed in (True, False):
        [sentence] = add_sentences(
            project_fixture.project, 1, "approved", MIRA, spans=MIRA, is_reviewed=is_reviewed
        )
        sentence.answers.create(worker=project_fixture.worker, spans=MIRA, seconds=4)
        sentence.answers.create(worker=project_fixture.other_worker, spans=MIRA, seconds=8)
    add_sentences(project_fixture.project, 18, "set_aside")
    for result in (
        {"sentences": 20, "seconds": 2},
        {"sentences": 900},
        {"sentences": 0, "seconds": 9},
    ):
        project_fixture.project.jobs.create(
            kind="pretag", status="done", result=result, lease_expires_at=timezone.now()
        )
    forecast = get_forecast_values(project_fixture.project)
    assert forecast["worker_hours"] == pytest.approx(12)
    assert forecast["manager_sentences"] == 1800
    assert forecast["machine_hours"] == pytest.approx(1)


def test_a_large_state_is_sampled_over_its_full_id_range(project_fixture, monkeypatch):
    monkeypatch.setattr(reports_forecast, "SAMPLE_SIZE", 50)
    add_sentences(project_fixture.project, 100, "ready", MIRA)
    add_sentences(project_fixture.project, 300, "ready")
    assert get_forecast_values(project_fixture.project)["yield_share"] == pytest.approx(
        0.25, abs=0.04
    )


def test_an_admin_sets_the_target_on_the_overview(project_fixture):
    add_sentences(project_fixture.project, 1, "new")
    path = "/p/news/settings/target/"
    assert (
        "0 of 5,000 approved"
        in submit_form(project_fixture.admin, path, target_sentences=5000).text
    )
    for invalid_value, message in [
        ("0", "expected 1 to 100,000,000, found 0"),
        ("many", "expected an integer"),
    ]:
        page = submit_form(project_fixture.admin, path, target_sentences=invalid_value).text
        assert message in page
        assert "0 of 5,000 approved" in page
    assert path not in make_client(project_fixture.manager).get("/p/news/").text
