"""Measure the accuracy and cost of `train` on 2,000 approved sentences.

    python -m benchmarks.learning --data DIRECTORY [--only keat|klue|gsd] [--quick] [--encoder NAME]
                                  [--shuffled]

Every step runs the real command, with `--model none` and no translations. The first 2,000 sentences
of a file are approved, the next 1,000 were used for tuning, and the remainder is the test set. With
--shuffled, the test set is a third of that remainder, and the approved sentences are sampled from
all others.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from random import Random

from annotation.core.evaluation.metrics import score_sentences
from annotation.core.records import Record
from benchmarks.support.commands import load_records, time_command
from benchmarks.support.datasets import read_records
from tests.support.services.programs import Installation

APPROVED_COUNT, TUNING_COUNT = 2_000, 1_000
CORPORA = {  # (file, language, scheme, optional test file)
    "keat": ("keat-ko-en.jsonl", "ko", "ontonotes", None),
    "klue": ("klue-ko.jsonl", "ko", "klue", None),
    "gsd": ("gsd-zh-train.jsonl", "zh-Hant", "conll", "gsd-zh-dev.jsonl"),
}


def evaluate_suggestions(spanmill: Installation, gold: Sequence[Record]) -> str:
    """Pre-tag project "p" and return the formatted F1 of its suggestions against `gold`."""
    spanmill.run("pretag", "p")
    output_path = spanmill.directory / f"out-{time.time_ns()}.jsonl"
    spanmill.run(
        "export", "p", output_path, "--format", "jsonl", "--stage", "suggested", "--split", "none"
    )
    pairs = zip(gold, read_records(output_path), strict=True)
    score = score_sentences(
        (expected.spans or [], predicted.spans or []) for expected, predicted in pairs
    )
    return f"F1 {100 * score.total.f1:.1f}"


def benchmark_corpus(
    name: str, data_directory: Path, *, is_crf_only: bool, encoder: str, should_shuffle: bool
) -> None:
    """Train on corpus `name` and print the F1 of each model combination."""
    file, language, scheme, test_file = CORPORA[name]
    records = read_records(data_directory / file)
    gold = (
        read_records(data_directory / test_file)
        if test_file
        else records[APPROVED_COUNT + TUNING_COUNT :]
    )
    if should_shuffle:
        gold = gold if test_file else gold[::3]
        test_ids = {record.id for record in gold}
        records = Random(0).sample(
            [record for record in records if record.id not in test_ids], APPROVED_COUNT
        )
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(Installation(Path(directory))) as spanmill,
    ):

        def report_f1(description: str, cost: str = "") -> None:
            print(
                f"{name}, {description}: {evaluate_suggestions(spanmill, gold)} {cost}", flush=True
            )

        spanmill.run("create", "p", "--language", language, "--scheme", scheme, "--model", "none")
        load_records(spanmill, records[:APPROVED_COUNT], "approved")
        cost = time_command(spanmill, "train", "p", "--quick")
        load_records(spanmill, gold, "text")
        report_f1(f"quick learner, on {len(gold):,} sentences", cost)
        if not is_crf_only:
            report_f1("both", time_command(spanmill, "train", "p", "--encoder", encoder))
            spanmill.run(
                "models", "p", "--stop-using", get_active_version_number(spanmill, "quick")
            )
            report_f1("BERT without the quick learner")
            spanmill.run("models", "p", "--stop-using", get_active_version_number(spanmill, "bert"))
            report_f1("no trained model")


def get_active_version_number(spanmill: Installation, model_type: str) -> int:
    """Return the number of the active model version of `model_type`."""
    versions = json.loads(spanmill.run("status", "p", "--json").stdout)["trained"]
    return next(version["number"] for version in versions if version["learner"] == model_type)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--only", choices=CORPORA)
    parser.add_argument("--quick", action="store_true", help="train only the CRF, not BERT")
    parser.add_argument("--encoder", default="", help="default: the language's encoder")
    parser.add_argument("--shuffled", action="store_true")
    options = parser.parse_args()
    for name in [options.only] if options.only else CORPORA:
        benchmark_corpus(
            name,
            options.data,
            is_crf_only=options.quick,
            encoder=options.encoder,
            should_shuffle=options.shuffled,
        )


if __name__ == "__main__":
    main()
