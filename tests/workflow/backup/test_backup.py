"""Backup and restore: a restore either reproduces all data or changes nothing."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from io import StringIO
from pathlib import Path
from random import Random
from zipfile import ZipFile

import pytest
from django.apps import apps
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from rest_framework.test import APIClient

from annotation import migrations
from annotation.core.errors import SpanmillError
from annotation.db import dump
from annotation.db.sql import execute_sql
from annotation.models import CrowdModel, Job, Project, Sentence, Signature, User
from annotation.workflow.backup import archive, files
from annotation.workflow.backup.create import create_backup
from annotation.workflow.backup.restore import restore_backup
from annotation.workflow.exporting import releases
from annotation.workflow.jobs import lifecycle
from tests.data.backups import create
from tests.support.disk import limit_file_size, simulate_full_database
from tests.support.factories import add_answered_sentence, add_sentence, make_span
from tests.support.jobs import make_load_job, run_export

pytestmark = pytest.mark.django_db(transaction=True)

STORED_BACKUPS = sorted(Path(create.__file__).parent.glob("format-*.zip"))
SPECIAL_TEXT = 'tab\t line\n return\r \\N \\x00 "𠮷" \u2028 %s'
SENTENCES_MEMBER = archive.get_table_member_name("annotation_sentence")


@pytest.fixture(autouse=True)
def storage(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "storage"


@pytest.fixture
def backup(project_fixture, tmp_path):
    add_answered_sentence(
        project_fixture, "Mira left Oslo.", [make_span("Mira left Oslo.", "Mira", "PER")]
    )
    add_sentence(
        project_fixture.project,
        SPECIAL_TEXT,
        meta={SPECIAL_TEXT: [1.5, None]},
        risk=float("inf"),
        uncertainty=0.1 + 0.2,
    )
    CrowdModel.objects.create(
        project=project_fixture.project, parameters=bytes(range(256)), answer_count=1
    )
    run_export(project_fixture.project, format="jsonl", stage="suggested")
    default_storage.save("models/trained.zip", ContentFile(b"weights"))
    create_backup(path := tmp_path / "backup.zip")
    return path


def take_snapshot():
    """Return all rows and stored files. Uses the ORM, which backups do not use."""
    rows = {
        name: [
            [bytes(value) if isinstance(value, memoryview) else value for value in row]
            for row in model._base_manager.order_by("pk").values_list()
        ]
        for name, model in dump.get_models_by_table(apps).items()
        if not dump.is_derived(model)
    }
    storage_directory = Path(default_storage.location)
    return rows, {
        path: path.read_bytes() for path in storage_directory.rglob("*") if path.is_file()
    }


def change_data(project_fixture):
    project_fixture.project.sentences.filter(text=SPECIAL_TEXT).delete()
    User.objects.create_user("new_user")
    default_storage.delete(releases.get_release(project_fixture.project, 1).path)
    Path(default_storage.path("models/trained.zip")).write_bytes(b"damaged")
    default_storage.save("uploads/later", ContentFile(b"later"))


def rewrite_archive(path, modify):
    """Apply `modify(manifest, members)` to the archive at `path`, with valid checksums."""
    with ZipFile(path) as zip_file:
        members = {name: zip_file.read(name) for name in zip_file.namelist()}
    manifest = json.loads(members.pop(archive.MANIFEST_FILE_NAME))
    modify(manifest, members)
    with ZipFile(path, "w") as zip_file:
        for name, content in {**members, archive.MANIFEST_FILE_NAME: json.dumps(manifest)}.items():
            zip_file.writestr(name, content)


def test_restore_reproduces_all_data_and_requires_replace(project_fixture, backup):
    original_snapshot = take_snapshot()
    assert backup.stat().st_mode & 0o777 == 0o600
    change_data(project_fixture)
    modified_snapshot = take_snapshot()
    with pytest.raises(CommandError, match=r"already has users or projects.*--replace"):
        call_command("restore", backup)
    assert take_snapshot() == modified_snapshot

    call_command("restore", backup, "--replace", stdout=(stdout := StringIO()))
    assert "1 project, 6 users, 2 sentences, 1 answer and 2 stored files" in stdout.getvalue()
    assert take_snapshot() == original_snapshot


def test_restore_into_an_empty_database_needs_no_replace_and_keeps_files(backup):
    call_command("flush", interactive=False)
    default_storage.save("uploads/other", ContentFile(b"other"))
    (model := Path(default_storage.path("models/trained.zip"))).write_bytes(b"other")
    with pytest.raises(SpanmillError, match=r"models/trained\.zip differs from the backup"):
        restore_backup(backup)
    model.unlink()
    restore_backup(backup)
    assert (Sentence.objects.count(), model.read_bytes()) == (2, b"weights")
    assert default_storage.exists("uploads/other")


def test_ids_of_deleted_rows_are_not_reused_after_restore(project_fixture, tmp_path):
    """A worker's queue cursor is an id, so rows with lower ids would never be leased."""
    deleted_id = add_sentence(project_fixture.project, "Gone.").pk
    Sentence.objects.all().delete()
    create_backup(tmp_path / "backup")
    restore_backup(tmp_path / "backup", replace=True)
    assert add_sentence(project_fixture.project, "New.").pk > deleted_id
    assert User.objects.create_user("new_user").pk > project_fixture.outsider.pk


