"""A sentence's effective annotation: a manager's, else the consensus, else the suggestions.

Unlike `Sentence.effective_spans`, these functions also cover a sentence whose consensus is not
stored yet. Their `answers` parameter takes the sentence's entry in `fetch_current_answers`.
"""

from collections import defaultdict
from collections.abc import Sequence

from annotation.core.consensus import relations
from annotation.core.consensus.majority import compute_majority_spans
from annotation.core.relations import OffsetRelation
from annotation.core.spans import Span
from annotation.models import Answer, Sentence
from annotation.models.assignments import CURRENT_PASS_ANSWERS


def fetch_current_answers(sentences: Sequence[Sentence]) -> defaultdict[int, list[Answer]]:
    """Return the answers of the current pass to `sentences`, by sentence id."""
    answers_by_sentence = defaultdict(list)
    answers = Answer.objects.filter(CURRENT_PASS_ANSWERS, sentence__in=sentences)
    for answer in answers.select_related("worker").order_by("pk"):
        answers_by_sentence[answer.sentence_id].append(answer)
    return answers_by_sentence


def compute_effective_spans(sentence: Sentence, answers: Sequence[Answer]) -> list[Span]:
    """Return the manager's spans, else the workers' consensus, else the suggestions."""
    if not answers:
        return list(sentence.initial_spans)
    spans = sentence.effective_spans
    return compute_consensus_spans(sentence, answers) if spans is None else list(spans)


def compute_effective_relations(
    sentence: Sentence, answers: Sequence[Answer]
) -> list[OffsetRelation] | None:
    """Return the manager's relations, else the workers', or None if there are neither."""
    if sentence.relations is not None:
        return list(sentence.relations)
    return compute_consensus_relations(sentence, answers)


def compute_consensus_relations(
    sentence: Sentence, answers: Sequence[Answer]
) -> list[OffsetRelation] | None:
    """Return the consensus relations, or None if none of `answers` includes relations."""
    relation_answers = [
        relations.RelationAnswer(answer.spans, answer.relations)
        for answer in answers
        if answer.relations is not None
    ]
    if not relation_answers:
        return None
    if sentence.consensus is None:
        spans = compute_consensus_spans(sentence, answers)
        return relations.compute_relation_consensus(spans, relation_answers).relations
    return list(sentence.consensus_relations or ())


def compute_consensus_spans(sentence: Sentence, answers: Sequence[Answer]) -> list[Span]:
    """Return the consensus spans, or a majority vote until the consensus job has run."""
    if sentence.in_relation_pass:
        return list(sentence.spans)
    if sentence.consensus is None:
        return compute_majority_spans([answer.spans for answer in answers])
    return list(sentence.consensus)
