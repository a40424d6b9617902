"""Files that resemble another format, or use an unusual layout or encoding."""

import json
import textwrap
from contextlib import suppress
from random import Random

import pytest

from annotation.core.errors import InputError
from annotation.core.text.segmentation import segment_sentences
from annotation.formats import FORMATS
from tests.support.formats import list_entities, list_tagged_texts, read_content, read_files
from tests.support.jobs import to_jsonl

EXPECTED = [("Mira left Oslo", [("Mira", "PER"), ("Oslo", "LOC")]), ("It rained today", [])]
WORDS = ["Mira", "left", "Oslo", "It", "rained", "today"]
TAGS = ["B-PER", "O", "B-LOC", "O", "O", "O"]
NEWS_SENTENCES = [
    "Mira left the old harbour in May.",
    "It rained all day in Oslo.",
    "She came back by bus.",
]
KOREAN_LINE = "미라는 오월에 서울을 떠나 부산으로 이사했다고 어제 가족에게 말했다.\n"


def read_texts(content, name="sample.txt", **options):
    return [record.text for record in read_content(content, name, **options)]


@pytest.mark.parametrize(
    ("header", "pattern", "numbers"),
    [
        ("Sentence #,Word,POS,Tag\n", "{n},{word},NN,{tag}", "Sentence: 1,,,Sentence: 2,,"),
        ("", "{n}\t{word}\t{tag}", "Sentence: 1,,,Sentence: 2,,"),
        ("sentence_id,words,labels\n", "{n},{word},{tag}", "1.0,1.0,1.0,2.0,2.0,2.0"),
        (",sentence,word,tag\n", "{row},{n},{word},{tag}", "7,7,7,8,8,8"),
        ("", "{n} {word} {tag}", "0,0,0,1,1,1"),
    ],
)
def test_a_column_may_number_the_sentences_of_tokens(header, pattern, numbers):
    rows = enumerate(zip(numbers.split(","), WORDS, TAGS, strict=True))
    lines = [pattern.format(row=row, n=n, word=word, tag=tag) for row, (n, word, tag) in rows]
    assert list_tagged_texts(read_content(header + "\n".join(lines), "ner.csv")) == EXPECTED


@pytest.mark.parametrize("pattern", ["{1}\t{0}\n", "{1} {0}\n", '"{0}"\t"{1}"\n'])
def test_a_tag_may_come_first_or_be_quoted(pattern):
    lines = list(map(pattern.format, WORDS, TAGS, strict=True))
    assert list_tagged_texts(read_content("".join([*lines[:3], "\n", *lines[3:]]))) == EXPECTED


def test_a_spreadsheets_quotation_marks_are_no_part_of_a_token():
    assert read_texts('""""\tO\nGo\tO\n","\tO\n"\tO\n"so"\tO\n') == ['" Go , " "so"']


def test_the_column_of_entities_is_found_after_many_sentences_without_one():
    records = read_content("1\tIt\tO\tO\n2\trained\tO\tO\n\n" * 200 + "1\tOslo\tB-LOC\tO\n")
    assert list_entities(records[-1]) == [("Oslo", "LOC")]


@pytest.mark.parametrize(
    "lines",
    [
        ["Send Mira an e-mail"],
        ["It was a B-52", "He made a U-turn"],
        ["Mira left.", "The score was 3:QT> today."],
        ["Mira left.", "It rained.", "Then it cleared.", "English, French", "Then, nothing."],
        ["Mira left.", "Source\tAgency", "It rained.", "Oslo is near."],
        ["좋다... 정말 좋다... 또 보고 싶다...", "별로... 그냥... 그렇다"],
        [f"Ferry number {n} to leave the old harbour" for n in range(9)]
        + ["Ferry is late. Harbour to close for a week"],
    ],
    ids=lambda lines: lines[-1][:20],
)
def test_plain_lines_that_resemble_another_format_stay_as_they_are(lines):
    assert list_tagged_texts(read_content("\n".join(lines))) == [(line, None) for line in lines]


def test_text_may_follow_any_number_of_blank_lines():
    assert read_texts((" " * 999 + "\n") * 300 + "Mira left.") == ["Mira left."]


def test_wrapped_chinese_gains_no_spaces_without_a_language():
    expected = [f"第{n}班渡轮在中午离开了老港口，驶向远处的小岛。" for n in range(9)]
    assert read_texts(textwrap.fill("".join(expected), 30)) == expected


