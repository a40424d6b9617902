"""Inserts records into the sentence table in bulk."""

from collections.abc import Iterable, Sequence

from annotation.core.records import Record, hash_text
from annotation.core.relations import to_offset_relations
from annotation.db.bulk import insert_rows
from annotation.models import Project, Sentence
from annotation.models.fields import encode_column
from annotation.workflow.corpus import mentions
from annotation.workflow.corpus.queries import fetch_last_sentence_id
from annotation.workflow.corpus.transitions import get_initial_state


def insert_sentences(
    project: Project, job_id: int, records: Sequence[Record], *, approved: bool, gold: bool = False
) -> None:
    """Insert `records` as new sentences.

    Their spans and relations are stored as approved if `approved`, otherwise as suggestions.
    """
    if not records:
        return
    states = {
        has_spans: get_initial_state(has_spans=has_spans, is_approved=approved).value
        for has_spans in (False, True)
    }
    columns: dict[str, Iterable[object]] = {
        "project_id": [project.pk] * len(records),
        "load_job_id": [job_id] * len(records),
        "text": [record.text for record in records],
        "text_hash": [hash_text(record.text) for record in records],
        "state": [states[record.spans is not None] for record in records],
        "spans" if approved else "suggestions": [encode_column(record.spans) for record in records],
    }
    # Omit the columns that no record uses, so that they get their defaults.
    if gold:
        columns["gold"] = [True] * len(records)
    if any(record.id is not None for record in records):
        columns["key"] = [_to_optional_string(record.id) for record in records]
        columns["key_is_number"] = [isinstance(record.id, int) for record in records]
    if any(record.document is not None for record in records):
        columns["document"] = [_to_optional_string(record.document) for record in records]
        columns["document_is_number"] = [isinstance(record.document, int) for record in records]
    if any(record.language for record in records):
        columns["language"] = [record.language for record in records]
    if any(record.translation for record in records):
        columns["translation"] = [encode_column(record.translation) for record in records]
    if any(record.meta is not None for record in records):
        columns["meta"] = [encode_column(record.meta) for record in records]
    if any(record.relations is not None for record in records):
        column = "relations" if approved else "suggested_relations"
        columns[column] = [_serialize_relations(record) for record in records]

    previous_last_id = fetch_last_sentence_id()
    insert_rows(Sentence, list(columns), zip(*columns.values(), strict=True))
    if approved:
        added_rows = Sentence.objects.filter(
            pk__range=(previous_last_id + 1, fetch_last_sentence_id()), load_job_id=job_id
        )
        pairs = list(
            zip(added_rows.order_by("pk").values_list("pk", flat=True), records, strict=True)
        )
        mentions.insert_relation_mentions(
            project, ((pk, record.relations or ()) for pk, record in pairs)
        )
        mentions.insert_mentions(
            project, ((pk, record.text, record.spans or []) for pk, record in pairs)
        )


def _to_optional_string(identifier: str | int | None) -> str | None:
    return None if identifier is None else str(identifier)


def _serialize_relations(record: Record) -> str | None:
    if record.relations is None:
        return None
    return encode_column(to_offset_relations(record.relations, record.spans or []))
