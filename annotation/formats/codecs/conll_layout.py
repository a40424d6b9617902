"""Detects the column layout of a CoNLL file from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from annotation.core.errors import InputError, format_parameter
from annotation.core.text.bio import normalize_tag
from annotation.formats.io.source import Source

DOCUMENT_START = "-DOCSTART-"
TOKEN_HEADINGS = (
    "token",
    "tokens",
    "word",
    "words",
    "char",
    "form",
    "text",
    "토큰",
    "단어",
    "词",
    "詞",
)
MAX_TITLE_LINES = 5  # title and header lines before the first token
EMPTY_TAGS = ("-", "_")

Column = Sequence[str]

_SEPARATORS = ("\t", " ", ",", ";", "|")
_CHUNK_LABELS = {"NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_NON_WORD_ID = re.compile(r"\d+[-.]\d+")  # CoNLL-U ids of multiword tokens and empty nodes
_QUOTED = re.compile(r'"((?:[^"]|"")++)"')
_PROSE = re.compile(r"\s\S+\s|[^\x00-\x7f]{10}")


@dataclass(frozen=True)
class ConllLayout:
    """The separator and the column roles of a CoNLL file."""

    separator: str = "\t"
    column_count: int = 2
    token_column: int = 0
    tag_columns: tuple[int, ...] = (1,)  # candidates for the entity tag column
    is_character_level: bool = False  # one character per row, spaces included
    sentence_columns: tuple[int, ...] = ()  # sentence numbers, used instead of blank lines

    def split_row(self, line: str) -> list[str]:
        """Split `line` into fields, retrying with tabs or spaces if the column count differs."""
        fields = split_fields(line, self.separator)
        if len(fields) != self.column_count and self.separator in "\t ":
            return split_fields(line, "\t" if "\t" in line and self.separator == " " else " ")
        return fields

    def is_non_word_row(self, fields: list[str]) -> bool:
        """Return whether `fields` is a CoNLL-U multiword token or empty node."""
        return bool(
            self.token_column
            and fields
            and not self.sentence_columns
            and _NON_WORD_ID.fullmatch(fields[0])
        )

    def parse_sentence_key(self, line: str) -> str:
        """Return the values of `sentence_columns` in `line`, or "" if it has none."""
        fields = self.split_row(line)
        if len(fields) != self.column_count:
            return ""
        return "\t".join(fields[index] for index in self.sentence_columns).strip()


def split_fields(line: str, separator: str) -> list[str]:
    """Split `line` at `separator`. A whitespace token is returned as one space."""
    if separator == " ":
        fields = line.split()
        return [" ", *fields] if len(fields) == 1 and line[0].isspace() else fields
    line = line.rstrip().rstrip(separator)
    if separator == "\t":
        cells = [
            _strip_cell_quotes(cell, is_always_quoted=line.endswith('"'))
            for cell in line.split("\t")
        ]
    elif '"' in line:
        cells = next(csv.reader([line[:100_000]], delimiter=separator))
    elif line.startswith(2 * separator):
        cells = [separator, *line[2:].split(separator)]
    else:
        cells = line.split(separator)
    fields = [cell.strip() or " " for cell in cells]
    return fields[:1] + [field for field in fields[1:] if field != " "]


def _strip_cell_quotes(cell: str, *, is_always_quoted: bool) -> str:
    """Remove only the quotes that a spreadsheet would add: in TSV, other quotes are text."""
    match = _QUOTED.fullmatch(cell)
    if match and (is_always_quoted or '"' in match[1] or "," in match[1]):
        return match[1].replace('""', '"')
    return cell


@lru_cache(maxsize=1)
def detect_conll_layout(source: Source) -> ConllLayout | None:
    """Return the layout of `source`, or None unless most lines have a tag in one column."""
    lines = [
        line for line in source.sample_lines if DOCUMENT_START not in line and line.strip(",;| \t")
    ]
    rows = [line for line in lines if not line.startswith("#")] or lines
    if not rows:
        return ConllLayout() if DOCUMENT_START in source.prefix else None
    candidates = [_try_separator(rows, separator) for separator in _SEPARATORS]
    tagged_count, layout = max(candidates, key=lambda candidate: candidate[0])
    if 2 * tagged_count > len(rows) or (tagged_count and source.options.format):
        return replace(layout, tag_columns=_select_entity_columns(source, layout))
    return None


def _try_separator(lines: list[str], separator: str) -> tuple[int, ConllLayout]:
    """Return the number of `lines` with a tag and the layout, when split at `separator`."""
    all_rows = [split_fields(line, separator) for line in lines]
    [(column_count, _)] = Counter(map(len, reversed(all_rows))).most_common(1)
    rows = [row for row in all_rows if len(row) == column_count]
    columns = list(zip(*rows, strict=True))
    tag_counts = {
        index: count for index, cells in enumerate(columns) if (count := _count_tags(cells))
    }
    if column_count < 2 or not tag_counts:
        return 0, ConllLayout()
    token_column = _find_token_column_by_heading(rows)
    if token_column is None:
        token_column = (
            1
            if column_count == 2 and 1 not in tag_counts
            else _find_first_non_index_column(columns)
        )
    tag_counts.pop(token_column, None)
    has_entity = any(_extract_labels(columns[index]) for index in tag_counts)
    checked_columns = [columns[token_column]] if has_entity else columns
    if any(map(_is_prose, checked_columns)):  # a table of sentences
        return 0, ConllLayout()
    words = columns[token_column]
    return max(tag_counts.values(), default=0), ConllLayout(
        separator,
        column_count,
        token_column,
        tuple(index for index in tag_counts if not _is_chunk_column(columns[index]))
        or tuple(tag_counts)[-1:],
        is_character_level=" " in words and all(len(word) == 1 for word in words[MAX_TITLE_LINES:]),
        sentence_columns=tuple(
            index for index in range(token_column) if _is_sentence_number_column(columns[index])
        ),
    )


def _count_tags(cells: Column) -> int:
    """Return the number of `cells` that are tags, or 0 if they are not the majority."""
    labels = _extract_labels(cells)
    # "E-mail" and "B-52" look like tags, but are words.
    has_uppercase_label = any(label[0].isalpha() and label == label.upper() for label in labels)
    if not (has_uppercase_label or "O" in cells or cells.count("o") > 1):
        return 0
    # "-", "_" and "0" mean O only next to real tags: a table of sentences also has columns of them.
    count = sum(
        bool(labels if cell in (*EMPTY_TAGS, "0") else normalize_tag(cell)) for cell in cells
    )
    return count if 2 * count > len(cells) else 0


def _extract_labels(cells: Column) -> set[str]:
    return {(normalize_tag(cell) or "O")[2:] for cell in cells} - {""}


def _is_chunk_column(cells: Column) -> bool:
    return set() < set(map(str.upper, _extract_labels(cells))) <= _CHUNK_LABELS


def _is_prose(cells: Column) -> bool:
    return 2 * sum(bool(_PROSE.search(cell)) for cell in cells) > len(cells)


def _find_token_column_by_heading(rows: list[list[str]]) -> int | None:
    for row in rows[:MAX_TITLE_LINES]:
        if any(normalize_tag(cell) or cell in EMPTY_TAGS for cell in row):
            break
        names = list(map(str.lower, row))
        if indexes := [names.index(heading) for heading in TOKEN_HEADINGS if heading in names]:
            return indexes[0]
    return None


def _find_first_non_index_column(columns: Sequence[Column]) -> int:
    """Return the first column that contains neither token numbers nor sentence numbers."""
    for index, cells in enumerate(columns[:-2]):
        numbers = [cell for cell in cells if cell.isdigit()]
        is_token_number_column = 2 * len(numbers) > len(cells) and {"0", "1"} & set(numbers)
        if not is_token_number_column and not _is_sentence_number_column(cells):
            return index
    return len(columns) - 2


def _is_sentence_number_column(cells: Column) -> bool:
    """Return whether `cells` has sentence numbers, in every row or in each first row."""
    continuation_count = sum(
        cell in (previous_cell, " ") for previous_cell, cell in pairwise(cells)
    )
    return 2 * continuation_count >= len(cells) and any(map(str.isdigit, "".join(cells)))


def _select_entity_columns(source: Source, layout: ConllLayout) -> tuple[int, ...]:
    """Return the tag columns that are not all O, reading on until the first entity."""
    if len(layout.tag_columns) == 1:
        return layout.tag_columns
    entity_columns: set[int] = set()
    for line_number, line in source.iter_lines():
        if len(fields := layout.split_row(line)) == layout.column_count:
            entity_columns.update(
                index for index in layout.tag_columns if _extract_labels([fields[index]])
            )
        if entity_columns and line_number >= len(source.head_lines):
            break
    return tuple(sorted(entity_columns)) or layout.tag_columns[-1:]


def resolve_tag_column(source: Source, layout: ConllLayout) -> int:
    """Return the index of the tag column, from the options or from `layout`.

    Raise InputError if the option is invalid, or is unset and there are several candidates.
    """
    requested_column = source.options.tag_column
    choices = [
        str(index + 1) for index in range(layout.column_count) if index != layout.token_column
    ]
    source.option_choices["tag_column"] = choices
    if requested_column and requested_column not in choices:
        raise InputError(
            f"Invalid {format_parameter('tag_column')}: expected one of the column numbers "
            f"{', '.join(choices)[:300]}, found {requested_column[:40]!r}."
        )
    if not requested_column and layout.tag_columns[1:]:
        column_numbers = " and ".join(str(index + 1) for index in layout.tag_columns)
        raise InputError(
            f"{source.name} has tags in columns {column_numbers}. "
            f"Select one with {format_parameter('tag_column')}."
        )
    column = int(requested_column) - 1 if requested_column else layout.tag_columns[0]
    if layout.column_count > 2:
        source.detected_options["tag_column"] = str(column + 1)
    return column
