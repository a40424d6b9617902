"""The base class of Spanmill's commands: migration, error reporting and foreground jobs."""

import threading
import time
from typing import Any

from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from annotation.config.celery import app
from annotation.core.errors import SpanmillError, format_parameter, replace_parameters
from annotation.db.errors import describe_disk_full_error
from annotation.db.locks import acquire_migration_lock
from annotation.models import Job
from annotation.workflow.jobs import lifecycle


class Command(BaseCommand):
    """Applies pending migrations, and reports expected errors without a traceback."""

    requires_system_checks: list[str] = []
    requires_database = True

    def execute(self, *args: Any, **options: Any) -> str | None:
        try:
            if self.requires_database:
                _apply_migrations()
            return super().execute(*args, **options)
        except SpanmillError as error:
            raise CommandError(self.format_options(str(error))) from error
        except OSError as error:
            raise CommandError(describe_disk_full_error(error) or str(error)) from error
        except OperationalError as error:
            cause = describe_disk_full_error(error) or f"The database cannot be used: {error}"
            raise CommandError(cause) from error

    def format_options(self, message: str) -> str:
        """Replace each parameter reference in `message` with this command's option.

        The option is the one whose `dest` is the parameter name. A reference to a parameter that
        the command has no option for is left unchanged.
        """
        parser = self.create_parser("spanmill", "")
        actions = {action.dest: action for action in parser._actions if action.option_strings}

        def format_option(name: str, value: str | None) -> str:
            if (action := actions.get(name)) is None:
                return format_parameter(name, value)
            option = action.option_strings[-1]
            return option if value is None or action.nargs == 0 else f"{option} {value}"

        return replace_parameters(message, format_option)

    def write_output(self, text: str) -> None:
        """Write `text` and flush, for a long-running command whose output is a pipe."""
        self.stdout.write(text)
        self.stdout.flush()

    def run_job(self, job: Job) -> Job:
        """Run `job` in this process with a progress bar, and return it. Ctrl-C cancels it.

        The `message` of the returned job names this command's options; the stored one is
        unchanged. Raise CommandError if the job does not succeed.
        """
        app.loader.import_default_modules()
        finished_event = threading.Event()  # Thread.join() cannot be called again after Ctrl-C
        errors: list[Exception] = []
        arguments = job.pk, job.kind, finished_event, errors
        threading.Thread(target=_run_until_finished, args=arguments, daemon=True).start()
        try:
            _show_progress(job, finished_event)
        except KeyboardInterrupt:
            lifecycle.cancel_job(job)
            _show_progress(job, finished_event)
        if errors:
            raise errors[0]
        job.message = self.format_options(job.message)
        if job.status != Job.Status.DONE:
            raise CommandError(job.message or "The job was interrupted. Run the command again.")
        return job


def _apply_migrations() -> None:
    with acquire_migration_lock():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", verbosity=0, skip_checks=True)


def _run_until_finished(
    job_id: int, task_name: str, finished_event: threading.Event, errors: list[Exception]
) -> None:
    try:
        while True:
            app.tasks[task_name](job_id)
            if not Job.objects.filter(pk=job_id, status__in=Job.ACTIVE_STATUSES).exists():
                return
            time.sleep(1)  # an earlier job of the same kind must finish first
    except OperationalError as error:  # the error cannot be stored in the job's row
        errors.append(error)
    finally:
        connection.close()
        finished_event.set()


def _show_progress(job: Job, finished_event: threading.Event) -> None:
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    with Progress(
        *columns,
        TextColumn("{task.fields[time_left]}"),
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    ) as progress:
        bar = progress.add_task("Waiting", total=None, time_left="")
        next_log_time = time.monotonic() + 5
        while not finished_event.wait(0.25):
            job.refresh_from_db()
            phase, time_left = job.phase or "Waiting for an earlier job", job.remaining_time_text
            progress.update(
                bar, description=phase, total=job.total_count or None, completed=job.done_count
            )
            progress.update(bar, time_left=time_left, refresh=True)
            # Limit the lines written to a log.
            if not console.is_terminal and time.monotonic() > next_log_time:
                console.out(f"{phase} {job.percent or 0}% {time_left}".strip(), highlight=False)
                next_log_time += 15
    job.refresh_from_db()
