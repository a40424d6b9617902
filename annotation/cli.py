"""The `spanmill` command, a wrapper around Django's management commands."""

import os
import sys
from importlib.metadata import version

import django
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class

from annotation.config import logs

# Help lists these commands in workflow order, then the app's other commands.
_COMMAND_ORDER = [
    "up",
    "create",
    "load",
    "pretag",
    "train",
    "models",
    "status",
    "export",
    "convert",
    "score",
]


def main() -> None:
    """Set up Django and run the command in `sys.argv`, or print the help or the version."""
    os.environ["DJANGO_SETTINGS_MODULE"] = "annotation.config.settings"
    arguments = sys.argv[1:]
    try:
        django.setup()
    except (ImproperlyConfigured, OSError) as error:
        sys.exit(f"Spanmill cannot start: {error}")
    sys.excepthook = logs.report_crash
    if arguments in ([], ["-h"], ["--help"], ["help"]):
        print(_format_help())
    elif arguments in (["--version"], ["version"]):
        print(version("spanmill"))
    else:
        try:
            execute_from_command_line(["spanmill", *arguments])
        except KeyboardInterrupt:
            sys.exit(130)


def _format_help() -> str:
    command_names = sorted(name for name, app in get_commands().items() if app == "annotation")
    command_names.sort(
        key=lambda name: (
            _COMMAND_ORDER.index(name) if name in _COMMAND_ORDER else len(_COMMAND_ORDER)
        )
    )
    rows = [
        f"  {name:<9}{str(load_command_class('annotation', name).help).partition('\n')[0]}"
        for name in command_names
    ]
    return "\n".join(
        [
            "Spanmill turns raw text into a named-entity corpus.",
            "",
            "usage: spanmill COMMAND [options]",
            "",
            *rows,
            "",
            "To try the demo: spanmill up --demo",
            "A command's options: spanmill COMMAND --help",
            "Django's own commands work too: spanmill help --commands",
        ]
    )
