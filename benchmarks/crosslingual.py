"""Benchmark pre-tagging from translations only.

    python -m benchmarks.crosslingual --data DIRECTORY [--half first]

It reports accuracy, purification, translation checks, speed and memory. DIRECTORY contains
keat-ko-en.jsonl and pud-zh-en.jsonl. The first half of each file was used for tuning, and the
second is evaluated. Each run executes the full `pretag` command with `--model none`.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from random import Random
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from annotation.core import translation_checks
from annotation.core.evaluation.metrics import Score, score_sentences
from annotation.core.records import Record
from annotation.core.spans import Span
from annotation.core.translation_checks import AlignmentLink
from benchmarks.support.commands import measure_memory
from benchmarks.support.datasets import read_records
from tests.support.services.programs import Installation


class PretagResult(NamedTuple):
    """The output, duration and peak memory of one `pretag` run."""

    records: list[Record]
    links: list[list[AlignmentLink]]
    seconds: float
    megabytes: int


def read_half(path: Path, half: str) -> list[Record]:
    """Read the "first" or "second" `half` of the records at `path`."""
    records = read_records(path)
    middle = len(records) // 2
    return records[:middle] if half == "first" else records[middle:]


def run_pretag(gold: Sequence[Record], scheme: str, *, use_english_spans: bool) -> PretagResult:
    """Pre-tag `gold` without its spans in a temporary installation.

    If `use_english_spans` is true, the translations keep their gold spans.
    """
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(Installation(Path(directory))) as spanmill,
    ):
        pairs = [
            replace(
                record,
                spans=None,
                translation=replace(
                    translation, spans=translation.spans if use_english_spans else None
                ),
            )
            for record in gold
            if (translation := record.translation)
        ]
        (spanmill.directory / "in.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(pairs))
        language = gold[0].language
        spanmill.run("create", "p", "--language", language, "--scheme", scheme, "--model", "none")
        spanmill.run("load", "p", "in.jsonl")

        start_time, peak_bytes = time.perf_counter(), 0
        program = spanmill.start("pretag", "p")
        while program.process.poll() is None:
            peak_bytes = max(peak_bytes, measure_memory(program.list_processes()))
            time.sleep(0.1)
        seconds = time.perf_counter() - start_time
        if program.process.returncode:
            raise RuntimeError(program.output)
        spanmill.programs.clear()

        options = "--format", "jsonl", "--stage", "suggested", "--split", "none"
        spanmill.run("export", "p", "out.jsonl", *options)
        exported_records = read_records(spanmill.directory / "out.jsonl")
        links_json = spanmill.run_python(
            "import msgspec;"
            "links = Sentence.objects.order_by('pk').values_list('links', flat=True);"
            "print(msgspec.json.encode([value or [] for value in links]).decode())"
        )
    assert [record.id for record in exported_records] == [record.id for record in gold]
    return PretagResult(
        exported_records,
        msgspec.convert(json.loads(links_json), list[list[AlignmentLink]]),
        seconds,
        peak_bytes >> 20,
    )


def report_scores(name: str, gold: Sequence[Record], run: PretagResult) -> Score:
    """Print the accuracy, throughput and memory of `run`, and return its score."""
    result = score_sentences(
        (expected.spans or [], predicted.spans or [])
        for expected, predicted in zip(gold, run.records, strict=True)
    )
    total = result.total
    print(
        f"{name}: F1 {100 * total.f1:.1f} (precision {100 * total.precision:.1f}, recall "
        f"{100 * total.recall:.1f}); {len(gold):,} pairs, {len(gold) / run.seconds:.0f} a second, "
        f"{run.megabytes:,} MB"
    )
    return result


def report_purification(gold: Sequence[Record], run: PretagResult) -> None:
    """Print the fractions of sentences with and without entities that `run` set aside."""
    set_aside_flags = {has_entity: [] for has_entity in (True, False)}
    for expected, record in zip(gold, run.records, strict=True):
        set_aside_flags[bool(expected.spans)].append(record.state == "set_aside")
    lost_fraction, saved_fraction = (sum(flags) / len(flags) for flags in set_aside_flags.values())
    print(
        f"Kept {1 - lost_fraction:.1%} of the sentences with an entity; "
        f"set aside {saved_fraction:.1%} of the empty."
    )


def report_detection_rates(gold: Sequence[Record], run: PretagResult) -> None:
    """Inject errors into `gold` and print the translation checks' detection rates.

    An error is detected if it triggers a check that the original sentence did not trigger.
    """
    random = Random(0)
    labels = sorted({span.label or "" for record in gold for span in record.spans or ()})
    indexes_with_entity = [index for index, record in enumerate(gold) if record.spans]
    corrupted_indexes = set(random.sample(indexes_with_entity, len(gold) // 10))
    detections: dict[str, list[bool]] = {"removed": [], "relabelled": []}
    false_positives = []
    for index, (record, links) in enumerate(zip(gold, run.links, strict=True)):
        original_checks = translation_checks.run_translation_checks(record.spans or [], links)
        if index not in corrupted_indexes:
            false_positives.append({check.kind for check in original_checks})
            continue
        target_span, *spans = random.sample(record.spans or [], len(record.spans or []))
        kind = random.choice(list(detections))
        if kind == "relabelled":
            other_labels = [label for label in labels if label != target_span.label]
            spans.append(Span(*target_span.offsets, random.choice(other_labels)))
        corrupted_checks = translation_checks.run_translation_checks(
            sorted(spans, key=lambda span: span.start), links
        )
        original_keys = {check.key for check in original_checks}
        detections[kind].append(any(check.key not in original_keys for check in corrupted_checks))
    for kind, flags in detections.items():
        print(f"  {kind}: {sum(flags) / len(flags):.1%} of {len(flags)} caught")
    kind_counts = Counter(kind for fired_kinds in false_positives for kind in fired_kinds)
    rates = ", ".join(
        f"{kind} {count / len(false_positives):.1%}" for kind, count in sorted(kind_counts.items())
    )
    false_positive_rate = sum(map(bool, false_positives)) / len(false_positives)
    print(f"  fired on {false_positive_rate:.1%} of untouched pairs ({rates})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--half", choices=["first", "second"], default="second")
    options = parser.parse_args()
    korean = read_half(options.data / "keat-ko-en.jsonl", options.half)
    chinese = read_half(options.data / "pud-zh-en.jsonl", options.half)
    # Warm-up run that converts the models if necessary.
    run_pretag(korean[:40], "ontonotes", use_english_spans=False)

    for name, gold, scheme in [("Korean", korean, "ontonotes"), ("Chinese", chinese, "conll")]:
        run = run_pretag(gold, scheme, use_english_spans=True)
        report_scores(f"{name}, given gold English spans", gold, run)
        report_detection_rates(gold, run)
    report_scores(
        "Chinese, raw pairs", chinese, run_pretag(chinese, "conll", use_english_spans=False)
    )
    run = run_pretag(korean, "ontonotes", use_english_spans=False)
    result = report_scores("Korean, raw pairs", korean, run)
    report_purification(korean, run)
    print("\n| Type | Entities | Precision | Recall | F1 |\n|---|---|---|---|---|")
    for label, counts in sorted(result.by_label.items(), key=lambda item: -item[1].gold):
        cells = (f"{100 * value:.1f}" for value in (counts.precision, counts.recall, counts.f1))
        print(f"| {label} | {counts.gold:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
