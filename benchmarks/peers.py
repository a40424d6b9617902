"""Time Spanmill, doccano and Label Studio over HTTP with a shared harness.

    PEERS_DIR=... python -m benchmarks.peers --harness DIRECTORY [--label-studio]

DIRECTORY contains the scripts that start and time doccano and Label Studio. Start those and their
PostgreSQL server first. Spanmill uses a database on the same server and, like them, two web
processes.
"""

import argparse
import importlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg2

from tests.support.services.http_session import HttpSession
from tests.support.services.programs import Installation
from tests.support.services.servers import Redis

POSTGRES_URL = "postgres://postgres@127.0.0.1:55432"
CLIENT_COUNT, LOOP_SECONDS = 8, 12
GOLD_COUNT = 500
SENTENCE_ID_SCRIPT = "document.querySelector('.editor-text')?.textContent.match(/^s\\d+/)?.[0]"
RULING = {"text": "Samsung", "verdict": "label", "label": "ORG", "cases": []}
QUALITY_CONTROL_SETTINGS = {
    **dict.fromkeys(["require_guidelines", "require_practice", "require_test"], True),
    "extra_answers": 2,
    "overlap_percent": 10,
}


def convert_spans(row: dict[str, Any]) -> list[dict[str, Any]]:
    """Convert the doccano-style labels of `row` to Spanmill spans."""
    return [{"start": start, "end": end, "label": label} for start, end, label in row["label"]]


