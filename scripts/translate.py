"""Updates the message catalogs in annotation/locale from the source, and compiles them.

Requires GNU gettext. If any strings are untranslated, lists them and exits with a non-zero code.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from annotation import schemes

ROOT = Path(__file__).resolve().parent.parent
LOCALE_DIRECTORY = ROOT / "annotation" / "locale"
LOCALES = ["ko", "zh_Hans", "zh_Hant"]
ROLES = ["worker", "manager", "admin"]


def update_catalogs(locale_directory: Path) -> str:
    """Update and compile the catalogs in `locale_directory`. Return the untranslated entries."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        source_directory = Path(temporary_directory)
        for directory_name in ("annotation", "templates"):
            ignore_patterns = shutil.ignore_patterns("locale", "migrations", "__pycache__")
            shutil.copytree(
                ROOT / directory_name, source_directory / directory_name, ignore=ignore_patterns
            )
        (source_directory / "data.py").write_text(
            "".join(f"_({text!r})\n" for text in _list_dynamic_messages()), "utf-8"
        )
        shutil.copytree(locale_directory, source_directory / "locale")
        locale_options = [f"--locale={locale}" for locale in LOCALES]
        options = ["--no-location", "--no-obsolete", "--no-wrap", "--extension=html,py"]
        _run_command(
            source_directory,
            sys.executable,
            "-m",
            "django",
            "makemessages",
            *locale_options,
            *options,
        )
        shutil.copytree(source_directory / "locale", locale_directory, dirs_exist_ok=True)
    return "".join(
        _compile_catalog(locale_directory / locale / "LC_MESSAGES") for locale in LOCALES
    )


def _list_dynamic_messages() -> list[str]:
    """Return the strings that are passed to gettext in a variable."""
    built_in_schemes = map(schemes.load_builtin_scheme, schemes.list_builtin_scheme_names())
    definitions = (
        definition
        for scheme in built_in_schemes
        for definition in (*scheme.labels, *scheme.relations)
    )
    return ROLES + [definition.description for definition in definitions]


def _compile_catalog(directory: Path) -> str:
    # Clear fuzzy translations, so that they are reported as untranslated.
    cleanup_options = ["--clear-fuzzy", "--empty", "--clear-previous", "--no-wrap"]
    _run_command(directory, "msgattrib", *cleanup_options, "django.po", "--output-file=django.po")
    _run_command(directory, "msgfmt", "--check-format", "django.po", "--output-file=django.mo")
    return _run_command(directory, "msgattrib", "--untranslated", "--no-wrap", "django.po")


def _run_command(working_directory: Path, *command: str) -> str:
    # Without the project's settings, makemessages writes to the working directory.
    environment = {
        name: value for name, value in os.environ.items() if name != "DJANGO_SETTINGS_MODULE"
    }
    return subprocess.check_output(
        command, cwd=working_directory, env=environment, encoding="utf-8"
    )


if __name__ == "__main__":
    if missing := update_catalogs(LOCALE_DIRECTORY):
        sys.exit(f"{missing}\nTranslate these in {LOCALE_DIRECTORY}, and run this again.")
