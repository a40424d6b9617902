"""Selects the sentences of an export stage and converts them to records."""

from collections.abc import Iterator, Sequence

from django.db import models
from django.db.models import Count, F, Max, Min, Q, QuerySet, Value, When
from msgspec import Struct
from msgspec.structs import replace

from annotation.core.consensus import Case, ConsensusModel, relations
from annotation.core.consensus.relations import RelationAnswer
from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.records import Record, WorkerAnswer
from annotation.core.relations import OffsetRelation, Relation, to_indexed_relations
from annotation.core.spans import Span
from annotation.models import Project, Sentence, State
from annotation.models.fields import (
    RelationsField,
    SpansField,
    StructField,
    TranslationField,
    encode_column,
)
from annotation.models.queries.exports import ExportRow, SpansAndRelations, fetch_export_rows
from annotation.workflow.consensus.inputs import (
    ANSWERABLE_STATES,
    fetch_relation_answers,
    fetch_span_answers,
    list_answered_sentences,
    train_consensus_model,
)
from annotation.workflow.corpus.queries import filter_approved_sentences
from annotation.workflow.jobs.runner import Run

EXPORT_BATCH_SIZE = 5_000
_ENTITIES_APPROVED = Q(state=State.APPROVED) | Q(in_relation_pass=True)
_NULL = Value(None, output_field=models.TextField())
# The spans and the relations that each stage exports.
_ANNOTATION_BY_STAGE: dict[str, SpansAndRelations] = {
    "approved": (F("spans"), models.Case(When(in_relation_pass=False, then="relations"))),
    "suggested": (
        models.Case(When(_ENTITIES_APPROVED, then="spans"), default="suggestions"),
        F("suggested_relations"),
    ),
    "consensus": (F("spans"), _NULL),
}
_NO_ANNOTATION = Value("[]"), _NULL


class ExportRecord(Struct):
    """A record with the export metadata that the record format has no fields for."""

    record: Record
    text_hash: int
    is_reviewed: bool | None = None
    kept_diffs: Sequence[Span] = ()  # The DIFFs that a manager kept, with comments.

    @property
    def is_screened(self) -> bool:
        """Whether an approved export includes the record as a confirmed-empty sentence."""
        return self.record.state == State.SET_ASIDE


class ExportStage:
    """The sentences of the "approved", "suggested" or "consensus" stage of a project."""

    def __init__(
        self, project: Project, name: str, empty_sentences: QuerySet[Sentence] | None = None
    ) -> None:
        """Select the stage `name`, plus the confirmed-empty `empty_sentences`."""
        self._empty_sentences = empty_sentences
        self._project = project
        self._annotation = _ANNOTATION_BY_STAGE[name]
        self._model: ConsensusModel | None = None
        self._is_consensus = name == "consensus"
        self._candidates = _select_candidates(project, name)
        self.sentences = (
            list_answered_sentences(project) if self._is_consensus else self._candidates
        )
        if empty_sentences is not None:
            self.sentences |= project.sentences.filter(pk__in=empty_sentences.values("pk"))

    def prepare(self, run: Run) -> None:
        """For the consensus stage, fit a new model on all stored answers."""
        if self._is_consensus:
            run.start_phase("Learning the workers' habits")
            self._model = train_consensus_model(self._project, run.advance)

    def count_sentences(self) -> int:
        """Count the sentences and fix the id range that `iter_chunks` reads."""
        totals = self.sentences.aggregate(count=Count("pk"), first=Min("pk"), last=Max("pk"))
        self._chunk_starts = range(
            totals["first"] or 1, (totals["last"] or 0) + 1, EXPORT_BATCH_SIZE
        )
        return int(totals["count"])

    def iter_chunks(self, counters: ReportCounters) -> Iterator[list[ExportRecord]]:
        """Yield the records in chunks, in load order. Call `count_sentences` first."""
        # An id range bounds the cost of each query, regardless of the query plan.
        for start in self._chunk_starts:
            id_range = Q(
                pk__gte=start, pk__lt=min(start + EXPORT_BATCH_SIZE, self._chunk_starts.stop)
            )
            rows = fetch_export_rows(self._candidates.filter(id_range), self._annotation)
            if self._empty_sentences is not None and not self._empty_sentences.query.is_empty():
                rows = sorted(
                    rows + fetch_export_rows(self._empty_sentences.filter(id_range), _NO_ANNOTATION)
                )
            if self._model:
                yield self._build_consensus_records(self._model, rows, counters)
            elif rows:
                yield [
                    ExportRecord(
                        _build_record(row, counters),
                        row.text_hash,
                        row.is_reviewed,
                        _decode_kept_diffs(row.export_spans),
                    )
                    for row in rows
                ]

    def _build_consensus_records(
        self, model: ConsensusModel, rows: list[ExportRow], counters: ReportCounters
    ) -> list[ExportRecord]:
        sentence_ids = [row.id for row in rows]
        answers = fetch_span_answers(sentence_ids)
        relation_answers_by_id = fetch_relation_answers(self._project, sentence_ids)
        inputs = {
            row.id: Case(row.text, answers[row.id], row.document)
            for row in rows
            if row.id in answers
        }
        results = dict(zip(inputs, model.judge(list(inputs.values())), strict=True))
        member_names = dict(self._project.members.values_list("pk", "name"))
        export_records = []
        for row in rows:
            result, relation_answers = results.get(row.id), relation_answers_by_id.get(row.id, {})
            if not result and not relation_answers:
                continue
            record = _build_record(row, counters)
            # Relations from the relation pass refer to the approved spans.
            is_relation_pass = any(answer.spans is None for answer in relation_answers.values())
            approved_spans = record.spans if is_relation_pass else None
            record.spans = approved_spans or _decode_public_spans(
                encode_column(result.spans if result else []) or ""
            )
            risk = result.risk if result and not approved_spans else 0
            if relation_answers:
                relation_result = relations.compute_relation_consensus(
                    record.spans, list(relation_answers.values())
                )
                record.relations = _build_public_relations(relation_result.relations, record.spans)
                risk = 1 - (1 - risk) * (1 - relation_result.risk)
            record.risk = round(risk, 4)
            spans_by_worker = (
                dict.fromkeys(relation_answers, approved_spans)
                if approved_spans
                else dict(answers[row.id])
            )
            record.answers = [
                _build_worker_answer(
                    member_names[worker_id], spans, relation_answers.get(worker_id)
                )
                for worker_id, spans in spans_by_worker.items()
            ]
            export_records.append(ExportRecord(record, row.text_hash))
        return export_records


