import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import InputError
from annotation.core.graphemes import GRAPHEME_PATTERN
from annotation.core.records import Record
from annotation.core.spans import Span
from annotation.core.text.tokenization import (
    _WORD_PATTERN,
    build_tokens_from_offsets,
    split_tokens_at,
    tokenize_segments,
    tokenize_text,
)
from tests.support.formats import list_entities, read_content
from tests.support.jobs import make_tagged_record, to_jsonl

EDGE_CASE_TEXT = st.text(
    st.sampled_from("aB U.S'3,:#-_\t\n\x1c\xa0é北京서울·\u0301\u200d🚲🇰🇷"), max_size=25
)


@pytest.mark.parametrize(
    "content", ["Mira", "Mira\tB-PER", to_jsonl(make_tagged_record("Mira", ("Mira", "PER")))]
)
def test_a_byte_order_mark_is_not_text(content):
    [record] = read_content("\ufeff" + content)
    assert record.text == "Mira"
    assert record.spans in (None, [Span(0, 4, "PER")])


@pytest.mark.parametrize(
    ("text", "start", "end", "stored_text", "covered_text"),
    [
        ("Hi\r\nMira", 4, 8, "Hi\nMira", "Mira"),
        (unicodedata.normalize("NFD", "한강 서울"), 7, 12, "한강 서울", "서울"),
    ],
)
def test_offsets_move_with_normalised_text(text, start, end, stored_text, covered_text):
    tagged_text = {"text": text, "spans": [{"start": start, "end": end, "label": "LOC"}]}
    counters = ReportCounters()
    [record] = read_content(
        to_jsonl({**tagged_text, "translation": tagged_text}), counters=counters
    )
    for normalized in (record, record.translation):
        assert (normalized.text, list_entities(normalized)) == (
            stored_text,
            [(covered_text, "LOC")],
        )
    assert counters[ReportCounter.TEXTS_NORMALIZED] == 2


def test_a_span_inside_a_character_is_widened_and_counted():
    counters = ReportCounters()
    [record] = read_content(
        to_jsonl(make_tagged_record("\u1112미라가 왔다", ("미라", "PER"))), counters=counters
    )
    assert (list_entities(record), counters[ReportCounter.SPANS_WIDENED]) == (
        [("\u1112미라", "PER")],
        1,
    )


def test_offsets_may_be_floats_or_strings():
    span = {"start": 0.0, "end": "4", "label": "1"}
    [record] = read_content(to_jsonl({"id": "7", "text": "Mira", "spans": [span]}))
    assert (record.id, record.spans) == ("7", [Span(0, 4, "1")])


def test_relations_follow_spans_that_are_trimmed_and_sorted():
    relations = [{"head": 1, "tail": 0, "label": "joined"}]
    input_record = make_tagged_record(
        "Mira joined Kia", (" Kia", "ORG"), ("Mira", "PER"), relations=relations
    )
    [record] = read_content(to_jsonl(input_record))
    assert list_entities(record) == [("Mira", "PER"), ("Kia", "ORG")]
    assert (record.relations[0].head, record.relations[0].tail) == (0, 1)


@pytest.mark.parametrize("separator", ["\t", " ", "  ", " \t"])
@pytest.mark.parametrize("ending", ["", "\n", "\n\n", "\r\n\r\n", "\r"])
def test_conll_is_one_sentence_with_any_line_ending(separator, ending):
    [record] = read_content(f"Oslo{separator}B-LOC{ending}")
    assert list_entities(record) == [("Oslo", "LOC")]


def test_conll_documents_hash_tokens_and_tokens_with_spaces():
    first, second = read_content(
        "-DOCSTART- -X- O O\n\n# a comment\n#\tO\nDa Nang\tB-LOC\n-DOCSTART-\tO\nOslo\tI-LOC\n"
    )
    assert (first.text, list_entities(first)) == ("# Da Nang", [("Da Nang", "LOC")])
    assert list_entities(second) == [("Oslo", "LOC")]
    assert (first.document, second.document) == ("sample.txt#1", "sample.txt#2")


