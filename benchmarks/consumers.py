"""Read exports with third-party tools and compare them with the approved entities.

    python -m benchmarks.consumers --data DIRECTORY [--trainers ENV] [--doccano ENV]
                                   [--label-studio ENV]

DIRECTORY contains klue-ko.jsonl, gsd-zh-dev.jsonl and keat-ko-en.jsonl. Each ENV is a virtual
environment, created with `python3.11 -m venv ENV && ENV/bin/pip install` and these packages:

    --trainers       seqeval spacy datasets
    --doccano        doccano==1.8.4 'marshmallow<4' 'setuptools<80' 'numpy<2'
    --label-studio   label-studio==1.23.2

The scripts in interop/ run in these environments, without a server or telemetry. The exports of
doccano and Label Studio are then converted back and also compared.
"""

import argparse
import io
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import chdir
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import django
from django.core.management import call_command

from annotation import schemes
from annotation.core.counters import ReportCounter
from benchmarks.interop.protocol import Sentence
from tests.support.services.programs import build_clean_environment

SENTENCE_COUNT = 500
OFFLINE_ENVIRONMENT = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_HOME": "cache"}
SCRIPT_DIRECTORY = Path(__file__).resolve().parent / "interop"
SCRIPT_BY_CONSUMER = {
    "trainers": "trainer_import.py",
    "doccano": "doccano_import.py",
    "label_studio": "label_studio_import.py",
}


class Corpus(NamedTuple):
    """A dataset file, its scheme and the entities of its edge-case sentences."""

    file: str
    scheme: str
    # A person, a location, and an organization whose name starts with the location.
    entity_texts: str
    labels: str


CORPORA = {
    "ko": Corpus("klue-ko.jsonl", "klue", "영희,부산,부산은행", "PS LC OG"),
    "zh": Corpus("gsd-zh-dev.jsonl", "conll", "阿明,花蓮,花蓮大學", "PER LOC ORG"),
    "en": Corpus("keat-ko-en.jsonl", "ontonotes", "Mira,Oslo,Oslo Bank", "PERSON GPE ORG"),
}


class InteropCase(NamedTuple):
    """An export command and the third-party reader that must parse its output."""

    title: str
    reader: str  # Name of a reader function in the environment's script.
    # PROJECT has approved sentences, DRAFT has suggestions, and SOURCE is the input file.
    command: str
    has_ids: bool = True
    has_relations: bool = False
    is_expected_failure: bool = False  # The consumer has a known bug.


_UNSPLIT_EXPORT_COMMAND = "export PROJECT OUT.json --split none --format"
CASES = {
    "trainers": [
        InteropCase("seqeval, IOB2", "read_with_seqeval", "export PROJECT OUT", has_ids=False),
        InteropCase(
            "seqeval, BIOES", "read_with_seqeval", "export PROJECT OUT --tags bioes", has_ids=False
        ),
        InteropCase("spaCy, IOB2", "read_with_spacy", "export PROJECT OUT", has_ids=False),
        InteropCase(
            "spaCy, BIOES",
            "read_with_spacy",
            "export PROJECT OUT --tags bioes",
            has_ids=False,
            is_expected_failure=True,
        ),
        InteropCase(
            "datasets, folder", "read_dataset_directory", "export PROJECT OUT --format huggingface"
        ),
        InteropCase(
            "datasets, one file", "read_dataset_file", f"{_UNSPLIT_EXPORT_COMMAND} huggingface"
        ),
        InteropCase(
            "datasets, converted", "read_dataset_file", "convert SOURCE OUT.json --to huggingface"
        ),
    ],
    "doccano": [
        InteropCase("doccano", "import_spans", f"{_UNSPLIT_EXPORT_COMMAND} doccano"),
        InteropCase("doccano, converted", "import_spans", "convert SOURCE OUT.json --to doccano"),
        InteropCase(
            "doccano, relations",
            "import_relations",
            f"{_UNSPLIT_EXPORT_COMMAND} doccano-relations",
            has_relations=True,
        ),
    ],
    "label_studio": [
        InteropCase(
            "Label Studio, annotations",
            "import_annotations",
            f"{_UNSPLIT_EXPORT_COMMAND} label-studio",
            has_relations=True,
        ),
        InteropCase(
            "Label Studio, predictions",
            "import_predictions",
            "export DRAFT OUT.json --split none --format label-studio --stage suggested",
            has_relations=True,
        ),
    ],
}


