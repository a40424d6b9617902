"""Derived tables that only speed up reads. Backups exclude them."""

from typing import Any

from django.db import connection, models

from annotation.db.backend import IS_POSTGRESQL
from annotation.db.sql import execute_sql
from annotation.models.projects import Project

_MAX_UNMERGED_ROWS = 200

_UPSERT_COUNT_SQL = """
    INSERT INTO annotation_statecount (project_id, state, slot, count) {}
    ON CONFLICT (project_id, state, slot)
    DO UPDATE SET count = annotation_statecount.count + excluded.count
"""
_INCREMENT_NEW_STATE_SQL = _UPSERT_COUNT_SQL.format("VALUES (new.project_id, new.state, 0, 1)")
_DECREMENT_OLD_STATE_SQL = """
    UPDATE annotation_statecount SET count = count - 1
    WHERE project_id = old.project_id AND state = old.state
"""
_SQLITE_TRIGGERS = [
    f"CREATE TRIGGER IF NOT EXISTS count_{name} AFTER {event} BEGIN {action}; END"
    for name, event, action in (
        ("insert", "INSERT ON annotation_sentence", _INCREMENT_NEW_STATE_SQL),
        ("delete", "DELETE ON annotation_sentence", _DECREMENT_OLD_STATE_SQL),
        (
            "update",
            "UPDATE OF state ON annotation_sentence WHEN old.state != new.state",
            f"{_DECREMENT_OLD_STATE_SQL}; {_INCREMENT_NEW_STATE_SQL}",
        ),
    )
]

# PostgreSQL uses statement-level triggers, which keeps bulk loads fast.
_NEW_ROWS_SQL = "SELECT project_id, state, 1 AS change FROM new_rows"
_OLD_ROWS_SQL = "SELECT project_id, state, -1 AS change FROM old_rows"
_SUM_CHANGES_SQL = """
    SELECT project_id, state, pg_backend_pid(), sum(change) FROM ({}) AS changes
    GROUP BY 1, 2 HAVING sum(change) != 0
"""
_POSTGRESQL_TRIGGERS = [
    f"""
    CREATE OR REPLACE FUNCTION count_{event}() RETURNS trigger LANGUAGE plpgsql
    AS $$ BEGIN {_UPSERT_COUNT_SQL.format(_SUM_CHANGES_SQL.format(changes))}; RETURN NULL; END $$;
    CREATE OR REPLACE TRIGGER count_{event} AFTER {event} ON annotation_sentence
    REFERENCING {tables} FOR EACH STATEMENT EXECUTE FUNCTION count_{event}()
    """
    for event, tables, changes in (
        ("insert", "NEW TABLE AS new_rows", _NEW_ROWS_SQL),
        ("delete", "OLD TABLE AS old_rows", _OLD_ROWS_SQL),
        (
            "update",
            "NEW TABLE AS new_rows OLD TABLE AS old_rows",
            f"{_NEW_ROWS_SQL} UNION ALL {_OLD_ROWS_SQL}",
        ),
    )
]
# Without compression, a substring can be read without loading the whole value.
_DISABLE_COMPRESSION_SQL = "ALTER TABLE annotation_textindex ALTER bits SET STORAGE EXTERNAL"
_MERGE_SLOTS_SQL = (
    "WITH deleted AS (DELETE FROM annotation_statecount WHERE id IN ({}) RETURNING *) {}".format(
        "SELECT id FROM annotation_statecount WHERE slot != 0 FOR UPDATE SKIP LOCKED",
        _UPSERT_COUNT_SQL.format(
            "SELECT project_id, state, 0, sum(count) FROM deleted GROUP BY 1, 2 ORDER BY 1, 2"
        ),
    )
)


class StateCount(models.Model):
    """A partial count of a project's sentences in one state, maintained by triggers.

    The total is the sum over all slots. Each PostgreSQL connection writes to a separate slot to
    avoid row lock contention.
    """

    derived = True

    project = models.ForeignKey(
        Project, models.CASCADE, related_name="+", db_index=False, db_constraint=False
    )
    state = models.CharField(max_length=16)
    slot = models.IntegerField()
    count = models.BigIntegerField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "state", "slot"], name="unique_state_count")
        ]


class TextIndex(models.Model):
    """One segment of the signature index for text search. It covers all projects."""

    derived = True

    number = models.BigIntegerField(primary_key=True)
    bits = models.BinaryField()


def merge_state_counts() -> None:
    """Merge the per-connection StateCount rows into slot 0, once too many have accumulated."""
    if IS_POSTGRESQL and StateCount.objects.exclude(slot=0).count() > _MAX_UNMERGED_ROWS:
        execute_sql(_MERGE_SLOTS_SQL)


def install_triggers(**signal_kwargs: Any) -> None:
    """Install the triggers that maintain StateCount.

    This runs after every migration, because SQLite drops a table's triggers when it alters the
    table.
    """
    if StateCount._meta.db_table in connection.introspection.table_names():
        for statement in (
            [*_POSTGRESQL_TRIGGERS, _DISABLE_COMPRESSION_SQL] if IS_POSTGRESQL else _SQLITE_TRIGGERS
        ):
            execute_sql(statement)
