"""Keeps the mention tables in sync with answered and approved sentences."""

from collections.abc import Iterable, Sequence

from annotation.core.relations import Relation, to_indexed_relations
from annotation.core.spans import Span
from annotation.db.bulk import insert_rows
from annotation.models import Mention, Project, RelationMention, Sentence, State


def insert_mentions(
    project: Project, sentences: Iterable[tuple[int, str, list[Span]]], *, approved: bool = True
) -> None:
    """Index sentences that have no mentions yet, given as (id, text, spans) tuples."""
    insert_rows(
        Mention,
        ["project_id", "sentence_id", "approved", "label", "diff", "kept", "text"],
        (
            (
                project.pk,
                sentence_id,
                approved,
                span.label,
                span.diff,
                span.kept,
                extract_mention_text(text, span),
            )
            for sentence_id, text, spans in sentences
            for span in spans
        ),
    )


def insert_relation_mentions(
    project: Project, sentences: Iterable[tuple[int, Iterable[Relation]]], *, approved: bool = True
) -> None:
    """Index sentences that have no relation mentions yet, given as (id, relations) tuples."""
    insert_rows(
        RelationMention,
        ["project_id", "sentence_id", "approved", "label", "diff", "kept"],
        (
            (project.pk, sentence_id, approved, relation.label, relation.diff, relation.kept)
            for sentence_id, relations in sentences
            for relation in relations
        ),
    )


def rebuild_mentions(project: Project, sentences: Sequence[Sentence]) -> None:
    """Reindex `sentences` from the manager's annotation, or else from the consensus."""
    sentence_ids = [sentence.pk for sentence in sentences]
    approved = [sentence for sentence in sentences if sentence.state == State.APPROVED]
    answered = [sentence for sentence in sentences if sentence.state == State.ANSWERED]
    Mention.objects.filter(sentence_id__in=sentence_ids).delete()
    with_approved_spans = [
        *approved,
        *(sentence for sentence in sentences if sentence.in_relation_pass),
    ]
    insert_mentions(project, map(_build_span_row, with_approved_spans))
    insert_mentions(
        project,
        (_build_span_row(sentence) for sentence in answered if not sentence.in_relation_pass),
        approved=False,
    )
    if project.scheme.relations:
        RelationMention.objects.filter(sentence_id__in=sentence_ids).delete()
        insert_relation_mentions(project, map(_build_relation_row, approved))
        insert_relation_mentions(project, map(_build_relation_row, answered), approved=False)


def _build_span_row(sentence: Sentence) -> tuple[int, str, list[Span]]:
    return sentence.pk, sentence.text, sentence.effective_spans or []


def _build_relation_row(sentence: Sentence) -> tuple[int, list[Relation]]:
    return sentence.pk, to_indexed_relations(
        sentence.effective_relations, sentence.effective_spans or []
    )


def extract_mention_text(text: str, span: Span) -> str:
    """Return the text of `span`, truncated to the maximum length of a mention."""
    return text[span.start : min(span.end, span.start + Mention.MAX_TEXT_LENGTH)].rstrip()
