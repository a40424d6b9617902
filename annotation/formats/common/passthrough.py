"""Record fields that pass through another tool under a key that the tool preserves."""

from typing import Any

import msgspec

from annotation.core.records import Record, Translation
from annotation.core.relations import Relation

PASSTHROUGH_KEY = "spanmill"


class PassthroughFields(msgspec.Struct, omit_defaults=True):
    """The fields stored under PASSTHROUGH_KEY. Their names are keys in exported files."""

    id: str | int | None = None
    document: str | int | None = None
    language: str | None = None
    translation: Translation | None = None
    meta: dict[str, Any] | None = None
    # None or [], for a tool that cannot represent "no relations"
    relations: list[Relation] | None = None


def build_passthrough(
    record: Record, *, has_no_relations: bool = False
) -> dict[str, PassthroughFields]:
    """Return the fields of `record` under PASSTHROUGH_KEY, or {} if none is set."""
    fields = PassthroughFields(
        record.id, record.document, record.language, record.translation, record.meta
    )
    if has_no_relations:
        fields.relations = []
    return {} if fields == PassthroughFields() else {PASSTHROUGH_KEY: fields}


def restore_record(text: str, extra_fields: dict[str, Any]) -> Record:
    """Return a record of `text` with the passthrough fields in `extra_fields`.

    If there are none, the non-empty `extra_fields` become the record's `meta`.
    """
    if extra_fields.get(PASSTHROUGH_KEY) is None:
        meta = {key: value for key, value in extra_fields.items() if value not in (None, [], {})}
        return Record(text=text, meta=meta or None)
    return Record(
        text=text,
        **msgspec.structs.asdict(msgspec.convert(extra_fields[PASSTHROUGH_KEY], PassthroughFields)),
    )
