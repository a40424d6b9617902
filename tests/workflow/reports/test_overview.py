from io import StringIO

from django.core.management import call_command

from annotation.core.spans import Span
from annotation.models import Job, State
from annotation.workflow.jobs import lifecycle
from annotation.workflow.reports import status
from tests.support.crowd_answers import TEXT, approve_sentence
from tests.support.factories import add_answered_sentence, add_member, add_sentence, make_client


def collect_reports(project_fixture):
    stdout = StringIO()
    call_command("status", "news", stdout=stdout)
    paths = ["/p/news/", "/p/news/jobs/", "/api/projects/news/jobs/"]
    return [
        stdout.getvalue(),
        *(make_client(project_fixture.manager).get(path).text for path in paths),
    ]


def test_a_consensus_job_is_listed_only_if_it_failed(project_fixture):
    job = lifecycle.create_job(project_fixture.project, Job.Kind.CONSENSUS)
    assert not any("consensus" in report.lower() for report in collect_reports(project_fixture))
    assert status.build_project_status(project_fixture.project)["next_step"] == "load"
    lifecycle.finish_job(job, Job.Status.FAILED, "Out of memory.")
    assert all("Out of memory." in report for report in collect_reports(project_fixture))


def test_a_crowd_without_gold_needs_the_manager(project_fixture):
    add_sentence(project_fixture.project, TEXT)
    project_fixture.project.members.update(answer_count=1)
    assert not status.build_project_status(project_fixture.project)["needs"]["no_gold"]
    add_member(project_fixture.project, "third")
    project_fixture.project.members.update(answer_count=1)
    assert all("no gold" in report for report in collect_reports(project_fixture)[:2])
    add_sentence(project_fixture.project, TEXT, state=State.APPROVED, gold=True, spans=[])
    assert not status.build_project_status(project_fixture.project)["needs"]["no_gold"]


def test_open_diffs_need_the_manager_and_kept_ones_do_not(project_fixture):
    diffs = [Span(0, 4, None, "nickname"), Span(10, 14, None, "nested", kept=True)]
    approve_sentence(project_fixture, add_answered_sentence(project_fixture, TEXT, []), diffs)
    output, page, *_ = collect_reports(project_fixture)
    assert "Open DIFFs: 1\n" in output
    assert "1 DIFF is open" in page