def test_backup_is_a_consistent_snapshot_under_concurrent_writes(project_fixture, tmp_path):
    job = make_load_job(project_fixture.project, "Mira left Oslo.")
    Job.objects.update(status="running", lease="active", attempt_count=2)
    concurrent_sentences = []

    def write_concurrently():
        concurrent_sentences.append(add_sentence(project_fixture.project, "Too late."))
        lifecycle.finish_job(Job.objects.get(), Job.Status.DONE, "Done.")
        connection.close()

    def on_progress(message):
        if message.startswith("Writing") and not concurrent_sentences:
            with ThreadPoolExecutor(1) as executor:
                executor.submit(write_concurrently).result()

    create_backup(tmp_path / "backup", on_progress)
    assert concurrent_sentences
    assert not list(files.iter_stored_files())
    restore_backup(tmp_path / "backup", replace=True)
    assert not Sentence.objects.exists()
    assert list(Job.objects.values_list("status", "lease", "attempt_count")) == [("queued", "", 0)]
    assert list(files.iter_stored_files()) == [job.uploads[0]["path"]]


def test_files_added_or_deleted_during_copying_match_the_snapshot(backup, project_fixture):
    def on_progress(message):
        if message == "Copying models/trained.zip":
            default_storage.delete(releases.get_release(project_fixture.project, 1).path)
            default_storage.delete("models/trained.zip")
            default_storage.save("models/newer.zip", ContentFile(b"weights"))

    assert create_backup(backup, on_progress).files == ["models/newer.zip"]


def test_a_derived_table_is_omitted_from_backups_and_cleared_on_restore(
    project_fixture, tmp_path, monkeypatch
):
    monkeypatch.setattr(Signature, "derived", True, raising=False)
    Signature.objects.create(project=project_fixture.project, signature=1, sentence_id=1)
    assert "annotation_signature" not in create_backup(tmp_path / "backup").tables
    restore_backup(tmp_path / "backup", replace=True)
    assert not Signature.objects.exists()


def flip_byte(path):
    with ZipFile(path) as zip_file:
        offset = zip_file.getinfo(SENTENCES_MEMBER).header_offset + 120
    content = bytearray(path.read_bytes())
    content[offset] ^= 0xFF
    path.write_bytes(content)


def make_archive_editor(modify):
    return lambda path: rewrite_archive(path, modify)


def make_file_injector(name):
    def add_file(manifest, members):
        manifest["files"].append(name)
        members[archive.get_file_member_name(name)] = b"injected"

    return make_archive_editor(add_file)


def make_sentence_editor(transform):
    def edit_sentences(manifest, members):
        lines = transform(members[SENTENCES_MEMBER].splitlines(keepends=True))
        members[SENTENCES_MEMBER] = b"".join(lines)
        manifest["tables"]["annotation_sentence"]["rows"] = max(len(lines), 1)

    return make_archive_editor(edit_sentences)


CORRUPTIONS = [
    (lambda path: path.write_text("Mira left Oslo."), "not a Spanmill backup"),
    (lambda path: ZipFile(path, "w").close(), "not a Spanmill backup"),
    (lambda path: path.write_bytes(path.read_bytes()[:-100]), "truncated"),
    (flip_byte, "annotation_sentence.jsonl cannot be read"),
    (
        make_archive_editor(lambda manifest, _: manifest.update(format=99, tables=1)),
        "newer Spanmill",
    ),
    (
        make_archive_editor(lambda manifest, _: manifest["migrations"].update(annotation="9999")),
        "newer",
    ),
    (make_archive_editor(lambda manifest, _: manifest.pop("files")), "manifest cannot be read"),
    (
        make_archive_editor(lambda manifest, _: manifest.update(tables={})),
        "user or project table is missing",
    ),
    (
        make_archive_editor(lambda manifest, _: manifest["tables"]["auth_group"]["columns"].pop()),
        "auth_group",
    ),
    (make_archive_editor(lambda _, members: members.pop("files/models/trained.zip")), "is missing"),
    *(
        (make_file_injector(name), "not a valid stored file name")
        for name in ("../injected", "models/../../injected", "/injected", "..\\injected")
    ),
    # These are detected only after the tables have been cleared.
    (make_sentence_editor(lambda lines: []), "has 0 rows, expected 1"),
    # Drops a sentence that has an answer.
    (make_sentence_editor(lambda lines: lines[1:]), "Nothing was restored"),
    (make_sentence_editor(lambda lines: lines * 2), "A row of annotation_sentence"),
    (make_sentence_editor(lambda lines: [b"[1,"]), "A row of annotation_sentence"),
]


