"""Hidden gold in the first pass. A worker cannot distinguish it from other assignments."""

from random import SystemRandom
from typing import Any

from django.db.models import Exists, Max, Min, OuterRef, QuerySet

from annotation.core import translation_checks
from annotation.core.evaluation import gold
from annotation.core.evaluation.gold import SentenceAnnotations
from annotation.core.relations import OffsetRelation
from annotation.core.spans import Span
from annotation.core.text.tokenization import get_default_token_unit, tokenize_text
from annotation.core.translation_checks import AlignmentLink
from annotation.models import Assignment, GoldAnswer, Member, Role, Sentence
from annotation.workflow.first_pass import queue, suspension

_RECENT_ANSWER_COUNT = 50
_random = SystemRandom()


def lease_gold_if_due(worker: Member) -> bool:
    """Lease a gold sentence that is new to `worker`, if one is due. Return whether it did.

    The caller must hold the Member row lock.
    """
    project = worker.project
    if not project.gold_percent or worker.role != Role.WORKER:
        return False
    lease_sequence = worker.lease_count + 1
    if not worker.next_gold_lease:
        worker.next_gold_lease = lease_sequence + gold.sample_gold_interval(
            lease_sequence, project.gold_percent, _random
        )
    if lease_sequence < worker.next_gold_lease:
        return False
    worker.next_gold_lease = lease_sequence + gold.sample_gold_interval(
        lease_sequence, project.gold_percent, _random
    )
    in_relation_pass = bool(project.scheme.relations) and _is_in_relation_pass(worker)
    sentence = _pick_unseen_gold(worker, in_relation_pass)
    if sentence is None:
        return False
    spans, relations = _build_perturbed_annotation(worker, sentence, in_relation_pass)
    worker.lease_count += 1
    worker.assignments.create(
        project=project,
        sentence=sentence,
        status=Assignment.Status.LEASED,
        token=queue.generate_assignment_token(),
        lease_sequence=worker.lease_count,
        expires_at=queue.compute_lease_expiry(project),
        perturbed_spans=spans,
        perturbed_relations=relations,
        in_relation_pass=in_relation_pass,
    )
    return True


def _is_in_relation_pass(worker: Member) -> bool:
    """Return whether the worker's ordinary sentences are in the relation pass.

    Gold must look like them, so its spans are then read-only.
    """
    leased_assignments = _filter_ordinary_leases(worker)
    in_relation_pass = (
        leased_assignments.order_by("-lease_sequence")
        .values_list("sentence__in_relation_pass", flat=True)
        .first()
    )
    if in_relation_pass is None and (last_answer := worker.answers.order_by("pk").last()):
        return last_answer.spans is None
    return bool(in_relation_pass)


def _build_perturbed_annotation(
    worker: Member, sentence: Sentence, in_relation_pass: bool
) -> SentenceAnnotations:
    project, expected = worker.project, SentenceAnnotations(sentence.spans, sentence.relations)
    spans = sentence.spans
    if not in_relation_pass:
        tokens = tokenize_text(
            sentence.text, get_default_token_unit(sentence.language or project.language)
        )
        spans = gold.perturb_spans(
            sentence.text, tokens, spans, _list_pretag_labels(worker), _random
        )
    if not (in_relation_pass or project.has_first_pass_relations):
        return SentenceAnnotations(spans)
    # If other sentences have no suggested relations, displaying one would reveal the gold.
    if not _has_suggested_relations(worker):
        return SentenceAnnotations(spans, [])
    if expected.relations is None:
        return SentenceAnnotations(spans, sentence.suggested_relations or [])
    return SentenceAnnotations(
        spans, gold.perturb_relations(expected, spans, project.scheme.relations, _random)
    )


def mask_gold_links(
    links: list[AlignmentLink] | None, perturbed_spans: list[Span] | None
) -> list[AlignmentLink] | None:
    """Return the links to display with an assignment, which is gold if `perturbed_spans` is set.

    Ordinary pre-tags agree with the confident links, so a hint at each injected error would reveal
    the gold.
    """
    return (
        links
        if links is None or perturbed_spans is None
        else translation_checks.adapt_links_to_spans(perturbed_spans, links)
    )


