"""A running Spanmill under load, and the invariants that must hold after each fault."""

import json
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from itertools import count

from tests.support.jobs import make_tagged_record, to_jsonl
from tests.support.services.crowd import Crowd, WorkPage
from tests.support.services.servers import wait_until

SHORT_LEASE_ENVIRONMENT = {"SPANMILL_LEASE_SECONDS": "4"}
# Each job has several chunks, so that a fault can occur between the first and the last.
SENTENCE_COUNTS = {"load": 30_000, "pretag": 4_000, "export": 30_000}
_ANSWERS_SQL = """
    SELECT answer.key, text, name FROM annotation_answer answer
    JOIN annotation_sentence sentence ON sentence.id = sentence_id
    JOIN annotation_member member ON member.id = worker_id
"""
ANSWER_COUNT_MISMATCH_SQL = """
    SELECT name FROM annotation_member member
    WHERE answer_count <> (SELECT count(*) FROM annotation_answer WHERE worker_id = member.id)
"""
_project_numbers = count()


def generate_texts(sentence_count):
    return [f"Mira left Oslo on day {number}." for number in range(sentence_count)]


def generate_tagged_lines(sentence_count):
    return to_jsonl(
        *(make_tagged_record(text, ("Mira", "PER")) for text in generate_texts(sentence_count))
    ).splitlines()


class SiteUnderLoad:
    def __init__(self, spanmill, admin, crowd, page):
        self.spanmill, self.admin, self.crowd, self.page = spanmill, admin, crowd, page

    def start_job(self, kind):
        """Start a `kind` job in a new project, and return once it is partly done."""
        admin = self.admin.with_project(f"{kind}-{next(_project_numbers)}")
        size = SENTENCE_COUNTS[kind]
        admin.create_project(model="none")
        job = admin.start_load(
            generate_tagged_lines(size) if kind == "export" else generate_texts(size)
        )
        if kind != "load":
            assert admin.wait_for_job(job)["status"] == "done"
        if kind == "pretag":
            job = admin.start_pretag()
        if kind == "export":
            job = admin.start_export(format="jsonl", stage="suggested", split="none")
        # Load and pretag jobs have a checkpoint once they have stored a chunk.
        started_condition = (
            "phase <> ''" if kind == "export" else "CAST(checkpoint AS text) <> '{}'"
        )
        sql = f"""
            SELECT 1 FROM annotation_job
            WHERE id = {job["id"]} AND ({started_condition} OR message <> '')
        """
        wait_until(lambda: self.spanmill.fetch_rows(sql), f"the {kind} to begin", interval=0.02)
        return admin, kind, job

    def verify_job(self, started_job):
        """Assert that the job processed each sentence once. Return its attempt count."""
        admin, kind, job = started_job
        job, size = admin.wait_for_job(job), SENTENCE_COUNTS[kind]
        assert job["status"] == "done", job["message"]
        if kind == "export":
            lines = admin.download(job).read("corpus.jsonl").splitlines()
            assert [json.loads(line)["text"] for line in lines] == generate_texts(size)
        else:
            assert job["result"]["added" if kind == "load" else "sentences"] == size
        [(attempt_count, project_id)] = self.spanmill.fetch_rows(
            f"SELECT attempt_count, project_id FROM annotation_job WHERE id = {job['id']}"
        )
        counts = "count(*), count(DISTINCT text), count(*) FILTER (WHERE state = 'new')"
        assert self.spanmill.fetch_rows(
            f"SELECT {counts} FROM annotation_sentence WHERE project_id = {project_id}"
        ) == [(size, size, size if kind == "load" else 0)]
        return attempt_count

    def assert_nothing_lost(self):
        """Assert that all workers resumed, all jobs finished and each answer is stored once."""
        fetch_rows = self.spanmill.fetch_rows
        acknowledged_count = len(self.crowd.acknowledged_answers)
        [(last_job_id,)] = fetch_rows("SELECT max(id) FROM annotation_job")
        wait_until(
            lambda: len(self.crowd.acknowledged_answers) > acknowledged_count + 5,
            "the crowd to go on",
        )
        wait_until(self.page.has_recovered, "the page to recover")
        unfinished_jobs_sql = f"""
            SELECT status, message FROM annotation_job
            WHERE id <= {last_job_id} AND status <> 'done'
        """
        wait_until(
            lambda: not {"queued", "running"} & dict(fetch_rows(unfinished_jobs_sql)).keys(),
            "every job to end",
        )
        assert fetch_rows(unfinished_jobs_sql) == []

        acknowledged, answers = self.crowd.acknowledged_answers.copy(), fetch_rows(_ANSWERS_SQL)
        assert acknowledged.items() <= {(key, text) for key, text, _ in answers}
        assert set(Counter(text for _, text, _ in answers).values()) == {1}
        assert Counter(text for _, text, name in answers if name == "browser") == Counter(
            self.page.submitted_texts
        )
        assert fetch_rows(ANSWER_COUNT_MISMATCH_SQL) == []
        assert (self.crowd.unexpected_responses, self.page.errors) == ([], [])


@contextmanager
def run_under_load(spanmill, admin):
    admin.create_project(model="none")
    assert admin.wait_for_job(admin.start_load(generate_tagged_lines(5_000)))["status"] == "done"
    *workers, browser = (admin.invite_member(name, "worker") for name in ("a", "b", "c", "browser"))
    with ExitStack() as stack:
        page = stack.enter_context(closing(WorkPage(browser)))
        yield SiteUnderLoad(spanmill, admin, stack.enter_context(closing(Crowd(workers))), page)
