"""Evaluate the consensus on a real crowd and on simulated Korean and Chinese crowds.

    python -m benchmarks.consensus --data DIRECTORY [--only quality adaptive scale simulated]

DIRECTORY contains crowd-en.jsonl, klue-ko.jsonl and gsd-zh-dev.jsonl. The consensus has no access
to the gold spans. Its constants were tuned on every second document of crowd-en, starting with the
first; the other documents are the holdout set.
"""

import argparse
import random
import resource
import time
from collections.abc import Iterator, Sequence
from itertools import batched, islice
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import msgspec

from annotation.core.consensus import RISK_THRESHOLD, Case, ConsensusResult, fit
from annotation.core.consensus.majority import compute_majority_spans
from annotation.core.evaluation.metrics import MetricCounts, score_sentences
from annotation.core.spans import Span
from benchmarks.support.simulation import (
    CROWDS,
    compute_dawid_skene,
    compute_strict_majority,
    iter_case_copies,
    simulate_answers,
)

PREDICTION_BATCH_SIZE = 1000
SEEDS = (0, 1, 2)
ANSWER_COUNTS = (62_500, 250_000, 1_000_000)


class Answer(msgspec.Struct):
    """One worker's spans for a sentence."""

    worker: str
    spans: list[Span]


class Row(msgspec.Struct):
    """One sentence of a dataset file, with its gold spans and answers."""

    text: str
    spans: list[Span] = []
    document: str | None = None
    answers: list[Answer] = []


class CrowdDataset(NamedTuple):
    """Consensus inputs, their gold spans and the sentence indexes of each split."""

    cases: list[Case]
    gold: list[list[Span]]
    splits: dict[str, list[int]]

    def score_split(self, split: str, spans: Sequence[Sequence[Span]]) -> MetricCounts:
        """Score `spans` against the gold spans on `split`."""
        return score_sentences(
            (self.gold[index], spans[index]) for index in self.splits[split]
        ).total


def read_rows(path: Path) -> list[Row]:
    """Read the JSONL file at `path`."""
    return msgspec.json.Decoder(Row).decode_lines(path.read_bytes())


def load_real_crowd(data_directory: Path) -> CrowdDataset:
    """Load crowd-en.jsonl and split it by document into tuning and holdout sets."""
    rows = read_rows(data_directory / "crowd-en.jsonl")
    workers = sorted({answer.worker for row in rows for answer in row.answers})
    cases = [
        Case(
            row.text,
            [(workers.index(answer.worker), answer.spans) for answer in row.answers],
            row.document,
        )
        for row in rows
    ]
    tuning_documents = set(list(dict.fromkeys(row.document for row in rows))[::2])
    splits = {
        "tuning": [index for index, row in enumerate(rows) if row.document in tuning_documents],
        "held out": [
            index for index, row in enumerate(rows) if row.document not in tuning_documents
        ],
        "whole": list(range(len(rows))),
    }
    return CrowdDataset(cases, [row.spans for row in rows], splits)


def compute_consensus(cases: Sequence[Case], language: str = "en") -> list[ConsensusResult]:
    """Fit a consensus model on `cases` and return its results for them."""
    return fit(cases, language).judge(cases)


def print_row(name: str, cells: Sequence[object]) -> None:
    """Print `name` and `cells` as a fixed-width table row."""
    print(f"{name:<44}" + "".join(f"{cell!s:>22}" for cell in cells), flush=True)


def format_scores(counts: MetricCounts) -> str:
    """Format `counts` as "F1 (precision, recall)" in percent."""
    return f"{100 * counts.f1:.1f} ({100 * counts.precision:.1f}, {100 * counts.recall:.1f})"


