"""A job runs exactly once despite lost or duplicate messages and process crashes."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import OperationalError, connection, transaction
from django.utils import timezone

from annotation.config.celery import FILES_QUEUE, MODELS_QUEUE, QUEUES, app
from annotation.core.errors import InputError
from annotation.models import Job
from annotation.workflow.jobs import lifecycle, runner
from annotation.workflow.jobs.payloads import Payload
from annotation.workflow.jobs.runner import JobResult
from tests.support.factories import add_sentence
from tests.support.services.servers import wait_until

pytestmark = pytest.mark.django_db(transaction=True)


class SimulatedCrash(BaseException):
    """Like `kill -9`, it bypasses the job's cleanup."""


class CountingCheckpoint(Payload):
    done_count: int = 0


def raise_crash(run):
    raise SimulatedCrash


def return_success(run):
    return JobResult("Done.", {"count": 1})


def fail_if_called(run):
    pytest.fail("The work must not be started.")


def make_counting_handler(before_chunk=lambda run, number: None):
    """Return a job handler that stores three sentences, one per chunk."""

    def handle_job(run):
        checkpoint = run.load_checkpoint(CountingCheckpoint)
        run.start_phase("Counting", 3, checkpoint.done_count)
        for number in range(checkpoint.done_count, 3):
            before_chunk(run, number)
            with run.commit():
                add_sentence(run.project, str(number))
                checkpoint.done_count = number + 1
            run.advance(1)
        return JobResult("Counted.", {})

    return handle_job


def make_interrupted_handler(action):
    """Return a counting handler that calls `action(run)` before its second chunk."""
    return make_counting_handler(lambda run, number: number == 1 and action(run))


def list_texts(job):
    return list(job.project.sentences.order_by("pk").values_list("text", flat=True))


def reload_job(job):
    return Job.objects.get(pk=job.pk)


def expire_lease(job):
    Job.objects.filter(pk=job.pk).update(lease_expires_at=timezone.now() - timedelta(seconds=1))


def run_until_crash(job, handler=raise_crash):
    with pytest.raises(SimulatedCrash):
        runner.run_job(job.pk, handler)


def drain_queue(queue=FILES_QUEUE):
    """Remove all messages from `queue` in the real broker, and return their job ids."""
    with app.connection_for_read() as broker, broker.SimpleQueue(queue, no_ack=True) as messages:
        job_ids = []
        with suppress(messages.Empty):
            while True:
                job_ids.append(messages.get_nowait().payload[0][0])
        return job_ids


@pytest.fixture
def job(project_fixture):
    for queue in QUEUES:
        drain_queue(queue)
    yield lifecycle.create_job(
        project_fixture.project, Job.Kind.LOAD, files=[ContentFile(b"Oslo", "a.txt")]
    )
    runner.shutdown_event.clear()


@pytest.fixture
def no_heartbeat(monkeypatch):
    monkeypatch.setattr(runner, "HEARTBEAT_SECONDS", 3600)


def test_a_finished_job_stores_its_result_and_deletes_its_uploads(job):
    assert default_storage.exists(job.uploads[0]["path"])
    runner.run_job(job.pk, return_success)
    job = reload_job(job)
    assert (job.status, job.message, job.result) == ("done", "Done.", {"count": 1})
    assert not default_storage.exists(job.uploads[0]["path"])


def test_a_job_is_sent_only_when_its_transaction_commits(job):
    with transaction.atomic():
        lifecycle.enqueue_job(job)
        assert drain_queue() == []
    assert drain_queue() == [job.pk]


def test_model_jobs_use_a_separate_queue(job):
    pretag_job = lifecycle.enqueue_job(lifecycle.create_job(job.project, Job.Kind.PRETAG))
    assert (drain_queue(FILES_QUEUE), drain_queue(MODELS_QUEUE)) == ([], [pretag_job.pk])


def test_a_repeated_message_does_nothing_during_the_job_or_after(job):
    runner.run_job(
        job.pk, make_interrupted_handler(lambda run: runner.run_job(job.pk, fail_if_called))
    )
    runner.run_job(job.pk, fail_if_called)
    assert list_texts(job) == ["0", "1", "2"]


def test_a_message_for_a_deleted_job_is_ignored(job):
    runner.run_job(job.pk + 1, fail_if_called)
    assert reload_job(job).status == "queued"


def test_only_one_of_several_concurrent_processes_runs_a_job(job):
    barrier, runs = threading.Barrier(4), []

    def handle_job(run):
        runs.append(run)
        return return_success(run)

    def receive_message():
        barrier.wait()
        runner.run_job(job.pk, handle_job)
        connection.close()

    with ThreadPoolExecutor(4) as pool:
        for future in [pool.submit(receive_message) for _ in range(4)]:
            future.result()
    assert len(runs) == 1


def test_a_crashed_job_resumes_from_its_checkpoint_after_the_lease_expires(job):
    run_until_crash(job, make_interrupted_handler(raise_crash))
    lifecycle.sweep_jobs()
    runner.run_job(job.pk, fail_if_called)
    assert (drain_queue(), list_texts(job)) == ([], ["0"])

    expire_lease(job)
    lifecycle.sweep_jobs()
    assert drain_queue() == [job.pk]
    runner.run_job(job.pk, make_counting_handler())
    assert (reload_job(job).status, list_texts(job)) == ("done", ["0", "1", "2"])


