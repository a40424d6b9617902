from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.core.errors import InputError
from annotation.management import base
from annotation.workflow.exporting import extraction, releases
from annotation.workflow.projects.permissions import get_project


class Command(base.Command):
    help = "List a project's releases, or save an exact copy of one."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("project", metavar="PROJECT")
        parser.add_argument(
            "--save", nargs=2, metavar=("NUMBER", "OUT"), help="OUT is as for the export command"
        )

    def handle(self, *, save: list[str] | None, **options: Any) -> None:
        project = get_project(options["project"])
        if save:
            release_number, output_path = save
            if not release_number.isdecimal():
                raise InputError(
                    f"Invalid release number: expected an integer, found {release_number!r}."
                )
            extraction.extract_release(
                releases.get_release(project, int(release_number)), Path(output_path)
            )
            self.stdout.write(f"Release {release_number} is written to {output_path}")
            return
        oldest_first = releases.list_releases(project).reverse()
        for release in oldest_first:
            self.stdout.write(
                f"{release.number:>3}  {release.created_at:%Y-%m-%d %H:%M}  "
                f"{release.format}, {release.stage}, split {release.split}, "
                f"{release.sentence_count:,} sentences  sha256:{release.sha256}"
            )
        if not oldest_first:
            self.stdout.write(f"Nothing has been exported yet: spanmill export {project.name} OUT")
