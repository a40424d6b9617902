"""Simulation of concurrent workers."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from benchmarks.load_test.client import Client


class LoadTestResult(NamedTuple):
    """The answer latencies and errors of one run."""

    latencies_ms: list[float]
    errors: list[str]

    def __str__(self) -> str:
        counts = f"{len(self.latencies_ms):,} answers, {len(self.errors)} errors {self.errors[:1]}"
        if not self.latencies_ms:
            return counts
        median, percentile_95 = np.percentile(self.latencies_ms, [50, 95])
        return f"{counts}; median {median:.0f} ms, 95th percentile {percentile_95:.0f} ms"


def run_workers(
    port: int, tokens: list[str], duration_seconds: float, interval_seconds: float = 0
) -> LoadTestResult:
    """Run one worker for each of `tokens` for `duration_seconds`.

    If `interval_seconds` is 0, workers answer without delay. Otherwise they answer on a fixed
    schedule, and latency is measured from the scheduled time.
    """
    result, start_time = LoadTestResult([], []), time.perf_counter()

    def run_worker(worker_index: int) -> None:
        client = Client.from_token(port, tokens[worker_index])
        scheduled_time = start_time + interval_seconds * worker_index / len(tokens)
        path, body = "assignments/", {"hold": 1}
        while (
            scheduled_time := scheduled_time if interval_seconds else time.perf_counter()
        ) < start_time + duration_seconds:
            time.sleep(max(0, scheduled_time - time.perf_counter()))
            try:
                assignment = client.call_api("POST", path, body)["assignments"][0]
            except (AssertionError, OSError, IndexError) as error:
                result.errors.append(repr(error))
                return
            if "spans" in body:
                result.latencies_ms.append(1000 * (time.perf_counter() - scheduled_time))
            scheduled_time += interval_seconds
            path = f"assignments/{assignment['ticket']}/answer/"
            body = {
                "spans": assignment["spans"],
                "key": assignment["ticket"],
                "seconds": 5,
                "hold": 1,
            }

    with ThreadPoolExecutor(len(tokens)) as pool:
        list(pool.map(run_worker, range(len(tokens))))
    return result