def run_command(*arguments: object) -> str:
    """Run a management command and return its standard output."""
    call_command(*map(str, arguments), stdout=(output := io.StringIO()))
    return output.getvalue()


def read_sentences(path: Path) -> list[Sentence]:
    """Read the JSONL file at `path`, with spans and relations as tuples."""
    records = [json.loads(line) for line in path.read_bytes().splitlines()]
    for record in records:
        record["spans"] = [
            (span["start"], span["end"], span["label"]) for span in record.get("spans", ())
        ]
        record["relations"] = [
            (relation["head"], relation["tail"], relation["label"])
            for relation in record.get("relations", ())
        ]
    return records


def iter_edge_cases(corpus: Corpus) -> Iterator[dict[str, Any]]:
    """Yield sentences with features that are rare in published corpora. They have no id."""
    words = person, location, organization = corpus.entity_texts.split(",")
    texts = [
        f"🚲 {person} 👩‍👩‍👧 𠮷 {location}",
        f"# {person} #{location} #",
        f"{person}\n{location}\u00a0!",
        f"{person}: {organization}",  # The location is nested in the organization.
    ]
    for text in texts:
        spans = [
            {"start": text.index(word), "end": text.index(word) + len(word), "label": label}
            for word, label in zip(words, corpus.labels.split(), strict=True)
            if word in text
        ]
        yield {"text": text, "spans": spans, "relations": [{"head": 0, "tail": 1, "label": "in"}]}


def load_corpus(data_directory: Path, language: str) -> list[Sentence]:
    """Load the corpus of `language` into an approved and a draft project, and return it."""
    corpus, source = CORPORA[language], Path(f"{language}.jsonl")
    records = [
        json.loads(line) for line in (data_directory / corpus.file).read_bytes().splitlines()
    ]
    if language == "en":
        records = [{"id": pair["id"], **pair["translation"]} for pair in records]
    records = list({record["text"]: record for record in records}.values())[:SENTENCE_COUNT]
    source.write_text("\n".join(map(json.dumps, [*records, *iter_edge_cases(corpus)])))
    for name, state in ((language, "approved"), (f"{language}-draft", "suggested")):
        options = "--language", language, "--scheme", corpus.scheme, "--model", "none"
        run_command("create", name, *options)
        run_command("load", name, source, "--as", state, "--add-labels")
    return read_sentences(source)


def write_export(case: InteropCase, language: str) -> tuple[Path, int]:
    """Run the command of `case`. Return the export path and the omitted nested span count."""
    command, source, output_name, *options = case.command.split()
    sources = {"PROJECT": language, "DRAFT": f"{language}-draft", "SOURCE": f"{language}.jsonl"}
    path = Path(tempfile.mkdtemp(dir=Path.cwd()), output_name)
    report = run_command(command, sources[source], path, *options)
    nested_match = re.search(rf"{re.escape(ReportCounter.NESTED_SPANS.value)}: (\d+)", report)
    return path, int(nested_match[1]) if nested_match else 0


def run_consumer(environment: Path, name: str, cases: list[Any]) -> list[list[Sentence] | str]:
    """Run the script of consumer `name` in `environment`, and return one result per case."""
    (file := Path(name, "cases.json").resolve()).parent.mkdir()
    file.write_text(json.dumps(cases, default=str))
    variables = build_clean_environment() | OFFLINE_ENVIRONMENT
    variables |= {"PYTHONPATH": "", "PYTHONUTF8": "1"}
    command = [environment / "bin/python", SCRIPT_DIRECTORY / SCRIPT_BY_CONSUMER[name], file]
    subprocess.run(command, cwd=name, env=variables, stdout=sys.stderr, check=True)
    return json.loads(file.read_text())


def normalize_sentence(sentence: Sentence, should_drop_nested: bool = False) -> Sentence:
    """Remove whitespace from `sentence` and remap its spans.

    Tokenized formats do not preserve whitespace, so only this form is comparable.
    """
    segments = sentence.get("tokens") or [
        "".join(character.split()) for character in sentence["text"]
    ]
    offsets, spans = [0, *accumulate(map(len, segments))], sentence["spans"]
    if should_drop_nested:
        spans = [
            span
            for span in spans
            if not any(
                other != span and other[0] <= span[0] < span[1] <= other[1] for other in spans
            )
        ]
    remapped_spans = [(offsets[start], offsets[end], label) for start, end, label in spans]
    return {"id": sentence.get("id"), "text": "".join(segments), "spans": remapped_spans}


