"""Time every page, endpoint and command on one large project.

    python -m benchmarks.scale --data DIRECTORY --sentences 5000000 [--database URL]
                               [--keep DIRECTORY]

URL names an empty PostgreSQL database; the default is SQLite. With --keep, later runs can repeat a
subset of --steps.
"""

import argparse
import json
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.load_test import client, corpus, workers
from benchmarks.support.commands import time_command
from tests.support.services.programs import Installation, Program
from tests.support.services.servers import Redis, wait_until

READY_SENTENCE_COUNT = 20_000  # Additional sentences for the simulated workers to answer.
CLIENT_COUNT, LOOP_SECONDS, CROWD_SECONDS, CROWD_INTERVAL_SECONDS = 8, 10, 35, 5
# Covers only the ready sentences, which have the highest ids and require one answer each.
_OVER_ASSIGNED_COUNT_SQL = """
    SELECT count(*) FROM (
        SELECT 1 FROM annotation_assignment WHERE perturbed_spans IS NULL AND sentence_id > {}
        AND status IN ('leased', 'answered') AND comment IS NULL
        GROUP BY sentence_id HAVING count(*) > 1
    ) AS repeated
"""


class ScaleBenchmark:
    """The benchmark steps for one installation with `sentence_count` sentences."""

    def __init__(self, spanmill: Installation, data_directory: Path, sentence_count: int) -> None:
        self.spanmill = spanmill
        self.source_sentences = corpus.read_source_sentences(data_directory)
        self.sentence_count = sentence_count
        self._celery_worker: Program | None = None

    def run_load_step(self) -> None:
        """Create the project and time loading the corpus."""
        file = self.spanmill.directory / "corpus.jsonl"
        corpus.write_records(
            file, corpus.generate_mixed_records(self.source_sentences, self.sentence_count)
        )
        options = "--language", "en", "--scheme", "ontonotes", "--no-onboarding"
        self.spanmill.run("create", "p", *options)
        self._run_timed_command("load", "p", file.name, "--as", "answers")
        file.unlink()

    def run_shape_step(self) -> None:
        """Seed the project's history and time building the search index."""
        self._run_seeding_call(f"seed_project({self.sentence_count})")
        start_time = time.perf_counter()
        self._run_seeding_call("build_text_index()")
        print(f"indexing for search: {time.perf_counter() - start_time:.0f} s", flush=True)

    def run_export_step(self) -> None:
        """Time exporting the approved sentences and the full corpus."""
        self._run_timed_command("export", "p", "approved")
        full_export_options = "--stage", "suggested", "--format", "jsonl", "--split", "none"
        self._run_timed_command("export", "p", "whole.jsonl", *full_export_options)
        shutil.rmtree(self.spanmill.directory / "approved")
        (self.spanmill.directory / "whole.jsonl").unlink()

    def run_commands_step(self) -> None:
        """Time the short management commands."""
        for command in (["status", "p"], ["models", "p"], ["releases", "p"], ["link"]):
            self._run_timed_command(*command)

    def run_backup_step(self) -> None:
        """Time creating a backup."""
        self._run_timed_command("backup", "backup.zip")
        (self.spanmill.directory / "backup.zip").unlink()

    def run_pages_step(self) -> None:
        """Time the pages and API endpoints.

        No Celery worker is running yet, so the jobs that this step starts and cancels use no CPU.
        """
        timings, port = client.Timings(), self.spanmill.port
        client.time_read_requests(port, self._client_config, timings)
        client.time_write_requests(port, self._client_config, timings, round_count=4)
        for milliseconds, name in timings.compute_percentiles():
            print(f"{milliseconds:7.0f} ms  {name}", flush=True)

    def run_loop_step(self) -> None:
        """Measure the answer throughput of CLIENT_COUNT concurrent workers."""
        worker_tokens = self._client_config["tokens"][2 : 2 + CLIENT_COUNT]
        self._start_celery_worker()
        for _ in range(2):
            result = workers.run_workers(self.spanmill.port, worker_tokens, LOOP_SECONDS)
            print(f"loop: {len(result.latencies_ms) / LOOP_SECONDS:.0f} a second; {result}")

    def run_crowd_step(self) -> None:
        """Measure the answer latency during an export job."""
        self._measure_during_job("export", {"stage": "suggested", "format": "jsonl"}, "Writing")

    def run_models_step(self) -> None:
        """Measure the answer latency during pre-tagging and training jobs."""
        self._measure_during_job("pretag", {}, "Pre-tagging")
        self._measure_during_job("train", {"minutes": 20}, "Training: BERT")

    def _measure_during_job(self, kind: str, options: dict[str, Any], phase: str) -> None:
        port, (token, *worker_tokens) = self.spanmill.port, self._client_config["tokens"]
        self._start_celery_worker()
        admin = client.Client.from_token(port, token)
        path = f"jobs/{admin.call_api('POST', f'{kind}/', options)['id']}/"

        def wait_for_job(condition: Callable[[dict[str, Any]], bool]) -> Any:
            def poll_job() -> Any:
                job = client.Client.from_token(port, token).call_api("GET", path)
                return (job["finished_at"] or condition(job)) and job

            return wait_until(poll_job, kind, timeout=900, interval=0.5)

        wait_for_job(lambda job: job["phase"].startswith(phase))
        result = workers.run_workers(port, worker_tokens, CROWD_SECONDS, CROWD_INTERVAL_SECONDS)
        job = wait_for_job(bool)
        sql = _OVER_ASSIGNED_COUNT_SQL.format(self.sentence_count)
        [(over_assigned_count,)] = self.spanmill.fetch_rows(sql)
        job_state = f"{job['status']}, {job['phase']}"
        print(f"{len(worker_tokens)} workers beside {kind} ({job_state}): {result}")
        print(f"  sentences given out too often: {over_assigned_count}", flush=True)
        client.Client.from_token(port, token).call_api("POST", f"{path}cancel/")
        wait_for_job(lambda _: False)

    @cached_property
    def _client_config(self) -> Any:
        file = self.spanmill.directory / "ready.jsonl"
        corpus.write_records(
            file,
            corpus.generate_suggested_records(
                self.source_sentences, READY_SENTENCE_COUNT, id_prefix=f"{time.time():.0f}-"
            ),
        )
        self._run_timed_command("load", "p", file.name)
        # Simulated workers accept all suggestions and would be paused.
        self.spanmill.run_python("Project.objects.update(gold_threshold=0)")
        client_config = json.loads(self._run_seeding_call("print_client_config()").splitlines()[-1])
        self.spanmill.start("web", "--quiet", "--port", self.spanmill.port)
        wait_until(self._is_server_ready, "the web server")
        time.sleep(3)  # Wait for the second web process.
        return client_config

    def _start_celery_worker(self) -> None:
        if self._celery_worker is None:
            self._celery_worker = self.spanmill.start("worker")
            time.sleep(12)  # Worker startup saturates both cores.

    def _is_server_ready(self) -> bool:
        try:
            return client.Client(self.spanmill.port, {}).send_request("GET", "/health")[0] == 200
        except OSError:
            return False

    def _run_seeding_call(self, call: str) -> str:
        code = f"from benchmarks.load_test import seeding; seeding.{call}"
        program = self.spanmill.start("shell", "--verbosity", "0", "--command", code)
        assert program.process.wait() == 0, program.output
        return self.spanmill.programs.pop().output

    def _run_timed_command(self, *arguments: str) -> None:
        print(f"{' '.join(arguments)}: {time_command(self.spanmill, *arguments)}", flush=True)


# Each step is implemented by the method ScaleBenchmark.run_STEP_step.
STEPS = ["load", "shape", "export", "commands", "backup", "pages", "loop", "crowd", "models"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--sentences", type=int, default=100_000)
    parser.add_argument("--database", metavar="URL")
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY")
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    options = parser.parse_args()
    with ExitStack() as stack:
        directory = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        directory.mkdir(exist_ok=True)
        redis_url = options.database and stack.enter_context(Redis()).url
        spanmill = stack.enter_context(closing(Installation(directory)))
        spanmill.environment |= {
            "DATABASE_URL": options.database or "",
            "REDIS_URL": redis_url or "",
        }
        benchmark = ScaleBenchmark(spanmill, options.data, options.sentences)
        for step in options.steps:
            getattr(benchmark, f"run_{step}_step")()


if __name__ == "__main__":
    main()