def grade_gold_answer(
    worker: Member,
    token: str,
    spans: list[Span] | None,
    relations: list[OffsetRelation] | None,
    key: str | None,
    seconds: float | None,
) -> None:
    """Store and grade a gold answer or its correction.

    Pause `worker` if their results fall below the project's `gold_threshold`. The caller must hold
    the Member row lock.
    """
    assignment = worker.assignments.select_related("sentence").get(token=token)
    sentence = assignment.sentence
    answer = sentence.gold_answers.filter(worker=worker).first()
    if answer is None:
        answer = GoldAnswer(sentence=sentence, worker=worker, seconds=seconds)
        worker.assignments.filter(token=token).update(status=Assignment.Status.ANSWERED)
        worker.answer_count += 1
    elif (spans, relations) == (answer.spans, answer.relations) or (key and key in answer.keys):
        return
    answer.keys = [*answer.keys, key]
    answer.spans, answer.relations = spans, relations
    answer.expected_spans = sentence.spans or []
    includes_relations = assignment.perturbed_relations is not None
    answer.expected_relations = sentence.relations if includes_relations else None
    displayed = SentenceAnnotations(assignment.perturbed_spans, assignment.perturbed_relations)
    submitted = SentenceAnnotations(displayed.spans if spans is None else spans, relations)
    expected = SentenceAnnotations(answer.expected_spans, answer.expected_relations)
    answer.passed = (
        gold.grade_gold_answer(displayed, submitted, expected) if sentence.gold else None
    )
    answer.save()

    graded_answers = worker.gold_answers.exclude(passed=None).order_by("pk")
    if worker.resumed_at:
        graded_answers = graded_answers.filter(created_at__gt=worker.resumed_at)
    results = map(bool, graded_answers.values_list("passed", flat=True))
    if answer.passed is False and gold.is_below_gold_threshold(
        worker.project.gold_threshold, results
    ):
        suspension.pause_locked_worker(worker)


def _pick_unseen_gold(worker: Member, in_relation_pass: bool) -> Sentence | None:
    """Return a random gold sentence never leased to `worker`: a repeat would reveal it."""
    pool = worker.project.sentences.filter_gold()
    if in_relation_pass:
        pool = pool.filter(relations__isnull=False).exclude(relations=[])
    id_bounds = pool.aggregate(first=Min("pk"), last=Max("pk"))
    if id_bounds["first"] is None:
        return None
    worker_assignments = Assignment.objects.filter(sentence=OuterRef("pk"), worker=worker)
    unseen_sentences: QuerySet[Sentence] = pool.filter(~Exists(worker_assignments)).order_by("pk")
    return (
        unseen_sentences.filter(pk__gte=_random.randint(*id_bounds.values())).first()
        or unseen_sentences.first()
    )


def _list_pretag_labels(worker: Member) -> list[str]:
    pretags = _list_recent_values(worker, "sentence__suggestions")
    return sorted({span.label for spans in pretags for span in spans or () if span.label})


def _has_suggested_relations(worker: Member) -> bool:
    return any(_list_recent_values(worker, "sentence__suggested_relations"))


def _list_recent_values(worker: Member, column: str) -> list[Any]:
    """Return `column` for the ordinary sentences that `worker` recently answered or has leased."""
    answered_values = worker.answers.order_by("-pk").values_list(column, flat=True)
    leased_assignments = _filter_ordinary_leases(worker)
    return [
        *answered_values[:_RECENT_ANSWER_COUNT],
        *leased_assignments.values_list(column, flat=True),
    ]


def _filter_ordinary_leases(worker: Member) -> QuerySet[Assignment]:
    """Return the assignments that are leased to `worker` and are not gold."""
    return worker.project.assignments.filter(
        worker=worker, status=Assignment.Status.LEASED, perturbed_spans=None
    )
