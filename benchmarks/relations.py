"""Measure the accuracy and cost of `train --relations` on C-CLUE.

    python -m benchmarks.relations --data DIRECTORY [--encoder NAME] [--keep DIRECTORY]

Every step runs the real command. The dev sentences are loaded after training, without their
relations and with their spans shuffled.
"""

import argparse
import tempfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from random import Random

from msgspec.structs import replace

from annotation.core.evaluation.metrics import score_sentences
from annotation.core.records import Record
from annotation.core.relations import OffsetRelation, to_offset_relations
from benchmarks.support.commands import load_records, time_command
from benchmarks.support.datasets import read_records
from tests.support.services.programs import Installation


def list_offset_relations(record: Record) -> list[OffsetRelation]:
    """Return the relations of `record` with offsets instead of span indexes."""
    return to_offset_relations(record.relations or [], record.spans or [])


def report_f1(description: str, pairs: Sequence[tuple[Record, Record]]) -> None:
    """Print the micro and macro F1 of the (gold, predicted) `pairs`."""
    result = score_sentences(
        (list_offset_relations(gold), list_offset_relations(predicted)) for gold, predicted in pairs
    )
    micro, macro = 100 * result.total.f1, 100 * result.macro_f1
    print(f"{description} ({len(pairs)}): micro F1 {micro:.1f}, macro F1 {macro:.1f}", flush=True)


def benchmark_relations(spanmill: Installation, data_directory: Path, encoder: str) -> None:
    """Train on the C-CLUE train set, and print the costs and the dev set scores."""
    train = read_records(data_directory / "cclue-train.jsonl")
    dev = read_records(data_directory / "cclue-dev.jsonl")
    random = Random(0)
    spanmill.run("create", "p", "--language", "lzh", "--scheme", "cclue", "--model", "none")
    load_records(spanmill, train, "approved")
    training_cost = time_command(spanmill, "train", "p", "--relations", "--encoder", encoder)
    print("train:", training_cost, flush=True)
    stripped_records = [
        replace(record, relations=None, spans=random.sample(record.spans, len(record.spans)))
        for record in dev
    ]
    load_records(spanmill, stripped_records, "suggested")
    print("pretag:", time_command(spanmill, "pretag", "p", "--relations"), flush=True)
    output_path = spanmill.directory / "out.jsonl"
    spanmill.run(
        "export", "p", output_path, "--format", "jsonl", "--stage", "suggested", "--split", "none"
    )
    pairs = list(zip(dev, read_records(output_path), strict=True))
    train_texts = {record.text for record in train}
    report_f1("all", pairs)
    report_f1("texts that train lacks", [pair for pair in pairs if pair[0].text not in train_texts])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--encoder", default="", help="default: the language's encoder")
    parser.add_argument(
        "--keep", type=Path, metavar="DIRECTORY", help="keep the project in this new directory"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        (directory := options.keep or Path(temporary_directory)).mkdir(exist_ok=True)
        with closing(Installation(directory)) as spanmill:
            benchmark_relations(spanmill, options.data, options.encoder)


if __name__ == "__main__":
    main()
