"""Runs the commands, environment and health checks of docker-compose.yml without Docker."""

import re
import subprocess
import sys
from contextlib import closing
from copy import copy
from zipfile import ZipFile

import psycopg2
import pytest
import yaml

from annotation.models.fields import SpansField
from annotation.workflow.backup.archive import MANIFEST_FILE_NAME
from tests.support.jobs import parse_jsonl, to_jsonl
from tests.support.services import faults
from tests.support.services.compose import COMPOSE, ROOT, SECRETS, VARIABLE_PATTERN, parse_services
from tests.support.services.http_session import HttpSession
from tests.support.services.programs import Installation
from tests.support.services.servers import PostgreSQL, Redis, wait_until
from tests.support.training.corpus import generate_training_records

SPANMILL_SERVICES = ["web", "files", "models", "training"]


class ComposeRedis(Redis):
    @property
    def url(self):
        return super().url.replace("//", f"//:{SECRETS['REDIS_PASSWORD']}@")

    def build_command(self):
        bind_arguments = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return [*parse_services(SECRETS)["redis"]["command"], *bind_arguments]


class Stack(Installation):
    """The Compose services, with only their addresses and paths replaced."""

    def __init__(self, directory, postgresql, redis):
        super().__init__(directory)
        self.postgresql, self.redis = postgresql, redis
        self.services = parse_services(SECRETS | {"SPANMILL_URL": self.url})
        with closing(psycopg2.connect(postgresql.url)) as database:
            database.autocommit = True
            name = self.services["postgres"]["environment"]["POSTGRES_DB"]
            database.cursor().execute(f"CREATE DATABASE {name}")

    def rewrite_addresses(self, name, text):
        replacements = {
            "postgres:5432": f"127.0.0.1:{self.postgresql.port}",
            "redis:6379": f"127.0.0.1:{self.redis.port}",
            "0.0.0.0": "127.0.0.1",
            "8000": str(self.port),
            "/tmp/alive": str(self.directory / f"{name}-alive"),
            "python": sys.executable,
        }
        return re.sub(
            "|".join(rf"{re.escape(original)}\b" for original in replacements),
            lambda match: replacements[match[0]],
            text,
        )

    def start_service(self, name):
        service = self.services[name]
        self.environment |= {
            key: self.rewrite_addresses(name, value)
            for key, value in service["environment"].items()
        }
        program, *arguments = service["command"]
        assert program == "spanmill"
        return self.start(*(self.rewrite_addresses(name, argument) for argument in arguments))

    def restart(self, name):
        self.programs_by_service[name] = self.start_service(name)

    def is_healthy(self, name):
        _, *command = self.services[name]["healthcheck"]["test"]
        command = [self.rewrite_addresses(name, part) for part in command]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    def start_all(self):
        """Start all services concurrently, as Compose does, so that they race to migrate."""
        assert not any(map(self.is_healthy, SPANMILL_SERVICES))
        self.programs_by_service = {name: self.start_service(name) for name in SPANMILL_SERVICES}
        wait_until(lambda: all(map(self.is_healthy, SPANMILL_SERVICES)), "the health checks")
        assert "/link/" not in self.programs_by_service["web"].output
        [link] = re.findall(r"http://\S+", self.run("link").stdout)
        self.admin = HttpSession.create_first_admin(self.url, link)


@pytest.fixture(scope="module")
def shared_stack(tmp_path_factory):
    """One stack for the module, because startup is slow. The last test stops it."""
    with (
        PostgreSQL() as postgresql,
        ComposeRedis() as redis,
        closing(Stack(tmp_path_factory.mktemp("stack"), postgresql, redis)) as stack,
    ):
        stack.environment |= faults.SHORT_LEASE_ENVIRONMENT
        stack.start_all()
        yield stack


@pytest.fixture
def stack(shared_stack):
    yield shared_stack
    shared_stack.print_logs()


@pytest.fixture(scope="module")
def site(shared_stack):
    with faults.run_under_load(shared_stack, shared_stack.admin) as site:
        yield site


def test_every_secret_is_required():
    variables = VARIABLE_PATTERN.findall(COMPOSE)
    assert len(variables) == COMPOSE.count("$")
    assert {name for name, operator, _ in variables if operator == "?"} == set(SECRETS)
    assert not {name for name, operator, _ in variables if operator == "-"} & set(SECRETS)


def test_services_have_health_checks_and_volumes_and_publish_only_web_on_loopback():
    services = parse_services(SECRETS)
    assert all(service["healthcheck"]["test"] for service in services.values())
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert ports == ["127.0.0.1:8000:8000"]
    mounts = [mount for service in services.values() for mount in service.get("volumes", [])]
    assert {mount.partition(":")[0] for mount in mounts} == set(yaml.safe_load(COMPOSE)["volumes"])
    dockerfile = (ROOT / "Dockerfile").read_text()
    home = re.search(r"SPANMILL_HOME=(\S+)", dockerfile)[1]
    assert all(f"data:{home}" in services[name]["volumes"] for name in SPANMILL_SERVICES)
    assert re.findall(r"^USER (\w+)", dockerfile, re.MULTILINE) == ["spanmill"]