def count_annotations(
    sentences: list[Sentence], case: InteropCase, texts_with_id: set[str]
) -> Counter[tuple[Any, ...]]:
    """Count the sentences, entities and relations in `sentences`.

    Ids are compared only for `texts_with_id`.
    """
    counts: Counter[tuple[Any, ...]] = Counter()
    for sentence in sentences:
        text, spans = sentence["text"], list(map(tuple, sentence["spans"]))
        record_id = sentence.get("id") if case.has_ids and text in texts_with_id else None
        counts["sentence", text, record_id] += 1
        counts.update(("entity", text, span) for span in spans)
        for head, tail, label in sentence["relations"] if case.has_relations else ():
            counts["relation", text, spans[head], spans[tail], label] += 1
    return counts


def compare_sentences(
    case: InteropCase, approved: list[Sentence], imported: list[Sentence] | str, nested_count: int
) -> tuple[str, bool]:
    """Return a table cell, and whether `imported` matches `approved` exactly."""
    if isinstance(imported, str):
        return f"refused: {imported}", False
    entity_count = sum(len(sentence["spans"]) for sentence in approved) - nested_count
    if any("tokens" in sentence for sentence in imported):
        approved = [normalize_sentence(sentence, should_drop_nested=True) for sentence in approved]
        imported = list(map(normalize_sentence, imported))
    texts_with_id = {sentence["text"] for sentence in approved if sentence.get("id")}
    expected = count_annotations(approved, case, texts_with_id)
    actual = count_annotations(imported, case, texts_with_id)
    correct_count = sum(
        count for annotation, count in (expected & actual).items() if annotation[0] == "entity"
    )
    cell = [f"{correct_count:,} of {entity_count:,}"]
    for description, difference in (("lost", expected - actual), ("invented", actual - expected)):
        kind_counts = Counter(annotation[0] for annotation in difference.elements())
        cell += [f"{kind} {description}: {count:,}" for kind, count in kind_counts.items()]
    return "; ".join(cell), expected == actual and correct_count == entity_count


def read_round_trip(export_path: Path) -> list[Sentence] | str:
    """Convert the consumer's re-export of `export_path`. Return sentences or an error."""
    if not (round_trip_path := Path(f"{export_path}.back")).exists():
        return "there is no export"
    run_command("convert", round_trip_path, output_path := round_trip_path.with_suffix(".jsonl"))
    return read_sentences(output_path)


def iter_rows(
    name: str, environment: Path, approved: dict[str, list[Sentence]]
) -> Iterator[tuple[str, list[tuple[str, bool]], bool]]:
    """Yield (title, cells, is_expected_failure) for each case of consumer `name`."""
    exports = {
        (case, language): write_export(case, language)
        for case in CASES[name]
        for language in CORPORA
    }
    requests = [
        (case.reader, path, schemes.resolve_scheme(CORPORA[language].scheme).label_names)
        for (case, language), (path, _) in exports.items()
    ]
    results = dict(zip(exports, run_consumer(environment, name, requests), strict=True))
    for case in CASES[name]:
        cells = [
            compare_sentences(
                case, approved[language], results[case, language], exports[case, language][1]
            )
            for language in CORPORA
        ]
        yield case.title, cells, case.is_expected_failure
        if name != "trainers":
            round_trips = {
                language: read_round_trip(exports[case, language][0]) for language in CORPORA
            }
            cells = [
                compare_sentences(case, approved[language], round_trips[language], 0)
                for language in CORPORA
            ]
            yield f"{case.title}, and back", cells, False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, metavar="DIRECTORY")
    for name in CASES:
        parser.add_argument(f"--{name.replace('_', '-')}", type=Path, metavar="ENV")
    paths = {name: path.absolute() for name, path in vars(parser.parse_args()).items() if path}
    if not (names := [name for name in CASES if name in paths]):
        parser.error("at least one of --trainers, --doccano and --label-studio is required")
    has_failed = False
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for variable in os.environ.keys() - build_clean_environment().keys():
            del os.environ[variable]
        os.environ.update(
            SPANMILL_HOME=directory, DJANGO_SETTINGS_MODULE="annotation.config.settings"
        )
        django.setup()
        approved = {language: load_corpus(paths["data"], language) for language in CORPORA}
        print(f"| Entities read right | {' | '.join(CORPORA)} |\n|---|---|---|---|")
        for name in names:
            for title, cells, is_expected_failure in iter_rows(name, paths[name], approved):
                print(f"| {title} | {' | '.join(text for text, _ in cells)} |", flush=True)
                has_failed |= not is_expected_failure and not all(is_equal for _, is_equal in cells)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
