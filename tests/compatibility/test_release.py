"""A home and a backup made by commit 45cd1da open with all of their data."""

import json
from math import isclose

import pytest

from tests.compatibility import snapshots


def find_differences(expected, actual, path):
    """Yield a line for each difference. Objects may gain keys, except for a job's result."""
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key, value in expected.items():
            if key in actual:
                yield from find_differences(value, actual[key], f"{path}.{key}")
            else:
                yield f"{path}: missing key {key!r}"
        if path.endswith(".result") and (extra_keys := actual.keys() - expected.keys()):
            yield f"{path}: unexpected keys {sorted(extra_keys)}"
    elif isinstance(expected, list) and isinstance(actual, list):
        if len(expected) != len(actual):
            yield f"{path}: expected {len(expected)} elements, found {len(actual)}"
        for index, pair in enumerate(zip(expected, actual, strict=False)):
            yield from find_differences(*pair, f"{path}[{index}]")
    elif not are_equal(expected, actual):
        yield f"{path}: expected {expected!r:.200}, found {actual!r:.200}"


def are_equal(expected, actual):
    if {type(expected), type(actual)} in ({float}, {int, float}):
        return isclose(expected, actual, rel_tol=1e-4, abs_tol=1e-6)
    return type(expected) is type(actual) and expected == actual


def assert_matches_release(spanmill, *, is_restored):
    """A restore requeues running jobs and omits shards, so a few of its values differ."""
    inputs = json.loads(snapshots.INPUTS_FILE.read_bytes())
    recorded = json.loads(snapshots.EXPECTED_FILE.read_bytes())
    for stage, actual in snapshots.SnapshotRecorder(spanmill, inputs).record_all():
        overrides = recorded["backup_overrides"][stage] if is_restored else {}
        differences = list(find_differences(recorded["home"][stage] | overrides, actual, stage))
        if differences:
            pytest.fail("\n".join([f"{len(differences)} differences:", *differences[:60]]))


def test_released_home_opens(spanmill):
    snapshots.open_home(spanmill)
    assert_matches_release(spanmill, is_restored=False)


def test_released_backup_restores_on_sqlite(spanmill):
    snapshots.restore_backup(spanmill)
    assert_matches_release(spanmill, is_restored=True)


@pytest.mark.services
def test_released_backup_restores_on_postgresql(postgresql, spanmill):
    """The restore fills the tables at migration 0001 and then applies every later migration."""
    spanmill.environment["DATABASE_URL"] = postgresql.url
    snapshots.restore_backup(spanmill)
    assert_matches_release(spanmill, is_restored=True)


@pytest.mark.parametrize(
    ("expected", "actual", "difference_count"),
    [
        ({"risk": 0.5}, {"risk": 0.5000001, "new_field": 1}, 0),
        ({"risk": 0.5}, {"risk": 0.51}, 1),
        ({"seen": None}, {"is_reviewed": None}, 1),
        ({"seen": False}, {"seen": 0}, 1),
        ({"result": {"added": 1}}, {"result": {"added": 1, "added_count": 1}}, 1),
        ([1], [1, 1], 1),
    ],
)
def test_find_differences(expected, actual, difference_count):
    assert len(list(find_differences(expected, actual, "root"))) == difference_count
