"""Creates the backup fixture for the current format from synthetic sentences:

    .venv/bin/python -m tests.data.backups.create

Never regenerate the file of a released format: it verifies that later versions can restore it.
"""

import json
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.services.programs import Installation

PASSWORD = "a long and uncommon password"
TOKEN = "spanmill_for_the_stored_backup"
SENTENCES = {
    "Mira left Oslo.": [(0, 4, "PER"), (10, 14, "LOC")],
    "영희는 서울에 산다.": [(0, 2, "PER"), (4, 6, "LOC")],
    'Tor wrote "a\\b"\tand 🙂.': [(0, 3, "PER")],
}
SETUP_SCRIPT = f"""
from annotation.workflow.accounts import api_tokens, members
from annotation.workflow.backup.archive import FORMAT_VERSION
from annotation.workflow.first_pass import answers, assignments
user = User.objects.create_superuser("admin", password={PASSWORD!r})
user.tokens.create(name="script", digest=api_tokens.hash_secret({TOKEN!r}))
member = members.add_member(Project.objects.get(), user, "admin")
[assignment] = assignments.lock_and_lease_assignments(member, 1).assignments
answers.submit_answer(member, assignment.token, assignment.spans, key="first")
print(FORMAT_VERSION)
"""


def main():
    with TemporaryDirectory() as directory, closing(Installation(Path(directory))) as spanmill:
        records = [
            {
                "text": text,
                "spans": [
                    {"start": start, "end": end, "label": label} for start, end, label in spans
                ],
            }
            for text, spans in SENTENCES.items()
        ]
        options = "--language en --scheme conll --model none --no-onboarding"
        spanmill.run("create", "news", *options.split())
        for load_as, selected_records in [("suggested", records[:1]), ("approved", records[1:])]:
            Path(directory, "news.jsonl").write_text("\n".join(map(json.dumps, selected_records)))
            spanmill.run("load", "news", "news.jsonl", "--as", load_as)
        spanmill.run("export", "news", "out.jsonl", "--format", "jsonl", "--split", "none")
        backup_path = (
            Path(__file__).resolve().with_name(f"format-{spanmill.run_python(SETUP_SCRIPT)}.zip")
        )
        print(spanmill.run("backup", backup_path).stdout, end="")
        backup_path.chmod(0o644)


if __name__ == "__main__":
    main()
