"""The record: one sentence, as every file format reads and writes it."""

from hashlib import blake2b
from typing import Any

import msgspec

from annotation.core.relations import Relation
from annotation.core.spans import Span

_DERIVED_ID_PREFIX = "sm-"


class _StrictStruct(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    """Rejects unknown keys, so that another tool's annotations are not silently dropped."""


class Translation(_StrictStruct, kw_only=True):
    """The translation of a sentence, optionally with its spans."""

    language: str | None = None
    text: str
    spans: list[Span] | None = None


class WorkerAnswer(_StrictStruct, kw_only=True):
    """One worker's annotations of a sentence."""

    worker: str
    spans: list[Span]
    relations: list[Relation] | None = None


class Record(_StrictStruct, kw_only=True):
    """A sentence with its annotations and metadata.

    None for `spans` or `relations` means not annotated. An empty list means annotated, with none
    found.
    """

    id: str | int | None = None
    document: str | int | None = None
    language: str | None = None
    text: str
    spans: list[Span] | None = None
    relations: list[Relation] | None = None
    translation: Translation | None = None
    answers: list[WorkerAnswer] | None = None
    meta: dict[str, Any] | None = None
    state: str | None = None
    risk: float | None = None

    @property
    def triples(self) -> list[tuple[str, str | None, str]]:
        """Each relation as `(head text, relation type, tail text)`."""
        span_texts = [self.text[span.start : span.end] for span in self.spans or ()]
        return [
            (span_texts[relation.head], relation.label, span_texts[relation.tail])
            for relation in self.relations or ()
        ]


def hash_text(text: str) -> int:
    """Return a signed 64-bit hash of `text` that is stable across processes."""
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


def get_content_key(record: Record) -> tuple[str, str | None]:
    """Return the text and translation text, which identify a record that has no id."""
    return record.text, record.translation.text if record.translation else None


def derive_record_id(record: Record) -> str:
    """Return the content-based id that an export assigns to a record without an id."""
    text, translation = get_content_key(record)
    return (
        _DERIVED_ID_PREFIX
        + blake2b(f"{text}\0{translation or ''}".encode(), digest_size=10).hexdigest()
    )


def has_derived_id(record: Record) -> bool:
    """Return whether the id of `record` is the one derived from its content."""
    record_id = record.id
    return (
        isinstance(record_id, str)
        and record_id.startswith(_DERIVED_ID_PREFIX)
        and record_id == derive_record_id(record)
    )
