"""Execution and measurement of `spanmill` commands in a temporary installation."""

import sys
import time
from collections.abc import Sequence
from contextlib import suppress

import msgspec
import psutil

from annotation.core.records import Record
from tests.support.services.programs import Installation
from tests.support.services.servers import filter_running


def load_records(spanmill: Installation, records: Sequence[Record], load_as: str) -> None:
    """Load `records` into project "p" without their translations."""
    monolingual_records = [msgspec.structs.replace(record, translation=None) for record in records]
    (spanmill.directory / "in.jsonl").write_bytes(
        msgspec.json.Encoder().encode_lines(monolingual_records)
    )
    spanmill.run("load", "p", "in.jsonl", "--as", load_as)


def time_command(spanmill: Installation, *arguments: str) -> str:
    """Run a command and return its formatted duration and peak memory.

    Raise RuntimeError if it fails.
    """
    start_time, peak_bytes = time.perf_counter(), 0
    program = spanmill.start(*arguments)
    while program.process.poll() is None:
        peak_bytes = max(peak_bytes, measure_memory(program.list_processes()))
        with suppress(psutil.TimeoutExpired):
            program.process.wait(0.25)
    if program.process.returncode:
        raise RuntimeError(program.output)
    spanmill.programs.remove(program)
    print(program.output, file=sys.stderr)
    return f"{time.perf_counter() - start_time:.1f} s, {peak_bytes >> 20:,} MB"


def measure_memory(processes: list[psutil.Process]) -> int:
    """Return the total RSS of `processes` in bytes, or 0 if one exits during the call."""
    try:
        return sum(process.memory_info().rss for process in filter_running(processes))
    except psutil.NoSuchProcess:
        return 0
