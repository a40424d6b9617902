"""Command-line options shared by the commands that read files."""

from argparse import ArgumentParser, ArgumentTypeError
from typing import Any

from annotation.formats import FORMATS
from annotation.formats.io.options import DOCUMENT_UNITS, SELECTOR_OPTIONS

_SELECTOR_HELP = {
    "text_column": "a column header or number, or a Label Studio field",
    "translation_column": "a column header or number, or none",
    "id_column": "a column header or number",
    "document_column": "a column header or number",
    "tag_column": "a CoNLL column number, or the key of Hugging Face tags",
    "text_element": "comma-separated XML element names",
    "document_element": "an XML element name",
}


def add_read_arguments(parser: ArgumentParser, format_flag: str) -> None:
    """Add the read options to `parser`. `format_flag` is the flag for the input format."""
    group = parser.add_argument_group("reading", "Optional: by default, these are detected.")
    group.add_argument(
        format_flag, dest="format", choices=FORMATS, metavar="F", help=", ".join(FORMATS)
    )
    group.add_argument("--encoding", metavar="E", help="such as cp949, gb18030, big5 or utf-16-le")
    for name in SELECTOR_OPTIONS:
        group.add_argument(f"--{name.replace('_', '-')}", metavar="NAME", help=_SELECTOR_HELP[name])
    group.add_argument(
        "--tag-names", default="", metavar="O,B-PER,...", help="the names of integer tags, in order"
    )
    group.add_argument("--translation-language", metavar="L", help="default: en, or the file's")
    group.add_argument(
        "--documents",
        choices=DOCUMENT_UNITS,
        default="file",
        help="the document unit of running text",
    )
    group.add_argument(
        "--split-sentences", action="store_true", help="split table cells into sentences"
    )
    group.add_argument(
        "--map",
        dest="label_map",
        action="append",
        default=[],
        type=_parse_label_pairs,
        metavar="FROM=TO",
        help="rename a label or a relation type, or with FROM= drop it; may be repeated",
    )
    group.add_argument(
        "--skip-bad",
        action="store_true",
        help="skip invalid records, and save them in a zip archive",
    )


def select_read_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return the parsed `options` that control how a file is read."""
    names = (
        "format",
        "encoding",
        "tag_names",
        "translation_language",
        "documents",
        *SELECTOR_OPTIONS,
    )
    return {name: options[name] for name in (*names, "split_sentences")}


def build_label_map(options: dict[str, Any]) -> dict[str, str | None]:
    """Merge the --map arguments into one mapping, in which None drops a label."""
    return dict(pair for pairs in options["label_map"] for pair in pairs)


def _parse_label_pairs(text: str) -> list[tuple[str, str | None]]:
    pairs = [part.partition("=") for part in text.split(",")]
    if not all(old_name.strip() and separator for old_name, separator, _ in pairs):
        raise ArgumentTypeError(
            "expected FROM=TO, as in PER=PERSON, or FROM= to drop the label's spans; "
            f"found {text!r}"
        )
    return [(old_name.strip(), new_name.strip() or None) for old_name, _, new_name in pairs]
