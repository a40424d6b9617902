"""Groups the lines of a sentence, for formats where they can be anywhere in the file."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from hashlib import blake2b
from itertools import groupby, islice
from operator import itemgetter

import msgspec

from annotation.core.errors import InputError
from annotation.core.records import Record
from annotation.formats.io.errors import LineError, PreviewLimitError
from annotation.formats.io.source import Entry, Source

_GROUPED_LINES_QUERY = """
    SELECT first_rowid, location, raw FROM lines
    JOIN (SELECT sentence_hash, min(rowid) AS first_rowid FROM lines GROUP BY sentence_hash)
    USING (sentence_hash)
    ORDER BY first_rowid, lines.rowid
"""


def group_entries(
    source: Source, lines: Iterable[Entry], merge: Callable[[list[str]], Record]
) -> Iterator[Entry]:
    """Yield the invalid `lines`, then one entry per group of lines with equal records.

    `merge` builds a record from the raw lines of a group. Raise PreviewLimitError at the end if
    `max_grouped_lines` left lines unread.
    """
    lines = iter(lines)
    with closing(sqlite3.connect("")) as database:  # a temporary file, so memory use is constant
        database.execute("CREATE TABLE lines (sentence_hash, location, raw)")
        for location, record, raw in islice(lines, source.options.max_grouped_lines):
            if isinstance(record, LineError):
                yield location, record, raw
            else:
                sentence_hash = blake2b(msgspec.json.encode(record), digest_size=16).digest()
                database.execute(
                    "INSERT INTO lines VALUES (?, ?, ?)", (sentence_hash, location, raw)
                )
        for _, group in groupby(database.execute(_GROUPED_LINES_QUERY), itemgetter(0)):
            _, (location, *_), raw_lines = zip(*group, strict=True)
            try:
                record = merge(list(raw_lines))
            except InputError as error:
                record = LineError(location, str(error))
            yield location, record, source.framing.separator.join(raw_lines)
    if next(lines, None):
        raise PreviewLimitError
