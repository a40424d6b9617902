from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.management import base
from annotation.workflow.exporting import extraction, releases
from annotation.workflow.exporting.job import create_export_job
from annotation.workflow.exporting.parameters import (
    DEFAULT_SPLIT,
    EXPORT_FORMATS,
    KEPT_DIFF_MODES,
    STAGES,
    TAG_SCHEMES,
    TOKEN_UNITS,
)
from annotation.workflow.projects.permissions import get_project


class Command(base.Command):
    help = "Export a project as CoNLL or another format, split into train, valid and test."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project")
        parser.add_argument(
            "out", type=Path, help="a directory, a .zip file, or one file with --split none"
        )
        parser.add_argument(
            "--format", choices=EXPORT_FORMATS, default="conll", help="default: conll"
        )
        parser.add_argument("--stage", choices=STAGES, default="approved", help="default: approved")
        parser.add_argument(
            "--split",
            default=DEFAULT_SPLIT,
            help="the train:valid:test ratio, or none (default: %(default)s)",
        )
        parser.add_argument(
            "--tokens", choices=TOKEN_UNITS, help="default: depends on the project's language"
        )
        parser.add_argument(
            "--tags", choices=TAG_SCHEMES, default="iob2", type=str.lower, help="default: iob2"
        )
        parser.add_argument(
            "--diff",
            choices=KEPT_DIFF_MODES,
            default="list",
            help="list: write kept DIFFs to diffs.csv (default); label: also label them DIFF",
        )
        parser.add_argument(
            "--empty",
            type=int,
            default=0,
            metavar="PERCENT",
            help="add sentences screened as empty, until PERCENT of the export has no entity",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        project, output_path = get_project(options["project"]), options["out"]
        extraction.validate_output_path(output_path, options["format"], options["split"])
        option_names = ("format", "stage", "split", "tokens", "tags", "diff", "empty")
        export_options = {name: options[name] for name in option_names}
        job = self.run_job(create_export_job(project, **export_options))
        extraction.extract_release(releases.get_job_release(job), output_path)
        self.stdout.write(f"{job.message}\nWritten to {output_path}")
