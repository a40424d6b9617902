"""Measure the time and added memory of each reader and writer at two input sizes.

    python -m benchmarks.formats --data DIRECTORY [--only FORMAT...]

DIRECTORY contains keat-ko-en.jsonl, whose English sentences are repeated with a unique number, and
formats/, whose files must yield as many entities as an independent count.
"""

import argparse
import csv
import json
import re
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from itertools import batched, cycle, islice, pairwise
from multiprocessing import get_context
from pathlib import Path
from xml.sax.saxutils import escape

from openpyxl import Workbook

from annotation.core.counters import ReportCounters
from annotation.core.normalization import normalize_record
from annotation.core.records import Record
from annotation.formats import FORMATS, WRITERS, reader
from annotation.formats.io import files
from annotation.formats.io.options import ReadOptions
from annotation.formats.io.types import TagStyle
from annotation.formats.writer import RecordAdapter, RecordOutput
from benchmarks.support.datasets import read_records

RECORD_COUNTS, RECORD_BATCH_SIZE = (10_000, 100_000), 2_000


def iter_record_batches(data_directory: Path, record_count: int) -> Iterator[list[Record]]:
    """Yield `record_count` unique English records in batches."""
    records = read_records(data_directory / "keat-ko-en.jsonl")
    english_records = [
        Record(text=record.translation.text, spans=record.translation.spans)
        for record in records
        if record.translation
    ]
    for english_record in english_records:
        normalize_record(english_record, ReportCounters())
    indexed_records = enumerate(islice(cycle(english_records), record_count))
    for batch in batched(indexed_records, RECORD_BATCH_SIZE, strict=False):
        yield [
            Record(id=f"s{index}", text=f"{record.text} {index}", spans=record.spans)
            for index, record in batch
        ]


