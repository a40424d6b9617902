"""Detects the header row of a table and the role of each column."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from annotation.core.errors import InputError, format_parameter
from annotation.core.languages import get_base_language
from annotation.core.text.scripts import has_script_mismatch
from annotation.formats.io.source import Source

Row = Sequence[str]

SAMPLE_ROW_COUNT = 50
_MAX_TITLE_ROWS = 20
_HEADINGS_BY_ROLE = {
    "text": "text sentence sentences sourcetext content body "
    "문장 원문 본문 텍스트 내용 句子 文本 原文 正文 内容 內容 source src original",
    "translation": "translation translatedtext targettext "
    "번역 번역문 译文 譯文 翻译 翻譯 target tgt",
    "id": "id sid sentid sentenceid",
    "document": "document doc docid documentid articleid 문서 文档 文檔",
    **{name: name for name in ("start", "end", "label", "entity", "diff")},
}
_HEADINGS_BY_LANGUAGE = {
    "en": "en eng english 영어 英文 英语 英語",
    "ko": "ko kor korean 한국어 韩语 韓語",
    "zh": "zh zho chinese 중국어 中文",
    "lzh": "lzh 文言 文言文 古文",
    "ja": "ja jpn japanese 일본어 日本語",
}
_LANGUAGE_BY_HEADING = {
    name: code for code, names in _HEADINGS_BY_LANGUAGE.items() for name in names.split()
}
_TEXT_HEADINGS = {*_HEADINGS_BY_ROLE["text"].split(), *_LANGUAGE_BY_HEADING}
# May also mean a publisher or a class label.
_AMBIGUOUS_HEADINGS = {"source", "src", "original", "target", "tgt"}
_KNOWN_HEADINGS = {*_LANGUAGE_BY_HEADING, *" ".join(_HEADINGS_BY_ROLE.values()).split()}
_CONFIGURABLE_ROLES = ("text", "translation", "id", "document")
_SENTENCE_PATTERN = re.compile(r".{8}[.!。！]['\"”’]?$")
_DATA_CELL_PATTERN = re.compile(
    r"^[\d.,:/ -]+$|[.!?。！？]['\"”’]?$|.{30}|[^\x00-\x7f]{7}", re.DOTALL
)


class TableLayout(NamedTuple):
    """The header row and the column roles of a table."""

    header_index: int | None  # counts only non-empty rows
    names: list[str]
    indexes_by_role: dict[str, int]  # roles: text, translation, id, document, ...
    translation_language: str | None


def normalize_heading(heading: str) -> str:
    """Case-fold `heading` and remove whitespace, underscores, dots, quotes and hyphens."""
    return re.sub(r'[\s_."-]', "", heading.casefold())


def find_header_index(rows: Sequence[Row], source: Source) -> int | None:
    """Return the index of the most likely header among the first `rows`, or None.

    Only rows that name a text column are candidates.
    """
    text_column = source.options.text_column or ""
    text_headings = _TEXT_HEADINGS | (
        {normalize_heading(text_column)} if text_column and not text_column.isdigit() else set()
    )
    normalized_rows = [tuple(map(normalize_heading, row)) for row in rows[:_MAX_TITLE_ROWS]]
    # A data column may contain "en" or "Korean" in every row.
    match_counts = Counter(
        column_index
        for row in set(normalized_rows)
        for column_index, key in enumerate(row)
        if key in text_headings
    )
    candidate_indexes = [
        row_index
        for row_index, row in enumerate(normalized_rows)
        if any(
            key in text_headings and match_counts[column_index] < 3
            for column_index, key in enumerate(row)
        )
        and not any(map(_SENTENCE_PATTERN.search, rows[row_index]))
    ]

    def score_row(row_index: int) -> tuple[int, bool, int]:
        """Rank a header above a title row, such as "Sentences", or "Source" and a name."""
        known_headings = (_KNOWN_HEADINGS | text_headings) & set(normalized_rows[row_index])
        is_wide = sum(map(bool, normalized_rows[row_index])) > 1
        return (
            len(known_headings),
            is_wide,
            len(known_headings - _AMBIGUOUS_HEADINGS - _LANGUAGE_BY_HEADING.keys()),
        )

    return max(candidate_indexes, key=score_row, default=None)


def detect_table_layout(rows: Sequence[Row], source: Source, table_name: str) -> TableLayout:
    """Return the layout of a table from its first non-empty `rows`.

    Raise InputError, naming `table_name`, if the text column cannot be determined or a column that
    the options name does not exist.
    """
    header_index = find_header_index(rows, source)
    if header_index is None:
        header_index = _guess_header_index(rows)
    headings = [""] * max(map(len, rows)) if header_index is None else rows[header_index]
    body = rows if header_index is None else rows[header_index + 1 :]
    names = _build_unique_names(headings)
    normalized_headings = list(map(normalize_heading, headings))
    columns = [
        [row[index] for row in body if index < len(row)]
        for index in range(len(normalized_headings))
    ]
    source.option_choices |= {f"{role}_column": names for role in _CONFIGURABLE_ROLES}

    indexes_by_role = _assign_roles_by_heading(normalized_headings, columns)
    for role in _CONFIGURABLE_ROLES:
        if requested_column := getattr(source.options, f"{role}_column"):
            column_index = (
                None
                if normalize_heading(requested_column) == "none"
                else _resolve_column_index(requested_column, normalized_headings, names, table_name)
            )
            indexes_by_role = {
                other_role: index
                for other_role, index in indexes_by_role.items()
                if other_role != role and index != column_index
            }
            indexes_by_role |= {} if column_index is None else {role: column_index}
    if not {"start", "end", "label"} <= indexes_by_role.keys():  # not a table of entities
        indexes_by_role = {
            role: index for role, index in indexes_by_role.items() if role in _CONFIGURABLE_ROLES
        }
    if "text" not in indexes_by_role or not {"translation", "start"} & indexes_by_role.keys():
        _assign_roles_by_language(indexes_by_role, normalized_headings, columns, source)
    if "text" not in indexes_by_role:
        raise InputError(
            f"{table_name} has no unambiguous text column. "
            f"Select one with {format_parameter('text_column')} ({', '.join(names)[:300]})."
        )
    source.detected_options |= {
        f"{role}_column": names[indexes_by_role[role]]
        for role in _CONFIGURABLE_ROLES
        if role in indexes_by_role
    }
    heading_language = (
        _LANGUAGE_BY_HEADING.get(normalized_headings[indexes_by_role["translation"]])
        if "translation" in indexes_by_role
        else None
    )
    return TableLayout(
        header_index,
        names,
        indexes_by_role,
        source.options.translation_language or heading_language,
    )


def _build_unique_names(headings: Row) -> list[str]:
    """Return a unique name for each column, because the names become keys of `meta`."""
    names: dict[str, None] = {}
    for column_number, heading in enumerate(headings, 1):
        name = heading or str(column_number)
        while name in names:
            name += f" {column_number}"
        names[name] = None
    return list(names)


def _assign_roles_by_heading(
    normalized_headings: list[str], columns: Sequence[Row]
) -> dict[str, int]:
    max_mean_size = max(
        (_compute_mean_size(column) for column in columns if _is_prose(column)), default=0
    )

    def is_text_column(column: Row) -> bool:
        non_empty_cells = list(filter(None, column))
        is_varied = 2 * len(set(non_empty_cells)) > len(non_empty_cells)
        return not non_empty_cells or (
            is_varied and 4 * _compute_mean_size(non_empty_cells) >= max_mean_size
        )

    indexes_by_role = {}
    for role, role_headings in _HEADINGS_BY_ROLE.items():
        candidate_indexes = (
            normalized_headings.index(key)
            for key in role_headings.split()
            if key in normalized_headings
        )
        if valid_indexes := [
            index
            for index in candidate_indexes
            if normalized_headings[index] not in _AMBIGUOUS_HEADINGS
            or is_text_column(columns[index])
        ]:
            indexes_by_role[role] = valid_indexes[0]
    return indexes_by_role


def _compute_mean_size(cells: Row) -> float:
    """Return the mean cell size in bytes, which varies less by language than length does."""
    return len("".join(cells).encode()) / len(cells)


def _guess_header_index(rows: Sequence[Row]) -> int | None:
    """Return the index of the first full row, unless it contains a sentence or a number."""
    width = max(sum(map(bool, row)) for row in rows)
    full_row_index = next(index for index, row in enumerate(rows) if sum(map(bool, row)) == width)
    is_header = width > 1 and not any(map(_DATA_CELL_PATTERN.search, rows[full_row_index]))
    return full_row_index if is_header and rows[full_row_index + 1 :] else None


def _resolve_column_index(
    requested_column: str, normalized_headings: list[str], names: list[str], table_name: str
) -> int:
    if normalize_heading(requested_column) in normalized_headings:
        return normalized_headings.index(normalize_heading(requested_column))
    if requested_column.isdecimal() and 1 <= int(requested_column[:9]) <= len(normalized_headings):
        return int(requested_column) - 1
    raise InputError(
        f"{table_name} has no column {requested_column!r}. "
        f"Its columns are {', '.join(names)[:300]}."
    )


def _assign_roles_by_language(
    indexes_by_role: dict[str, int],
    normalized_headings: list[str],
    columns: Sequence[Row],
    source: Source,
) -> None:
    """Set the text and translation in `indexes_by_role` by heading language, else by script."""
    options = source.options
    base_language = get_base_language(options.language or "")
    unassigned_indexes = [
        index for index in range(len(normalized_headings)) if index not in indexes_by_role.values()
    ]
    candidate_indexes = [
        index for index in unassigned_indexes if normalized_headings[index] in _LANGUAGE_BY_HEADING
    ]
    if "text" not in indexes_by_role:
        candidate_indexes = (
            candidate_indexes
            or [index for index in unassigned_indexes if _is_prose(columns[index])]
            or unassigned_indexes * (len(normalized_headings) == 1)
        )
        same_language_indexes = [
            index
            for index in candidate_indexes
            if _LANGUAGE_BY_HEADING.get(normalized_headings[index], base_language) == base_language
        ]
        same_language_indexes = (
            [
                index
                for index in same_language_indexes
                if not has_script_mismatch(columns[index], base_language)
            ]
            if base_language
            else []
        )
        if len(same_language_indexes) != 1 and len(candidate_indexes) != 1:
            return
        indexes_by_role["text"] = (same_language_indexes or candidate_indexes)[0]
    other_indexes = [index for index in candidate_indexes if index != indexes_by_role["text"]]
    if (
        "translation" not in indexes_by_role
        and not options.translation_column
        and len(other_indexes) == 1
    ):
        indexes_by_role["translation"] = other_indexes[0]


def _is_prose(cells: Row) -> bool:
    phrase_cells = [cell for cell in cells if " " in cell or not cell.isascii()]
    return 2 * sum(len(cell) > 7 and not cell[:4].isdigit() for cell in phrase_cells) > len(cells)
