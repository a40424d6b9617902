"""Measure which workers hidden gold pauses at the default settings.

    python -m benchmarks.gold --data DIRECTORY

It uses a seeded simulation and a real crowd. DIRECTORY contains crowd-en.jsonl, whose sentences
serve as gold. Spanmill's own functions schedule, perturb and grade them, and decide when to pause.
"""

import argparse
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from random import Random
from statistics import mean, median

import django
from django.apps import apps

from annotation.core.evaluation import gold
from annotation.core.evaluation.metrics import score_sentences
from annotation.core.records import Record
from annotation.core.spans import Span
from annotation.core.text.tokenization import tokenize_text
from benchmarks.support.datasets import read_records

RUN_COUNT, SENTENCE_COUNT = 1000, 2000
LABELS = ["PER", "LOC", "ORG", "MISC"]

# Arguments: the pre-tags, the record and its 1-based position.
AnswerFunction = Callable[[list[Span], Record, int], list[Span]]


def get_default_setting(setting: str) -> int:
    """Return the default value of the Project field `setting`."""
    return apps.get_model("annotation.Project")._meta.get_field(setting).default


def iter_gold_positions(sentence_count: int, random: Random) -> Iterator[int]:
    """Yield the 1-based positions of the gold sentences among `sentence_count`."""
    gold_percent = get_default_setting("gold_percent")
    position = 1 + gold.sample_gold_interval(1, gold_percent, random)
    while position <= sentence_count:
        yield position
        position += gold.sample_gold_interval(position, gold_percent, random)


def find_pause_position(
    worker: AnswerFunction, sentences: Sequence[Record], random: Random
) -> int | None:
    """Return the position at which `worker` is paused, or None if that never happens."""
    results = []
    for position in iter_gold_positions(len(sentences), random):
        record = sentences[position - 1]
        expected_spans = record.spans or []
        perturbed_spans = gold.perturb_spans(
            record.text, tokenize_text(record.text, "word"), expected_spans, LABELS, random
        )
        result = gold.grade_gold_answer(
            *map(
                gold.SentenceAnnotations,
                (perturbed_spans, worker(perturbed_spans, record, position), expected_spans),
            )
        )
        if result is not None:
            results.append(result)
        if result is False and gold.is_below_gold_threshold(
            get_default_setting("gold_threshold"), results
        ):
            return position
    return None


def simulate_workers(records: list[Record], random: Random) -> None:
    """Print how often and how early simulated workers of each accuracy are paused."""

    def build_worker(accuracy: float) -> AnswerFunction:
        return lambda displayed_spans, record, _: (
            (record.spans or []) if random.random() < accuracy else displayed_spans
        )

    workers = {
        "accepts everything": build_worker(0),
        "deletes everything": lambda *_: [],
        **{
            f"right on {accuracy:.0%}": build_worker(accuracy)
            for accuracy in (0.3, 0.5, 0.7, 0.8, 0.9)
        },
    }
    print(f"| Worker | Paused in {RUN_COUNT:,} runs | At sentence: median | latest |")
    print("|---|---|---|---|")
    for name, worker in workers.items():
        outcomes = (
            find_pause_position(worker, random.sample(records, SENTENCE_COUNT), random)
            for _ in range(RUN_COUNT)
        )
        pause_positions = [position for position in outcomes if position]
        position_cells = (
            f"{median(pause_positions):.0f} | {max(pause_positions)}" if pause_positions else " | "
        )
        print(f"| {name} | {len(pause_positions) / RUN_COUNT:.1%} | {position_cells} |")
    gold_fraction = (
        mean(len(list(iter_gold_positions(SENTENCE_COUNT, random))) for _ in range(RUN_COUNT))
        / SENTENCE_COUNT
    )
    print(f"\nGold is {gold_fraction:.1%} of {SENTENCE_COUNT:,} sentences.")


def replay_real_workers(records: list[Record], random: Random) -> None:
    """Replay the real workers' answers, which were given without pre-tags."""
    answers_by_worker = defaultdict(list)
    for record in records:
        for answer in record.answers or []:
            answers_by_worker[answer.worker].append((record, answer.spans))
    f1_by_paused: dict[bool, list[float]] = {True: [], False: []}
    for worker_answers in answers_by_worker.values():
        pause_position = find_pause_position(
            lambda _, __, position, worker_answers=worker_answers: worker_answers[position - 1][1],
            [record for record, _ in worker_answers],
            random,
        )
        score = score_sentences((record.spans or [], spans) for record, spans in worker_answers)
        f1_by_paused[pause_position is not None].append(100 * score.total.f1)
    print(
        f"Of {len(answers_by_worker)} real workers {len(f1_by_paused[True])} are paused. "
        f"Their mean F1 is {mean(f1_by_paused[True]):.1f}, "
        f"and that of the others {mean(f1_by_paused[False]):.1f}."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    records = read_records(parser.parse_args().data / "crowd-en.jsonl")
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    simulate_workers(records, Random(0))
    replay_real_workers(records, Random(0))


if __name__ == "__main__":
    main()
