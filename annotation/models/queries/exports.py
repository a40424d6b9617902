"""Reading millions of rows for an export, without the ORM's conversion of each value."""

from collections.abc import Sequence
from itertools import starmap

from django.db.models import Expression, F, QuerySet
from msgspec import Struct

from annotation.db.sql import execute_sql, select_by_values
from annotation.models import ExportSplitAssignment, Project, Sentence, TrainingSplitAssignment

type SpansAndRelations = tuple[Expression | F, Expression | F]

_BY_UNIT = "{} WHERE project_id = %s AND unit = input.value"


class ExportRow(Struct, gc=False, order=True):  # Tracking millions of rows would slow the GC.
    """A sentence with its JSON columns as text. Rows sort by `id`."""

    id: int
    text_hash: int
    text: str
    export_spans: str | None
    export_relations: str | None
    state: str
    key: str | None
    key_is_number: bool
    document: str | None
    document_is_number: bool
    language: str | None
    translation: str | None
    meta: str | None
    is_reviewed: bool | None


def fetch_export_rows(
    sentences: QuerySet[Sentence], annotation: SpansAndRelations
) -> list[ExportRow]:
    """Return `sentences` in id order, with the two expressions of `annotation` evaluated."""
    spans, relations = annotation
    annotated = sentences.annotate(export_spans=spans, export_relations=relations)
    rows = annotated.order_by("pk").values_list(*ExportRow.__struct_fields__)
    sql, params = rows.query.sql_with_params()
    return list(starmap(ExportRow, execute_sql(sql, *params)))


def fetch_export_splits(project: Project, units: Sequence[str]) -> dict[str, str]:
    """Return the export split of each of `units` that has one."""
    source = _BY_UNIT.format(ExportSplitAssignment._meta.db_table)
    return dict(select_by_values("unit, split", source, units, project.pk))


def fetch_training_flags(project: Project, units: Sequence[str]) -> dict[str, bool]:
    """Return, for each of `units` that training has assigned, whether models train on it."""
    source = _BY_UNIT.format(TrainingSplitAssignment._meta.db_table)
    return dict(select_by_values("unit, is_training", source, units, project.pk))
