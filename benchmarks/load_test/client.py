"""Sequential timing of HTTP requests to a running Spanmill."""

import json
import time
from collections import defaultdict
from http.client import HTTPConnection
from typing import Any
from urllib.parse import quote

import numpy as np

API_PREFIX = "/api/projects/p/"
# The time budget reduces the sample count of slow requests.
MAX_SAMPLE_COUNT, MIN_SAMPLE_COUNT, TIME_BUDGET_SECONDS = 20, 3, 3
_IDLE_TIMEOUT_SECONDS = 20
_SEARCH_QUERIES = [
    *(
        "text=" + quote(text)
        for text in ("the", "Samsung", "[77777]", "no such words", "서울", "zq")
    ),
    *("entity=Samsung", "entity=nobody", "label=LAW", "diff=open", "worker=w7", "gold=true"),
    *("state=approved", "state=excluded", "state=approved&text=Seoul", "id=77777"),
    "label=PERSON&text=quantum",
    *("label=PERSON&text=nowhere", "state=set_aside&text=nowhere", "worker=w7&label=LAW"),
]
_STRING_QUERIES = "text=Korea", "text=Nokia"
_QUERIES_BY_ROUTE = {
    **dict.fromkeys(["sentences", "api:sentences"], ("", *_SEARCH_QUERIES)),
    **dict.fromkeys(
        ["rule", "concordance", "api:ruling-preview", "api:occurrences"], _STRING_QUERIES
    ),
}


