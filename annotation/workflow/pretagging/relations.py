"""Relation suggestions, and the separate relation pass over approved entities.

During that pass a sentence has `in_relation_pass` set. It goes through the queue and a batch again
with fixed spans, and its entities remain approved.
"""

from collections.abc import Sequence

import msgspec
from django.db.models import Count, F, Q, QuerySet

from annotation.core.errors import ConflictError
from annotation.core.relations import OffsetRelation, deduplicate_relations
from annotation.db.bulk import update_rows
from annotation.models import (
    Assignment,
    BatchEntry,
    Event,
    Job,
    Member,
    ModelVersion,
    Project,
    Sentence,
    State,
)
from annotation.workflow.corpus.transitions import enter_relation_pass
from annotation.workflow.jobs import lifecycle
from annotation.workflow.locks import lock_rows
from annotation.workflow.pretagging.payloads import RelationParams
from annotation.workflow.projects.model_versions import (
    RELATION_SOURCE_PREFIX,
    find_active_relation_version,
)


class RelationOverview(msgspec.Struct):
    """The relation annotation status of a project."""

    is_in_first_pass: bool  # Whether the first pass asks for relations.
    unannotated_count: int  # Approved sentences eligible for the relation pass.
    relation_pass_count: int
    open_diff_count: int
    approved_counts: dict[str, int]  # By relation type.
    model_number: int | None  # The active version.


def build_relation_overview(project: Project) -> RelationOverview:
    """Return the relation counts and the active relation model of `project`."""
    approved = project.relation_mentions.filter(approved=True).values_list("label")
    counts = dict(approved.annotate(count=Count("*")))
    model = find_active_relation_version(project)
    return RelationOverview(
        is_in_first_pass=project.has_first_pass_relations,
        unannotated_count=filter_relation_pass_candidates(project).count(),
        relation_pass_count=project.sentences.filter(in_relation_pass=True).count(),
        open_diff_count=project.relation_mentions.filter(diff__isnull=False, kept=False).count(),
        approved_counts={name: counts.get(name, 0) for name in project.scheme.relation_names},
        model_number=model.number if model else None,
    )


def require_relation_types(project: Project) -> None:
    """Raise ConflictError if the project's scheme has no relation types."""
    if not project.scheme.relations:
        raise ConflictError(f"{project} has no relation types. Add some on its labels page.")


def create_relation_job(
    project: Project, *, release: bool = False, actor: Member | None = None
) -> Job:
    """Create a job that suggests relations and, if `release`, starts the relation pass.

    Raise ConflictError if `release` is set and no sentence is eligible, or if it is not set and no
    relation model is active.
    """
    require_relation_types(project)
    if release and not filter_relation_pass_candidates(project).exists():
        raise ConflictError(
            "Cannot start the relation pass: no approved sentence has several entities "
            "and unannotated relations."
        )
    if not release and find_active_relation_version(project) is None:
        raise ConflictError(
            f"Project {project} has no active relation model. Approve some relations, "
            "then train the relation classifier."
        )
    params = RelationParams(should_start_pass=release)
    return lifecycle.create_job(project, Job.Kind.RELATE, params, actor=actor)


def filter_pending_sentences(project: Project, model: ModelVersion) -> QuerySet[Sentence]:
    """Return sentences without annotated relations or current predictions from `model`."""
    pending = (
        _filter_with_entity_pairs(project)
        .filter(consensus_relations=None)
        .exclude(relation_model_number=model.number)
    )
    return pending.exclude(state=State.EXCLUDED)


def needs_relation_suggestions(project: Project) -> bool:
    """Return whether a relation model is active and has pending sentences."""
    model = find_active_relation_version(project)
    return model is not None and filter_pending_sentences(project, model).exists()


def filter_relation_pass_candidates(project: Project) -> QuerySet[Sentence]:
    """Return the approved sentences with several entities and no annotated relations.

    Gold is excluded, because it is already leased to workers.
    """
    return _filter_with_entity_pairs(project).filter(state=State.APPROVED, gold=False)


def store_relation_suggestions(
    project: Project,
    model: ModelVersion,
    sentences: Sequence[Sentence],
    predictions: Sequence[list[OffsetRelation]],
) -> int:
    """Store `predictions` in the caller's transaction and return how many were added.

    Suggestions that were loaded from a file take precedence.
    """
    spans_by_id = {sentence.pk: sentence.initial_spans for sentence in sentences}
    predictions_by_id = dict(zip(spans_by_id, predictions, strict=True))
    locked = lock_rows(filter_pending_sentences(project, model).filter(pk__in=spans_by_id))
    unchanged = [
        sentence for sentence in locked if sentence.initial_spans == spans_by_id[sentence.pk]
    ]
    added_count = 0
    for sentence in unchanged:
        loaded_relations = [
            relation
            for relation in sentence.suggested_relations or ()
            if not _is_model_suggestion(relation)
        ]
        loaded_pairs = {relation.sorted_endpoints for relation in loaded_relations}
        new_relations = [
            relation
            for relation in predictions_by_id[sentence.pk]
            if relation.sorted_endpoints not in loaded_pairs
        ]
        sentence.suggested_relations = deduplicate_relations([*loaded_relations, *new_relations])
        sentence.relation_model_number = model.number
        added_count += len(new_relations)
    update_rows(Sentence, ["suggested_relations", "relation_model_number"], unchanged)
    return added_count


def start_relation_pass(
    project: Project, sentences: Sequence[Sentence], actor: Member | None
) -> int:
    """Move `sentences` to the relation pass in the caller's transaction; return the count."""
    candidates = filter_relation_pass_candidates(project).filter(
        pk__in=[sentence.pk for sentence in sentences]
    )
    # Skip sentences in an open batch, so that they do not disappear during review.
    eligible = candidates.filter(
        Q(batch=None) | Q(batch__in=project.batches.exclude(status="open"))
    )
    sentence_ids = list(lock_rows(eligible).values_list("pk", flat=True))
    entries = BatchEntry.objects.filter(sentence__in=sentence_ids, batch=F("sentence__batch"))
    entries.update(sent_back=BatchEntry.SentBack.FOR_RELATIONS)
    answered_assignments = Assignment.objects.filter(
        sentence__in=sentence_ids, status=Assignment.Status.ANSWERED
    )
    # The same workers may lease it again.
    answered_assignments.update(status=Assignment.Status.LAPSED)
    Event.objects.bulk_create(
        Event(sentence_id=pk, actor=actor, kind=Event.Kind.SENT_TO_RELATION_PASS)
        for pk in sentence_ids
    )
    return enter_relation_pass(sentence_ids)


def _filter_with_entity_pairs(project: Project) -> QuerySet[Sentence]:
    return project.sentences.filter(relations=None).filter_with_entity_pair()


def _is_model_suggestion(relation: OffsetRelation) -> bool:
    return (relation.source or "").startswith(RELATION_SOURCE_PREFIX)
