from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.formats import WRITERS
from annotation.formats.conversion import convert_files
from annotation.formats.io import files
from annotation.formats.io.options import parse_read_options
from annotation.formats.writer import is_stream
from annotation.management import base, read_options
from annotation.workflow.exporting.parameters import TAG_SCHEMES, TOKEN_UNITS
from annotation.workflow.projects.validation import validate_language


class Command(base.Command):
    help = "Convert a file, a directory or an archive to another format, without a project."
    requires_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("source", type=Path, metavar="IN")
        parser.add_argument("out", type=Path, metavar="OUT")
        parser.add_argument(
            "--to",
            choices=WRITERS,
            metavar="F",
            help=f"{', '.join(WRITERS)}; default: from the suffix of OUT",
        )
        parser.add_argument(
            "--language", metavar="L", help="used for encoding detection and tokenization"
        )
        parser.add_argument("--tokens", choices=TOKEN_UNITS, help="default: by language")
        parser.add_argument("--tags", choices=TAG_SCHEMES, default="iob2", type=str.lower)
        read_options.add_read_arguments(parser, "--from")

    def handle(self, *, source: Path, out: Path, language: str | None, **options: Any) -> None:
        language = language and validate_language(language)
        report = convert_files(
            files.collect_input_files([source]),
            out,
            parse_read_options(language=language, **read_options.select_read_options(options)),
            to=options["to"],
            tokens=options["tokens"],
            bioes=options["tags"] == "bioes",
            label_map=read_options.build_label_map(options),
            skip_bad=options["skip_bad"],
        )
        report_stream = self.stderr if is_stream(out) else self.stdout
        report_stream.write(self.format_options("\n".join(report)))