class Client:
    """A keep-alive HTTP client for a local Spanmill server."""

    def __init__(self, port: int, headers: dict[str, str]) -> None:
        self._connection = HTTPConnection("127.0.0.1", port, timeout=600)
        self._headers = {"Content-Type": "application/json", **headers}
        self._last_request_time = 0.0

    @classmethod
    def from_token(cls, port: int, token: str) -> Client:
        """Create a client that authenticates with the bearer `token`."""
        return cls(port, {"Authorization": f"Bearer {token}"})

    def send_request(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        """Send a request with a JSON `body`. Return the status and the content."""
        if time.monotonic() - self._last_request_time > _IDLE_TIMEOUT_SECONDS:
            self._connection.close()  # Reconnect before the server closes the idle connection.
        self._last_request_time = time.monotonic()
        self._connection.request(method, path, body and json.dumps(body), self._headers)
        response = self._connection.getresponse()
        return response.status, response.read()

    def call_api(self, method: str, path: str, body: object = None) -> Any:
        """Call a project API endpoint, assert success and return the decoded JSON."""
        status, content = self.send_request(method, API_PREFIX + path, body)
        assert status < 300, (path, status, content)
        return json.loads(content or "null")


class Timings(defaultdict[str, list[float]]):
    """Durations in milliseconds, by request name."""

    def __init__(self) -> None:
        super().__init__(list)

    def measure_call(self, name: str, function: Any, *arguments: object) -> Any:
        """Call `function`, record its duration under `name` and return its result."""
        start_time = time.perf_counter()
        result = function(*arguments)
        self[name].append(1000 * (time.perf_counter() - start_time))
        return result

    def needs_more_samples(self, name: str) -> bool:
        """Return whether request `name` should be sampled again."""
        durations = self[name]
        return len(durations) < MIN_SAMPLE_COUNT or (
            len(durations) < MAX_SAMPLE_COUNT and sum(durations) < 1000 * TIME_BUDGET_SECONDS
        )

    def compute_percentiles(self) -> list[tuple[float, str]]:
        """Return (95th percentile in milliseconds, name) pairs, slowest first."""
        percentiles = (
            (float(np.percentile(durations, 95)), name) for name, durations in self.items()
        )
        return sorted(percentiles, reverse=True)


def time_read_requests(port: int, client_config: dict[str, Any], timings: Timings) -> None:
    """Time every GET route, as a worker for worker routes and otherwise as an admin."""
    admin, worker = (
        Client(port, {"Cookie": f"sessionid={session_id}"})
        for session_id in client_config["sessions"]
    )
    for route, (path, min_role) in client_config["paths"].items():
        client = worker if min_role == "worker" and route != "project" else admin
        for query in _QUERIES_BY_ROUTE.get(route, [""]):
            status, _ = client.send_request("GET", url := f"{path}?{query}")
            assert status < 500, url
            name = f"GET {route} {query}".strip()
            while status == 200 and timings.needs_more_samples(name):
                timings.measure_call(name, client.send_request, "GET", url)


def time_write_requests(
    port: int, client_config: dict[str, Any], timings: Timings, round_count: int
) -> None:
    """Time the API's write operations `round_count` times."""
    admin, worker = (Client.from_token(port, token) for token in client_config["tokens"][:2])

    def time_request(name: str, path: str, body: object = None, method: str = "POST") -> Any:
        client = worker if path.startswith(("assignments", "screening")) else admin
        return timings.measure_call(f"{method} {name}", client.call_api, method, path, body)

    def fetch_versions(path: str, limit: int = 1000) -> dict[str, Any]:
        sentences = admin.call_api("GET", path)["sentences"][:limit]
        return {"versions": {sentence["id"]: sentence["version"] for sentence in sentences}}

    worker_ids = [
        member["id"] for member in admin.call_api("GET", "members/") if member["role"] == "worker"
    ]
    for round_index in range(round_count):
        assignment = time_request("deal", "assignments/", {"hold": 2})["assignments"][0]
        answer = {"spans": assignment["spans"], "hold": 2}
        answer_path = f"assignments/{assignment['ticket']}/answer/"
        assignment = time_request("answer", answer_path, answer)["assignments"][0]
        time_request("skip", f"assignments/{assignment['ticket']}/skip/", {"hold": 1})
        time_request("screening", "screening/")

        batch_path = f"batches/{time_request('form a batch', 'batches/')['number']}/"
        [(sentence_id, version)] = fetch_versions(batch_path, 1)["versions"].items()
        time_request(
            "correct", f"sentences/{sentence_id}/", {"spans": [], "version": version}, "PUT"
        )
        time_request("check", "sentences/check/", fetch_versions(batch_path, 5))
        time_request("exclude", "sentences/exclude/", fetch_versions(batch_path, 1))
        time_request(
            "send back",
            "sentences/send-back/",
            fetch_versions(batch_path, 1) | {"comment": "Again."},
        )
        time_request("approve a batch", f"{batch_path}approve/", fetch_versions(batch_path))
        time_request("reopen a batch", f"{batch_path}reopen/")

        groups = admin.call_api("GET", "occurrences/?text=Korea&group=GPE")["groups"]
        cases = [
            {key: occurrence[key] for key in ("sentence", "version", "start", "end")}
            for occurrence in groups[0]["occurrences"]
        ]
        decision = {"text": "Korea", "verdict": "label", "label": "LOC", "cases": cases[:50]}
        bulk_edit_id = time_request("fix 50 cases", "fixes/", decision)["fix"]
        time_request("undo a fix", f"fixes/{bulk_edit_id}/undo/")
        time_request("rule", "rulings/", decision | {"cases": []})

        [set_aside_id] = fetch_versions("sentences/?state=set_aside", 1)["versions"]
        time_request("recall", f"sentences/{set_aside_id}/recall/")
        time_request("pause", f"workers/{worker_ids[-1 - round_index]}/pause/")
        time_request("resume", f"workers/{worker_ids[-1 - round_index]}/resume/")
        time_request("settings", "settings/", {"sample_size": 50 + round_index}, "PATCH")
        time_request("add a label", "labels/", {"name": f"NEW{round_index}"})
        time_request("delete a label", f"labels/NEW{round_index}/", method="DELETE")
        time_request("invite", "invitations/", {"role": "worker"})
        for kind in ("export", "consistency", "audit", "train", "pretag"):
            job = time_request(f"start {kind}", f"{kind}/")
            time_request("cancel a job", f"jobs/{job['id']}/cancel/")
