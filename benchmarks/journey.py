"""Run real corpora through every stage and count the entities lost in the CoNLL export.

    python -m benchmarks.journey --data DIRECTORY

A simulated worker answers each sentence with its published spans, and a simulated manager approves
each batch. Both use the API of a running `spanmill up`.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from seqeval.metrics.sequence_labeling import get_entities

from tests.support.services.http_session import HttpSession
from tests.support.services.programs import Installation


def read_jsonl(path: Path) -> list[dict[str, Any]]:
    """Read the JSONL file at `path`."""
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def run_both_passes(admin: HttpSession, project: str, spans_by_text: dict[str, Any]) -> None:
    """Answer and approve all sentences of `project`.

    A sentence that is not in `spans_by_text` is answered with its suggestions.
    """
    base_path = f"projects/{project}/"
    worker, manager = (
        admin.invite_member(f"{project}-{role}", role, project) for role in ("worker", "manager")
    )
    assignments = worker.call_api("POST", f"{base_path}assignments/", json={})["assignments"]
    while assignments:
        answer = {"spans": spans_by_text.get(assignments[0]["text"], assignments[0]["spans"])}
        url = f"{base_path}assignments/{assignments[0]['ticket']}/answer/"
        assignments = worker.call_api("POST", url, json=answer)["assignments"]
    while manager.call_api("GET", f"{base_path}status/")["states"]["answered"]:
        batch = manager.call_api("POST", f"{base_path}batches/")
        versions = {sentence["id"]: sentence["version"] for sentence in batch["sentences"]}
        manager.call_api(
            "POST", f"{base_path}batches/{batch['number']}/approve/", json={"versions": versions}
        )


def count_conll_entities(directory: Path) -> Counter[tuple[str, str]]:
    """Count the (text, label) entities in `directory`, using seqeval as the reference."""
    counts: Counter[tuple[str, str]] = Counter()
    for file in directory.glob("*.txt"):
        for block in filter(None, file.read_text().split("\n\n")):
            tokens, tags = zip(*map(str.split, block.splitlines()), strict=True)
            for label, first, last in get_entities(list(tags)):
                counts["".join(tokens[first : last + 1]), label] += 1
    return counts


def run_pipeline(
    spanmill: Installation,
    admin: HttpSession,
    name: str,
    records: list[Any],
    *create_options: str,
    is_raw: bool,
) -> str:
    """Load, pre-tag, answer, approve and export `records`. Return a table row."""
    start_time = time.perf_counter()
    source_path, approved_path, conll_directory = (
        spanmill.directory / f"{name}{suffix}" for suffix in (".in", ".out", "")
    )
    source_path.write_text("\n".join(map(json.dumps, records)))
    spanmill.run("create", name, "--no-onboarding", *create_options)
    spanmill.run("load", name, source_path, "--as", "text" if is_raw else "suggested")
    spanmill.run("pretag", name)
    run_both_passes(
        admin, name, {record["text"]: record["spans"] for record in records} if is_raw else {}
    )
    spanmill.run("export", name, approved_path, "--format", "jsonl", "--split", "none")
    print(spanmill.run("export", name, conll_directory).stdout)

    sentences = read_jsonl(approved_path)
    expected = Counter(
        ("".join(record["text"][span["start"] : span["end"]].split()), span["label"])
        for record in sentences
        for span in record["spans"]
    )
    actual = count_conll_entities(conll_directory)
    values = (
        len(sentences),
        sum(len(record["spans"]) for record in records),
        expected.total(),
        actual.total(),
        (expected - actual).total(),
        round(time.perf_counter() - start_time),
    )
    return f"| {name} | {' | '.join(f'{value:,}' for value in values)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    data_directory = parser.parse_args().data
    english = [
        {"id": pair["id"], "document": pair["document"], **pair["translation"]}
        for pair in read_jsonl(data_directory / "keat-ko-en.jsonl")
    ]
    korean = read_jsonl(data_directory / "klue-ko.jsonl")
    with (
        tempfile.TemporaryDirectory() as directory,
        closing(Installation(Path(directory))) as spanmill,
    ):
        spanmill.start_server()
        admin = HttpSession.create_first_admin(spanmill.url, spanmill.links[0])
        ontonotes_options = "--language", "en", "--scheme", "ontonotes"
        klue_options = "--language", "ko", "--scheme", "klue", "--model", "none"
        rows = [
            run_pipeline(spanmill, admin, "keat-en", english, *ontonotes_options, is_raw=True),
            run_pipeline(spanmill, admin, "klue-ko", korean, *klue_options, is_raw=False),
        ]
    print("| | Sentences | Entities published | Approved | In CoNLL | Lost | Seconds |")
    print("|---|---|---|---|---|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
