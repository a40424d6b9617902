"""Read an installation through its commands and HTTP API, and return what it reports.

create_release_data.py records these snapshots with the released code, and test_release.py takes
them again with the current code. This module must not import Spanmill's internals.
"""

import json
import re
import time
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import requests

DATA_DIRECTORY = Path(__file__).resolve().with_name("data")
HOME_ARCHIVE = DATA_DIRECTORY / "home-1.zip"
BACKUP_ARCHIVE = DATA_DIRECTORY / "backup-1.zip"
EXPECTED_FILE = DATA_DIRECTORY / "expected-1.json"
INPUTS_FILE = DATA_DIRECTORY / "inputs-1.json"
SECRET_KEY = "a-public-key-for-the-compatibility-tests-that-protects-nothing"
TIMEOUT_SECONDS = 120

# Only the types of these keys' values are compared, since their wording may change.
PROSE_KEYS = {
    "basis",
    "detail",
    "error",
    "first_bad",
    "message",
    "notes",
    "phase",
    "risk_reasons",
    "what",
}
# my-work/ lists the days before today.
DATE_DEPENDENT_KEYS = {"days"}
# These differ between two runs of one job.
VOLATILE_JOB_KEYS = {"created_at", "finished_at", "seconds", "path", "sha256", "bytes", "README.md"}

COMMON_ENDPOINTS = ["", "status/", "settings/", "jobs/", "members/", "learning/", "purification/"]
ENDPOINTS = {
    "news": [
        *("labels/", "models/", "models/1/", "models/2/", "learning/curve/", "audit/"),
        *("releases/", "sentences/?text=Tarnwick&state=ready"),
    ],
    "crowd": [
        *("labels/", "groups/", "invitations/", "workers/", "agreement/", "pay/", "diffs/"),
        *("batches/", "batches/1/standing/", "batches/2/", "batches/2/standing/", "rulings/"),
        *("fixes/", "consistency/", "learning/edits/", "sentences/?gold=true&label=LOC"),
    ],
    "relations": ["relation-types/", "relations/", "workers/", "batches/1/"],
    "translations": ["agreement/"],
    "study": ["guidelines/", "guidelines/versions/", "exercises/", "join-links/", "workers/"],
    "loads": [],
    "retagging": ["models/"],
    "training": ["models/"],
    "recall": [],
}
# The other projects' approved sentences are only training data.
FULLY_LISTED_PROJECTS = ["news", "crowd", "relations", "translations", "study", "loads", "recall"]
NEW_TEXT = "Velmont hired Runa Feld after 900 interviews.\nIn Skelby, Arden Glass opened 901 shops."


def open_home(spanmill):
    with ZipFile(HOME_ARCHIVE) as archive:
        archive.extractall(spanmill.environment["SPANMILL_HOME"])


def restore_backup(spanmill):
    spanmill.environment["SPANMILL_SECRET_KEY"] = SECRET_KEY  # a backup does not include the key
    spanmill.run("restore", BACKUP_ARCHIVE)


def wait_until(condition, description):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Timeout after {TIMEOUT_SECONDS} s: {description}."
        time.sleep(0.1)
    return value


def mask_values(value, keys):
    """Replace the values of the given keys, at any depth, by the names of their types."""
    if isinstance(value, list):
        return [mask_values(element, keys) for element in value]
    if not isinstance(value, dict):
        return value
    return {
        key: f"<{type(child).__name__}>" if key in keys else mask_values(child, keys)
        for key, child in value.items()
    }


def read_export(content):
    """Return the lines of each file in an export's zip, except the README, which is prose."""
    with ZipFile(BytesIO(content)) as archive:
        return {
            name: None if name == "README.md" else archive.read(name).decode().splitlines()
            for name in archive.namelist()
        }


