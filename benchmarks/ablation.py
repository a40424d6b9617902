"""Reproduce the ablation of Tang, Su and Wang (2024), where the subject is known.

    python -m benchmarks.ablation cclue-train.jsonl cclue-dev.jsonl [--at-once 5]

The defaults match the paper and need a GPU. The other options reduce the workload for a CPU.
"""

import argparse
import math
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from annotation.core.evaluation.metrics import score_sentences
from annotation.core.relations import OffsetRelation
from benchmarks.support.datasets import read_records
from models_ml.loader import resolve_device
from models_ml.relations.encoding import ArchitectureConfig
from models_ml.relations.network import RelationNetwork
from models_ml.relations.pairs import BACKWARD, FORWARD, EntityPair, RelationExample
from models_ml.training.trainer import Hyperparameters, TrainingContext

# Field names of ArchitectureConfig, in the order in which the paper enables them.
COMPONENTS = ("entity", "types", "cnn", "positions")
# (micro F1, macro F1), indexed by the number of enabled components.
PUBLISHED_F1_SCORES = [
    (90.67, 49.06),
    (91.87, 50.90),
    (94.02, 54.32),
    (93.78, 51.88),
    (95.22, 52.70),
]
PAPER_LABEL_COUNT = 48
PAPER_BATCH_SIZE = 16
PAPER_LEARNING_RATE = 2e-5
PAPER_DROPOUT = 0.5
PAPER_MAX_LENGTH = 128


def read_examples(path: Path) -> list[RelationExample]:
    """Read one (pair, label) example for each relation in the JSONL file at `path`."""
    records = read_records(path)
    return [
        (
            EntityPair(record.text, record.spans[relation.head], record.spans[relation.tail]),
            relation.label,
        )
        for record in records
        for relation in record.relations
    ]


def build_directed_relations(pair: EntityPair, label: str) -> list[OffsetRelation]:
    """Return the relation of `pair` with its direction in the label, as in the paper."""
    direction = FORWARD if pair.first.start < pair.second.start else BACKWARD
    return [OffsetRelation(pair.first.offsets, pair.second.offsets, direction + label)]


def run_trial(options: argparse.Namespace, component_count: int) -> str:
    """Train and score with the first `component_count` components. Return a table row."""
    start_time = time.time()
    train, dev = read_examples(options.train), read_examples(options.dev)
    architecture = ArchitectureConfig(
        **{component: index < component_count for index, component in enumerate(COMPONENTS)},
        context_length=options.context,
        max_sequence_length=PAPER_MAX_LENGTH,
        dropout=PAPER_DROPOUT,
    )
    labels = sorted({label for _, label in train})
    network = RelationNetwork.from_encoder(options.encoder, labels, architecture)
    network.encoder.encoder.layer = network.encoder.encoder.layer[: options.layers]
    lengths = (len(row.ids) for row in network.encode_pairs([pair for pair, _ in train]))
    hyperparameters = Hyperparameters(
        epoch_count=options.epochs,
        min_step_count=0,
        max_batch_tokens=round(PAPER_BATCH_SIZE * fmean(lengths)),
        learning_rate=options.rate,
        head_learning_rate=options.rate,
        layer_decay=1,
    )
    with TemporaryDirectory() as temporary_directory:
        network.fit(
            train,
            TrainingContext(id, math.inf, resolve_device("auto"), Path(temporary_directory)),
            hyperparameters,
        )
    predicted_indexes = network.predict_probabilities([pair for pair, _ in dev]).argmax(axis=1)
    result = score_sentences(
        (
            build_directed_relations(pair, expected_label),
            build_directed_relations(pair, labels[predicted_index]),
        )
        for (pair, expected_label), predicted_index in zip(dev, predicted_indexes, strict=True)
    )
    paper_macro_f1 = result.macro_f1 * len(result.by_label) / PAPER_LABEL_COUNT
    f1_cells = [f"{100 * f1:.1f}" for f1 in (result.total.f1, result.macro_f1, paper_macro_f1)]
    cells = [
        f"+{COMPONENTS[component_count - 1]}" if component_count else "plain",
        *f1_cells,
        *map(str, PUBLISHED_F1_SCORES[component_count]),
    ]
    return f"| {' | '.join(cells)} | {time.time() - start_time:.0f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("dev", type=Path)
    parser.add_argument("--encoder", default="google-bert/bert-base-chinese")
    parser.add_argument("--epochs", type=int, default=50)
    parser.add_argument("--layers", type=int, help="number of encoder layers; default: all")
    parser.add_argument(
        "--context", type=int, default=PAPER_MAX_LENGTH, help="tokens on each side of an entity"
    )
    parser.add_argument("--rate", type=float, default=PAPER_LEARNING_RATE)
    parser.add_argument(
        "--at-once", type=int, default=1, help="concurrent trials; all 5 fit on a GPU"
    )
    options = parser.parse_args()
    print("| | micro | macro | macro over 48 | published micro | published macro | seconds |")
    with ProcessPoolExecutor(options.at_once, get_context("spawn")) as pool:
        for line in pool.map(partial(run_trial, options), range(len(COMPONENTS) + 1)):
            print(line, flush=True)


if __name__ == "__main__":
    main()
