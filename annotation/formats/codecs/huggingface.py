"""JSONL in the layout of Hugging Face NER datasets: `tokens` and `ner_tags`."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
import yaml

from annotation.core.errors import InputError, format_parameter
from annotation.core.records import Record
from annotation.core.text.bio import normalize_tag
from annotation.formats.common import token_tags
from annotation.formats.io import json_stream
from annotation.formats.io.source import MAX_LINE_LENGTH, Entry, Source
from annotation.formats.io.types import Capability, Format, TagStyle, Writer

_TAG_KEYS = ("ner_tags", "tags", "labels", "ner")
_METADATA_FILE_NAMES = ("README.md", "dataset_info.json", "dataset_infos.json")
_FRONT_MATTER = re.compile(r"---\n(.*?)\n---", re.DOTALL)
_SPLIT_NAMES = {"valid": "validation", "corpus": "train"}


def matches_format(source: Source) -> bool:
    """Return whether at least half of the first objects have `tokens` and no `spans`."""
    return json_stream.matches_sample(
        source,
        lambda json_object: (
            isinstance(json_object.get("tokens"), list) and "spans" not in json_object
        ),
    )


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield one entry per object. Raise InputError if integer tags have no names."""
    sample_objects = json_stream.read_sample_objects(source)
    key = source.options.tag_column or next(
        (key for key in _TAG_KEYS if any(key in json_object for json_object in sample_objects)),
        _TAG_KEYS[0],
    )
    sample_tags = (
        tag
        for json_object in sample_objects
        if isinstance(tags := json_object.get(key), list)
        for tag in tags
    )
    tag_names = list(source.options.tag_names)
    if not tag_names and isinstance(next(sample_tags, None), int):
        tag_names = _read_tag_names(source, key)
    build_record = partial(_build_record, source, key, tag_names)
    return json_stream.iter_json_entries(
        source, "Hugging Face record", dict[str, Any], build_record
    )


def _build_record(
    source: Source, tag_key: str, tag_names: list[str], data: dict[str, Any]
) -> Record:
    words = msgspec.convert(data.get("tokens"), list[str])
    if tag_key not in data:
        raise InputError(
            f"the key `{tag_key}` is missing; "
            f"specify the key of the tags with {format_parameter('tag_column')}"
        )
    raw_tags = msgspec.convert(data[tag_key], list[str | int])
    if len(words) != len(raw_tags):
        raise InputError(f"expected {len(words)} tags (one per token), found {len(raw_tags)}")
    tags = [
        (isinstance(raw_tag, str) and normalize_tag(raw_tag)) or _resolve_tag(raw_tag, tag_names)
        for raw_tag in raw_tags
    ]
    if "" in words:
        tags = [tag for word, tag in zip(words, tags, strict=True) if word]
        words = list(filter(None, words))
    text, id = data.get("text"), data.get("id")
    record = token_tags.build_record_from_tags(
        words, tags, source.counters, text if isinstance(text, str) else None
    )
    if isinstance(data.get("spanmill_id"), str):
        record.id = data["spanmill_id"] or None
    elif id is not None:  # usually a counter that restarts in each split
        record.meta = {"id": id}
    return record


def _resolve_tag(tag: str | int, tag_names: list[str]) -> str:
    if isinstance(tag, int) and not 0 <= tag < len(tag_names):
        raise InputError(f"tag id {tag} is out of range for {len(tag_names)} tag names")
    name = tag_names[tag] if isinstance(tag, int) else tag
    if normalized_tag := normalize_tag(name):
        return normalized_tag
    raise InputError(f"{name[:40]!r} is not a tag such as O, B-LOC or I-LOC")


def _read_tag_names(source: Source, tag_key: str) -> list[str]:
    for metadata_source in filter(None, map(source.find_sibling, _METADATA_FILE_NAMES)):
        text = (
            "".join(metadata_source.iter_blocks())
            if metadata_source.file.size <= MAX_LINE_LENGTH
            else ""
        )
        front_matter = _FRONT_MATTER.match(text)
        try:
            if tag_names := _find_class_names(
                yaml.safe_load(front_matter[1]) if front_matter else msgspec.json.decode(text),
                tag_key,
            ):
                return tag_names
        except yaml.YAMLError, ValueError, RecursionError:
            continue
    raise InputError(
        f"The tags in {source.name} are integers. Include its README.md or dataset_info.json, "
        f"or list the names in order with {format_parameter('tag_names', 'O,B-PER,I-PER,...')}"
    )


def _find_class_names(metadata: object, feature_name: str) -> list[str]:
    """Return the class names of `feature_name`, in the metadata layout of any version."""
    stack, visited_ids = [(metadata, False)], set()
    while stack:
        node, is_in_feature = stack.pop()
        if id(node) in visited_ids:  # YAML aliases can repeat a node exponentially often
            continue
        visited_ids.add(id(node))
        if isinstance(node, list):
            stack += [(child, is_in_feature) for child in node]
        elif isinstance(node, dict):
            is_in_feature = is_in_feature or node.get("name") == feature_name
            if is_in_feature and isinstance(names := node.get("names"), dict | list):
                class_names = names.values() if isinstance(names, dict) else names
                return [name for name in class_names if isinstance(name, str)]
            stack += [
                (child, is_in_feature or name == feature_name) for name, child in node.items()
            ]
    return []


def encode_records(records: Sequence[Record], style: TagStyle) -> bytes:
    """Serialize `records` as lines of tokens and tags."""
    lines = []
    for record, segments in zip(
        records, token_tags.iter_token_segments(records, style), strict=True
    ):
        spans, tags = record.spans or [], []
        for index, words in enumerate(segments):
            if index % 2:
                tags += token_tags.build_entity_tags(spans[index // 2].label, len(words), style)
            else:
                tags += ["O"] * len(words)
        tokens = [word for words in segments for word in words]
        id = "" if record.id is None else str(record.id)
        lines.append({"spanmill_id": id, "text": record.text, "tokens": tokens, "ner_tags": tags})
    return msgspec.json.Encoder().encode_lines(lines)


def build_front_matter(paths_by_split: dict[str, str], tags: Sequence[str]) -> str:
    """Return the YAML that gives `datasets.load_dataset` the splits and the tag ids."""
    features = [
        {"name": "spanmill_id", "dtype": "string"},
        {"name": "text", "dtype": "string"},
        {"name": "tokens", "sequence": "string"},
        {"name": "ner_tags", "sequence": {"class_label": {"names": list(tags)}}},
    ]
    data_files = [
        {"split": _SPLIT_NAMES.get(split, split), "path": path}
        for split, path in paths_by_split.items()
    ]
    front_matter = {
        "task_categories": ["token-classification"],
        "task_ids": ["named-entity-recognition"],
        "configs": [{"config_name": "default", "data_files": data_files}],
        "dataset_info": {"features": features},
    }
    return f"---\n{yaml.safe_dump(front_matter, allow_unicode=True, sort_keys=False)}---\n\n"


FORMAT = Format(
    "huggingface",
    "Hugging Face JSONL",
    matches_format,
    read_entries,
    Writer(
        suffix=".jsonl",
        description="Each line has `tokens`, their `ner_tags` by name, the `text` and its id. "
        "`datasets.load_dataset(FOLDER)` takes a split export, and numbers the tags as the card "
        'lists them. One file loads with `load_dataset("json", data_files=FILE)`.',
        capabilities=Capability.EMPTY | Capability.IDS | Capability.LINE_BREAKS,
        encode=encode_records,
        can_represent=token_tags.has_single_word_labels,
        is_tokenized=True,
        build_front_matter=build_front_matter,
    ),
)