@pytest.mark.parametrize("has_started", [False, True])
def test_the_sweeper_resends_an_expired_job_once_per_lease(job, has_started):
    if has_started:
        run_until_crash(job)
    expire_lease(job)
    for _ in range(3):
        lifecycle.sweep_jobs()
    assert drain_queue() == [job.pk]


def test_the_sweeper_ignores_finished_jobs(job):
    runner.run_job(job.pk, return_success)
    expire_lease(job)
    lifecycle.sweep_jobs()
    assert (drain_queue(), reload_job(job).status) == ([], "done")


def test_the_heartbeat_renews_the_lease_during_a_long_step(job):
    def run_long_step(run):
        expire_lease(job)
        wait_until(lambda: not reload_job(job).is_stalled, "a heartbeat")
        runner.run_job(job.pk, fail_if_called)

    runner.run_job(job.pk, make_interrupted_handler(run_long_step))
    assert (reload_job(job).status, reload_job(job).attempt_count) == ("done", 1)


def test_a_slow_process_continues_if_its_job_was_not_reclaimed(job, no_heartbeat):
    def simulate_stall(run):
        expire_lease(job)
        lifecycle.sweep_jobs()

    runner.run_job(job.pk, make_interrupted_handler(simulate_stall))
    assert (reload_job(job).status, list_texts(job)) == ("done", ["0", "1", "2"])


def test_a_slow_process_stores_nothing_after_its_job_is_reclaimed(job, no_heartbeat):
    def simulate_stall(run):
        expire_lease(job)
        run_until_crash(job)

    runner.run_job(job.pk, make_interrupted_handler(simulate_stall))
    assert (reload_job(job).status, list_texts(job)) == ("running", ["0"])


def test_a_slow_process_never_runs_concurrently_with_a_later_job_of_its_kind(job, no_heartbeat):
    later_job = lifecycle.create_job(job.project, job.kind)

    def simulate_stall(run):
        expire_lease(job)
        run_until_crash(later_job)

    runner.run_job(job.pk, make_interrupted_handler(simulate_stall))
    assert reload_job(job).is_active
    assert list_texts(job) == ["0"]


def test_a_job_fails_after_the_maximum_number_of_crashes(job):
    for _ in range(runner.MAX_ATTEMPTS):
        run_until_crash(job)
        expire_lease(job)
    runner.run_job(job.pk, fail_if_called)
    assert reload_job(job).status == "failed"
    assert "died 3 times" in reload_job(job).message


def test_shutdown_requeues_the_job_without_counting_an_attempt(job):
    runner.run_job(job.pk, make_interrupted_handler(lambda run: runner.shutdown_event.set()))
    runner.run_job(job.pk, fail_if_called)
    assert (reload_job(job).status, reload_job(job).attempt_count, list_texts(job)) == (
        "queued",
        0,
        ["0", "1"],
    )

    runner.shutdown_event.clear()
    lifecycle.sweep_jobs()
    assert drain_queue() == [job.pk]
    runner.run_job(job.pk, make_counting_handler())
    assert list_texts(job) == ["0", "1", "2"]


def test_a_job_waits_for_one_of_its_kind_and_is_sent_when_that_ends(job):
    later_job, export_job = (lifecycle.create_job(job.project, kind) for kind in ("load", "export"))

    def run_other_jobs(run):
        runner.run_job(later_job.pk, fail_if_called)
        runner.run_job(export_job.pk, return_success)
        assert drain_queue() == []

    runner.run_job(job.pk, make_interrupted_handler(run_other_jobs))
    assert [reload_job(created_job).status for created_job in (job, later_job, export_job)] == [
        "done",
        "queued",
        "done",
    ]
    assert drain_queue() == [later_job.pk]


def test_a_job_cancelled_before_it_starts_never_runs(job):
    lifecycle.cancel_job(job)
    runner.run_job(job.pk, fail_if_called)
    assert job.status == "cancelled"
    assert not default_storage.exists(job.uploads[0]["path"])


def test_a_running_job_stops_at_its_next_step_when_cancelled(job):
    def request_cancellation(run):
        lifecycle.cancel_job(job)
        wait_until(lambda: run.job.cancelling, "the heartbeat to notice")

    runner.run_job(job.pk, make_interrupted_handler(request_cancellation))
    assert (reload_job(job).status, list_texts(job)) == ("cancelled", ["0", "1"])


def test_a_job_cancelled_after_a_crash_runs_only_its_cleanup(job):
    run_until_crash(job, make_interrupted_handler(raise_crash))
    expire_lease(job)
    lifecycle.sweep_jobs()
    lifecycle.cancel_job(job)
    assert job.is_active
    runner.run_job(job.pk, make_counting_handler())
    assert (reload_job(job).status, list_texts(job)) == ("cancelled", ["0"])


def test_cancelling_a_finished_job_changes_nothing(job):
    runner.run_job(job.pk, return_success)
    lifecycle.cancel_job(job)
    assert (job.status, job.cancelling) == ("done", False)


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("Line 3 is \0 wrong."), "failed", "Line 3 is \ufffd wrong."),
        (OSError(28, "No space left on device"), "failed", "No space left on device"),
        (KeyError("bug"), "failed", "An unexpected error"),
        (OperationalError("the server is gone"), "running", ""),
    ],
)
def test_an_error_rolls_back_its_chunk_and_fails_the_job_unless_it_is_resumable(
    job, error, status, message
):
    def handle_job(run):
        with run.commit():
            add_sentence(run.project, "half done")
            raise error

    runner.run_job(job.pk, handle_job)
    assert (reload_job(job).status, list_texts(job)) == (status, [])
    assert message in reload_job(job).message
