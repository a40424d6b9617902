"""`spanmill up` with the default SQLite configuration, as real processes."""

import signal
import socket
import sqlite3
from contextlib import closing

import pytest
import requests

from tests.support.services import faults
from tests.support.services.http_session import HttpSession
from tests.support.services.programs import Installation
from tests.support.services.servers import filter_running, wait_until


def get_child_process(supervisor, argument):
    """Return the child of `supervisor` whose command line contains `argument`."""
    return next(
        process for process in supervisor.process.children() if argument in process.cmdline()
    )


def assert_all_processes_exit(program):
    wait_until(lambda: not program.list_processes(), "every process to end")


def test_up_serves_pages_runs_jobs_and_shuts_down_cleanly(spanmill):
    (spanmill.directory / "tasks.py").write_text("raise SystemExit('a stranger was imported')")
    supervisor = spanmill.start_server()
    assert "Spanmill" in requests.get(spanmill.url).text
    [link] = spanmill.links
    assert link.startswith(spanmill.url)

    admin = HttpSession.create_first_admin(spanmill.url, link)
    admin.create_project(model="none")
    # A busy (here, suspended) model worker must not block a load job.
    model_worker = get_child_process(supervisor, "models")
    model_worker.suspend()
    assert admin.wait_for_job(admin.start_load(["Mira left Oslo."]))["status"] == "done"
    model_worker.resume()
    wait_until(
        lambda: model_worker.nice() > supervisor.process.nice(), "model work to yield to the rest"
    )
    with closing(sqlite3.connect(spanmill.directory / "home/broker.sqlite3")) as broker:
        assert broker.execute("SELECT count(*) FROM kombu_message").fetchone() == (0,)

    assert len(supervisor.list_processes()) > 4
    supervisor.process.terminate()
    assert supervisor.process.wait() == 0
    assert_all_processes_exit(supervisor)
    assert "WARNING" not in supervisor.output
    assert "Traceback" not in supervisor.output

    spanmill.start_server()
    assert spanmill.links == []
    assert admin.call_api("GET", "projects/news/")["name"] == "news"


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_no_process_outlives_the_supervisor(spanmill, signal_number):
    supervisor = spanmill.start_server()
    assert len(supervisor.list_processes()) > 4
    supervisor.process.send_signal(signal_number)
    assert_all_processes_exit(supervisor)
    assert "Traceback" not in supervisor.output


def test_a_port_in_use_prints_a_one_line_error(spanmill):
    with socket.create_server(("127.0.0.1", spanmill.port), reuse_port=True):
        result = spanmill.run("up", "--port", spanmill.port, check=False)
    [message] = result.stderr.splitlines()
    assert f"port {spanmill.port}: address already in use" in message
    assert (result.returncode, result.stdout) == (1, "")


def test_binding_all_interfaces_allows_any_host_unless_the_url_is_set(spanmill):
    def fetch_health_status(host):
        return requests.get(f"{spanmill.url}/health", headers={"Host": host}).status_code

    supervisor = spanmill.start_server("--host", "0.0.0.0")
    assert spanmill.links[0].startswith(f"http://{socket.gethostname()}:{spanmill.port}/")
    assert fetch_health_status("any.invalid") == 200
    supervisor.kill()
    assert_all_processes_exit(supervisor)

    spanmill.environment["SPANMILL_URL"] = "http://corpus.invalid"
    spanmill.start_server("--host", "0.0.0.0")
    assert spanmill.links[0].startswith("http://corpus.invalid/")
    assert (fetch_health_status("corpus.invalid"), fetch_health_status("any.invalid")) == (200, 400)


def test_a_worker_for_all_queues_runs_a_process_for_each(spanmill):
    alive_file = spanmill.directory / "alive"
    worker = spanmill.start("worker", "--alive-file", alive_file)
    wait_until(alive_file.exists, "a sign of life")
    assert len({get_child_process(worker, queue) for queue in ("files", "models", "training")}) == 3
    assert len(worker.list_processes()) == 4
    worker.process.terminate()
    assert worker.process.wait() == 0
    assert_all_processes_exit(worker)


@pytest.mark.browser
class TestNothingIsLost:
    @pytest.fixture(scope="class")
    @classmethod
    def shared_site(cls, tmp_path_factory):
        with closing(Installation(tmp_path_factory.mktemp("up"))) as spanmill:
            spanmill.environment |= faults.SHORT_LEASE_ENVIRONMENT
            spanmill.start_server()
            admin = HttpSession.create_first_admin(spanmill.url, spanmill.links[0])
            with faults.run_under_load(spanmill, admin) as site:
                yield site

    @pytest.fixture
    def site(self, shared_site):
        yield shared_site
        shared_site.spanmill.print_logs()

    def test_when_the_web_server_is_killed(self, site):
        supervisor = site.spanmill.programs[-1]
        web = get_child_process(supervisor, "web")
        web_children = web.children(recursive=True)
        pretag_job = site.start_job("pretag")
        web.kill()
        wait_until(lambda: not filter_running(web_children), "the dead server's processes to end")
        site.page.submit()
        site.page.assert_message("The server cannot be reached")
        wait_until(site.admin.is_healthy, "the new server")
        site.verify_job(pretag_job)
        site.assert_nothing_lost()
        assert "Restarting it" in supervisor.output

    @pytest.mark.parametrize(
        ("kind", "signal_number"), [("load", signal.SIGTERM), ("export", signal.SIGKILL)]
    )
    def test_when_a_worker_is_stopped_or_killed(self, site, kind, signal_number):
        file_worker = get_child_process(site.spanmill.programs[-1], "files")
        job = site.start_job(kind)
        file_worker.send_signal(signal_number)
        assert (site.verify_job(job) > 1) == (signal_number == signal.SIGKILL)
        site.assert_nothing_lost()

    def test_when_every_process_is_killed_at_once(self, site):
        load_job = site.start_job("load")
        site.spanmill.programs[-1].kill()
        site.page.submit()
        site.page.assert_message("The server cannot be reached")
        site.spanmill.start_server()
        assert site.verify_job(load_job) > 1
        site.assert_nothing_lost()