@pytest.mark.services
@pytest.mark.model
def test_text_is_loaded_pre_tagged_by_the_default_model_and_exported(stack):
    admin = stack.admin.with_project("tagged")
    admin.create_project()
    texts = [f"Mira Novak left Oslo on day {number}." for number in range(20)]
    assert admin.wait_for_job(admin.start_load(texts))["status"] == "done"
    job = admin.wait_for_job(admin.start_pretag())
    assert job["status"] == "done", job["message"]

    export = admin.wait_for_job(admin.start_export(format="jsonl", stage="suggested", split="none"))
    records = parse_jsonl(admin.download(export).read("corpus.jsonl").decode())
    assert [record["text"] for record in records] == texts
    for record in records:
        spans = [(span["start"], span["end"], span["label"]) for span in record["spans"]]
        assert spans == [(0, 10, "PER"), (16, 20, "LOC")]


@pytest.mark.services
def test_workers_that_share_only_the_storage_split_a_job_and_all_get_a_new_model(stack, tmp_path):
    other_stack = copy(stack)  # simulates another machine
    other_stack.directory, other_stack.programs = tmp_path, []
    other_stack.environment = stack.environment | {"SPANMILL_HOME": str(tmp_path)}
    (tmp_path / "files").symlink_to(stack.directory / "home/files")
    with closing(other_stack):
        other_stack.start_service("models")
        admin = stack.admin.with_project("trained")
        admin.create_project(model="none")
        (stack.directory / "approved.jsonl").write_text(to_jsonl(*generate_training_records(80)))
        stack.run("load", "trained", "approved.jsonl", "--as", "approved")
        wait_until(
            lambda: stack.fetch_rows("SELECT 1 FROM annotation_modelversion WHERE in_use"),
            "a model",
        )
        wait_until((tmp_path / "models-alive").exists, "the second worker")

        texts = [f"Yesterday Zorba flew to Quito, said source {index}." for index in range(8_000)]
        assert admin.wait_for_job(admin.start_load(texts))["status"] == "done"
        job = admin.wait_for_job(admin.start_pretag())
    assert "version 1" in job["message"]
    assert 0 < job["result"]["helped"] < job["result"]["sentences"] == len(texts)
    rows = stack.fetch_rows("SELECT suggestions FROM annotation_sentence WHERE text LIKE '%Zorba%'")
    assert len(rows) == len(texts)
    for (spans,) in rows:
        keys = {span.key for span in SpansField.decode_column(spans)}
        assert keys >= {(10, 15, "PER"), (24, 29, "LOC")}


def read_backup_members(backup):
    """Return all members except the manifest and the jobs, whose leases a restore clears."""
    with ZipFile(backup) as zip_file:
        names = set(zip_file.namelist()) - {MANIFEST_FILE_NAME, "tables/annotation_job.jsonl"}
        return {name: zip_file.read(name) for name in names}


@pytest.mark.services
@pytest.mark.browser
def test_a_backup_under_load_round_trips_through_sqlite_to_postgresql(stack, site, tmp_path):
    site.admin.wait_for_job(site.admin.start_export(stage="suggested"))
    wait_until(lambda: stack.fetch_rows("SELECT 1 FROM annotation_crowdmodel"), "a binary value")
    acknowledged_keys = set(site.crowd.acknowledged_answers.copy())
    stack.run("backup", first_backup := tmp_path / "first.zip")

    backup = first_backup
    for name, url in [("sqlite", ""), ("postgresql", stack.postgresql.url)]:
        (installation := Installation(tmp_path / name)).directory.mkdir()
        installation.environment["DATABASE_URL"] = url
        installation.run("restore", backup)
        assert acknowledged_keys <= {
            key for (key,) in installation.fetch_rows("SELECT key FROM annotation_answer")
        }
        assert installation.fetch_rows(faults.ANSWER_COUNT_MISMATCH_SQL) == []
        installation.run("backup", backup := tmp_path / f"{name}.zip")
    assert read_backup_members(backup) == read_backup_members(first_backup)


@pytest.mark.services
@pytest.mark.browser
class TestNothingIsLostWhenKilled:
    def test_the_web_server(self, stack, site):
        load_job = site.start_job("load")
        stack.programs_by_service["web"].kill()
        site.page.submit()
        site.page.assert_message("The server cannot be reached")
        stack.restart("web")
        wait_until(site.admin.is_healthy, "the new server")
        site.verify_job(load_job)
        site.assert_nothing_lost()

    def test_a_celery_worker(self, stack, site):
        pretag_job = site.start_job("pretag")
        stack.programs_by_service["models"].kill()
        stack.restart("models")
        assert site.verify_job(pretag_job) > 1
        site.assert_nothing_lost()

    def test_redis(self, stack, site):
        export_job = site.start_job("export")
        stack.redis.kill()
        site.page.submit()
        unsent_job = site.admin.start_export(stage="suggested")
        assert site.admin.fetch_job(unsent_job)["status"] == "queued"
        stack.redis.start()
        site.verify_job(export_job)
        assert site.admin.wait_for_job(unsent_job)["status"] == "done"
        site.assert_nothing_lost()

    def test_postgresql(self, stack, site):
        load_job = site.start_job("load")
        stack.postgresql.kill()
        site.page.submit()
        site.page.assert_message("database cannot be reached")
        for path in ("/health", "/", "/api/projects/"):
            assert site.admin.session.get(stack.url + path).status_code == 503, path
        stack.postgresql.start()
        assert all(site.admin.is_healthy() for _ in range(30))
        assert site.verify_job(load_job) > 1
        site.assert_nothing_lost()
        assert all(program.process.poll() is None for program in stack.programs_by_service.values())


@pytest.mark.services
def test_the_services_stop_cleanly(stack):
    for name in ("web", "files"):
        stack.programs_by_service[name].process.terminate()
        assert stack.programs_by_service[name].process.wait() == 0
