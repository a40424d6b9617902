import logging
import os
import threading
from argparse import ArgumentTypeError
from pathlib import Path
from typing import Any

from celery.signals import task_postrun
from celery.worker import WorkController, state
from django.core.management import CommandError, CommandParser
from django.db import connection

from annotation.config.celery import FILES_QUEUE, QUEUES, app
from annotation.management import base, processes
from annotation.models import indexes
from annotation.workflow.accounts import rate_limits
from annotation.workflow.consensus.job import schedule_consensus_jobs
from annotation.workflow.corpus import text_index
from annotation.workflow.jobs import lifecycle, runner
from annotation.workflow.training import scheduling

FILE_JOB_CONCURRENCY = 4
MODEL_NICENESS = 10  # web requests take priority over models
SWEEP_INTERVAL_SECONDS = 2

logger = logging.getLogger(__name__)


class Command(base.Command):
    help = "Run only the Celery workers, which load, pre-tag, train and export."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--queues",
            type=_parse_queues,
            default=QUEUES,
            metavar="Q",
            help="comma-separated queues: files (loads and exports), models (pre-tagging), "
            "training; default: all",
        )
        parser.add_argument(
            "--alive-file",
            type=Path,
            metavar="FILE",
            help="touched every few seconds while the database is reachable, for health checks",
        )

    def handle(self, *, queues: list[str], alive_file: Path | None, **options: Any) -> None:
        processes.exit_with_parent()
        connection.close()
        if len(queues) == 1:
            _run_worker(queues[0], alive_file)
        else:
            extra_arguments = ["--alive-file", str(alive_file)] if alive_file else []
            processes.supervise_commands(
                [["worker", "--queues", queue, *extra_arguments] for queue in queues]
            )


def _parse_queues(text: str) -> list[str]:
    names = sorted({name.strip() for name in text.split(",")})
    if not set(names) <= set(QUEUES):
        raise ArgumentTypeError(f"expected any of {', '.join(QUEUES)}, found {text!r}")
    return names


def _run_worker(queue: str, alive_file: Path | None) -> None:
    # Neither pool forks, because forking hangs torch. A model uses every core, so its concurrency
    # is 1, and a solo worker leaves the next job in the queue for an idle worker.
    if queue != FILES_QUEUE:
        os.nice(MODEL_NICENESS)
        pool, concurrency = "solo", 1
    else:
        pool, concurrency = "threads", FILE_JOB_CONCURRENCY
    processes.register_stop_handler(_request_shutdown)
    task_postrun.connect(_close_database)
    threading.Thread(target=_run_sweep_loop, args=[queue, alive_file], daemon=True).start()
    worker = WorkController(
        app=app,
        queues=[queue],
        pool_cls=pool,
        concurrency=concurrency,
        without_gossip=True,
        without_heartbeat=True,
        without_mingle=True,
    )
    worker.start()
    if worker.exitcode:
        raise CommandError(f"The worker exited with status {worker.exitcode}.")


def _request_shutdown() -> None:
    runner.shutdown_event.set()
    state.should_stop = os.EX_OK  # type: ignore[assignment]


def _close_database(**signal: Any) -> None:
    connection.close()  # the connection may be stale by the next job


def _run_sweep_loop(queue: str, alive_file: Path | None) -> None:
    while not runner.shutdown_event.is_set():
        try:
            lifecycle.sweep_jobs()
            schedule_consensus_jobs()
            scheduling.schedule_training_jobs()
            rate_limits.delete_expired_counters()
            if queue == FILES_QUEUE:
                indexes.merge_state_counts()
                text_index.update_text_index(SWEEP_INTERVAL_SECONDS)
            if alive_file:
                alive_file.touch()
        except Exception as error:  # if this loop ended, stalled jobs would never be recovered
            logger.warning("The periodic job sweep failed and will be retried: %s", error)
            connection.close()
        runner.shutdown_event.wait(SWEEP_INTERVAL_SECONDS)
