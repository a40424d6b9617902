"""Time the full `spanmill pretag` command against a tuned transformers pipeline.

    python -m benchmarks.pretag --data DIRECTORY

DIRECTORY contains keat-ko-en.jsonl, whose English side is used. Run it on an idle machine. The
command's time includes startup, model loading and storage; the pipeline's time is inference only.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from annotation.core.evaluation.metrics import score_sentences
from annotation.core.records import Record, Translation
from annotation.core.spans import Span
from benchmarks.support.datasets import read_records

MODEL = "dslim/bert-base-NER"
ONTONOTES_TO_CONLL = {"PERSON": "PER", "GPE": "LOC", "LOC": "LOC", "FAC": "LOC", "ORG": "ORG"}
BATCH_SIZES = (1, 8, 16, 32, 64)
CORE_COUNT = os.process_cpu_count() or 1


class Result(NamedTuple):
    """The duration and predicted spans of one run."""

    name: str
    seconds: float
    spans: list[list[Span]]


class PipelineConfig(NamedTuple):
    """The batching and threading options of a pipeline run."""

    batch_size: int
    should_sort_by_length: bool
    thread_count: int

    def __str__(self) -> str:
        order = "sorted" if self.should_sort_by_length else "unsorted"
        return f"batch {self.batch_size}, {order}, {self.thread_count} threads"


def read_english_sentences(data_directory: Path, sentence_count: int) -> list[Translation]:
    """Read the first `sentence_count` English translations of keat-ko-en.jsonl."""
    records = read_records(data_directory / "keat-ko-en.jsonl")
    return [record.translation for record in records if record.translation][:sentence_count]


def run_spanmill(texts: Sequence[str], home: Path) -> Result:
    """Time `spanmill pretag` on `texts` after a warm-up run."""

    def run_command(*arguments: str | Path) -> None:
        command = [sys.executable, "-m", "annotation", *arguments]
        environment = os.environ | {"SPANMILL_HOME": str(home)}
        # Never connect to a real installation's services.
        for name in ("DATABASE_URL", "REDIS_URL"):
            environment.pop(name, None)
        subprocess.run(command, env=environment, stdout=sys.stderr, check=True)

    def time_pretag(project: str, sentences: Sequence[str]) -> float:
        file = home / f"{project}.jsonl"
        records = [Record(id=number, text=text) for number, text in enumerate(sentences)]
        file.write_bytes(msgspec.json.Encoder().encode_lines(records))
        run_command("create", project, "--language", "en", "--scheme", "conll", "--model", MODEL)
        run_command("load", project, file, "--as", "text")
        start_time = time.perf_counter()
        run_command("pretag", project)
        return time.perf_counter() - start_time

    # Downloads, converts and verifies the model if it is not cached.
    time_pretag("warm", ["Mira left Oslo."])
    seconds = time_pretag("timed", texts)
    output_path = home / "out.jsonl"
    export_options = "--format", "jsonl", "--stage", "suggested", "--split", "none"
    run_command("export", "timed", output_path, *export_options)
    spans = {str(record.id): record.spans or [] for record in read_records(output_path)}
    return Result("spanmill pretag", seconds, [spans[str(number)] for number in range(len(texts))])


def run_pipeline(texts: Sequence[str], dtype: str) -> Result:
    """Tune one option at a time on a sample, then run the fastest config on all `texts`."""
    import torch
    from transformers import pipeline

    tagger: Any = pipeline(
        "token-classification", MODEL, aggregation_strategy="first", dtype=dtype, device="cpu"
    )
    lengths = {text: len(tagger.tokenizer(text).input_ids) for text in texts}

    def run_config(input_texts: Sequence[str], config: PipelineConfig) -> Result:
        torch.set_num_threads(config.thread_count)
        ordered_texts = (
            sorted(input_texts, key=lengths.__getitem__)
            if config.should_sort_by_length
            else list(input_texts)
        )
        start_time = time.perf_counter()
        outputs = tagger(ordered_texts, batch_size=config.batch_size)
        seconds = time.perf_counter() - start_time
        entities = dict(zip(ordered_texts, outputs, strict=True))
        spans = [
            [
                Span(entity["start"], entity["end"], entity["entity_group"])
                for entity in entities[text]
            ]
            for text in input_texts
        ]
        result = Result(f"pipeline, {dtype}, {config}", seconds, spans)
        print(f"{result.name}: {len(input_texts) / seconds:.1f} a second", file=sys.stderr)
        return result

    sample = sample_texts(sorted(texts, key=lengths.__getitem__))
    tagger(sample[:8])
    measure_seconds = cache(lambda config: run_config(sample, config).seconds)
    best_config = min(
        (PipelineConfig(size, True, CORE_COUNT) for size in BATCH_SIZES),
        key=measure_seconds,
    )
    best_config = min(
        best_config,
        best_config._replace(should_sort_by_length=False),
        best_config._replace(thread_count=1),
        key=measure_seconds,
    )
    return run_config(texts, best_config)


def sample_texts(sorted_texts: Sequence[str]) -> list[str]:
    """Sample contiguous ranges of `sorted_texts`, which are ordered by length.

    Sorted batches of the sample then need as little padding as those of the full corpus.
    """
    starts = [len(sorted_texts) * sixths // 6 for sixths in (1, 3, 5)]
    sample = [text for start in starts for text in sorted_texts[start : start + max(BATCH_SIZES)]]
    random.Random(0).shuffle(sample)
    return sample


def compute_f1(sentences: Sequence[Translation], predicted: Sequence[list[Span]]) -> float:
    """Return the F1 in percent on PER, LOC and ORG. OntoNotes has no equivalent of MISC."""
    gold = (
        [
            Span(span.start, span.end, ONTONOTES_TO_CONLL[span.label])
            for span in sentence.spans or []
            if span.label in ONTONOTES_TO_CONLL
        ]
        for sentence in sentences
    )
    predicted_without_misc = (
        [span for span in spans if span.label != "MISC"] for spans in predicted
    )
    return 100 * score_sentences(zip(gold, predicted_without_misc, strict=True)).total.f1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument("--sentences", type=int, default=5000)
    parser.add_argument(
        "--bfloat16",
        action="store_true",
        help="also run the pipeline in bfloat16, which is fast only with native CPU support",
    )
    options = parser.parse_args()
    sentences = read_english_sentences(options.data, options.sentences)
    texts = [sentence.text for sentence in sentences]

    with tempfile.TemporaryDirectory() as home:
        spanmill_result = run_spanmill(texts, Path(home))
    dtypes = ["float32", "bfloat16"] if options.bfloat16 else ["float32"]
    results = [spanmill_result, *(run_pipeline(texts, dtype) for dtype in dtypes)]

    print(f"{len(texts):,} sentences, {MODEL}, {CORE_COUNT} cores\n")
    print("| | Seconds | Sentences a second | Time, Spanmill = 1 | F1 |\n|---|---|---|---|---|")
    for name, seconds, spans in results:
        print(
            f"| {name} | {seconds:.1f} | {len(texts) / seconds:.1f} "
            f"| {seconds / spanmill_result.seconds:.2f} | {compute_f1(sentences, spans):.2f} |"
        )


if __name__ == "__main__":
    main()
