"""Write the files in data/ with the released code:

    git worktree add ../spanmill-release 45cd1da
    .venv/bin/python -m tests.compatibility.create_release_data ../spanmill-release

The stored archives represent users' data, so never replace them to make a test pass. With
--expected-only they are kept, and only expected-1.json is recorded again, as is necessary after a
change to snapshots.py.
"""

import json
import sqlite3
import subprocess
import sys
from argparse import ArgumentParser
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from tests.compatibility import snapshots
from tests.support.services.programs import Installation


@contextmanager
def install_release(checkout):
    with TemporaryDirectory() as directory, closing(Installation(Path(directory))) as spanmill:
        spanmill.environment |= {"PYTHONPATH": str(checkout), "HF_HUB_OFFLINE": "1"}
        yield spanmill


def create_archives(spanmill):
    """Write the home and its backup, and return the inputs for SnapshotRecorder."""
    home = Path(spanmill.environment["SPANMILL_HOME"])
    home.mkdir()
    (home / "secret-key").write_text(snapshots.SECRET_KEY)
    spanmill.run("migrate")
    subprocess.run(
        [sys.executable, "-P", snapshots.DATA_DIRECTORY / "populate_home.py.txt"],
        cwd=home.parent,
        env=spanmill.environment | {"DJANGO_SETTINGS_MODULE": "annotation.config.settings"},
        check=True,
    )
    spanmill.run("backup", snapshots.BACKUP_ARCHIVE)
    snapshots.BACKUP_ARCHIVE.chmod(0o644)
    for path in home.glob("*.sqlite3"):
        with closing(sqlite3.connect(path)) as database:
            database.execute("VACUUM")
    with ZipFile(snapshots.HOME_ARCHIVE, "w", ZIP_DEFLATED, compresslevel=9) as archive:
        for path in sorted(filter(Path.is_file, home.rglob("*"))):
            archive.write(path, path.relative_to(home))
    return json.loads((home.parent / "inputs.json").read_text())


def record_snapshots(checkout, open_data, inputs):
    with install_release(checkout) as spanmill:
        open_data(spanmill)
        return dict(snapshots.SnapshotRecorder(spanmill, inputs).record_all())


def format_json(value, depth):
    """Indent only the first `depth` levels, so that each recorded value is one line."""
    if not depth:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    lines = [f"{json.dumps(key)}: {format_json(child, depth - 1)}" for key, child in value.items()]
    return "{\n" + ",\n".join(lines) + "\n}"


def main():
    parser = ArgumentParser(description="Write the compatibility data with the released code.")
    parser.add_argument("checkout", type=Path, help="a checkout of commit 45cd1da")
    parser.add_argument("--expected-only", action="store_true", help="keep the stored archives")
    arguments = parser.parse_args()
    checkout = arguments.checkout.resolve(strict=True)
    if not (checkout / "annotation/workflow/hand.py").exists():
        parser.error(f"{checkout} is not a checkout of commit 45cd1da")
    if arguments.expected_only:
        inputs = json.loads(snapshots.INPUTS_FILE.read_text())
    else:
        with install_release(checkout) as spanmill:
            inputs = create_archives(spanmill)
        snapshots.INPUTS_FILE.write_text(json.dumps(inputs, indent=2) + "\n")
    home = record_snapshots(checkout, snapshots.open_home, inputs)
    backup = record_snapshots(checkout, snapshots.restore_backup, inputs)
    overrides = {
        stage: {name: value for name, value in snapshot.items() if value != home[stage][name]}
        for stage, snapshot in backup.items()
    }
    expected = {"home": home, "backup_overrides": overrides}
    snapshots.EXPECTED_FILE.write_text(format_json(expected, 3) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
