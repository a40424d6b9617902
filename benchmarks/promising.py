"""Measure how early pre-tagging reaches the 6% of sentences that have an entity.

    python -m benchmarks.promising --data DIRECTORY [--seeds 1 2 3]

A corpus consists of every distinct sentence of a file without a published entity, plus a random
sample of the others that makes up 6% of it. The ranker sees only the real tagger's predictions.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from random import Random

import msgspec
from msgspec.structs import replace

from annotation.core.records import Record
from benchmarks.support.datasets import read_records
from tests.support.services.programs import Installation

ENTITY_SENTENCE_FRACTION, BUDGET_FRACTION, TARGET_RECALL = 0.06, 0.35, 0.8
# Equivalent to the `pretag` job, but also prints the processing order.
_PRETAG_SCRIPT = """
import json
from django.db import transaction
from annotation.workflow.pretagging import suggestions
from tasks.pretagging.inference import load_project_tagger
project = Project.objects.get()
tagger, order = load_project_tagger(project), []
for ids in suggestions.iter_pending_id_chunks(project):
    chunk = project.sentences.in_bulk(ids)
    with transaction.atomic():
        tagger.tag_sentences(list(chunk.values())).store()
    order += [chunk[pk].text for pk in ids]
assert not tagger.load_errors, tagger.load_errors
print(json.dumps([order, suggestions.count_entity_sentences(project)]))
"""


def iter_corpora(data_directory: Path) -> Iterator[tuple[str, list[Record], list[str]]]:
    """Yield the name, records and `create` options of each corpus."""
    pairs = read_records(data_directory / "keat-ko-en.jsonl")
    english = [
        Record(text=record.translation.text, spans=record.translation.spans) for record in pairs
    ]
    korean_options = ["--language", "ko", "--scheme", "ontonotes", "--model", "none"]
    yield "English", english, ["--language", "en", "--scheme", "ontonotes"]
    yield "Korean, with translations", pairs, korean_options
    yield "Korean alone", [replace(record, translation=None) for record in pairs], korean_options


def sample_corpus(records: Sequence[Record], seed: int) -> list[Record]:
    """Return a shuffled corpus in which ENTITY_SENTENCE_FRACTION of texts have an entity."""
    random = Random(seed)
    distinct_records = list({record.text: record for record in records}.values())
    empty_records = [record for record in distinct_records if not record.spans]
    entity_records = [record for record in distinct_records if record.spans]
    corpus = empty_records + random.sample(
        entity_records,
        round(len(empty_records) * ENTITY_SENTENCE_FRACTION / (1 - ENTITY_SENTENCE_FRACTION)),
    )
    random.shuffle(corpus)
    return corpus


def measure_ranking(corpus: Sequence[Record], create_options: Sequence[str]) -> str:
    """Pre-tag `corpus` and return table cells on how early its entities were reached."""
    unlabelled_records = [
        Record(
            text=record.text,
            translation=(translation := record.translation) and replace(translation, spans=None),
        )
        for record in corpus
    ]
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(Installation(Path(directory))) as spanmill,
    ):
        (spanmill.directory / "in.jsonl").write_bytes(
            msgspec.json.Encoder().encode_lines(unlabelled_records)
        )
        spanmill.run("create", "p", *create_options)
        spanmill.run("load", "p", "in.jsonl")
        order, suggested_count = json.loads(spanmill.run_python(_PRETAG_SCRIPT))
    assert sorted(order) == sorted(record.text for record in corpus)
    entity_texts = {record.text for record in corpus if record.spans}
    ranks = [rank for rank, text in enumerate(order, 1) if text in entity_texts]
    recall_at_budget = sum(rank <= BUDGET_FRACTION * len(order) for rank in ranks) / len(ranks)
    required_fraction = ranks[round(TARGET_RECALL * len(ranks)) - 1] / len(order)
    cells = (
        len(order),
        len(ranks),
        suggested_count,
        f"{recall_at_budget:.0%}",
        f"{required_fraction:.0%}",
    )
    return " | ".join(map(str, cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=[1, 2, 3], help="seed 0 was used for tuning"
    )
    options = parser.parse_args()
    print("| | Seed | Sentences | With an entity | Suggested | Reached at 35% | 80% reached at |")
    for name, records, create_options in iter_corpora(options.data):
        for seed in options.seeds:
            cells = measure_ranking(sample_corpus(records, seed), create_options)
            print(f"| {name} | {seed} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