def test_a_corrupt_backup_is_rejected_and_changes_nothing(project_fixture, backup, tmp_path):
    change_data(project_fixture)
    before, valid_content = take_snapshot(), backup.read_bytes()
    for corrupt, message in CORRUPTIONS:
        backup.write_bytes(valid_content)
        corrupt(backup)
        with pytest.raises(SpanmillError, match=message):
            restore_backup(backup, replace=True)
        assert take_snapshot() == before, message
    assert not list(tmp_path.rglob("*injected"))


def test_backup_overwrites_only_a_backup_and_rejects_a_path_in_the_storage(backup, tmp_path):
    create_backup(backup)
    (other_file := tmp_path / "notes.txt").write_text("Mine.")
    for path, message in [
        (other_file, "is not a backup"),
        (tmp_path, "is not a backup"),
        (tmp_path / "storage/backup.zip", "file storage"),
    ]:
        with pytest.raises(SpanmillError, match=message):
            create_backup(path)
    assert other_file.read_text() == "Mine."


def test_a_full_disk_keeps_the_previous_backup_and_leaves_no_partial_file(backup, tmp_path):
    previous_content, previous_paths = backup.read_bytes(), set(tmp_path.iterdir())
    with (
        limit_file_size(len(previous_content) // 2),
        pytest.raises(SpanmillError, match="disk is full"),
    ):
        create_backup(backup)
    assert (backup.read_bytes(), set(tmp_path.iterdir())) == (previous_content, previous_paths)


def test_a_restore_onto_a_full_disk_changes_nothing(project_fixture, backup):
    add_sentence(project_fixture.project, Random(0).randbytes(100_000).hex())
    create_backup(backup)
    Sentence.objects.all().delete()
    change_data(project_fixture)
    before = take_snapshot()
    with (
        simulate_full_database("annotation_sentence"),
        pytest.raises(SpanmillError, match="disk is full"),
    ):
        restore_backup(backup, replace=True)
    assert take_snapshot() == before


@pytest.mark.parametrize("path", STORED_BACKUPS, ids=lambda path: path.stem)
def test_a_stored_backup_restores_users_answers_and_release(path, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.PBKDF2PasswordHasher"]
    restore_backup(path)
    project = Project.objects.get()
    assert {
        sentence.text: [span.key for span in sentence.spans or sentence.suggestions]
        for sentence in project.sentences.all()
    } == create.SENTENCES
    assert User.objects.get().check_password(create.PASSWORD)
    client = APIClient(headers={"Authorization": f"Bearer {create.TOKEN}"})
    [assignment] = client.get("/api/projects/news/answers/").json()["assignments"]
    assert assignment["text"] == "Mira left Oslo."
    with (
        releases.open_release_zip(releases.get_release(project, 1))[1] as file,
        ZipFile(file) as release,
    ):
        assert "영희" in release.read("corpus.jsonl").decode()


def test_every_format_has_a_stored_backup():
    expected = {f"format-{version}" for version in range(1, archive.FORMAT_VERSION + 1)}
    assert {path.stem for path in STORED_BACKUPS} == expected


FUTURE_MIGRATION = """
from django.db import migrations, models

class Migration(migrations.Migration):
    dependencies = [("annotation", {last!r})]
    operations = [
        migrations.AddField("Member", "upper_name", models.TextField(null=True)),
        migrations.RunSQL("UPDATE annotation_member SET upper_name = upper(name)", "SELECT 1"),
    ]
"""


def test_a_newer_version_migrates_restored_data(backup, settings, tmp_path, monkeypatch):
    [(_, last_migration)] = MigrationLoader(None).graph.leaf_nodes("annotation")
    migrations_directory = shutil.copytree(
        migrations.__path__[0], tmp_path / "code/later_migrations"
    )
    (migrations_directory / "9999_later.py").write_text(
        FUTURE_MIGRATION.format(last=last_migration)
    )
    monkeypatch.syspath_prepend(migrations_directory.parent)
    settings.MIGRATION_MODULES = {"annotation": migrations_directory.name}
    Project.objects.all().delete()
    call_command("migrate", verbosity=0)
    try:
        restore_backup(backup, replace=True)
        assert execute_sql("SELECT upper_name FROM annotation_member ORDER BY id")[0] == ("ADMIN",)
    finally:
        call_command("migrate", "annotation", last_migration, verbosity=0)
