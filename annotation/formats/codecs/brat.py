"""brat standoff format: a `.txt` file of text and an `.ann` file of annotations."""

import re
from bisect import bisect_right
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import batched, groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msgspec.structs import replace

from annotation.core.counters import ReportCounter
from annotation.core.errors import InputError
from annotation.core.records import Record
from annotation.core.relations import Relation
from annotation.core.spans import Span
from annotation.formats.common.token_tags import has_single_word_labels
from annotation.formats.io.errors import LineError
from annotation.formats.io.files import is_ann_file
from annotation.formats.io.source import Entry, Source
from annotation.formats.io.types import Capability, Format, Writer

MAX_DOCUMENT_BYTES = 20 << 20  # per file, because offsets need the whole text in memory
MAX_SENTENCES_PER_FILE = 200

_ENTITY = re.compile(r"(T\S*)\s+(\S+) +(\d{1,9} +\d{1,9}(?:;\d{1,9} \d{1,9})*)(?:[\t ](.*))?")
_RELATION = re.compile(r"R\S*\s+(\S+) \w+:(\S+) \w+:(\S+)\s*")
_OTHER_ANNOTATION = re.compile(r"(?:[EAMN#]\S*|\*)\s")
_LINE = re.compile(r"[^\r\n]+")


class _Entity(NamedTuple):
    line_number: int
    raw: str
    label: str
    fragments: list[tuple[int, int]]
    surface_text: str | None

    def matches(self, text: str) -> bool:
        """Return whether `text` contains `surface_text` at the offsets of `fragments`."""
        covered_text = " ".join(text[start:end] for start, end in self.fragments)
        is_in_bounds = all(start < end <= len(text) for start, end in self.fragments)
        return is_in_bounds and (
            self.surface_text is None or covered_text.split() == self.surface_text.split()
        )


def read_entries(source: Source) -> Iterator[Entry]:
    """Yield the entries of an `.ann` file and the `.txt` file with the same stem.

    Raise InputError if either file is missing or exceeds MAX_DOCUMENT_BYTES.
    """
    path = PurePosixPath(source.name)
    text_source = source.find_sibling(f"{path.stem}.txt") if is_ann_file(source.name) else None
    if text_source is None:
        raise InputError(
            f"brat needs both {path.stem}.ann and {path.stem}.txt. Load them together."
        )
    if max(source.file.size, text_source.file.size) > MAX_DOCUMENT_BYTES:
        raise InputError(
            f"{source.name} or its .txt file exceeds {MAX_DOCUMENT_BYTES >> 20} MB. Split it."
        )
    entities: dict[str, _Entity] = {}
    relations = []
    for line_number, raw in source.iter_lines():
        line = raw.strip()
        if match := _ENTITY.fullmatch(line):
            fragments = [
                (int(start), int(end)) for start, end in map(str.split, match[3].split(";"))
            ]
            entities[match[1]] = _Entity(line_number, raw, match[2], sorted(fragments), match[4])
        elif match := _RELATION.fullmatch(line):
            relations.append(match.groups())
        elif _OTHER_ANNOTATION.match(line):
            source.counters[ReportCounter.OTHER_ANNOTATIONS] += 1
        elif line:
            yield line_number, LineError(line_number, "invalid brat annotation"), raw

    text = _read_matching_text(text_source, list(entities.values()))
    spans = {}
    for entity_id, entity in entities.items():
        if entity.matches(text):
            spans[entity_id] = span = Span(
                entity.fragments[0][0], entity.fragments[-1][1], entity.label
            )
            is_discontinuous = (
                entity.fragments[1:]
                and text[span.start : span.end].split() != (entity.surface_text or "").split()
            )
            source.counters[ReportCounter.SPANS_JOINED] += bool(is_discontinuous)
        else:
            cause = f"{text_source.name} does not have {entity.surface_text!r} at these offsets"
            yield entity.line_number, LineError(entity.line_number, cause), entity.raw
    resolved_relations = [
        relation for relation in relations if relation[1] in spans and relation[2] in spans
    ]
    source.counters[ReportCounter.RELATIONS_WITHOUT_END] += len(relations) - len(resolved_relations)
    for text_line_number, record, entity_ids in _iter_sentences(text, spans, resolved_relations):
        record.document = str(path.with_suffix(""))
        if not relations:  # brat cannot distinguish "no relations" from "not annotated"
            record.relations = None
        raw_lines = [entities[entity_id].raw for entity_id in entity_ids] or [f"#\t{record.text}"]
        yield f"line {text_line_number} of its text", record, raw_lines


def _read_matching_text(source: Source, entities: list[_Entity]) -> str:
    """Return the variant of the text that matches the offsets of the most `entities`.

    Offsets may count CRLF as one or two characters, and may count a byte-order mark.
    """
    try:
        text = "".join(source.iter_blocks(newline=""))
    except LineError as error:
        raise error.with_file_name(source.name) from None
    variants = [text, text.replace("\r\n", "\n")]
    with source.file.open() as file:
        if file.read(3) == BOM_UTF8:
            # "\r" stands in for the BOM: it is in no sentence and adds no line
            variants += ["\r" + variant for variant in variants]
    return max(
        dict.fromkeys(variants),
        key=lambda variant: sum(entity.matches(variant) for entity in entities),
    )


