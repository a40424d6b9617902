from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.management import base
from annotation.management.progress import show_progress
from annotation.workflow.backup.create import create_backup


class Command(base.Command):
    help = "Back up all users, projects, releases and models to one file."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path, help="a new file, or an earlier backup to replace")

    def handle(self, *, file: Path, **options: Any) -> None:
        with show_progress() as report_progress:
            manifest = create_backup(file, report_progress)
        self.stdout.write(f"Saved {manifest.summary} in {file}")
