from pathlib import Path
from typing import Any

from django.core.management import CommandParser

from annotation.management import base
from annotation.management.progress import show_progress
from annotation.workflow.backup.restore import restore_backup


class Command(base.Command):
    help = "Restore a backup, on SQLite or PostgreSQL. Stop the server first."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument(
            "--replace", action="store_true", help="delete all existing data, including users"
        )

    def handle(self, *, file: Path, replace: bool, **options: Any) -> None:
        with show_progress() as report_progress:
            manifest = restore_backup(file, replace=replace, report_progress=report_progress)
        self.stdout.write(
            f"Restored {manifest.summary}, as of {manifest.created_at:%Y-%m-%d %H:%M} UTC."
        )