def test_chinese_conll_gains_no_spaces():
    by_character, by_word = read_content(
        "去 O\n北 B-LOC\n京 I-LOC\n2 O\n\n去 O\n北京 B-LOC\n。 O\n"
    )
    assert (by_character.text, list_entities(by_character)) == ("去北京2", [("北京", "LOC")])
    assert (by_word.text, list_entities(by_word)) == ("去北京。", [("北京", "LOC")])


def test_plain_text_has_one_sentence_per_line():
    records = read_content(" Mira left. \r\n\r\n# 1 is Oslo\n[Oslo] {sic}\n")
    assert records == [Record(text=text) for text in ("Mira left.", "# 1 is Oslo", "[Oslo] {sic}")]


VALID_LINE = '{"text": "Mira"}\n'
INVALID_CONTENT_BY_MESSAGE = {
    "line 2: .*unknown field `tags`": VALID_LINE + '{"text": "a", "tags": []}',
    "line 2: .*expected one complete JSON object": VALID_LINE + '{"text": "a"',
    "line 3: .*NUL": VALID_LINE + '\n{"text": "a\\u0000"}',
    "line 2: .*NUL": "Mira\nO\0slo",
    "line 9002: .*`encoding`": "Zoë\n".encode() + b"Mira\n" * 9000 + b"\xe9",
    "line 1: the text is empty": '{"text": " "}',
    "line 1: .*outside the text": '{"text": "a", "spans": [{"start": 0, "end": 2, "label": "X"}]}',
    "line 1: relation 0 .x. points at span 0": to_jsonl(
        {"text": "a", "relations": [{"head": 0, "tail": 0, "label": "x"}]}
    ),
    "line 1: .*limit is 20,000": "a" * 20_001,
    "line 1: .*longer than 2,000,000": "a" * 2_000_001,
    "line 1: the id is longer": to_jsonl({"text": "a", "id": "i" * 501}),
    "line 1: meta is nested": '{"text": "a", "meta": {"a": ' + "[" * 40 + "]" * 40 + "}}",
    "line 1: the record is nested": '{"text": "a", "meta": {"a": ' + "[" * 100_000,
    "line 2: expected 2 columns.*found 3": "Oslo B-LOC\nis VBZ O\nbig O\n",
    "line 3: 'LOC' is not a tag": "in O\nthe O\nOslo LOC\n",
    "line 1: .*a blank line must follow": "word O\n" * 6000,
    "does not match any supported format": '["Mira", "Oslo"]',
}


@pytest.mark.parametrize("message", INVALID_CONTENT_BY_MESSAGE)
def test_a_bad_file_names_its_line_and_cause(message):
    with pytest.raises(InputError, match=f"sample.txt.*{message}"):
        read_content(INVALID_CONTENT_BY_MESSAGE[message])


def test_an_escaped_backslash_before_u0000_is_no_nul():
    assert read_content(to_jsonl({"text": "\\u0000"})) == [Record(text="\\u0000")]


@given(
    EDGE_CASE_TEXT | st.text("aB U.S's3,:-", max_size=25),
    st.sampled_from(["word", "char"]),
    st.data(),
)
def test_tokenizer_fast_paths_match_the_general_path(text, unit, data):
    pattern = _WORD_PATTERN if unit == "word" else GRAPHEME_PATTERN
    tokens = build_tokens_from_offsets(text, (match.span() for match in pattern.finditer(text)))
    assert tokenize_text(text, unit) == tokens
    cuts = sorted(data.draw(st.lists(st.integers(0, len(text)), max_size=4)))
    [segments] = tokenize_segments([text], [cuts], unit)
    boundaries = [0, *cuts, len(text)]
    assert segments == [
        [
            text[start:end]
            for start, end in split_tokens_at(tokens, cuts)
            if boundaries[index] <= start < boundaries[index + 1]
        ]
        for index in range(len(cuts) + 1)
    ]
