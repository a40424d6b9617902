"""Export requirements of other tools' importers. benchmarks/consumers.py runs the real ones."""

import json

import pytest

from annotation.core.records import Record
from annotation.core.relations import Relation
from annotation.core.spans import Span
from tests.support.formats import read_files, write_records

SPANS = [Span(0, 4, "PER"), Span(12, 15, "ORG")]
RECORDS = [
    Record(text="Mira joined Kia", spans=SPANS, relations=[Relation(head=0, tail=1, label="at")]),
    Record(id="s2", text="Nils joined Kia", spans=SPANS),
    Record(text="Nobody joined", spans=[]),
    Record(text="Not judged"),
]


@pytest.mark.parametrize(
    ("format", "keys"), [("doccano", ["label"]), ("doccano-relations", ["entities", "relations"])]
)
def test_every_line_for_doccano_has_the_same_keys_and_its_spans_once(tmp_path, format, keys):
    files = write_records(format, RECORDS, tmp_path)
    lines = list(map(json.loads, files["out.jsonl"].splitlines()))
    assert [list(line) for line in lines] == [["text", *keys, "spanmill"]] * len(RECORDS)
    round_tripped = [(record.id, record.spans, record.meta) for record in read_files(files)]
    assert round_tripped == [(record.id, record.spans, None) for record in RECORDS]
