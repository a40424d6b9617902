"""Implements `./run test`: runs linters and the SQLite and PostgreSQL tests in parallel.

Any arguments are passed to pytest, and the linters are then skipped.
"""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from tests.support.services.programs import build_clean_environment, find_chromium
from tests.support.services.servers import PostgreSQL, Redis, find_postgresql_directory

ROOT = Path(__file__).resolve().parent.parent
NO_TESTS_EXIT_CODE = 5  # pytest collected no tests
LINTERS = [
    "ruff check",
    "ruff format --check",
    "lint-imports",
    "spanmill check --fail-level WARNING",
    "spanmill makemigrations --check --dry-run",
    "mypy",
]
ESLINT_COMMAND = "npm ci --silent --no-audit --prefer-offline && npm run --silent lint"
CHROMIUM_PACKAGE = "chromium-headless-shell"
# The checks that are skipped if a Debian package is missing.
CHECKS_BY_PACKAGE = {
    "postgresql": "the tests on PostgreSQL, and those marked `services`",
    "redis-server": "the tests on PostgreSQL, and those marked `services`",
    CHROMIUM_PACKAGE: "the tests marked `browser`",
    "npm": "ESLint",
    "gettext": "the tests marked `gettext`",
}


class StepResult(NamedTuple):
    """The exit code, output and duration of one linter or test run."""

    name: str
    exit_code: int
    output: str
    seconds: float


def list_missing_packages() -> list[str]:
    """Return the Debian packages in CHECKS_BY_PACKAGE that are not installed."""
    paths = {name: shutil.which(name) for name in CHECKS_BY_PACKAGE} | {
        "postgresql": find_postgresql_directory()
    }
    paths["gettext"] = shutil.which("xgettext")  # the program `gettext` is in a smaller package
    paths[CHROMIUM_PACKAGE] = find_chromium()
    return [name for name, path in paths.items() if not path]


def install_packages(packages: list[str]) -> None:
    """Install `packages` with apt, ignoring failures."""
    print(f"Installing {', '.join(packages)} with apt.", flush=True)
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    for arguments in (["update"], ["install", "--no-install-recommends", *packages]):
        command = ["apt-get", "-qq", "-y", *arguments]
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=False)


def run_step(
    name: str, command: list[str], environment: dict[str, str], working_directory: Path
) -> StepResult:
    """Run `command` and capture its output."""
    start_time = time.monotonic()
    process = subprocess.run(
        command,
        cwd=working_directory,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    return StepResult(
        name, process.returncode, process.stdout.rstrip(), time.monotonic() - start_time
    )


def run_checks(pytest_arguments: list[str], missing_packages: list[str]) -> list[StepResult]:
    """Run the steps that need none of `missing_packages`, and print their results."""
    with ExitStack() as stack:
        environment = build_clean_environment() | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "SPANMILL_HOME": stack.enter_context(tempfile.TemporaryDirectory()),
        }
        environment_by_database = {"sqlite": environment}
        if not {"postgresql", "redis-server"} & set(missing_packages):
            environment_by_database["postgresql"] = environment | {
                "DATABASE_URL": stack.enter_context(PostgreSQL()).url,
                "REDIS_URL": stack.enter_context(Redis()).url,
            }
        pytest_command = [
            "pytest",
            "-q",
            "-rfEs",
            f"--config-file={ROOT / 'pyproject.toml'}",
            *pytest_arguments,
        ]
        if CHROMIUM_PACKAGE in missing_packages:
            pytest_command.append("--without=browser")
        if "gettext" in missing_packages:
            pytest_command.append("--without=gettext")
        working_directory = Path.cwd() if pytest_arguments else ROOT
        steps = [
            (
                f"tests on {name}",
                [*pytest_command, f"--partition={name}"],
                database_environment,
                working_directory,
            )
            for name, database_environment in environment_by_database.items()
        ]
        if not pytest_arguments:
            steps += [(linter, linter.split(), environment, ROOT) for linter in LINTERS]
            if "npm" not in missing_packages:
                steps.append(("eslint", ["sh", "-c", ESLINT_COMMAND], environment, ROOT))

        print(f"Running {', '.join(name for name, *_ in steps)}.", flush=True)
        pool = ThreadPoolExecutor(len(environment_by_database) + 1)
        stack.callback(pool.shutdown, cancel_futures=True)
        results = []
        for future in as_completed([pool.submit(run_step, *step) for step in steps]):
            results.append(result := future.result())
            print(f"== {result.name} ({result.seconds:.0f} s)", flush=True)
            if result.exit_code or result.name.startswith("tests"):
                print(result.output, flush=True)
        return results


def main(arguments: list[str]) -> int:
    """Install missing packages if running as root, run the checks and return the exit code."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    if (
        (missing_packages := list_missing_packages())
        and os.geteuid() == 0
        and shutil.which("apt-get")
    ):
        install_packages(missing_packages)
        missing_packages = list_missing_packages()
    skip_messages = [
        f"Left out, since {name} is not installed: {CHECKS_BY_PACKAGE[name]}."
        for name in missing_packages
    ]
    if missing_packages and os.environ.get("CI") == "true":
        print(*skip_messages, "Under CI that is a failure.", sep="\n")
        return 1

    results = run_checks(arguments, missing_packages)
    # The selected tests may all be assigned to one database.
    if arguments and any(result.exit_code == 0 for result in results):
        results = [result for result in results if result.exit_code != NO_TESTS_EXIT_CODE]
    failed_names = [result.name for result in results if result.exit_code]
    print(
        *skip_messages,
        f"FAILED: {', '.join(failed_names)}" if failed_names else "All that ran passed.",
        sep="\n",
    )
    return 1 if failed_names else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
