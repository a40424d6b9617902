"""User options for reading files. All are optional for a typical file."""

from typing import Any, Literal

import msgspec

from annotation.core.errors import InputError, format_parameter
from annotation.formats.io.encoding import validate_encoding

DOCUMENT_UNITS = {
    "file": "Each file",
    "block": "Each block between blank lines",
    "line": "Each line",
}
SELECTOR_OPTIONS = (  # the options that select a column or an element
    "text_column",
    "translation_column",
    "id_column",
    "document_column",
    "tag_column",
    "text_element",
    "document_element",
)


class ReadOptions(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """Options for reading a file. Field names are stored in job rows and used in the API."""

    format: str | None = None
    encoding: str | None = None
    language: str | None = None
    translation_language: str | None = None
    labels: tuple[str, ...] = ()  # the scheme's labels, to distinguish inline tags from text
    # How the spans will be loaded. For example, a tool's predictions cannot be loaded as approved.
    purpose: Literal["suggested", "text", "approved", "gold", "answers"] = "suggested"

    # A column is selected by its heading or its 1-based number.
    text_column: str | None = None
    translation_column: str | None = None
    id_column: str | None = None
    document_column: str | None = None
    tag_column: str | None = None
    tag_names: tuple[str, ...] = ()  # the names of integer tags
    text_element: str | None = None
    document_element: str | None = None
    documents: Literal["file", "block", "line"] = "file"  # the document unit of running text
    split_sentences: bool = False  # in the cells of a table
    # The number of lines that a preview reads ahead to merge them.
    max_grouped_lines: int | None = None


def parse_read_options(*, tag_names: str | None = None, **raw_options: Any) -> ReadOptions:
    """Build ReadOptions from user input, ignoring empty values.

    Raise InputError if a value is invalid.
    """
    values = {name: value for name, value in raw_options.items() if value}
    if "encoding" in values:
        validate_encoding(values["encoding"])
    for name, value in {"tag_names": tag_names, **values}.items():
        if not str(value).isprintable():
            raise InputError(f"The value of {format_parameter(name)} contains a control character.")
    names = (tag_names or "").replace(",", " ").split()
    try:
        return msgspec.convert({**values, "tag_names": names}, ReadOptions)
    except msgspec.ValidationError as error:
        raise InputError(f"Invalid read option: {error}.") from None
