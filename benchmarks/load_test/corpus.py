"""Corpus generation from real English sentences, each with a unique numeric suffix."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

import msgspec
from msgspec.structs import replace

from annotation.core.records import Record, WorkerAnswer
from annotation.core.spans import Span, filter_outermost_spans
from benchmarks.support.datasets import read_records

WORKER_COUNT = 500
ANSWERED_INTERVAL = 20
SENTENCES_PER_DOCUMENT = 25


def read_source_sentences(data_directory: Path) -> list[tuple[str, list[Span]]]:
    """Read the ASCII English sentences of keat-ko-en.jsonl with their outermost spans."""
    translations = (
        record.translation for record in read_records(data_directory / "keat-ko-en.jsonl")
    )
    return [
        (translation.text, filter_outermost_spans(translation.spans))
        for translation in translations
        if translation.text.isascii()
    ]


def write_records(path: Path, records: Iterator[Record]) -> None:
    """Write `records` to `path` as JSONL."""
    encode = msgspec.json.Encoder().encode
    with path.open("wb") as file:
        file.writelines(encode(record) + b"\n" for record in records)


def generate_mixed_records(
    source_sentences: Sequence[tuple[str, list[Span]]], record_count: int
) -> Iterator[Record]:
    """Yield raw records, of which every twentieth has entities and one to three answers."""
    random = Random(0)
    entity_sentences = [sentence for sentence in source_sentences if sentence[1]]
    for number in range(record_count):
        if number % ANSWERED_INTERVAL:
            yield Record(
                text=f"{random.choice(source_sentences)[0]} [{number}]",
                document=number // SENTENCES_PER_DOCUMENT,
            )
            continue
        text, spans = random.choice(entity_sentences)
        answers = [
            WorkerAnswer(worker=f"w{worker}", spans=_perturb_spans(spans, random))
            for worker in random.sample(range(WORKER_COUNT), random.randint(1, 3))
        ]
        yield Record(
            text=f"{text} [{number}]", document=number // SENTENCES_PER_DOCUMENT, answers=answers
        )


def generate_suggested_records(
    source_sentences: Sequence[tuple[str, list[Span]]], record_count: int, id_prefix: str
) -> Iterator[Record]:
    """Yield records with suggestions. `id_prefix` also seeds the sampling."""
    random = Random(id_prefix)
    for number, (text, spans) in enumerate(random.choices(source_sentences, k=record_count)):
        yield Record(text=f"{text} [{id_prefix}{number}]", spans=spans)


def _perturb_spans(spans: list[Span], random: Random) -> list[Span]:
    first_span, *other_spans = spans
    variants = (
        spans,
        other_spans,
        [replace(first_span, label="ORG"), *other_spans],
        [replace(first_span, diff="hard"), *other_spans],
    )
    return random.choices(variants, weights=(88, 7, 4.7, 0.3))[0]
