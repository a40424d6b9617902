"""Orders new sentences for pre-tagging, likeliest entities first if entities are rare.

Tagging proceeds in rounds, each a quarter of the size tagged so far. Before each round, a ranker is
trained on the tagger's output. Low-scoring sentences are deferred, never dropped.
"""

from collections.abc import Iterator

import numpy as np
from django.db.models import QuerySet
from numpy.typing import NDArray

from annotation.core.ranking.entity_ranker import EntityRanker
from annotation.core.records import Translation
from annotation.models import Project, Sentence, State
from annotation.models.queries.sentences import (
    count_ids_in_state,
    fetch_id_bounds,
    fetch_texts_by_id,
)
from annotation.workflow.corpus.queries import count_sentences_by_state, sample_ids_evenly

IdArray = NDArray[np.int64]

MIN_ROUND_SIZE = 64
_ROUND_SIZE_DIVISOR = 4  # Round size = tagged count / divisor.
_POOL_SIZE_FACTOR, _MIN_POOL_SIZE = 20, 10_000  # Pool size = factor * round size.
# Per state. A short round uses few examples, or training would take longer than tagging.
_TRAINING_SIZE_RANGE = 500, 3_000
_MAX_RANKED_ENTITY_RATE = 0.25  # At higher rates, sentences keep their order.
_SCORING_BATCH_SIZE = 2_000
_MAX_TEXT_LENGTH = 1_000  # In characters; longer texts are truncated.
_PROBE_COUNT = 500


def iter_rounds(project: Project, new_sentences: QuerySet[Sentence]) -> Iterator[IdArray]:
    """Yield the ids of `new_sentences` in rounds, each id once.

    The caller must tag a round before requesting the next.
    """
    tagged_count = count_sentences_by_state([project])[project.pk][State.SET_ASIDE]
    pool, last_id = np.empty(0, np.int64), 0
    while True:
        ranker = _train_ranker(
            project, int(np.clip(tagged_count // _ROUND_SIZE_DIVISOR, *_TRAINING_SIZE_RANGE))
        )
        round_size = max(
            MIN_ROUND_SIZE,
            tagged_count // _ROUND_SIZE_DIVISOR if ranker else min(tagged_count, _MIN_POOL_SIZE),
        )
        pool_size = max(_MIN_POOL_SIZE, _POOL_SIZE_FACTOR * round_size) if ranker else round_size
        added_ids = fetch_id_array(
            new_sentences.filter(pk__gt=last_id).order_by("pk")[: max(0, pool_size - len(pool))]
        )
        pool, last_id = np.concatenate([pool, added_ids]), int(added_ids.max(initial=last_id))
        if not len(pool):
            return
        if ranker and len(pool) > round_size:
            pool.sort()  # Adjacent ids are faster to read.
            pool = pool[np.argsort(-_score_sentences(ranker, pool), kind="stable")]
        round_ids, pool = np.split(pool, [round_size])
        tagged_count += len(round_ids)
        yield round_ids


def estimate_deferred_count(project: Project) -> int:
    """Estimate how many new sentences precede the last set-aside sentence in id order."""
    new_bounds, set_aside_bounds = (
        fetch_id_bounds(project, state) for state in (State.NEW, State.SET_ASIDE)
    )
    if not (new_bounds and set_aside_bounds and new_bounds[0] < set_aside_bounds[-1]):
        return 0
    probe_ids = sample_ids_evenly([new_bounds[0], set_aside_bounds[-1]], _PROBE_COUNT)
    return round(
        count_ids_in_state(project, State.NEW, probe_ids)
        * (set_aside_bounds[-1] - new_bounds[0])
        / _PROBE_COUNT
    )


def fetch_id_array(sentences: QuerySet[Sentence]) -> IdArray:
    """Return the ids of `sentences` as an array, which stores millions compactly."""
    return np.fromiter(sentences.values_list("pk", flat=True).iterator(20_000), np.int64)


def _train_ranker(project: Project, max_count_per_state: int) -> EntityRanker | None:
    """Return a trained ranker, or None if entities are common or only one class occurs.

    Deferred sentences count as empty; otherwise ranking would raise the measured entity rate and
    disable itself.
    """
    texts, entity_flags, weights = [], [], []
    for state, count in count_sentences_by_state([project])[project.pk].items():
        if state == State.NEW or not count:
            continue
        latest = project.sentences.filter(state=state).order_by("-pk")[:max_count_per_state]
        rows = list(latest.values_list("text", "translation", "suggestions", "pretagged"))
        for text, translation, suggestions, pretagged in rows:
            if pretagged:
                texts.append(_build_ranker_input(text, translation))
                entity_flags.append(bool(suggestions))
                weights.append(count / len(rows))
    if all(entity_flags) or not any(entity_flags):
        return None
    is_rare = np.dot(entity_flags, weights) < _MAX_RANKED_ENTITY_RATE * (
        sum(weights) + estimate_deferred_count(project)
    )
    return EntityRanker(texts, entity_flags) if is_rare else None


def _score_sentences(ranker: EntityRanker, sentence_ids: IdArray) -> NDArray[np.float64]:
    scores = []
    for chunk in np.array_split(sentence_ids, len(sentence_ids) // _SCORING_BATCH_SIZE + 1):
        rows = fetch_texts_by_id(chunk_ids := chunk.tolist())
        texts = {row.id: _build_ranker_input(row.text, row.translation) for row in rows}
        scores.append(ranker.score_texts([texts.get(pk, "") for pk in chunk_ids]))
    return np.concatenate(scores)


def _build_ranker_input(text: str, translation: Translation | None) -> str:
    return (
        f"{text[:_MAX_TEXT_LENGTH]}\n{translation.text[:_MAX_TEXT_LENGTH]}"
        if translation
        else text[:_MAX_TEXT_LENGTH]
    )
