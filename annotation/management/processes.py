"""Supervises Spanmill commands as child processes: restarts them and leaves no orphans.

Each child leads a process group, so that its descendants can be killed with it. Its standard input
is a pipe from the parent, which closes however the parent exits, even on `kill -9`.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

SHUTDOWN_TIMEOUT_SECONDS = 10
MAX_RESTART_DELAY_SECONDS = 30
# -P: do not import from the working directory
_SPANMILL_COMMAND = [sys.executable, "-P", "-m", "annotation"]
_SUPERVISED_VARIABLE = "SPANMILL_SUPERVISED"

logger = logging.getLogger(__name__)


class _ChildProcess:
    def __init__(self, arguments: Sequence[str]) -> None:
        self._arguments = arguments
        self._restart_delay = 0.0
        self._start()

    def _start(self) -> None:
        self._start_time = time.monotonic()
        self._restart_at: float | None = None
        self._process = subprocess.Popen(
            [*_SPANMILL_COMMAND, *self._arguments],
            stdin=subprocess.PIPE,
            process_group=0,
            env=_build_environment() | {_SUPERVISED_VARIABLE: "1"},
        )

    def restart_if_exited(self) -> None:
        now = time.monotonic()
        if self._restart_at is not None:
            if now >= self._restart_at:
                self._start()
        elif (exit_status := self._process.poll()) is not None:
            self.wait_and_kill(deadline=now)
            # Back off exponentially while the process keeps exiting early.
            was_stable = now - self._start_time > MAX_RESTART_DELAY_SECONDS
            self._restart_delay = (
                0 if was_stable else min(2 * self._restart_delay + 0.5, MAX_RESTART_DELAY_SECONDS)
            )
            self._restart_at = now + self._restart_delay
            command_line = " ".join(self._arguments)
            logger.warning(
                "`spanmill %s` exited with status %s. Restarting it.", command_line, exit_status
            )

    def terminate(self) -> None:
        self._process.terminate()

    def wait_and_kill(self, deadline: float) -> None:
        """Wait for the process until `deadline`, then kill its process group."""
        if self._restart_at is not None:
            return
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(deadline - time.monotonic())
        # macOS raises PermissionError for an empty group
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()


def supervise_commands(
    commands: Sequence[Sequence[str]], announce: Callable[[], bool] = lambda: True
) -> None:
    """Keep `commands` running until a stop signal arrives.

    `announce` is called repeatedly until it returns True.
    """
    stop_event = threading.Event()
    register_stop_handler(stop_event.set)
    children = [_ChildProcess(command) for command in commands]
    try:
        is_announced = False
        while not stop_event.is_set():
            for child in children:
                child.restart_if_exited()
            is_announced = is_announced or announce()
            time.sleep(0.1)
    finally:
        for child in children:
            child.terminate()
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS
        for child in children:
            child.wait_and_kill(deadline)


def capture_command_output(command: str) -> str:
    """Run `command` and return its standard output.

    If it fails, exit with status 1: the command has already printed its error.
    """
    result = subprocess.run(
        [*_SPANMILL_COMMAND, command],
        stdout=subprocess.PIPE,
        env=_build_environment(),
        text=True,
        check=False,
    )
    if result.returncode:
        sys.exit(1)
    return result.stdout.rstrip()


def _build_environment() -> dict[str, str]:
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}


def register_stop_handler(handler: Callable[[], None]) -> None:
    """Call `handler` on SIGINT, SIGTERM and, unless it is ignored, SIGHUP."""
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # Nohup ignores SIGHUP.
        if signal_number != signal.SIGHUP or signal.getsignal(signal_number) != signal.SIG_IGN:
            signal.signal(signal_number, lambda *_: handler())


def exit_with_parent() -> None:
    """If `supervise_commands` started this process, stop it when the supervisor exits."""
    if os.environ.pop(_SUPERVISED_VARIABLE, None):
        threading.Thread(target=_watch_parent, daemon=True).start()


def _watch_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(SHUTDOWN_TIMEOUT_SECONDS)
    os.killpg(0, signal.SIGKILL)