def benchmark_quality(crowd: CrowdDataset) -> None:
    """Print the F1 of the consensus and baselines, and how well risk predicts errors."""
    start_time = time.perf_counter()
    results = compute_consensus(crowd.cases)
    seconds = time.perf_counter() - start_time
    answers = [[spans for _, spans in case.answers] for case in crowd.cases]
    print_row("F1 (precision, recall)", list(crowd.splits))
    single_worker_counts = [
        score_sentences(
            (crowd.gold[index], spans) for index in indexes for spans in answers[index]
        ).total
        for indexes in crowd.splits.values()
    ]
    print_row("one worker", [format_scores(counts) for counts in single_worker_counts])
    for name, spans in {
        "majority vote": [
            compute_strict_majority(sentence_answers) for sentence_answers in answers
        ],
        "at least half of the votes": [
            compute_majority_spans(sentence_answers) for sentence_answers in answers
        ],
        "Dawid-Skene on tokens": compute_dawid_skene(crowd.cases),
        f"consensus, in {seconds:.1f} s": [result.spans for result in results],
    }.items():
        print_row(name, [format_scores(crowd.score_split(split, spans)) for split in crowd.splits])

    error_counts = [
        len({span.key for span in gold} ^ {span.key for span in result.spans})
        for gold, result in zip(crowd.gold, results, strict=True)
    ]

    def format_error_fraction(subset: Sequence[int], indexes: Sequence[int]) -> str:
        subset_error_count = sum(error_counts[index] for index in subset)
        return f"{subset_error_count / sum(error_counts[index] for index in indexes):.1%}"

    ranked_splits = [
        sorted(indexes, key=lambda index: -results[index].risk) for indexes in crowd.splits.values()
    ]
    print_row(
        "errors in the riskiest quarter",
        [format_error_fraction(indexes[: len(indexes) // 4], indexes) for indexes in ranked_splits],
    )
    risky_splits = [
        ([index for index in indexes if results[index].risk >= RISK_THRESHOLD], indexes)
        for indexes in ranked_splits
    ]
    print_row(
        "sentences called risky",
        [f"{len(subset) / len(indexes):.1%}" for subset, indexes in risky_splits],
    )
    print_row(
        "errors in those",
        [format_error_fraction(subset, indexes) for subset, indexes in risky_splits],
    )


def replay_answers(cases: Sequence[Case], seed: int) -> tuple[list[ConsensusResult], list[int]]:
    """Start with one answer per sentence, and add one while its consensus is uncertain.

    Return the final results and the number of answers used for each sentence.
    """
    rng = random.Random(seed)
    shuffled_answers = [rng.sample(list(case.answers), len(case.answers)) for case in cases]
    used_counts = [1] * len(cases)
    while True:
        results = compute_consensus(
            [
                case._replace(answers=shuffled_answers[index][: used_counts[index]])
                for index, case in enumerate(cases)
            ]
        )
        uncertain_indexes = [
            index
            for index, result in enumerate(results)
            if result.unsure and used_counts[index] < len(shuffled_answers[index])
        ]
        if not uncertain_indexes:
            return results, used_counts
        for index in uncertain_indexes:
            used_counts[index] += 1


def benchmark_adaptive(crowd: CrowdDataset) -> None:
    """Print the F1 and the fraction of answers used with adaptive redundancy."""

    def compute_f1(split: str, results: Sequence[ConsensusResult]) -> float:
        return 100 * crowd.score_split(split, [result.spans for result in results]).f1

    def compute_used_fraction(split: str, used_counts: Sequence[int]) -> float:
        return mean(used_counts[index] for index in crowd.splits[split]) / mean(
            len(crowd.cases[index].answers) for index in crowd.splits[split]
        )

    print_row("F1, and share of the answers", list(crowd.splits))
    full_results = compute_consensus(crowd.cases)
    print_row(
        "all answers", [f"{compute_f1(split, full_results):.1f}, 100.0%" for split in crowd.splits]
    )
    for seed in SEEDS:
        results, used_counts = replay_answers(crowd.cases, seed)
        cells = [
            f"{compute_f1(split, results):.1f}, {compute_used_fraction(split, used_counts):.1%}"
            for split in crowd.splits
        ]
        print_row(f"adaptive, seed {seed}", cells)


def benchmark_scale(crowd: CrowdDataset) -> None:
    """Print time, F1 and memory on copies of `crowd` for each of ANSWER_COUNTS.

    Each copy has distinct strings and workers. The times exclude generating the copies.
    """
    answers_per_case = mean(len(case.answers) for case in crowd.cases)
    print_row(
        "answers", ["fit, s", "judge, s", "µs an answer", "F1", "model, MB", "peak memory, MB"]
    )
    for target_answer_count in ANSWER_COUNTS:
        case_count = round(target_answer_count / answers_per_case)

        def iter_cases(case_count: int = case_count) -> Iterator[Case]:
            return islice(iter_case_copies(crowd.cases), case_count)

        start_time = time.perf_counter()
        answer_count = sum(len(case.answers) for case in iter_cases())
        generation_seconds = time.perf_counter() - start_time
        model = fit(iter_cases(), "en")
        fit_seconds = time.perf_counter() - start_time - 2 * generation_seconds
        prediction_seconds, counts = 0.0, MetricCounts()
        for batch_index, batch in enumerate(
            batched(iter_cases(), PREDICTION_BATCH_SIZE, strict=False)
        ):
            start_time = time.perf_counter()
            results = model.judge(batch)
            prediction_seconds += time.perf_counter() - start_time
            counts += score_sentences(
                (crowd.gold[index % len(crowd.gold)], result.spans)
                for index, result in enumerate(results, batch_index * PREDICTION_BATCH_SIZE)
            ).total
        cells = (
            fit_seconds,
            prediction_seconds,
            1e6 * (fit_seconds + prediction_seconds) / answer_count,
            100 * counts.f1,
            len(model.to_bytes()) / 1e6,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
        )
        print_row(f"{answer_count:,}", [f"{cell:.1f}" for cell in cells])


def benchmark_simulated(data_directory: Path) -> None:
    """Print the F1 of majority voting and the consensus on simulated crowds."""
    print_row("F1 of simulated crowds", ["majority vote", "half of the votes", "consensus"])
    for name, language in (("klue-ko", "ko"), ("gsd-zh-dev", "zh")):
        rows = read_rows(data_directory / f"{name}.jsonl")
        gold = [row.spans for row in rows]
        for crowd_name, workers in CROWDS.items():
            for answer_count in (2, 3, 5):
                cases = simulate_answers(
                    [(row.text, row.spans) for row in rows], workers, answer_count
                )
                answers = [[spans for _, spans in case.answers] for case in cases]
                predictions = (
                    map(compute_strict_majority, answers),
                    map(compute_majority_spans, answers),
                    (result.spans for result in compute_consensus(cases, language)),
                )
                scores = [
                    score_sentences(zip(gold, spans, strict=True)).total.f1 for spans in predictions
                ]
                print_row(
                    f"{name}, {crowd_name}, {answer_count} answers",
                    [f"{100 * f1:.1f}" for f1 in scores],
                )


def main() -> None:
    real_crowd_benchmarks = {
        "quality": benchmark_quality,
        "adaptive": benchmark_adaptive,
        "scale": benchmark_scale,
    }
    names = [*real_crowd_benchmarks, "simulated"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    options = parser.parse_args()
    for name in options.only:
        if name in real_crowd_benchmarks:
            real_crowd_benchmarks[name](load_real_crowd(options.data))
        else:
            benchmark_simulated(options.data)
        print()


if __name__ == "__main__":
    main()
