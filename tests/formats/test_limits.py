"""Archives, and rejection of oversized files under a memory limit."""

import gzip
import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from annotation.core.errors import InputError
from annotation.formats.conversion import convert_files
from annotation.formats.io.files import collect_input_files
from annotation.formats.io.options import ReadOptions
from tests.support.formats import build_zip, read_content, read_files

MEGABYTE = 1 << 20
MEMORY_LIMITED_SCRIPT = """
import resource, sys
from pathlib import Path
import openpyxl, psutil
from annotation.core.errors import InputError
from annotation.formats.conversion import convert_files
from annotation.formats.io.files import collect_input_files
from annotation.formats.io.options import ReadOptions

memory_limit = psutil.Process().memory_info().vms + (100 << 20)
resource.setrlimit(resource.RLIMIT_AS, (memory_limit, memory_limit))
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        print(convert_files(collect_input_files([path]), Path(sys.argv[2]), ReadOptions())[0])
    except InputError as error:
        print(error)
"""


def test_archives_are_extracted_and_metadata_files_are_ignored():
    inner = build_zip({"c.txt": "Third"})
    archive = build_zip(
        {
            "b/2.txt.gz": gzip.compress(b"Second"),
            "a.txt": "First",
            "inner.zip": inner,
            "empty.txt": "",
            **dict.fromkeys(["__MACOSX/._a.txt", "b/.DS_Store", "README.md"], "No"),
        }
    )
    records = read_files({"all": archive, "last.gz": gzip.compress(b"Fourth")})
    assert [record.text for record in records] == ["First", "Second", "Third", "Fourth"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (build_zip({"../up.txt": "a"}), "path outside the archive"),
        (build_zip({"/root.txt": "a"}), "path outside the archive"),
        (build_zip({"a\\..\\..\\up.txt": "a"}), "path outside the archive"),
        (build_zip({"a.txt": "a"})[:-9], "cannot be extracted"),
        (gzip.compress(b"Mira left")[:-9], "cannot be extracted"),
        (gzip.compress(gzip.compress(gzip.compress(gzip.compress(b"a")))), "nesting limit of 3"),
        (build_zip({"in/a.jsonl": '{"text": 1}'}), "x/in/a.jsonl, line 1"),
        (build_zip({"[Content_Types].xml": ""}), "office document"),
        (b"%PDF-1.7", "a PDF"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_rejected_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read_content(content, "x")


def test_oversized_input_is_rejected_within_a_memory_limit(tmp_path):
    def build_gzip(head, body, megabytes):
        """Concatenate copies of one gzip member, which avoids compressing the whole payload."""
        return gzip.compress(head) + gzip.compress(body * (MEGABYTE // len(body))) * megabytes

    def build_workbook(styles_megabytes):
        with ZipFile(path := tmp_path / "book", "w", ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr("xl/workbook.xml", "")
            archive.writestr("xl/styles.xml", b" " * MEGABYTE * styles_megabytes)
        return path.read_bytes()

    nested_entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    entity_bomb = f'<!DOCTYPE a [<!ENTITY e0 "ha">{nested_entities}]><a>&e10;</a>'
    cases = {
        "exceeds the uncompressed size limit": build_gzip(b"", b"\n", 300),
        "line is longer than": build_gzip(b"", b"a", 150),
        "record is longer than": build_gzip(b'[{"data": {"text": "', b"a", 150),
        "sentence is too long": build_gzip(b"", b"word O\n", 150),
        "text is longer than": build_gzip(b"<?xml version='1.0'?><a><p>", b"a b ", 150),
        "tag is longer than": build_gzip(b"<?xml version='1.0'?><a b='", b"a", 150),
        "segment is longer than": build_gzip(b"<tmx><tu><tuv><seg>", b"a", 150),
        "cell is too long": build_gzip(b'id,text\n1,a\n2,a\n3,a\n4,"', b"a,a\n", 150),
        "more than 100 levels": build_gzip(b"<?xml version='1.0'?>", b"<a>", 150),
        "more than 32 levels": build_gzip(b'[{"data": ', b"[", 150),
        "entity declarations are not allowed": entity_bomb.encode(),
        "too large to read": build_workbook(30),
    }
    (input_directory := tmp_path / "in").mkdir()
    for number, content in enumerate(cases.values()):
        (input_directory / f"{number:02}").write_bytes(content)
    command = [
        sys.executable,
        "-c",
        MEMORY_LIMITED_SCRIPT,
        input_directory,
        output_path := tmp_path / "out.jsonl",
    ]
    process = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert process.returncode == 0, process.stderr
    for cause, message in zip(cases, process.stdout.splitlines(), strict=True):
        assert cause in message
    assert not output_path.exists()


def test_a_pipe_is_read_completely(tmp_path):
    read_fd, write_fd = os.pipe()
    os.write(write_fd, b"Mira left\n" * 3000)
    os.close(write_fd)
    report = convert_files(
        collect_input_files([Path(f"/dev/fd/{read_fd}")]), tmp_path / "out.jsonl", ReadOptions()
    )
    os.close(read_fd)
    assert "Read 3,000 sentences" in report[0]
