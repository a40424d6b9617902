"""Reading sentences among millions, where the planner must be held to one index."""

from collections.abc import Sequence
from typing import NamedTuple

from annotation.core.records import Translation
from annotation.db.backend import IS_POSTGRESQL
from annotation.db.sql import execute_sql, select_by_values
from annotation.models import Project, Sentence
from annotation.models.fields import TranslationField

MAX_ID = 2**63 - 1

_TABLE = Sentence._meta.db_table
_BY_ID = f"{_TABLE} WHERE id = input.value"
# PostgreSQL needs a row comparison to choose the index by state, and SQLite needs separate terms
# to use all of its columns.
_IN_STATE_FROM_ID = (
    "(project_id, state, id) >= (%s, %s, input.value)"
    if IS_POSTGRESQL
    else "project_id = %s AND state = %s AND id >= input.value"
)


class KeyedSentence(NamedTuple):
    key: str
    id: int
    text_hash: int


class SentenceText(NamedTuple):
    id: int
    key: str | None
    text: str
    translation: Translation | None


class SentenceProgress(NamedTuple):
    id: int
    is_pretagged: bool | None
    has_suggestions: bool | None
    has_spans: bool | None
    is_reviewed: bool | None


def fetch_sentences_by_key(project: Project, keys: Sequence[str]) -> list[KeyedSentence]:
    """Return the sentences of `project` that were loaded with one of the record ids `keys`."""
    source = f"{_TABLE} WHERE project_id = %s AND key = input.value"
    return list(
        map(KeyedSentence._make, select_by_values("key, id, text_hash", source, keys, project.pk))
    )


def fetch_texts_by_hash(project: Project, text_hashes: Sequence[int]) -> list[SentenceText]:
    """Return the sentences of `project` with one of `text_hashes`."""
    # `+ 0` keeps the planner off the indexes that begin with the project.
    source = f"{_TABLE} WHERE text_hash = input.value AND project_id + 0 = %s"
    return _fetch_texts(source, text_hashes, project.pk)


def fetch_texts_by_id(sentence_ids: Sequence[int]) -> list[SentenceText]:
    """Return those of the sentences that exist."""
    return _fetch_texts(_BY_ID, sentence_ids)


def _fetch_texts(source: str, values: Sequence[int], *params: int) -> list[SentenceText]:
    rows = select_by_values("id, key, text, translation", source, values, *params)
    return [
        SentenceText(pk, key, text, TranslationField.decode_column(translation))
        for pk, key, text, translation in rows
    ]


def count_ids_in_state(project: Project, state: str, sentence_ids: Sequence[int]) -> int:
    """Count the items of `sentence_ids`, repeats included, that are in `project` and `state`."""
    return select_by_values("project_id, state", _BY_ID, sentence_ids).count((project.pk, state))


def fetch_id_bounds(project: Project, state: str) -> list[int]:
    """Return the lowest and the highest id in `state`, or an empty list if it has no sentence."""
    # A row comparison holds the planner to the index by state.
    sql = f"""
        SELECT project_id, state, id FROM {_TABLE} WHERE (project_id, state, id) {{0}} (%s, %s, %s)
        ORDER BY project_id {{1}}, state {{1}}, id {{1}} LIMIT 1
    """
    first = execute_sql(sql.format(">", "ASC"), project.pk, str(state), 0)
    last = execute_sql(sql.format("<", "DESC"), project.pk, str(state), MAX_ID)
    return [pk for *prefix, pk in first + last if prefix == [project.pk, state]]


def fetch_progress_sample(
    project: Project, state: str, start_ids: Sequence[int]
) -> set[SentenceProgress]:
    """Return the first sentence in `state` at or after each of `start_ids`."""
    columns = """
        id, suggestions IS NOT NULL OR pretagged, suggestions <> '[]', spans <> '[]', is_reviewed
    """
    source = f"""{_TABLE} WHERE id = (
        SELECT id FROM {_TABLE} WHERE {_IN_STATE_FROM_ID}
        ORDER BY project_id, state, id LIMIT 1
    )"""
    rows = select_by_values(columns, source, start_ids, project.pk, str(state))
    return set(map(SentenceProgress._make, rows))


def fetch_signature_owners(project: Project, signatures: Sequence[int]) -> dict[int, int]:
    """Return the id of the sentence that owns each of the near-duplicate `signatures`."""
    source = "annotation_signature WHERE project_id = %s AND signature = input.value"
    return dict(select_by_values("signature, sentence_id", source, signatures, project.pk))


def delete_project_sentences(project: Project) -> None:
    """Delete the sentences and their dependent rows. Django's cascade would load them all first."""
    source = f"FROM {_TABLE} WHERE project_id = %s"
    for relation in Sentence._meta.related_objects:
        table = relation.field.model._meta.db_table
        execute_sql(f"DELETE FROM {table} WHERE sentence_id IN (SELECT id {source})", project.pk)
    execute_sql(f"DELETE {source}", project.pk)
