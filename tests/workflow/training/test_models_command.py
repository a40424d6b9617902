import json
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from annotation.workflow.projects.model_versions import list_active_entity_versions
from tests.support.training.model_versions import add_version


def run_command(*arguments):
    stdout = StringIO()
    call_command(*map(str, arguments), stdout=stdout)
    return stdout.getvalue()


def test_status_and_the_list_name_the_models_in_use(project_fixture):
    assert "spanmill train news" in run_command("models", "news")
    add_version(project_fixture.project, 60, 40)
    add_version(project_fixture.project, 70, 61)
    assert "In use: Quick learner, version 2. F1 70.0" in run_command("status", "news")
    assert json.loads(run_command("status", "news", "--json"))["trained"] == [
        {"number": 2, "learner": "quick", "f1": 0.7, "f1_alone": 0.65}
    ]
    _, first, second, _ = run_command("models", "news").splitlines()
    assert first.endswith("was used")
    assert second.split()[-5:] == ["61.0", "70.0", "65.0", "in", "use"]


def test_rollback_disables_auto_train_until_it_is_enabled(project_fixture):
    add_version(project_fixture.project, 60, 40)
    add_version(project_fixture.project, 70, 61)
    assert "Learning by itself is now off" in run_command("models", "news", "--use", 1)
    assert [version.number for version in list_active_entity_versions(project_fixture.project)] == [
        1
    ]
    run_command("models", "news", "--stop-using", 1)
    assert list_active_entity_versions(project_fixture.project) == []
    run_command("models", "news", "--learn", "on")
    assert "Learning by itself is on" in run_command("models", "news")


def test_a_bert_is_saved_to_a_directory_without_overwriting(project_fixture, tmp_path):
    add_version(project_fixture.project, 60, 40)
    add_version(project_fixture.project, 70, 61, model_type="bert", files={"config.json": "[]"})
    directory = tmp_path / "new" / "model"
    for number, message in [(1, "Only a fine-tuned"), (3, "no model version"), ("x", "number")]:
        with pytest.raises(CommandError, match=message):
            run_command("models", "news", "--save", number, directory)
    run_command("models", "news", "--save", 2, directory)
    assert (directory / "config.json").read_text() == "[]"
    assert list(directory.parent.iterdir()) == [directory]
    with pytest.raises(CommandError, match="new or an empty directory"):
        run_command("models", "news", "--save", 2, directory)
