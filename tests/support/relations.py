"""A sentence with three entities, its relations, and a helper that submits an answer."""

from annotation.core.relations import Relation
from annotation.core.scheme import RelationType
from annotation.core.spans import Span
from annotation.workflow.first_pass import answers, assignments

RELATION_TYPES = (
    RelationType("works_for", heads=("PER",), tails=("ORG",)),
    RelationType("founded", heads=("PER",), tails=("ORG",)),
    RelationType("based_in", heads=("ORG",), tails=("LOC",)),
    RelationType("knows", heads=("PER",), tails=("PER",)),
)
TEXT = "Mira joined Kia Motors in Seoul"
SPANS = [Span(0, 4, "PER"), Span(12, 22, "ORG"), Span(26, 31, "LOC")]
WORKS_FOR_RELATION, BASED_IN_RELATION = Relation(0, 1, "works_for"), Relation(1, 2, "based_in")


def submit_next_answer(worker, relations, spans=SPANS):
    [assignment] = assignments.lock_and_lease_assignments(worker, 1).assignments
    answers.submit_answer(worker, assignment.token, spans, relations=relations)
    return assignment