def _iter_sentences(
    text: str, spans: dict[str, Span], relations: list[tuple[str, ...]]
) -> Iterator[tuple[int, Record, list[str]]]:
    """Yield (line number, record, entity ids) for each line of `text`.

    Lines that a span or a relation crosses are merged into one record.
    """
    lines = [match.span() for match in _LINE.finditer(text) if not match[0].isspace()]
    line_starts = [start for start, _ in lines]

    def find_line_index(offset: int) -> int:
        return max(0, bisect_right(line_starts, offset) - 1)

    last_linked_indexes = list(range(len(lines)))
    span_groups = [[span] for span in spans.values()] + [
        [spans[head_id], spans[tail_id]] for _, head_id, tail_id in relations
    ]
    for span_group in span_groups if lines else ():
        first_index = find_line_index(min(span.start for span in span_group))
        last_index = find_line_index(max(span.end for span in span_group) - 1)
        last_linked_indexes[first_index] = max(last_linked_indexes[first_index], last_index)
    entity_ids_by_line, relations_by_line = defaultdict(list), defaultdict(list)
    for entity_id, span in spans.items():
        entity_ids_by_line[find_line_index(span.start)].append(entity_id)
    for relation in relations:
        relations_by_line[find_line_index(spans[relation[1]].start)].append(relation)

    first_index = last_index = position = 0
    line_number = 1
    for line_index in range(len(lines)):
        last_index = max(last_index, last_linked_indexes[line_index])
        if line_index < last_index:
            continue
        start = lines[first_index][0]
        end = lines[line_index][1]
        line_indexes = range(first_index, line_index + 1)
        entity_ids = [entity_id for line in line_indexes for entity_id in entity_ids_by_line[line]]
        sentence_spans = [spans[entity_id] for entity_id in entity_ids]
        span_indexes = {entity_id: span_index for span_index, entity_id in enumerate(entity_ids)}
        record = Record(
            text=text[start:end],
            spans=[
                replace(span, start=max(0, span.start - start), end=min(end, span.end) - start)
                for span in sentence_spans
            ],
        )
        record.relations = [
            Relation(head=span_indexes[head], tail=span_indexes[tail], label=label)
            for line in line_indexes
            for label, head, tail in relations_by_line[line]
        ]
        line_number += text.count("\n", position, start)
        position, first_index = start, line_index + 1
        yield line_number, record, entity_ids


def write_directory(output_directory: Path, records: Sequence[Record], written_count: int) -> None:
    """Write `records` as `.txt` and `.ann` pairs, numbered from `written_count` + 1.

    A file with any relation implies that all its sentences are annotated for relations, so records
    whose relations are None go to separate files.
    """
    for (document, _), group in groupby(
        records, lambda record: (record.document, record.relations is None)
    ):
        document_suffix = re.sub(r"[^\w-]+", "_", "" if document is None else f"-{document}")[:60]
        for chunk in batched(group, MAX_SENTENCES_PER_FILE, strict=False):
            stem = f"{written_count + 1:07}{document_suffix}"
            (output_directory / f"{stem}.txt").write_bytes(
                "".join(f"{record.text}\n" for record in chunk).encode()
            )
            (output_directory / f"{stem}.ann").write_bytes(
                "".join(_iter_annotation_lines(chunk)).encode()
            )
            written_count += len(chunk)


def _iter_annotation_lines(records: Sequence[Record]) -> Iterator[str]:
    offset = entity_count = relation_count = 0
    for record in records:
        for entity_number, span in enumerate(record.spans or (), entity_count + 1):
            label_and_offsets = f"{span.label} {offset + span.start} {offset + span.end}"
            yield f"T{entity_number}\t{label_and_offsets}\t{record.text[span.start : span.end]}\n"
        for relation in record.relations or ():
            relation_count += 1
            head, tail = entity_count + relation.head + 1, entity_count + relation.tail + 1
            label = "_".join((relation.label or "").split())
            yield f"R{relation_count}\t{label} Arg1:T{head} Arg2:T{tail}\t\n"
        offset, entity_count = offset + len(record.text) + 1, entity_count + len(record.spans or ())


FORMAT = Format(
    "brat",
    "brat",
    lambda source: is_ann_file(source.name),
    read_entries,
    Writer(
        suffix="",
        description="A folder with a `.txt` of a sentence a line and its `.ann` for each "
        f"document, or for each {MAX_SENTENCES_PER_FILE} sentences.",
        capabilities=Capability.EMPTY
        | Capability.NESTING
        | Capability.RELATIONS
        | Capability.DOCUMENTS,
        write_directory=write_directory,
        can_represent=lambda record: has_single_word_labels(record) and record.text[0] != "\ufeff",
    ),
    reads_bytes=True,
)
