"""The `spanmill` command and the documentation of its settings."""

import re
from pathlib import Path

import pytest
from django.core.management import CommandError, call_command, load_command_class

from annotation.core.errors import format_parameter

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("arguments", [[], ["--help"]])
def test_help_lists_only_spanmill_commands(spanmill, arguments):
    command_names = re.findall(r"^  (\w+) +\S", spanmill.run(*arguments).stdout, re.MULTILINE)
    assert command_names[:3] == ["up", "create", "load"]
    assert "worker" in command_names
    assert "migrate" not in command_names


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["up", "--port", "99999"], {}, "expected a port number from 1 to 65535"),
        (["worker", "--queues", "fast"], {}, "expected any of files, models, training"),
        (["up"], {"SPANMILL_URL": "corpus.invalid"}, "SPANMILL_URL must look like"),
        (["up"], {"SPANMILL_HOME": __file__}, "Spanmill cannot start"),
    ],
)
def test_an_invalid_option_or_setting_prints_an_error_without_a_traceback(
    spanmill, arguments, settings, message
):
    spanmill.environment |= settings
    result = spanmill.run(*arguments, check=False)
    assert result.returncode
    assert message in result.stderr
    assert "Traceback" not in result.stderr


def test_the_manual_describes_every_setting():
    settings = (ROOT / "annotation/config/settings.py").read_text()
    manual = (ROOT / "docs/deployment.md").read_text()
    assert set(re.findall(r'(?:env\.\w+|read_url_variable)\(\s*"(\w+)"', settings)) == set(
        re.findall(r"### `(\w+)`", manual)
    )


@pytest.mark.parametrize(
    ("command_name", "reference", "expected"),
    [
        ("load", format_parameter("text_column"), "--text-column"),
        ("load", format_parameter("load_as", "text"), "--as text"),
        ("load", format_parameter("label_map", "PER=PERSON,MISC="), "--map PER=PERSON,MISC="),
        ("load", format_parameter("add_labels", True), "--add-labels"),
        ("load", format_parameter("format", "text"), "--format text"),
        ("convert", format_parameter("format", "text"), "--from text"),
        ("export", format_parameter("stage", "suggested"), "--stage suggested"),
        ("score", format_parameter("text_column"), "parameter `text_column`"),
    ],
)
def test_a_command_prints_its_own_option_for_a_parameter(command_name, reference, expected):
    command = load_command_class("annotation", command_name)
    assert command.format_options(f"Use {reference}.") == f"Use {expected}."


def test_a_command_error_names_the_option(tmp_path):
    (input_path := tmp_path / "in.txt").write_text("<person>Mira</person> left\n")
    with pytest.raises(CommandError, match="Use --from inline if they mark entities"):
        call_command("convert", input_path, tmp_path / "out.jsonl")
