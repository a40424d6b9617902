"""Inter-annotator agreement and label confusions on a project's newest sentences."""

import msgspec
from django.db.models import Q

from annotation.core.consensus.relations import filter_relations_on_common_spans
from annotation.core.evaluation.agreement import (
    Agreement,
    ConfusionCounts,
    MatchCounts,
    count_confusions,
)
from annotation.models import Project
from annotation.workflow.consensus.inputs import fetch_relation_answers, fetch_span_answers
from annotation.workflow.reports import answer_samples

SAMPLE_SIZE = 1000


class AgreementScore(msgspec.Struct):
    """Pairwise F1 between answers, and the number of spans that it is based on."""

    f1: float | None  # from 0 to 1; None if there is no span to compare
    span_count: int  # a span counts once per answer that it was compared with


class GroupPairScore(AgreementScore):
    """Agreement between the workers of two groups."""

    groups: tuple[str, str]


class ConfusionCell(msgspec.Struct):
    """One cell of a label confusion matrix."""

    row: str | None  # None: no span at those offsets
    column: str | None
    count: int


class RelationAgreementReport(msgspec.Struct):
    """Agreement on relations between entities that every worker of a sentence tagged."""

    sentence_count: int
    overall: AgreementScore
    types: dict[str, AgreementScore]
    between_workers: list[ConfusionCell]


class AgreementReport(msgspec.Struct):
    """Agreement overall, per label and per group, with confusion matrices."""

    sentence_count: int
    overall: AgreementScore
    labels: dict[str, AgreementScore]
    within_groups: AgreementScore
    between_groups: AgreementScore
    groups: list[GroupPairScore]
    between_workers: list[ConfusionCell]
    reviewed_answer_count: int
    against_approved: list[ConfusionCell]  # row: approved label; column: worker's label
    relations: RelationAgreementReport | None


def compute_agreement_report(project: Project) -> AgreementReport:
    """Compute agreement on up to SAMPLE_SIZE of the newest sentences of `project`."""
    group_by_worker = dict(project.members.values_list("pk", "group__name"))
    sentence_ids = answer_samples.sample_multi_answer_sentence_ids(project, SAMPLE_SIZE)
    reviewed_answers = answer_samples.sample_reviewed_answers(project, SAMPLE_SIZE)
    agreement = Agreement()
    for answers in fetch_span_answers(sentence_ids).values():
        agreement.add_sentence(
            [(group_by_worker.get(worker_id), spans) for worker_id, spans in answers]
        )
    matches_by_group_pair = {
        pair: matches
        for pair, matches in sorted(agreement.by_group_pair.items())
        if matches.span_count
    }
    return AgreementReport(
        sentence_count=len(sentence_ids),
        overall=_compute_score(agreement.total),
        labels={
            label: _compute_score(matches) for label, matches in sorted(agreement.by_label.items())
        },
        within_groups=_compute_score(
            *(
                matches
                for (first_group, second_group), matches in matches_by_group_pair.items()
                if first_group == second_group
            )
        ),
        between_groups=_compute_score(
            *(
                matches
                for (first_group, second_group), matches in matches_by_group_pair.items()
                if first_group != second_group
            )
        ),
        groups=[
            GroupPairScore(matches.f1, matches.span_count, pair)
            for pair, matches in matches_by_group_pair.items()
        ],
        between_workers=_list_confusion_cells(agreement.confusions),
        reviewed_answer_count=len(reviewed_answers),
        against_approved=_list_confusion_cells(
            count_confusions(
                (answer.approved_spans, answer.submitted_spans) for answer in reviewed_answers
            )
        ),
        relations=_compute_relation_report(project) if project.scheme.relations else None,
    )


def _compute_relation_report(project: Project) -> RelationAgreementReport:
    sentence_ids = answer_samples.sample_multi_answer_sentence_ids(
        project, SAMPLE_SIZE, Q(current=True, relations__isnull=False)
    )
    agreement = Agreement()
    for answers_by_worker in fetch_relation_answers(project, sentence_ids).values():
        agreement.add_sentence(
            [
                (None, relations)
                for relations in filter_relations_on_common_spans(list(answers_by_worker.values()))
            ]
        )
    scores_by_type = {
        name: _compute_score(matches) for name, matches in sorted(agreement.by_label.items())
    }
    return RelationAgreementReport(
        len(sentence_ids),
        _compute_score(agreement.total),
        scores_by_type,
        _list_confusion_cells(agreement.confusions),
    )


def _compute_score(*matches: MatchCounts) -> AgreementScore:
    total = sum(matches, MatchCounts())
    return AgreementScore(total.f1, total.span_count)


def _list_confusion_cells(confusion_counts: ConfusionCounts) -> list[ConfusionCell]:
    return [
        ConfusionCell(*labels, count) for labels, count in confusion_counts.most_common() if count
    ]
