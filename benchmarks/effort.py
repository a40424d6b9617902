"""Measure a worker's edits as the models train, and compare the queue orders.

    python -m benchmarks.effort --data DIRECTORY [--order ORDER] [--quick-only] [--sentences N]
    python -m benchmarks.effort --data DIRECTORY --compare --quick-only --sentences 1200

DIRECTORY contains keat-ko-en.jsonl and klue-ko.jsonl. The first command replays the parallel
corpus, starting without labels. The second holds out every fifth document and scores the models on
those after each batch.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from operator import attrgetter
from pathlib import Path
from statistics import fmean

import django
import msgspec
import numpy as np
from django.core.management import call_command
from msgspec.structs import replace

from annotation.core.counters import ReportCounters
from annotation.core.normalization import normalize_record
from annotation.core.records import Record
from benchmarks.support import plots
from benchmarks.support.datasets import read_records
from benchmarks.support.replay_metrics import EditCounts, ReplayResult, sum_edit_counts

PARALLEL_CORPUS = "keat-ko-en"
SCHEMES = {PARALLEL_CORPUS: "ontonotes", "klue-ko": "klue"}
ORDER_LABELS = {"document": "Document order", "useful": "Most useful first"}
WINDOW_SIZE = 1000


def read_normalized_records(data_directory: Path, name: str) -> list[Record]:
    """Read and normalize the records of corpus `name`."""
    records = read_records(data_directory / f"{name}.jsonl")
    for record in records:
        normalize_record(record, ReportCounters())
    return records


def prepare_pretagged_home(name: str, records: list[Record], cache_directory: Path) -> Path:
    """Return a cached SPANMILL_HOME with `records` loaded without spans and pre-tagged."""
    if (home := cache_directory / name).exists():
        return home
    unlabelled_records = (
        replace(
            record,
            spans=None,
            translation=record.translation and replace(record.translation, spans=None),
        )
        for record in records
    )
    with tempfile.TemporaryDirectory(dir=cache_directory) as temporary_directory:
        source = Path(temporary_directory, "raw.jsonl")
        temporary_home = Path(temporary_directory, "home")
        source.write_bytes(msgspec.json.Encoder().encode_lines(unlabelled_records))
        settings = "--language", "ko", "--scheme", SCHEMES[name], "--model", "none"
        create_command = "create", "p", *settings, "--no-onboarding", "--queue-order", "document"
        for command in create_command, ("load", "p", source), ("pretag", "p"):
            arguments = [sys.executable, "-m", "annotation", *command]
            subprocess.run(
                arguments, env=os.environ | _build_environment(temporary_home), check=True, stdout=2
            )
        return temporary_home.rename(home)


def load_or_run_replay(name: str, order: str, options: argparse.Namespace) -> ReplayResult:
    """Return the cached replay, or run it in a child process on a copy of the home."""
    mode = "compare" if options.compare else "effort", "quick" if options.quick_only else "bert"
    cache_path = options.keep / f"{name}-{order}-{'-'.join(mode)}-{options.sentences or 'all'}.json"
    if not cache_path.exists():
        records = read_normalized_records(options.data, name)
        with tempfile.TemporaryDirectory() as temporary_directory, ProcessPoolExecutor(1) as pool:
            home = shutil.copytree(
                prepare_pretagged_home(name, records, options.keep),
                Path(temporary_directory, "home"),
            )
            result = pool.submit(_run_replay_in_child, home, records, order, options).result()
        cache_path.write_bytes(msgspec.json.encode(result))
    return msgspec.json.decode(cache_path.read_bytes(), type=ReplayResult)


def _build_environment(home: Path) -> dict[str, str]:
    variables = {"DJANGO_SETTINGS_MODULE": "annotation.config.settings", "SPANMILL_HOME": str(home)}
    return variables | {"DATABASE_URL": "", "REDIS_URL": ""}


def _run_replay_in_child(
    home: Path, records: list[Record], order: str, options: argparse.Namespace
) -> ReplayResult:
    os.environ.update(_build_environment(home))
    django.setup()
    # A cached home can have an older schema.
    call_command("migrate", verbosity=0, skip_checks=True)
    from benchmarks.support.replay import run_replay

    documents = list(dict.fromkeys(record.document or record.id for record in records))
    holdout_documents = set(documents[4::5] if options.compare else ())
    holdout_ids = [
        str(record.id) for record in records if (record.document or record.id) in holdout_documents
    ]
    gold = {str(record.id): record.spans or [] for record in records}
    return run_replay(
        gold, holdout_ids, order, options.sentences or sys.maxsize, options.quick_only
    )


def report_edit_rates(orders: list[str], options: argparse.Namespace) -> None:
    """Print the edit rates for each of `orders` and write the plot."""
    replays = {
        ORDER_LABELS[order]: load_or_run_replay(PARALLEL_CORPUS, order, options) for order in orders
    }

    def format_edit_rate(counts: EditCounts) -> str:
        rate = counts.edit_count / counts.entity_count
        return f"{counts.edit_count:,} of {counts.entity_count:,} ({rate:.1%})"

    rows = {
        "Sentences worked": lambda replay: f"{len(replay.edit_counts):,}",
        "Sentences that stayed set aside": lambda replay: f"{len(replay.missed_entity_counts):,}",
        "Entities missed in those": lambda replay: f"{sum(replay.missed_entity_counts):,}",
        f"Edits, first {WINDOW_SIZE:,} worked": lambda replay: format_edit_rate(
            sum_edit_counts(replay.edit_counts[:WINDOW_SIZE])
        ),
        f"Edits, last {WINDOW_SIZE:,} worked": lambda replay: format_edit_rate(
            sum_edit_counts(replay.edit_counts[-WINDOW_SIZE:])
        ),
        "The same, with all the missed": lambda replay: format_edit_rate(
            sum_edit_counts(replay.edit_counts[-WINDOW_SIZE:], sum(replay.missed_entity_counts))
        ),
        "Edits in all, with the missed": lambda replay: format_edit_rate(
            sum_edit_counts(replay.edit_counts, sum(replay.missed_entity_counts))
        ),
    }
    _print_table(
        ["", *replays],
        [[title, *map(format_cell, replays.values())] for title, format_cell in rows.items()],
    )
    options.plot.write_text(
        plots.render_svg({name: replay.edit_counts for name, replay in replays.items()})
    )


def compare_orders(orders: list[str], options: argparse.Namespace) -> None:
    """Print the holdout F1 of each of `orders`, by sentence count and by edit count."""
    for name in SCHEMES:
        histories = [load_or_run_replay(name, order, options).checkpoints for order in orders]
        # F1 is interpolated between batches, within the range that all orders cover.
        min_edits = max(history[0].edit_count for history in histories)
        max_edits = min(history[-1].edit_count for history in histories)
        sentence_counts = [checkpoint.sentence_count for checkpoint in min(histories, key=len)]
        edit_counts = np.linspace(min_edits, max_edits, 6).round().astype(int).tolist()
        for unit, get_x_value, x_values in [
            ("sentences", attrgetter("sentence_count"), sentence_counts),
            ("edits", attrgetter("edit_count"), edit_counts),
        ]:
            rows = []
            for order, history in zip(orders, histories, strict=True):
                f1 = np.interp(
                    x_values,
                    [get_x_value(checkpoint) for checkpoint in history],
                    [checkpoint.f1 for checkpoint in history],
                )
                rows.append(
                    [ORDER_LABELS[order], *(f"{100 * value:.1f}" for value in [*f1, fmean(f1)])]
                )
            _print_table(
                [f"{name}: F1 after {unit}", *(f"{x_value:,}" for x_value in x_values), "Mean"],
                rows,
            )


def _print_table(header: list[str], rows: list[list[str]]) -> None:
    print(
        *(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows]), "", sep="\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--order", choices=ORDER_LABELS, help="default: all orders")
    parser.add_argument("--quick-only", action="store_true", help="train only the CRF, not BERT")
    parser.add_argument("--sentences", type=int, metavar="N", help="stop after N sentences")
    parser.add_argument("--compare", action="store_true", help="score on a holdout set")
    parser.add_argument("--plot", type=Path, default=Path("docs/images/effort.svg"), metavar="FILE")
    parser.add_argument(
        "--keep", type=Path, metavar="DIRECTORY", help="cache of pre-tags and replays"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        options.keep = options.keep or Path(temporary_directory)
        options.keep.mkdir(parents=True, exist_ok=True)
        orders = [options.order] if options.order else list(ORDER_LABELS)
        (compare_orders if options.compare else report_edit_rates)(orders, options)


if __name__ == "__main__":
    main()