def _select_candidates(project: Project, stage_name: str) -> QuerySet[Sentence]:
    """Return the sentences of the stage; for "consensus", also those without an answer."""
    if stage_name == "approved":
        return filter_approved_sentences(project)
    if stage_name == "consensus":
        return project.sentences.filter(state__in=ANSWERABLE_STATES)
    # Approved entities still count as suggested while their relations are only suggested.
    has_unreviewed_relations = Q(relations=None, suggested_relations__isnull=False)
    sentences = project.sentences.filter(has_unreviewed_relations | ~_ENTITIES_APPROVED)
    return sentences.exclude(state=State.EXCLUDED)


def _build_worker_answer(
    worker: str, spans: list[Span], relation_answer: RelationAnswer | None
) -> WorkerAnswer:
    public_relations = relation_answer and _build_public_relations(relation_answer.relations, spans)
    return WorkerAnswer(
        worker=worker,
        spans=_decode_public_spans(encode_column(spans) or ""),
        relations=public_relations,
    )


def _build_record(row: ExportRow, counters: ReportCounters) -> Record:
    record = Record(
        id=int(row.key) if row.key and row.key_is_number else row.key,
        document=int(row.document) if row.document and row.document_is_number else row.document,
        language=row.language,
        text=row.text,
        spans=None if row.export_spans is None else _decode_public_spans(row.export_spans),
        state=row.state,
    )
    if row.export_relations is not None:
        offset_relations = RelationsField.decode_column(row.export_relations)
        record.relations = _build_public_relations(offset_relations, record.spans or [])
        dropped_count = len(offset_relations) - len(record.relations)
        counters[ReportCounter.RELATIONS_WITHOUT_END] += dropped_count
    if row.translation is not None:
        record.translation = TranslationField.decode_column(row.translation)
    if row.meta is not None:
        record.meta = StructField.decode_column(row.meta)
    return record


def _decode_kept_diffs(column: str | None) -> Sequence[Span]:
    if column is None or '"kept"' not in column:
        return ()
    return [span for span in SpansField.decoder.decode(column) if span.kept]


def _decode_public_spans(column: str) -> list[Span]:
    """Decode spans without `comment` and `kept`, which the record format does not have."""
    spans: list[Span] = SpansField.decoder.decode(column)
    if '"comment"' in column or '"kept"' in column:
        return [replace(span, comment=None, kept=False) for span in spans]
    return spans


def _build_public_relations(
    offset_relations: Sequence[OffsetRelation], spans: Sequence[Span]
) -> list[Relation]:
    return to_indexed_relations(
        (replace(relation, comment=None, kept=False) for relation in offset_relations), spans
    )
