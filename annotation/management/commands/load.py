import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from os.path import commonpath
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from zipfile import ZipFile

from django.core.files import File
from django.core.management import CommandParser

from annotation.formats.io import files
from annotation.management import base, read_options
from annotation.workflow.loading.job import (
    create_load_job,
    has_skipped_records,
    needs_pretagging,
    open_skipped_records,
)
from annotation.workflow.loading.parameters import LOAD_AS_CHOICES
from annotation.workflow.pretagging import relations
from annotation.workflow.projects.permissions import get_project

_FORWARDED_OPTIONS = "load_as", "id_prefix", "translation_encoding", "add_labels", "skip_bad"
_MAX_SEPARATE_FILES = 100  # more files than this are stored as one zip archive


class Command(base.Command):
    help = "Load sentences from files in any supported format, directories or archives."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        parser.add_argument(
            "--as",
            dest="load_as",
            choices=LOAD_AS_CHOICES,
            default="suggested",
            help="load the spans as suggestions (default), approved or gold; `text` ignores them; "
            "`answers` loads each record's crowd answers instead",
        )
        parser.add_argument(
            "--add-labels", action="store_true", help="add unknown labels to the scheme"
        )
        parser.add_argument("--id-prefix", default="", help="a prefix for each record's id")
        parser.add_argument(
            "--translation",
            type=Path,
            metavar="FILE",
            help="a line-aligned plain-text translation of the single input file",
        )
        parser.add_argument(
            "--translation-encoding", metavar="ENCODING", help="default: the value of --encoding"
        )
        read_options.add_read_arguments(parser, "--format")

    def handle(self, *args: Any, **options: Any) -> None:
        project = get_project(options["project"])
        input_files = files.collect_input_files(options["files"])
        load_options = {name: options[name] for name in _FORWARDED_OPTIONS}
        load_options |= read_options.select_read_options(options)
        with ExitStack() as stack:
            if options["translation"]:
                translation_file = files.collect_input_files([options["translation"]])[0]
                load_options["translation"] = File(
                    stack.enter_context(translation_file.open()), translation_file.name
                )
            uploads = list(_open_uploads(input_files, stack))
            job = create_load_job(
                project, uploads, label_map=read_options.build_label_map(options), **load_options
            )
        self.stdout.write(self.run_job(job).message)
        if has_skipped_records(job):
            name, file = open_skipped_records(job)
            with file, Path(name).open("wb") as target:
                shutil.copyfileobj(file, target)
            self.stdout.write(f"The skipped records are in {name}")
        if needs_pretagging(job):
            self.stdout.write(f"Next: spanmill pretag {project.name}")
        elif relations.needs_relation_suggestions(project):
            self.stdout.write(f"Next: spanmill pretag {project.name} --relations")


def _open_uploads(
    input_files: Sequence[files.InputFile], stack: ExitStack
) -> Iterator[File[bytes]]:
    if len(input_files) <= _MAX_SEPARATE_FILES:
        yield from (
            File(stack.enter_context(input_file.open()), input_file.name)
            for input_file in input_files
        )
        return
    names = [input_file.name.lstrip("/").replace("../", "") for input_file in input_files]
    common_directory = commonpath(names)
    archive_file = stack.enter_context(TemporaryFile())  # noqa: SIM115
    with ZipFile(archive_file, "w") as archive:
        for input_file, name in zip(input_files, names, strict=True):
            member_name = name.removeprefix(common_directory).lstrip("/")
            with (
                input_file.open() as source,
                archive.open(member_name, "w", force_zip64=True) as target,
            ):
                shutil.copyfileobj(source, target)
    yield File(archive_file, common_directory or "files")