def read_status_kilobytes(field_name: str) -> int:
    """Return `field_name` of /proc/self/status in kilobytes."""
    return int(re.search(rf"{field_name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure_call(function: Callable[[], float]) -> tuple[float, int]:
    """Return the CPU seconds that `function` reports and its peak added megabytes."""
    Path("/proc/self/clear_refs").write_text("5")
    initial_kilobytes = read_status_kilobytes("VmRSS")
    return function(), (read_status_kilobytes("VmHWM") - initial_kilobytes) >> 10


def benchmark_writer(
    format: str, data_directory: Path, record_count: int, output_directory: Path
) -> tuple[float, int]:
    """Write `record_count` records in `format`. Return CPU seconds and megabytes."""

    def time_writing() -> float:
        path = Path(tempfile.mkdtemp(dir=output_directory), f"in{WRITERS[format].suffix}")
        output = RecordOutput(WRITERS[format], path, TagStyle())
        adapter = RecordAdapter(WRITERS[format], ReportCounters())
        seconds = 0.0
        for batch in iter_record_batches(data_directory, record_count):
            start_time = time.process_time()
            output.add([record for record in map(adapter, batch) if record])
            seconds += time.process_time() - start_time
        output.close()
        return seconds

    return measure_call(time_writing)


def iter_records(path: Path) -> Iterator[Record]:
    """Yield the records of the file at `path`, with its format detected."""
    with ExitStack() as stack:
        for source in reader.iter_sources(
            files.InputFileSet(files.collect_input_files([path]), stack),
            ReadOptions(),
            ReportCounters(),
        ):
            yield from (record for _, record, _ in reader.read_records(source))


def benchmark_reader(path: Path) -> tuple[float, int]:
    """Read the file at `path`. Return CPU seconds and megabytes."""

    def time_reading() -> float:
        start_time = time.process_time()
        assert sum(1 for _ in iter_records(path))
        return time.process_time() - start_time

    return measure_call(time_reading)


def generate_input_file(format: str, data_directory: Path, record_count: int, path: Path) -> Path:
    """Write a file at `path` in a `format` that Spanmill can read but not write."""
    texts = (
        record.text
        for batch in iter_record_batches(data_directory, record_count)
        for record in batch
    )
    if format == "xlsx":
        worksheet = (workbook := Workbook(write_only=True)).create_sheet()
        for row in (["id", "text"], *enumerate(texts)):
            worksheet.append(row)
        workbook.save(path)
        return path
    with path.open("w", encoding="utf-8", newline="") as file:
        if format == "table":
            csv.writer(file).writerows([["id", "text"], *enumerate(texts)])
        elif format == "tmx":
            variant_template = '<tuv xml:lang="{}"><seg>{}</seg></tuv>'
            units = (
                variant_template.format("en", escape(text))
                + variant_template.format("de", escape(text))
                for text in texts
            )
            file.writelines(
                ["<tmx><body>", *(f"<tu>{unit}</tu>\n" for unit in units), "</body></tmx>"]
            )
        elif format == "paragraphs":
            sentences = (text.rpartition(" ")[0] for text in texts)
            file.writelines(
                f"{text}{' ' if number % 5 else chr(10)}"
                for number, text in enumerate(sentences, 1)
            )
        else:
            file.writelines(f"{text}\n" for text in texts)
    return path


def run_in_child_process(
    function: Callable[..., tuple[float, int]], *arguments: object
) -> tuple[float, int]:
    """Call `function` in a forked process and return its result."""
    with ProcessPoolExecutor(1, get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def benchmark_formats(data_directory: Path, formats: list[str]) -> None:
    """Print the read and write cost of each of `formats`, relative to the first."""
    print("| Format | Read 10,000 | 100,000 | To JSONL | Write 10,000 | 100,000 | To JSONL |")
    baseline: dict[str, float] = {}
    for format in formats:
        measurements: dict[str, list[tuple[float, int]]] = {"read": [], "write": []}
        for record_count in RECORD_COUNTS:
            with tempfile.TemporaryDirectory() as directory:
                if format in WRITERS:
                    measurements["write"].append(
                        run_in_child_process(
                            benchmark_writer, format, data_directory, record_count, Path(directory)
                        )
                    )
                    path = next(Path(directory).glob("*/in*"))
                else:
                    path = generate_input_file(
                        format, data_directory, record_count, Path(directory, "in")
                    )
                measurements["read"].append(run_in_child_process(benchmark_reader, path))
        cells = []
        for operation, results in measurements.items():
            if not results:
                cells += ["", "", ""]
                continue
            cells += [f"{seconds:.2f} s, {megabytes} MB" for seconds, megabytes in results]
            largest_run_seconds = results[-1][0]
            baseline_seconds = baseline.setdefault(operation, largest_run_seconds)
            cells.append(f"{largest_run_seconds / baseline_seconds:.1f}")
        print(f"| {format} | {' | '.join(cells)} |", flush=True)


def count_reference_entities(path: Path) -> int:
    """Count the entities in the file at `path` without using Spanmill's readers."""
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".json":
        return sum(len(task["annotations"][-1]["result"]) for task in json.loads(text))
    if path.suffix == ".jsonl":
        lines = map(json.loads, text.splitlines())
        return sum(len(line.get("label", line.get("labels"))) for line in lines)
    if path.with_suffix(".ann").exists():
        return len(re.findall(r"(?m)^T", path.with_suffix(".ann").read_text(encoding="utf-8")))
    matches = (
        re.search(r"\s([BI])-(\w\S*)(?:\t-\t\S+)?$", line) for line in ["", *text.splitlines()]
    )
    return sum(
        bool(tag and (tag[1] == "B" or not previous_tag or previous_tag[2] != tag[2]))
        for previous_tag, tag in pairwise(matches)
    )


def verify_samples(directory: Path) -> None:
    """Print whether each file in `directory` yields its reference entity count."""
    for path in sorted(directory.iterdir()):
        actual_count = sum(len(record.spans or ()) for record in iter_records(path))
        expected_count = count_reference_entities(path)
        result = "right" if actual_count == expected_count else f"WRONG: {expected_count}"
        print(f"{path.name}: {actual_count} entities, {result}")


def main() -> None:
    formats = list(dict.fromkeys(["jsonl", *WRITERS, *FORMATS, "table"]))
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--only", nargs="*", choices=formats, default=formats[1:])
    options = parser.parse_args()
    verify_samples(options.data / "formats")
    benchmark_formats(options.data, ["jsonl", *options.only])


if __name__ == "__main__":
    main()
