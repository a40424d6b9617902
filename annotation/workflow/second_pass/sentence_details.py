"""Sentence details for managers: the effective annotation and all proposals."""

from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from annotation.core.records import Translation, WorkerAnswer
from annotation.core.relations import (
    OffsetRelation,
    Relation,
    index_relations,
    remap_relations,
    to_indexed_relations,
)
from annotation.core.spans import Span, sort_spans
from annotation.core.text.tokenization import Token, tokenize_cached
from annotation.models import Answer, Project, Sentence
from annotation.workflow.corpus import translation_checks
from annotation.workflow.corpus.effective_spans import (
    compute_consensus_relations,
    compute_consensus_spans,
    compute_effective_relations,
    compute_effective_spans,
    fetch_current_answers,
)


class SpanProposal(msgspec.Struct):
    """A span from the suggestions or from a worker's answer."""

    span: Span
    suggestion: Span | None  # With its source and confidence, if it was suggested.
    workers: list[str]


class RelationProposal(msgspec.Struct):
    """A suggested or answered relation. Its endpoints index `SentenceDetail.spans`."""

    relation: Relation
    suggestion: Relation | None
    workers: list[str]


class SentenceDetail(msgspec.Struct):
    """A sentence with its effective annotation, review status, answers and proposals."""

    id: int
    version: int
    state: str
    batch: int | None
    text: str
    language: str
    tokens: list[Token]
    translation: Translation | None
    comparison: translation_checks.TranslationComparison | None
    spans: list[Span]
    relations: list[Relation] | None  # None if relations are not annotated.
    is_corrected: bool  # A manager changed the workers' annotation.
    is_verified: bool  # A manager verified the current version.
    is_reviewed: bool | None  # None if unapproved or loaded as approved.
    gold: bool
    risk: float | None
    risk_reasons: list[str]
    answers: list[WorkerAnswer]
    proposals: list[SpanProposal]
    relation_proposals: list[RelationProposal]


def build_sentence_details(project: Project, sentences: Iterable[Sentence]) -> list[SentenceDetail]:
    """Return a SentenceDetail for each of `sentences`."""
    sentence_list = list(sentences)
    answers = fetch_current_answers(sentence_list)
    return [
        _build_sentence_detail(project, sentence, answers[sentence.pk])
        for sentence in sentence_list
    ]


def _build_sentence_detail(
    project: Project, sentence: Sentence, answers: Sequence[Answer]
) -> SentenceDetail:
    language = sentence.language or project.language
    spans = compute_effective_spans(sentence, answers)
    effective_relations = compute_effective_relations(sentence, answers)
    should_show_suggestions = (
        sentence.spans is None and not answers and bool(project.scheme.relations)
    )
    consensus_spans = compute_consensus_spans(sentence, answers)
    consensus_relations = compute_consensus_relations(sentence, answers)
    differs_from_consensus = spans != consensus_spans or consensus_relations not in (
        None,
        effective_relations,
    )
    return SentenceDetail(
        id=sentence.pk,
        version=sentence.version,
        state=sentence.state,
        batch=sentence.batch.number if sentence.batch else None,
        text=sentence.text,
        language=language,
        tokens=tokenize_cached(sentence.text, language),
        translation=sentence.translation,
        comparison=translation_checks.compare_with_translation(
            project, spans, sentence.links, sentence.dismissed
        ),
        spans=spans,
        relations=index_relations(
            sentence.suggested_relations if should_show_suggestions else effective_relations, spans
        ),
        is_corrected=bool(answers) and differs_from_consensus,
        is_verified=sentence.is_checked,
        is_reviewed=sentence.is_reviewed,
        gold=sentence.gold,
        risk=sentence.risk,
        risk_reasons=list(sentence.risk_reasons or []),
        answers=[_build_worker_answer(answer, spans) for answer in answers],
        proposals=[]
        if sentence.in_relation_pass
        else _collect_span_proposals(sentence.suggestions or [], answers),
        relation_proposals=_collect_relation_proposals(sentence, answers, spans),
    )


def _build_worker_answer(answer: Answer, approved_spans: list[Span]) -> WorkerAnswer:
    spans = approved_spans if answer.spans is None else answer.spans
    indexed_relations = index_relations(answer.relations, spans)
    return WorkerAnswer(worker=answer.worker.name, spans=spans, relations=indexed_relations)


def _collect_relation_proposals(
    sentence: Sentence, answers: Sequence[Answer], spans: list[Span]
) -> list[RelationProposal]:
    def remap_to_effective_spans(
        offset_relations: list[OffsetRelation] | None, source_spans: list[Span] | None
    ) -> list[Relation]:
        if not offset_relations:
            return []
        remapped_relations = remap_relations(offset_relations, source_spans or spans, spans)
        return to_indexed_relations(remapped_relations, spans)

    proposals = {}
    suggested_spans = None if sentence.in_relation_pass else sentence.suggestions
    for relation in remap_to_effective_spans(sentence.suggested_relations, suggested_spans):
        stripped_relation = replace(relation, confidence=None, source=None)
        proposals[stripped_relation] = RelationProposal(stripped_relation, relation, [])
    for answer in answers:
        for relation in remap_to_effective_spans(answer.relations, answer.spans):
            proposal = proposals.setdefault(relation, RelationProposal(relation, None, []))
            proposal.workers.append(answer.worker.name)
    return list(proposals.values())


def _collect_span_proposals(
    suggestions: Sequence[Span], answers: Sequence[Answer]
) -> list[SpanProposal]:
    by_span = {
        span.strip_provenance(): SpanProposal(span.strip_provenance(), span, [])
        for span in suggestions
    }
    for answer in answers:
        for span in answer.spans:
            proposal = by_span.setdefault(span, SpanProposal(span, None, []))
            proposal.workers.append(answer.worker.name)
    return [by_span[span] for span in sort_spans(by_span)]
