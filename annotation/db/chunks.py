"""Keyset pagination by primary key, whose cost for a chunk does not grow with its position."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import Any

from django.db.models import Model, QuerySet


def iter_chunks[M: Model, Row](
    rows: QuerySet[M, Row], size: int | Iterable[int], *, descending: bool = False
) -> Iterator[list[Row]]:
    """Yield `rows`, which must have a `pk` attribute, in chunks ordered by it.

    `size` is the size of every chunk, or of each in turn. A short chunk is the last, because
    the loop would otherwise follow concurrent writers indefinitely, a few rows at a time.
    """
    remaining = rows = rows.order_by("-pk" if descending else "pk")
    for limit in repeat(size) if isinstance(size, int) else size:
        chunk: list[Any] = list(remaining[:limit])
        if chunk:
            yield chunk
        if len(chunk) < limit:
            return
        remaining = rows.filter(**{"pk__lt" if descending else "pk__gt": chunk[-1].pk})