def test_a_long_paragraph_is_split_into_its_sentences():
    expected = [f'Dr. Kim said "Go to gate {n}. It is late." and left.' for n in range(300)]
    text = " ".join(expected)
    assert [text[start:end] for start, end in segment_sentences(text, "en")] == expected


@pytest.mark.parametrize(
    ("header", "pattern"),
    [
        ("Source,Agency\n\nno,sentence\n", "{n},{text}"),
        ("source,content\n", "Agency {n},{text}"),
        ("source,headline\n", "Agency,{text}"),
        ("text,target\n", "{text},{n}"),
        ("id, text\n", '{n}, "{text}"'),
        ("", "{n},{text},en"),
        ("", "{n},{text},O"),
    ],
)
def test_the_text_column_is_distinguished_from_similar_columns(header, pattern):
    rows = (pattern.format(n=n, text=text) + "\n" for n, text in enumerate(NEWS_SENTENCES))
    records = read_content(header + "".join(rows), "t.csv", language="en")
    assert [(record.text, record.translation) for record in records] == [
        (text, None) for text in NEWS_SENTENCES
    ]


def test_chinese_rows_without_a_header_are_neither_tokens_nor_a_header():
    expected = ["渡轮在中午离开了老港口", "今天北京下了一整天的大雨", "她坐公共汽车回到了家里"]
    rows = (f"{text}\ts_{n}\n" for n, text in enumerate(expected))
    assert read_texts("".join(rows), language="zh") == expected


def test_a_quotation_over_two_rows_of_tsv_does_not_join_them():
    assert read_texts('id\ttext\n1\t"I came.\n2\tI left."\n', "t.tsv") == ['"I came.', 'I left."']


def test_columns_with_duplicate_headers_are_both_kept():
    assert read_content("text,note,note\nMira,a,b\n", "t.csv")[0].meta == {
        "note": "a",
        "note 3": "b",
    }


def test_a_list_of_entities_may_come_from_a_data_frame():
    [record] = read_content("text,start,end,label\nMira left,0.0,4.0,PER\n", "t.csv")
    assert list_entities(record) == [("Mira", "PER")]


@pytest.mark.parametrize(
    ("format", "line", "label"),
    [("inline", "<town>北京</town>下雨", "town"), ("inline-cclue", "【北京|地名】下雨", "地名")],
)
def test_unknown_inline_labels_require_the_format_option(format, line, label):
    with pytest.raises(InputError, match=f"`format={format}`"):
        read_content(line, labels=("LOC",))
    assert list_entities(read_content(line, labels=("LOC",), format=format)[0]) == [("北京", label)]


@pytest.mark.parametrize("labels", [(), ("LOC",)])
def test_an_xml_entity_whose_label_the_scheme_lacks_is_not_lost(labels):
    content = "<DOC> \n<P>No.</P><P><PER>Mira</PER> <EM>left</EM> <LOC>Oslo</LOC></P></DOC>"
    assert list_tagged_texts(read_content(content, labels=labels))[1] == EXPECTED[0]


def build_task(start, end, span_text):
    value = {"start": start, "end": end, "text": span_text, "labels": ["PER"]}
    return {"data": {"text": "Mira\nTor left"}, "annotations": [{"result": [{"value": value}]}]}


@pytest.mark.parametrize("span_fields", [(0.0, 8.0, "Mira\nTor"), ("0", "8", "Mira\\nTor")])
def test_label_studios_offsets_may_come_from_a_data_frame(span_fields):
    assert list_entities(read_content(json.dumps([build_task(*span_fields)]))[0]) == [
        ("Mira\nTor", "PER")
    ]


def test_label_studios_offsets_must_cover_the_words_that_it_names():
    with pytest.raises(InputError, match=r"record 1: .* expected 'Mira', found 'ira\\n'"):
        read_content(json.dumps([build_task(1, 5, "Mira")]))


def test_doccanos_labels_of_the_whole_text_are_kept_beside_its_spans():
    [record] = read_content(
        to_jsonl({"text": "Mira", "entities": [[0, 4, "PER"]], "label": ["news"]})
    )
    assert (list_entities(record), record.meta) == ([("Mira", "PER")], {"labels": ["news"]})