class SpanmillAdapter:
    """Spanmill's implementation of the harness's peer interface.

    The harness looks up `NAME`, `PIDFILES`, `create`, `load`, `export` and `worker` by name.
    """

    NAME, PIDFILES = "spanmill", ["spanmill.pid"]

    def __init__(self, installation: Installation, common: Any) -> None:
        self.installation, self.common, self.worker_count = installation, common, 0
        self.gold_spans_by_text: dict[str, list[dict[str, Any]]] = {}
        self.admin = HttpSession.create_first_admin(installation.url, installation.links[0])

    def create(self, title: str) -> int:
        """Create a project and return its number."""
        number = len(self.admin.call_api("GET", "projects/")) + 1
        self.admin.create_project(name=f"p{number}", model="none")
        return number

    def load(self, project: int, rows: list[dict[str, Any]], load_as: str = "suggested") -> str:
        """Load `rows` into `project` and return the job's message."""
        lines = (json.dumps({"text": row["text"], "spans": convert_spans(row)}) for row in rows)
        upload = {"files": {"files": ("t.jsonl", "\n".join(lines))}, "data": {"load_as": load_as}}
        return self._run_job(project, "load", **upload)["message"]

    def export(self, project: int, format_name: str) -> bytes:
        """Export `project` in the format `format_name` and return the archive."""
        job = self._run_job(project, "export", json={"format": format_name})
        url = f"{self.installation.url}/api/projects/p{project}/jobs/{job['id']}/download/"
        return self.admin.request("GET", url).content

    def enable_quality_control(self, project: int, sentence_count: int) -> None:
        """Enable hidden gold, adaptive redundancy, overlapping groups, a ruling and the test."""
        gold = list(self.common.corpus(sentence_count + GOLD_COUNT))[sentence_count:]
        self.load(project, gold, "gold")
        self.gold_spans_by_text = {row["text"]: convert_spans(row) for row in gold}
        base_path = f"projects/p{project}/"
        self.admin.call_api("PATCH", f"{base_path}settings/", json=QUALITY_CONTROL_SETTINGS)
        self.admin.call_api(
            "POST", f"{base_path}groups/", json={"number": 2, "quota": sentence_count // 2}
        )
        self.admin.call_api("POST", f"{base_path}rulings/", json=RULING)

    def worker(self, _: int, project: int) -> tuple[Callable[[], Any], Callable[[Any], None]]:
        """Create a worker and return its (get_next, submit_answer) functions."""
        session = self.common.session(self.installation.url)
        session.cookies.update(self.create_worker(project))
        base_path = f"/api/projects/p{project}/assignments/"
        assignments = session.post(base_path, json={"hold": 1}).json()["assignments"]

        def get_next() -> dict[str, Any]:
            return {**assignments[0], "id": assignments[0]["text"]}

        def submit_answer(assignment: dict[str, Any]) -> None:
            spans = self.gold_spans_by_text.get(assignment["text"], assignment["spans"])
            answer = {"spans": spans, "key": assignment["ticket"], "seconds": 2, "hold": 1}
            assignments[:] = session.post(
                f"{base_path}{assignment['ticket']}/answer/", json=answer
            ).json()["assignments"]

        return get_next, submit_answer

    def create_worker(self, project: int) -> dict[str, str]:
        """Create a worker who is exempt from the test, and return its cookies."""
        self.worker_count += 1
        worker = self.admin.invite_member(f"w{self.worker_count}", "worker", f"p{project}")
        base_path = f"projects/p{project}/members/"
        [member] = (
            member
            for member in self.admin.call_api("GET", base_path)
            if member["name"] == f"w{self.worker_count}"
        )
        self.admin.call_api("POST", f"{base_path}{member['id']}/qualify/")
        return worker.session.cookies.get_dict()

    def _run_job(self, project: int, kind: str, **options: Any) -> dict[str, Any]:
        job = self.admin.call_api("POST", f"projects/p{project}/{kind}/", **options)
        job = self.admin.wait_for_job(job, f"p{project}")
        if job["status"] != "done":
            raise RuntimeError(job["message"])
        return job


@contextmanager
def run_spanmill(common: Any) -> Iterator[SpanmillAdapter]:
    """Run Spanmill on a new PostgreSQL database and yield its adapter."""
    with closing(psycopg2.connect(f"{POSTGRES_URL}/postgres")) as server:
        server.autocommit = True
        for statement in ("DROP DATABASE IF EXISTS spanmill", "CREATE DATABASE spanmill"):
            server.cursor().execute(statement)
    with (
        tempfile.TemporaryDirectory() as directory,
        Redis() as redis,
        closing(Installation(Path(directory))) as installation,
    ):
        installation.environment |= {
            "DATABASE_URL": f"{POSTGRES_URL}/spanmill",
            "REDIS_URL": redis.url,
        }
        (common.RUN / "spanmill.pid").write_text(str(installation.start_server().process.pid))
        time.sleep(5)  # the Celery workers are still starting
        yield SpanmillAdapter(installation, common)


def time_spanmill(common: Any, sentence_count: int) -> None:
    """Time Spanmill's import, annotation loop, UI and export with the harness `common`."""
    with run_spanmill(common) as adapter:
        common.run_import(adapter, "timed", sentence_count)
        project = common.project_id(adapter, "timed")
        adapter.enable_quality_control(project, sentence_count)
        for _ in range(2):
            common.run_loop(adapter, "timed", CLIENT_COUNT, LOOP_SECONDS)
        importlib.import_module("browser").time_ui(
            *(adapter.NAME, "timed", adapter.installation.url, adapter.create_worker(project)),
            *(f"/p/p{project}/work/", SENTENCE_ID_SCRIPT, ["Enter"]),
        )
        common.run_import(adapter, "approved", sentence_count, "approved")
        common.run_export(adapter, "approved", "conll")


def time_peers(harness_directory: Path, sentence_count: int, include_label_studio: bool) -> None:
    """Time doccano, and Label Studio if `include_label_studio` is true."""

    def run_script(script: str, *arguments: object) -> None:
        subprocess.run(
            [sys.executable, script, *map(str, arguments)], cwd=harness_directory, check=True
        )

    run_script("bench_doccano.py", "import", "timed", sentence_count)
    # Each run needs unannotated pages.
    for first_page in (sentence_count // 10, 6 * sentence_count // 10):
        run_script(
            "bench_doccano.py", "loop", "timed", CLIENT_COUNT, LOOP_SECONDS, "pages", first_page
        )
    run_script("ui_doccano.py", "time", "timed")
    run_script("bench_doccano.py", "export", "timed", "JSONL")
    if include_label_studio:
        run_script("bench_label_studio.py", "import", "timed", sentence_count)
        for _ in range(2):
            run_script("bench_label_studio.py", "loop", "timed", CLIENT_COUNT, LOOP_SECONDS)
        run_script("ui_label_studio.py", "time", "timed")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--harness", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--sentences", type=int, default=100_000)
    parser.add_argument("--label-studio", action="store_true", help="also time Label Studio (slow)")
    parser.add_argument("--alone", action="store_true", help="time only Spanmill")
    options = parser.parse_args()
    sys.dont_write_bytecode = True
    sys.path.append(str(options.harness))
    time_spanmill(importlib.import_module("common"), options.sentences)
    if not options.alone:
        time_peers(options.harness, options.sentences, options.label_studio)


if __name__ == "__main__":
    main()
