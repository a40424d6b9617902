"""A temporary on-disk index of record ids, so that checking a load takes constant memory."""

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

type Occurrence = tuple[str, int, str, int | str]  # (key, text hash, file name, location)


class FirstOccurrence(NamedTuple):
    """The text hash and the position of the first record that has a key."""

    text_hash: int
    file_name: str
    location: int | str


class FirstOccurrenceIndex:
    """Stores the first occurrence of each key in a private SQLite file, which `close` deletes."""

    def __init__(self) -> None:
        self._connection = sqlite3.connect("")
        self._connection.execute(
            "CREATE TABLE occurrence (key PRIMARY KEY, text_hash, file_name, location) "
            "WITHOUT ROWID"
        )

    def insert_new(self, occurrences: Iterable[Occurrence]) -> int:
        """Insert those of `occurrences` whose key is not yet stored, and return their count."""
        sql = "INSERT OR IGNORE INTO occurrence VALUES (?, ?, ?, ?)"
        return self._connection.executemany(sql, occurrences).rowcount

    def get(self, key: str) -> FirstOccurrence:
        """Return the first occurrence of `key`, which must be stored."""
        sql = "SELECT text_hash, file_name, location FROM occurrence WHERE key = ?"
        return FirstOccurrence(*self._connection.execute(sql, [key]).fetchone())

    def close(self) -> None:
        """Delete the file."""
        self._connection.close()
