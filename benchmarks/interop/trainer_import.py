"""Read exports with seqeval, spaCy and Hugging Face `datasets`."""

import json
from pathlib import Path
from tempfile import mkdtemp

from datasets import Dataset, load_dataset
from datasets.info import DatasetInfosDict
from huggingface_hub import DatasetCard
from protocol import Sentence, run_cases
from seqeval.scheme import IOB2, IOBES, Token, Tokens
from spacy.cli import app
from spacy.tokens import DocBin
from spacy.vocab import Vocab
from typer.main import get_command

FILE_STEM_BY_SPLIT = {"train": "train", "validation": "valid", "test": "test"}


def decode_tags(tokens: list[str], tags: list[str], scheme: type[Token] = IOB2) -> Sentence:
    """Decode `tags` like seqeval's strict mode, which ignores ill-formed sequences."""
    spans = [(entity.start, entity.end, entity.tag) for entity in Tokens(tags, scheme).entities]
    return {"tokens": tokens, "spans": spans}


def read_with_seqeval(directory: Path, labels: list[str]) -> list[Sentence]:
    """Read the CoNLL files in `directory` with seqeval."""
    scheme = IOBES if "Tags are BIOES" in (directory / "README.md").read_text() else IOB2
    blocks = [block for file in directory.glob("*.txt") for block in file.read_text().split("\n\n")]
    rows = [[line.split() for line in block.split("\n")] for block in blocks if block]
    return [
        decode_tags(*map(list, zip(*sentence_rows, strict=True)), scheme) for sentence_rows in rows
    ]


def read_with_spacy(directory: Path, labels: list[str]) -> list[Sentence]:
    """Read the CoNLL files in `directory` with `spacy convert`."""
    output_directory = mkdtemp(dir=".")
    for file in directory.glob("*.txt"):
        get_command(app).main(
            ["convert", str(file), output_directory, "-c", "ner"], standalone_mode=False
        )
    return [
        {
            "tokens": [token.text for token in doc],
            "spans": [(entity.start, entity.end, entity.label_) for entity in doc.ents],
        }
        for file in Path(output_directory).iterdir()
        for doc in DocBin().from_disk(file).get_docs(Vocab())
    ]


def decode_dataset(rows: Dataset) -> list[Sentence]:
    """Decode `rows`, whose `ner_tags` are class ids."""
    tag_names = rows.features["ner_tags"].feature.names
    return [
        decode_tags(row["tokens"], [tag_names[tag_id] for tag_id in row["ner_tags"]])
        | {"id": row["spanmill_id"]}
        for row in rows
    ]


def read_dataset_directory(directory: Path, labels: list[str]) -> list[Sentence]:
    """Read `directory` with `load_dataset`, and verify its splits and tag names."""
    splits = load_dataset(str(directory))
    assert list(splits) == list(FILE_STEM_BY_SPLIT), list(splits)
    for split, rows in splits.items():
        lines = (directory / f"{FILE_STEM_BY_SPLIT[split]}.jsonl").read_bytes().splitlines()
        assert list(rows["text"]) == [json.loads(line)["text"] for line in lines], split
        tag_names = rows.features["ner_tags"].feature.names
        expected_names = ["O", *(f"{prefix}-{label}" for label in labels for prefix in "BI")]
        assert tag_names == expected_names, tag_names
    return [sentence for rows in splits.values() for sentence in decode_dataset(rows)]


def read_dataset_file(file: Path, labels: list[str]) -> list[Sentence]:
    """Read `file` with `load_dataset`, with and without its dataset card's features.

    `load_dataset` ignores the dataset card of a single file, so the features are passed explicitly.
    """
    metadata = DatasetCard.load(f"{file}.README.md").data
    features = DatasetInfosDict.from_dataset_card_data(metadata)["default"].features
    sentences = decode_dataset(
        load_dataset("json", data_files=str(file), split="train", features=features)
    )
    untyped_dataset = load_dataset("json", data_files=str(file), split="train")
    spans = [decode_tags(row["tokens"], row["ner_tags"])["spans"] for row in untyped_dataset]
    assert spans == [sentence["spans"] for sentence in sentences], (
        "The spans differ when the file is loaded without its dataset card."
    )
    return sentences


run_cases(read_with_seqeval, read_with_spacy, read_dataset_directory, read_dataset_file)
