import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from django.core.management import CommandParser
from rich.cells import cell_len, set_cell_size

from annotation.core.counters import ReportCounters, format_count
from annotation.core.errors import InputError
from annotation.core.evaluation.metrics import Score
from annotation.core.evaluation.record_matching import (
    UNSCORED_REASONS,
    RecordComparison,
    compare_records,
)
from annotation.core.records import Record
from annotation.formats import FORMATS, reader
from annotation.formats.io.errors import Location
from annotation.formats.io.files import InputFileSet, collect_input_files
from annotation.formats.io.options import parse_read_options
from annotation.management import base


class Command(base.Command):
    help = "Score one file's spans and relations against another's: precision, recall and F1."
    requires_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("gold", type=Path)
        parser.add_argument("predicted", type=Path)
        parser.add_argument(
            "--json", action="store_true", help="print JSON, with scores from 0 to 1"
        )
        parser.add_argument("--format", choices=FORMATS, help="default: detected")
        parser.add_argument("--encoding", help="default: detected")

    def handle(self, *args: Any, **options: Any) -> None:
        comparison = compare_records(
            _iter_records(options["gold"], options), _iter_records(options["predicted"], options)
        )
        if not comparison.sentence_count:
            raise InputError(
                " ".join(["No sentence could be scored.", *_format_unscored(comparison)])
            )
        self.stdout.write(_format_json(comparison) if options["json"] else _format_text(comparison))


def _iter_records(path: Path, options: dict[str, Any]) -> Iterator[tuple[Location, Record]]:
    read_options = parse_read_options(format=options["format"], encoding=options["encoding"])
    with ExitStack() as stack:
        for source in reader.iter_sources(
            InputFileSet(collect_input_files([path]), stack), read_options, ReportCounters()
        ):
            yield from ((location, record) for location, record, _ in reader.read_records(source))


def _format_json(comparison: RecordComparison) -> str:
    report = {
        **_serialize_score(comparison.span_score),
        "sentences": comparison.sentence_count,
        "unscored": {reason: comparison.unscored_counts[reason] for reason in UNSCORED_REASONS},
    }
    if (relations := comparison.relation_score).total.gold:
        relation_fields = {
            "macro_f1": relations.macro_f1,
            "sentences": comparison.relation_sentence_count,
        }
        report["relations"] = _serialize_score(relations) | relation_fields
    return json.dumps(report, ensure_ascii=False, indent=2)


def _serialize_score(score: Score) -> dict[str, Any]:
    labels = {label: counts.to_dict() for label, counts in sorted(score.by_label.items())}
    return {**score.total.to_dict(), "labels": labels}


def _format_text(comparison: RecordComparison) -> str:
    lines = _format_table("", comparison.span_score)
    lines += [
        f"Scored {format_count(comparison.sentence_count, 'sentence')}.",
        *_format_unscored(comparison),
    ]
    if (relations := comparison.relation_score).total.gold:
        relation_sentences = format_count(comparison.relation_sentence_count, "sentence")
        lines += [
            "",
            *_format_table("Relations", relations),
            f"Micro F1 {100 * relations.total.f1:.2f}, macro F1 {100 * relations.macro_f1:.2f}, in "
            f"{relation_sentences} with gold relations judged and settled.",
        ]
    return "\n".join(lines)


def _format_table(title: str, score: Score) -> list[str]:
    rows = [*sorted(score.by_label.items()), ("All", score.total)]
    width = max(len(title), *(cell_len(label) for label, _ in rows))
    return [f"{title:{width}}  Precision  Recall      F1       Gold  Predicted"] + [
        f"{set_cell_size(label, width)}{100 * counts.precision:11.2f}{100 * counts.recall:8.2f}"
        f"{100 * counts.f1:8.2f}{counts.gold:11,}{counts.predicted:11,}"
        for label, counts in rows
    ]


def _format_unscored(comparison: RecordComparison) -> list[str]:
    return [
        f"{description}, left out: {count:,} "
        f"(the first on line {comparison.first_unscored_locations[reason]})."
        for reason, description in UNSCORED_REASONS.items()
        if (count := comparison.unscored_counts[reason])
    ]