class SnapshotRecorder:
    """Collects named values in `snapshot`. `inputs` has the stored tokens, links and row ids."""

    def __init__(self, spanmill, inputs):
        self.spanmill = spanmill
        self.inputs = inputs
        self.snapshot = {}

    def record_all(self):
        """Yield (stage, snapshot) pairs. Each stage continues from the previous one."""
        self.spanmill.environment |= {"HF_HUB_OFFLINE": "1", "SPANMILL_WEB_PROCESSES": "1"}
        self.spanmill.start("web", "--port", self.spanmill.port)
        wait_until(self.is_healthy, "the web server did not start")
        for stage, record_stage in [
            ("stored data", self.record_stored_data),
            ("resumed jobs", self.record_resumed_jobs),
            ("new work", self.record_new_work),
        ]:
            self.snapshot = {}
            record_stage()
            yield stage, self.snapshot

    def record_stored_data(self):
        """No worker runs yet, so every value comes from the stored rows and files."""
        self.record_value("tokens", self.send_request("GET", "/api/tokens/").json())
        for project, endpoints in ENDPOINTS.items():
            for endpoint in COMMON_ENDPOINTS + endpoints:
                self.record_response(f"{project}/{endpoint}")
        for project in FULLY_LISTED_PROJECTS:
            sentences = self.record_sentences(project)
            if project != "news":
                for sentence in sentences:
                    self.record_response(f"{project}/sentences/{sentence['id']}/history/")
        for path in self.inputs["unfinished_jobs"].values():
            self.record_response(path)
        self.record_response(f"loads/jobs/{self.inputs['draft_load_id']}/")
        for project, endpoint in [("crowd", "workers/{}/"), ("study", "members/{}/onboarding/")]:
            for member in self.call_api(f"{project}/members/"):
                if member["role"] == "worker":
                    self.record_response(f"{project}/{endpoint.format(member['id'])}")
        for link in self.call_api("study/join-links/"):
            self.record_response(f"study/join-links/{link['id']}/visits/")
        for project, user in [("crowd", "ana"), ("crowd", "dee"), ("relations", "ana")]:
            self.record_response(f"{project}/answers/", user=user)
            self.record_response(f"{project}/my-work/", user=user)
        self.record_response("study/practice/", user="cem")
        self.record_downloads()
        self.record_sessions()
        self.record_commands()

    def record_downloads(self):
        for path in ("news/releases/1/download/", "news/jobs/2/download/"):
            content = self.send_request("GET", f"/api/projects/{path}").content
            self.record_value(path, sha256(content).hexdigest())
        [job] = [job for job in self.call_api("loads/jobs/") if "skipped" in job["result"]]
        response = self.send_request("GET", f"/api/projects/loads/jobs/{job['id']}/skipped/")
        self.record_value("skipped records", sha256(response.content).hexdigest())

    def record_sessions(self):
        for name, session_id in self.inputs["sessions"].items():
            options = {"user": None, "cookies": {"sessionid": session_id}}
            response = self.send_request("GET", "/api/projects/", **options)
            self.record_value(f"projects of the {name} session", response.json())
        cookies = {"sessionid": self.inputs["sessions"]["admin"]}
        self.send_request("GET", "/p/news/", user=None, cookies=cookies)
        # Only the preview page reads a draft's stored options; the API's preview replaces them.
        path = f"/p/loads/load/{self.inputs['draft_load_id']}/"
        page = self.send_request("GET", path, user=None, cookies=cookies).text
        self.record_value("preview page has the stored id_prefix", 'value="draft-"' in page)
        for path in self.inputs["pages"].values():
            self.send_request("GET", path, user=None)

    def record_commands(self):
        output = self.spanmill.run("status", "news", "--json").stdout
        self.record_value("spanmill status", json.loads(output))
        for command in ("models", "releases"):
            output = self.spanmill.run(command, "news").stdout
            # Numbers and checksums of the table rows; the words may change.
            rows = [line for line in output.splitlines() if re.match(r"\s*\d", line)]
            values = [re.findall(r"sha256:\w+|\d[\d.:-]*", row) for row in rows]
            self.record_value(f"spanmill {command}", values)

    def record_resumed_jobs(self):
        self.spanmill.start("worker")
        for name, path in self.inputs["unfinished_jobs"].items():
            self.record_job(name, path)
        for project in ("crowd", "relations", "loads", "recall"):
            self.record_sentences(project, "state=answered" if project == "crowd" else "")
        self.record_sentences("retagging", "state=ready")
        for project in ("loads", "retagging", "training", "recall"):
            self.record_response(f"{project}/status/")
        for path in ("training/models/", "retagging/audit/", "loads/releases/"):
            self.record_value(path, mask_values(self.call_api(path), VOLATILE_JOB_KEYS))
        path = f"/api/projects/{self.inputs['unfinished_jobs']['loads export']}download/"
        self.record_value("queued export", read_export(self.send_request("GET", path).content))

    def record_new_work(self):
        # The ratio differs from release 1's, so the files depend on the stored split assignments.
        path = self.run_job("export", "news/export/", json={"format": "jsonl", "split": "1:1:8"})
        content = self.send_request("GET", f"/api/projects/{path}download/").content
        self.record_value("export files", read_export(content))

        self.run_job("load", "news/load/", files={"files": ("new.txt", NEW_TEXT)})
        self.run_job("pretag", "news/pretag/", json={})
        self.record_sentences("news", "text=90&state=ready")

        for name in ("draft_load_id", "failed_load_id"):
            path = f"loads/load/previews/{self.inputs[name]}/"
            self.record_response(path, "POST", json={"add_labels": True})
            self.run_job(name, f"{path}start/", json={"add_labels": True})
        self.record_sentences("loads")

        for project, user in [("crowd", "dee"), ("relations", "ana")]:
            leased = self.record_response(f"{project}/assignments/", "POST", user, json={"hold": 0})
            for assignment in leased["assignments"]:  # one is gold, with perturbed annotations
                body = {key: assignment[key] for key in ("spans", "relations")} | {"hold": 0}
                path = f"{project}/assignments/{assignment['ticket']}/answer/"
                self.record_response(path, "POST", user, json=body)
        self.record_response("news/screening/", "POST", "ana")
        self.record_response("study/test/", "POST", "ben")
        self.record_response(f"crowd/fixes/{self.inputs['bulk_fix_id']}/undo/", "POST")
        self.record_sentences("crowd", "label=PER")
        finding = self.inputs["fixed_finding"]
        body = {"version": self.call_api(f"news/sentences/{finding['sentence']}/")["version"]}
        self.record_response(f"news/audit/{finding['id']}/undo/", "POST", json=body)
        self.record_password_sign_in()

    def record_password_sign_in(self):
        with requests.Session() as browser:
            url = f"{self.spanmill.url}/sign-in/"
            headers = {"X-CSRFToken": browser.get(url).cookies["csrftoken"]}
            form = {"username": "admin", "password": self.inputs["password"]}
            browser.post(url, data=form, headers=headers)
            self.record_value("password is accepted", "sessionid" in browser.cookies)

    def run_job(self, name, path, **options):
        """Start a job, record its final state without its id, and return its path."""
        job = self.call_api(path, "POST", **options)
        job_path = f"{path.partition('/')[0]}/jobs/{job['id']}/"
        self.record_job(name, job_path, {"id"})
        return job_path

    def record_job(self, name, path, volatile_keys=frozenset()):
        def get_finished_job():
            job = self.call_api(path)
            return job["status"] not in ("queued", "running") and job

        job = wait_until(get_finished_job, f"job {name!r} did not finish")
        assert job["status"] != "failed", f"Job {name!r} failed: {job['message']}"
        keys = VOLATILE_JOB_KEYS | volatile_keys | {"done", "total"}  # the last phase's progress
        self.record_value(f"job {name}", mask_values(job, keys))

    def record_sentences(self, project, query=""):
        sentences, after = [], 0
        while after is not None:
            page = self.call_api(f"{project}/sentences/?{query}&after={after}")
            sentences += page["sentences"]
            after = page["next_after"]
        self.record_value(f"{project}/sentences/?{query}", sentences)
        return sentences

    def record_response(self, path, method="GET", user="admin", **options):
        body = self.call_api(path, method, user, **options)
        self.record_value(f"{method} {path} as {user}", body)
        return body

    def record_value(self, name, value):
        # `why` is generated prose in an audit finding, but the user's own text in an exercise.
        keys = PROSE_KEYS | DATE_DEPENDENT_KEYS | ({"why"} if "/audit/" in name else set())
        text = json.dumps(mask_values(value, keys))
        self.snapshot[name] = json.loads(re.sub(r"http://127\.0\.0\.1:\d+", "<server>", text))

    def call_api(self, path, method="GET", user="admin", **options):
        response = self.send_request(method, f"/api/projects/{path}", user, **options)
        return response.json() if "json" in response.headers["Content-Type"] else response.text

    def send_request(self, method, path, user="admin", **options):
        headers = {"Authorization": f"Bearer {self.inputs['tokens'][user]}"} if user else {}
        response = requests.request(
            method, self.spanmill.url + path, headers=headers, allow_redirects=False, **options
        )
        status = response.status_code
        assert status < 300, f"{method} {path} returned {status}: {response.text[:500]}"
        return response

    def is_healthy(self):
        try:
            return requests.get(f"{self.spanmill.url}/health").ok
        except requests.ConnectionError:
            return False
