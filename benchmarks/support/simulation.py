"""Simulated crowds and baseline aggregation methods for evaluating the consensus."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from annotation.core.consensus import Case
from annotation.core.spans import Span, snapped, sort_spans
from annotation.core.text.tokenization import tokenize_text


class SimulatedWorker(NamedTuple):
    """A worker with fixed error rates.

    `false_positive_rate` is the mean count per sentence. The other rates are probabilities per
    entity.
    """

    miss_rate: float = 0.0
    mislabel_rate: float = 0.0
    boundary_error_rate: float = 0.0
    false_positive_rate: float = 0.0

    def annotate(
        self, text: str, gold: Sequence[Span], labels: Sequence[str], rng: random.Random
    ) -> list[Span]:
        """Return the `gold` spans of `text` with random errors."""
        spans = []
        for span in gold:
            if rng.random() >= self.miss_rate:
                label = rng.choice(labels) if rng.random() < self.mislabel_rate else span.label
                end = span.end + (
                    rng.choice((-1, 1)) if rng.random() < self.boundary_error_rate else 0
                )
                spans.append(Span(span.start, min(end, len(text)), label))
        for _ in range(int(self.false_positive_rate + rng.random())):
            start = rng.randrange(len(text))
            spans.append(Span(start, min(start + rng.randint(2, 5), len(text)), rng.choice(labels)))
        return snapped(text, spans)


ACCURATE_WORKER = SimulatedWorker(0.03, 0.03, 0.02, 0.02)
NOISY_WORKER = SimulatedWorker(0.4, 0.2, 0.15, 0.2)
EMPTY_ANSWER_WORKER = SimulatedWorker(miss_rate=1)
RANDOM_WORKER = SimulatedWorker(miss_rate=1, false_positive_rate=2)
CROWDS = {
    "careful": [ACCURATE_WORKER] * 10,
    "sloppy": [NOISY_WORKER] * 10,
    "mixed": [ACCURATE_WORKER] * 4 + [NOISY_WORKER] * 4 + [EMPTY_ANSWER_WORKER, RANDOM_WORKER],
    "eager": [SimulatedWorker(0.05, 0.1, 0.05, 1)] * 10,
}


def simulate_answers(
    sentences: Sequence[tuple[str, Sequence[Span]]],
    workers: Sequence[SimulatedWorker],
    answer_count: int,
) -> list[Case]:
    """Annotate each of `sentences` with `answer_count` randomly selected `workers`."""
    rng = random.Random(0)
    labels = sorted({span.label for _, spans in sentences for span in spans if span.label})
    return [
        Case(
            text,
            [
                (worker_index, workers[worker_index].annotate(text, gold, labels, rng))
                for worker_index in rng.sample(range(len(workers)), answer_count)
            ],
        )
        for text, gold in sentences
    ]


def iter_case_copies(cases: Sequence[Case]) -> Iterator[Case]:
    """Yield `cases` endlessly, with permuted letters and new document and worker ids."""
    worker_count = 1 + max(worker for case in cases for worker, _ in case.answers)
    for copy_index in count():
        letters = "".join(random.Random(copy_index).sample(ascii_lowercase, len(ascii_lowercase)))
        cipher = str.maketrans(ascii_lowercase + ascii_lowercase.upper(), letters + letters.upper())
        for case in cases:
            answers = [
                (copy_index * worker_count + worker, spans) for worker, spans in case.answers
            ]
            yield Case(case.text.translate(cipher), answers, f"{copy_index}/{case.document}")


def compute_strict_majority(answers: Sequence[Sequence[Span]]) -> list[Span]:
    """Return the spans that occur in more than half of `answers`."""
    votes = Counter(span.key for spans in answers for span in spans)
    return sort_spans(
        Span(*key) for key, vote_count in votes.items() if 2 * vote_count > len(answers)
    )


def compute_dawid_skene(cases: Sequence[Case], iteration_count: int = 30) -> list[list[Span]]:
    """Aggregate word-level BIO tags with the model of Dawid and Skene (1979).

    Tag id 0 is O, odd ids are B and the other even ids are I.
    """
    labels = sorted(
        {span.label or "" for case in cases for _, spans in case.answers for span in spans}
    )
    tokens = [tokenize_text(case.text, "word") for case in cases]
    votes, token_count = [], 0
    for case, words in zip(cases, tokens, strict=True):
        for worker, spans in case.answers:
            for token_index, (start, _) in enumerate(words, token_count):
                span = next((span for span in spans if span.start <= start < span.end), None)
                tag = 2 * labels.index(span.label or "") + 1 + (start > span.start) if span else 0
                votes.append((token_index, worker, tag))
        token_count += len(words)
    token_indexes, worker_ids, observed_tags = np.array(votes).T
    tag_count = 2 * len(labels) + 1
    posterior = np.zeros((token_count, tag_count))
    np.add.at(posterior, (token_indexes, observed_tags), 1)
    for _ in range(iteration_count):
        posterior /= posterior.sum(1, keepdims=True)
        confusion = np.full((worker_ids.max() + 1, tag_count, tag_count), 0.01)
        np.add.at(confusion, (worker_ids, observed_tags), posterior[token_indexes])
        confusion /= confusion.sum(1, keepdims=True)
        log_posterior = np.tile(np.log(posterior.mean(0)), (token_count, 1))
        np.add.at(log_posterior, token_indexes, np.log(confusion)[worker_ids, observed_tags])
        posterior = np.exp(log_posterior - log_posterior.max(1, keepdims=True))

    tags = iter(posterior.argmax(1).tolist())
    result = []
    for words in tokens:
        decoded_spans: list[Span] = []
        previous_label = None
        for (start, end), tag in zip(words, tags, strict=False):
            label = labels[(tag - 1) // 2] if tag else None
            if label:
                is_continuation = tag % 2 == 0 and label == previous_label
                decoded_spans.append(
                    Span(decoded_spans.pop().start if is_continuation else start, end, label)
                )
            previous_label = label
        result.append(decoded_spans)
    return result
