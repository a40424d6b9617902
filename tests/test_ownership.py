"""Each invariant of the workflow has one owner. import-linter checks the rest of the structure."""

import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE_PATHS = sorted(
    path.relative_to(ROOT)
    for package in ("annotation", "tasks")
    for path in (ROOT / package).rglob("*.py")
    if "migrations" not in path.parts
)
TRANSITION_FIELDS = {"state", "version", "in_relation_pass"}


def is_row_lock(node):
    return isinstance(node, ast.Attribute) and node.attr == "select_for_update"


def is_transition(node):
    match node:
        case ast.Attribute(value=ast.Name(id=name), attr=field, ctx=ast.Store()):
            return field in TRANSITION_FIELDS and name != "self"
        case ast.Call(func=ast.Attribute(attr="update"), keywords=keywords):
            return any(keyword.arg in TRANSITION_FIELDS for keyword in keywords)
    return False


def is_sql(node):
    pattern = r"\b(SELECT\s.*\sFROM|UPDATE\s.*\sSET|INSERT INTO|DELETE FROM)\s+annotation_"
    return isinstance(node, ast.Constant) and re.search(pattern, str(node.value), re.DOTALL)


@pytest.mark.parametrize(
    ("matches", "owners"),
    [
        (is_row_lock, ("annotation/workflow/locks.py",)),
        (is_transition, ("annotation/workflow/corpus/transitions.py",)),
        (is_sql, ("annotation/db/", "annotation/models/")),
    ],
)
def test_only_the_owner_does_it(matches, owners):
    paths = [
        path.as_posix()
        for path in SOURCE_PATHS
        if any(map(matches, ast.walk(ast.parse((ROOT / path).read_text()))))
    ]
    assert paths
    assert [path for path in paths if not path.startswith(owners)] == []


def test_no_test_module_is_imported():
    pattern = re.compile(r"^from tests\S*(\.| import )test_", re.MULTILINE)
    paths = [*(ROOT / "tests").rglob("*.py"), *(ROOT / "benchmarks").rglob("*.py")]
    assert [path for path in paths if pattern.search(path.read_text())] == []
