"""A private PostgreSQL and a private Redis, from the system's packages, on free loopback ports."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import psycopg2
import redis


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, description, timeout=120, interval=0.1):
    """Poll `condition` and return its first true value. `timeout` only prevents a hang."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {description}."
        time.sleep(interval)
    return value


def filter_running(processes):
    running_processes = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running_processes.append(process)
    return running_processes


def kill_all(processes):
    """Stop, then kill `processes`, so that none can react to the exit of another."""
    for signal_number in (signal.SIGSTOP, signal.SIGKILL):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(signal_number)
    wait_until(lambda: not filter_running(processes), "the killed to end", interval=0.01)


def find_postgresql_directory():
    """Return the directory of PostgreSQL's programs. Debian keeps them off the PATH."""
    debian_paths = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian_paths and debian_paths[-1])
    return Path(initdb).resolve().parent if initdb else None


class Server:
    user = None

    def __enter__(self):
        self.directory = Path(tempfile.mkdtemp(prefix="spanmill-server-"))
        self.port = find_free_port()
        self.process = None
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.directory)

    def prepare(self):
        pass

    def start(self):
        log_path = self.directory / "log"
        with log_path.open("a") as output:
            self.process = subprocess.Popen(
                self.build_command(),
                stdout=output,
                stderr=output,
                cwd=self.directory,
                user=self.user,
            )
        wait_until(lambda: self.process.poll() is not None or self.is_ready(), type(self).__name__)
        assert self.process.poll() is None, log_path.read_text()

    def stop(self):
        if self.process:
            self.process.send_signal(signal.SIGINT)  # fast shutdown for both PostgreSQL and Redis
            self.process.wait()

    def kill(self):
        (parent := psutil.Process(self.process.pid)).suspend()  # prevents new child processes
        kill_all([parent, *parent.children(recursive=True)])
        self.process.wait()


class PostgreSQL(Server):
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL cannot run as root

    @property
    def url(self):
        return f"postgres://spanmill@127.0.0.1:{self.port}/postgres"

    def prepare(self):
        if self.user:
            shutil.chown(self.directory, self.user)
        options = "-D data -U spanmill -A trust -E UTF8 --locale C.UTF-8 --no-sync"
        subprocess.run(
            [find_postgresql_directory() / "initdb", *options.split()],
            cwd=self.directory,
            user=self.user,
            stdout=subprocess.DEVNULL,
            check=True,
        )

    def build_command(self):
        options = f"-D data -h 127.0.0.1 -p {self.port} -c unix_socket_directories= -c fsync=off"
        return [find_postgresql_directory() / "postgres", *options.split()]

    def is_ready(self):
        try:
            psycopg2.connect(self.url).close()
        except psycopg2.OperationalError:
            return False
        return True


class Redis(Server):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def build_command(self):
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def is_ready(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False
