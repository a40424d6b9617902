"""Jointly assigns non-overlapping candidates to all entities of a sentence."""

from collections.abc import Sequence

import numpy as np

from models_ml.alignment.scoring import Candidate

ITERATION_COUNT = 6


def assign_candidates(
    candidates: Sequence[Sequence[Candidate]],
) -> dict[int, tuple[Candidate, float]]:
    """Return a candidate and its probability by entity index. No two candidates overlap.

    `candidates` has one sequence for each entity. Probabilities come from belief propagation: a
    candidate's odds are reduced by the probability that another entity occupies any of its text.
    """
    all_candidates = [
        candidate for entity_candidates in candidates for candidate in entity_candidates
    ]
    if not all_candidates:
        return {}
    scores, starts, ends = np.array(all_candidates).T
    entity_indexes = np.repeat(
        np.arange(len(candidates)), [len(entity_candidates) for entity_candidates in candidates]
    )
    membership = entity_indexes == np.arange(len(candidates))[:, None]
    conflicts = (starts[:, None] < ends) & (starts < ends[:, None]) & ~membership[entity_indexes]
    odds = np.exp(scores)

    free_probabilities = np.ones(membership.shape)  # [entity, candidate]
    for _ in range(ITERATION_COUNT):
        # [entity, candidate]: the candidate's probability if that entity is ignored
        cavity_probabilities = odds * free_probabilities.prod(axis=0) / free_probabilities
        cavity_probabilities /= (1 + cavity_probabilities @ membership.T)[:, entity_indexes]
        conflict_probabilities = membership @ (conflicts * cavity_probabilities[entity_indexes].T)
        # Damping prevents oscillation.
        free_probabilities = np.sqrt(
            free_probabilities * (1 - conflict_probabilities).clip(min=1e-9)
        )
    probabilities = odds * free_probabilities.prod(axis=0)
    probabilities /= (1 + membership @ probabilities)[entity_indexes]

    assignments = {}
    is_blocked = np.zeros(len(all_candidates), bool)
    for index in np.argsort(-probabilities, kind="stable"):
        if not is_blocked[index]:
            assignments[int(entity_indexes[index])] = (
                all_candidates[index],
                float(probabilities[index]),
            )
            is_blocked |= conflicts[index] | membership[entity_indexes[index]]
    return assignments
