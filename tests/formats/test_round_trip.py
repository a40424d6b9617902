"""Round trips of random text with spans through each format."""

import unicodedata
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from seqeval.metrics.sequence_labeling import get_entities

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.records import Record, Translation
from annotation.core.relations import Relation
from annotation.core.spans import Span, snapped, sort_spans, validate_spans
from annotation.formats import WRITERS
from annotation.formats.io.types import Capability
from tests.support.formats import SPAN_FORMATS, list_entities, read_files, write_records

LABELS = ("LOC", "PER", "인명")
CHARACTERS = st.sampled_from("aB U.3,;:#-_='\"\t\n\x1c\x85\xa0é北京서울\u0301\u200d🚲𠮷<>/&[]【】|")
TEXT = st.text(
    CHARACTERS | st.characters(exclude_categories=["Cs"], exclude_characters="\0\r"), max_size=20
)
OMISSION_COUNTERS = ReportCounter.NOT_EXPRESSIBLE, ReportCounter.WITHOUT_ENTITY


@st.composite
def records(draw):
    text = unicodedata.normalize("NFC", f"x{draw(TEXT)}y")
    boundaries = sorted(draw(st.lists(st.integers(0, len(text)), max_size=6)))
    pairs = zip(boundaries[::2], boundaries[1::2], strict=False)
    spans = snapped(text, [Span(*pair, draw(st.sampled_from(LABELS))) for pair in pairs])
    if spans and spans[0].offsets != (0, len(text)) and draw(st.booleans()):
        spans = sort_spans([Span(0, len(text), "LOC"), *spans])
    return Record(text=text, spans=validate_spans(text, spans))


def run_round_trip(format, input_records, counters=None, detect_format=False, **style):
    with TemporaryDirectory() as directory:
        files = write_records(format, input_records, Path(directory), counters, **style)
    return read_files(files, labels=LABELS, format=None if detect_format else format)


def strip_whitespace(text):
    return "".join(text.split())


@pytest.mark.parametrize("format", SPAN_FORMATS)
@settings(max_examples=60)
@given(
    st.lists(records(), min_size=1, max_size=3, unique_by=lambda record: record.text.strip()),
    st.sampled_from(["word", "char"]),
    st.booleans(),
)
def test_random_text_keeps_its_entities_or_is_reported(format, input_records, unit, bioes):
    capabilities, expected = WRITERS[format].capabilities, []
    if format == "conll":  # a leading combining mark would attach to the inserted space
        input_records = [
            record for record in input_records if not any(map(unicodedata.combining, record.text))
        ]
        input_records = [record for record in input_records if not set(record.text) & set("\u200d")]
    for record in input_records:
        counters = ReportCounters()
        round_tripped = run_round_trip(format, [record], counters, unit=unit, bioes=bioes)
        if any(counters[counter] for counter in OMISSION_COUNTERS):
            assert round_tripped == []
            continue
        [round_tripped] = round_tripped
        expected.append(round_tripped)
        text = (
            record.text
            if Capability.LINE_BREAKS in capabilities
            else record.text.replace("\n", " ")
        )
        spans = record.spans[:1] if counters[ReportCounter.NESTED_SPANS] else record.spans
        if format == "conll":  # CoNLL does not preserve whitespace
            assert strip_whitespace(round_tripped.text) == strip_whitespace(text)
            expected_entities = [
                (strip_whitespace(text[span.start : span.end]), span.label) for span in spans
            ]
            assert [
                (strip_whitespace(words), label) for words, label in list_entities(round_tripped)
            ] == expected_entities
        else:
            assert (round_tripped.text, round_tripped.spans) == (text, spans)
    combined = run_round_trip(format, input_records, unit=unit, bioes=bioes)
    assert [record.spans for record in combined] == [record.spans for record in expected]


FULL_RECORD = Record(
    id="s=1",
    document="d 1",
    text="Mira joined Oslo Bank.",
    spans=[Span(0, 4, "PER"), Span(12, 21, "LOC"), Span(12, 16, "LOC")],
    relations=[Relation(head=0, tail=1, label="joined")],
    translation=Translation(language="ko", text="미라는 입사했다."),
    meta={"year": 2020},
)
DIFF_RECORD = Record(text="Gulls won", spans=[Span(0, 5, "PER", "nickname")])


@pytest.mark.parametrize("format", SPAN_FORMATS)
def test_each_format_is_detected_and_preserves_exactly_its_declared_capabilities(format):
    capabilities, counters = WRITERS[format].capabilities, ReportCounters()
    full_record, *others = run_round_trip(
        format, [FULL_RECORD, DIFF_RECORD, Record(text="Not judged")], counters, True
    )
    diff_record = next((record for record in others if record.text == DIFF_RECORD.text), None)
    preserved = {
        (Capability.NESTING, ReportCounter.NESTED_SPANS): len(full_record.spans) == 3,
        (Capability.RELATIONS, ReportCounter.RELATIONS_NOT_HELD): full_record.relations
        == FULL_RECORD.relations,
        (Capability.TRANSLATIONS, ReportCounter.TRANSLATIONS_NOT_HELD): full_record.translation
        == FULL_RECORD.translation,
        (Capability.META, ReportCounter.NAMES_NOT_HELD): full_record.meta == FULL_RECORD.meta,
        (Capability.DIFFS, ReportCounter.UNSETTLED_DIFF): bool(
            diff_record and diff_record.spans[0].diff
        ),
        (Capability.UNANNOTATED, ReportCounter.NOT_JUDGED): any(
            record.spans is None for record in others
        ),
    }
    for (capability, counter), is_preserved in preserved.items():
        assert is_preserved == (capability in capabilities) == (not counters[counter]), capability
    assert (full_record.id == FULL_RECORD.id) == (Capability.IDS in capabilities)
    assert bool(diff_record and diff_record.spans == DIFF_RECORD.spans) == (
        Capability.DIFF_REASONS in capabilities
    )


@pytest.mark.parametrize("bioes", [False, True])
def test_seqeval_finds_the_same_entities(tmp_path, bioes):
    spans = [Span(0, 4, "PER"), Span(5, 8, "PER"), Span(14, 27, "LOC")]
    record = Record(text="Mira Tor left New York City", spans=spans)
    lines = write_records("conll", [record], tmp_path, bioes=bioes)["out.txt"].decode().split()
    assert ("S-PER" in lines) == bioes
    assert get_entities(lines[1::2]) == [("PER", 0, 0), ("PER", 1, 1), ("LOC", 3, 5)]


def test_a_formula_stays_text_in_the_csv_of_entities(tmp_path):
    record = Record(id="@1", text="=1+1;=2", spans=[Span(0, 2, "-X")])
    [content] = write_records("csv", [record], tmp_path).values()
    assert content.decode().splitlines()[1] == "'@1,,'=1+1;'=2,0,2,'=1,'-X,"