def test_labels_in_meta_do_not_make_a_record_doccanos():
    [record] = read_content(
        to_jsonl({"id": "a", "text": "Mira", "meta": {"labels": [[0, 4, "PER"]]}})
    )
    assert (record.id, record.spans) == ("a", None)


@pytest.mark.parametrize(
    "first_line", ["[INFO] exporting", "{}", '{"text": "cut', '{"tokens": []}']
)
@pytest.mark.parametrize(
    "valid_record",
    [
        {"text": "Mira", "spans": [{"start": 0, "end": 4, "label": "PER"}]},
        {"text": "Mira", "label": [[0, 4, "PER"]]},
        {"tokens": ["Mira"], "tags": ["B-PER"]},
        build_task(0, 4, "Mira"),
    ],
    ids=["jsonl", "doccano", "huggingface", "label-studio"],
)
def test_an_invalid_first_record_does_not_affect_the_others(first_line, valid_record):
    errors = []
    records = read_content(
        f"{first_line}\n{to_jsonl(valid_record, valid_record)}",
        on_invalid_record=lambda _, error, __: errors.append(error),
    )
    assert [list_entities(record) for record in records] == [[("Mira", "PER")]] * 2
    assert [error.location for error in errors] == [1]


def test_brats_offsets_may_count_a_byte_order_mark():
    files = {"d.txt": "\ufeffMira left", "d.ann": "T1\tPER 1 5\tMira"}
    assert list_tagged_texts(read_files(files)) == [("Mira left", [("Mira", "PER")])]


@pytest.mark.parametrize(
    ("text", "encoding", "language"),
    [
        (KOREAN_LINE * 3, "cp949", "zh"),
        (KOREAN_LINE * 3, "cp949", "en"),
        (
            f"{NEWS_SENTENCES[0]} {NEWS_SENTENCES[1]} {NEWS_SENTENCES[2]} See 부산항 여객터미널.\n"
            * 3,
            "cp949",
            "en",
        ),
        ("The ferry’s late, and the harbour’s shut.\n", "cp1252", "ko"),
    ],
    ids=["zh", "en", "mostly English", "ko"],
)
def test_an_encoding_of_another_language_requires_the_encoding_option(text, encoding, language):
    with pytest.raises(InputError, match=f"read as {encoding} .*`encoding`"):
        read_content(text.encode(encoding), language=language)


@pytest.mark.parametrize(
    ("text", "encoding", "language"),
    [("Паром ушёл из старой гавани.", "cp1251", "ru"), ("Prom odpłynął stąd.", "cp1250", "pl")],
)
def test_other_languages_have_their_own_code_pages(text, encoding, language):
    assert read_texts(text.encode(encoding), language=language) == [text]


def test_xml_may_use_windows_extensions_of_its_declared_encoding():
    text = "马克·吐温去了北京——他很高兴。"
    content = f'<?xml version="1.0" encoding="GB2312"?><a><s>{text}</s></a>'
    assert read_texts(content.encode("gbk"), language="zh") == [text]


SAMPLES = {
    "a.conll": "# sent_id = a\n1\tMira\tB-PER\n2\tleft\tO\n",
    "a.csv": 'id,text,start,end,label\n1,"미라, left",0,2,PER\n',
    "a.txt": "<PER>Mira</PER> [a<LOC>] 【b|LOC】 <c:LOC>. It rained.\n",
    "a.xml": '<doc id="1"><p>So <entity label="PER">Mira</entity> left.</p></doc>',
    "a.tmx": '<tmx><tu><tuv xml:lang="en"><seg>Mira</seg></tuv></tu></tmx>',
    "a.json": json.dumps([build_task(0, 4, "Mira")]),
    "a.jsonl": to_jsonl({"text": "Mira", "label": [[0, 4, "X"]], "tokens": ["a"], "tags": ["O"]}),
}


@pytest.mark.parametrize("format", [None, *FORMATS])
def test_a_corrupted_file_or_a_wrong_format_raises_only_input_error(format):
    random = Random(format or "")
    for name, sample in SAMPLES.items():
        assert read_content(sample, name)
        original = sample.encode()
        for offset in [len(original), *random.sample(range(len(original)), 5)]:
            random_byte = random.choice([b'"', b"\n", b"\t", b"<", b"\xff", b"0", b","])
            for content in (
                original[:offset],
                original[:offset] + random_byte + original[offset + 1 :],
            ):
                with suppress(InputError):
                    read_content(content, name, format=format)
