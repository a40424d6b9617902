"""Partitions the tests by database for `./run test`, and fails on skipped tests in CI."""

import os
from zlib import crc32

import pytest

PARTITIONS = ("sqlite", "postgresql")
DATABASE_FIXTURES = {"db", "transactional_db", "live_server"}


def pytest_addoption(parser):
    parser.addoption(
        "--without", action="append", default=[], help="deselect the tests with this marker"
    )
    parser.addoption(
        "--partition", choices=PARTITIONS, help="run only this database's partition of the tests"
    )


def pytest_collection_modifyitems(config, items):
    selected, deselected = [], []
    for item in items:
        (selected if _is_selected(config, item) else deselected).append(item)
    items[:] = selected
    config.hook.pytest_deselected(items=deselected)


def _is_selected(config, item):
    markers = {marker.name for marker in item.iter_markers()}
    if markers & set(config.option.without):
        return False
    if "postgresql" in markers and not os.environ.get("DATABASE_URL"):
        return False
    if not (partition := config.option.partition):
        return True
    if markers & {"postgresql", "services"}:
        return partition == "postgresql"
    if not markers & {"browser", "once"} and (
        "django_db" in markers or DATABASE_FIXTURES & set(item.fixturenames)
    ):
        return True
    # Other tests run once, mostly in the partition without services. Files are never split.
    return partition == PARTITIONS[crc32(item.path.name.encode()) % 4 == 1]


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") == "true" and reporter.stats.get("skipped"):
        reporter.write_line("\nUnder CI a skipped test is a failure.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
