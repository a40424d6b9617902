"""Reads a project's answers as consensus inputs, and trains or loads its model."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from django.db.models import Exists, OuterRef, QuerySet

from annotation.core.consensus import Case, ConsensusModel, fit
from annotation.core.consensus.relations import RelationAnswer
from annotation.core.spans import Span
from annotation.db.chunks import iter_chunks
from annotation.models import Answer, CrowdModel, GoldAnswer, Project, Sentence, State
from annotation.models.queries.answers import iter_relation_answers, iter_span_answers

ANSWERABLE_STATES = (State.READY, State.ANSWERED, State.APPROVED)

_SENTENCE_BATCH_SIZE = 2_000


def list_answered_sentences(project: Project) -> QuerySet[Sentence]:
    """Return the ready, answered and approved sentences that have a current answer."""
    has_answer = Exists(Answer.objects.filter(sentence=OuterRef("pk"), current=True))
    return project.sentences.filter(has_answer, state__in=ANSWERABLE_STATES)


def fetch_span_answers(sentence_ids: Sequence[int]) -> dict[int, list[tuple[int, list[Span]]]]:
    """Return the current (worker id, spans) pairs by sentence id, in submission order."""
    answers_by_sentence = defaultdict(list)
    for answer in iter_span_answers(sentence_ids):
        answers_by_sentence[answer.sentence_id].append((answer.worker_id, answer.spans or []))
    return answers_by_sentence


def fetch_relation_answers(
    project: Project, sentence_ids: Sequence[int]
) -> dict[int, dict[int, RelationAnswer]]:
    """Return the current answers that include relations, by sentence id and worker id."""
    answers_by_sentence: defaultdict[int, dict[int, RelationAnswer]] = defaultdict(dict)
    if project.scheme.relations:
        for sentence_id, worker_id, spans, relations in iter_relation_answers(sentence_ids):
            answers_by_sentence[sentence_id][worker_id] = RelationAnswer(spans, relations or [])
    return dict(answers_by_sentence)


def build_consensus_inputs(sentences: Sequence[Sentence]) -> dict[int, Case]:
    """Return a Case, by sentence id, for each of `sentences` that has answers."""
    answers = fetch_span_answers([sentence.pk for sentence in sentences])
    return {
        sentence.pk: Case(
            sentence.text, answers[sentence.pk], sentence.document, _get_reference_spans(sentence)
        )
        for sentence in sentences
        if sentence.pk in answers
    }


def train_consensus_model(
    project: Project, report_progress: Callable[[int], None]
) -> ConsensusModel:
    """Fit a consensus model to the answers and gold answers of `project`."""
    return fit(_iter_training_inputs(project, report_progress), project.language)


def load_consensus_model(project: Project) -> ConsensusModel:
    """Return the stored consensus model of `project`, or an untrained one."""
    parameters = (
        CrowdModel.objects.filter(project=project).values_list("parameters", flat=True).first()
    )
    return ConsensusModel.from_bytes(bytes(parameters)) if parameters else fit([], project.language)


def _get_reference_spans(sentence: Sentence) -> list[Span] | None:
    """Return the verified spans of `sentence`, or None.

    Approval by sample is not verification: the model would train on its own predictions.
    """
    is_approved = sentence.state == State.APPROVED or sentence.in_relation_pass
    is_verified = is_approved and (sentence.is_reviewed is not False or sentence.gold)
    return sentence.spans if is_verified else None


def _iter_training_inputs(
    project: Project, report_progress: Callable[[int], None]
) -> Iterator[Case]:
    field_names = (
        "project",
        "text",
        "document",
        "state",
        "spans",
        "is_reviewed",
        "gold",
        "in_relation_pass",
    )
    sentences = list_answered_sentences(project).only(*field_names)
    # Newest first: the text model trains on a limited number of sentences, and the newest are the
    # most similar to future ones.
    for chunk in iter_chunks(sentences, _SENTENCE_BATCH_SIZE, descending=True):
        yield from build_consensus_inputs(chunk[::-1]).values()
        report_progress(0)
    gold_answers = GoldAnswer.objects.filter(
        worker__project=project, sentence__gold=True, spans__isnull=False
    )
    columns = "sentence__text", "worker_id", "spans", "sentence__spans"
    for text, worker_id, spans, expected_spans in gold_answers.order_by("pk").values_list(*columns):
        yield Case(text, [(worker_id, spans)], None, expected_spans)
