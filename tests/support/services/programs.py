"""Runs the real `spanmill` command in subprocesses."""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import psutil
import psycopg2

from tests.support.services.servers import filter_running, find_free_port, kill_all, wait_until

SPANMILL_COMMAND = [sys.executable, "-P", "-m", "annotation"]
CHROMIUM_ARGUMENTS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


def build_clean_environment():
    """Return `os.environ` without the variables that select Spanmill's data."""
    return {
        name: value
        for name, value in os.environ.items()
        if name == "SPANMILL_MODEL_CACHE"
        or not re.match("SPANMILL_|DJANGO_|DATABASE_URL|REDIS_URL", name)
    }


def find_chromium():
    """Prefer the headless shell: the full browser creates a window for every test."""
    return shutil.which("chromium-headless-shell") or shutil.which("chromium")


class Program:
    """A long-running subprocess whose output goes to a log file."""

    def __init__(self, command, log_path, **options):
        self.log_path = log_path
        self._known_processes = set()
        with log_path.open("w") as output:
            self.process = psutil.Popen(command, stdout=output, stderr=output, **options)

    @property
    def output(self):
        return self.log_path.read_text()

    def wait_for_output(self, text):
        wait_until(lambda: text in self.output or self.process.poll() is not None, repr(text))
        assert text in self.output, self.output

    def list_processes(self):
        """Return the process and its descendants that are still running."""
        with suppress(psutil.NoSuchProcess):
            self._known_processes |= {self.process, *self.process.children(recursive=True)}
        return filter_running(self._known_processes)

    def kill(self):
        kill_all(self.list_processes())
        self.process.wait()


class Installation:
    """A Spanmill installation with its own home. Its commands run in `directory`."""

    def __init__(self, directory):
        self.directory = directory
        self.command = SPANMILL_COMMAND
        self.port = find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.environment = build_clean_environment() | {"SPANMILL_HOME": str(directory / "home")}
        self.programs = []

    def run(self, *arguments, check=True):
        result = subprocess.run(
            [*self.command, *map(str, arguments)],
            cwd=self.directory,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=600,
            check=False,
        )
        assert not (check and result.returncode), result.stderr
        return result

    def run_python(self, code):
        """Run `code` in the Django shell, with the models imported, and return its output."""
        return self.run("shell", "--verbosity", "0", "--command", code).stdout.strip()

    def fetch_rows(self, sql):
        """Run `sql` directly on the installation's database and return the rows."""
        url, file = self.environment.get("DATABASE_URL"), self.directory / "home/spanmill.sqlite3"
        with closing(
            psycopg2.connect(url) if url else sqlite3.connect(file, timeout=60)
        ) as database:
            (cursor := database.cursor()).execute(sql)
            return cursor.fetchall()

    def start(self, *arguments):
        program = Program(
            [*self.command, *map(str, arguments)],
            self.directory / f"program-{len(self.programs)}.log",
            cwd=self.directory,
            env=self.environment,
        )
        self.programs.append(program)
        return program

    def start_server(self, *options):
        """Start `spanmill up`, and store the links that it prints in `links`, in order."""
        program = self.start("up", "--port", self.port, *options)
        program.wait_for_output("Press Ctrl-C")
        self.links = re.findall(r"http://\S+/link/\S+", program.output)
        return program

    def print_logs(self):
        """Print the subprocess logs, which pytest displays if the test fails."""
        for program in self.programs:
            print(program.output)

    def close(self):
        for program in self.programs:
            program.kill()
        self.print_logs()
