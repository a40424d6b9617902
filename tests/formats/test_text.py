"""Plain text, inline tags, and encodings."""

import textwrap

import pytest

from annotation.core.errors import InputError
from tests.support.formats import list_entities, list_tagged_texts, read_content

LABELS = ("GPE", "LOC", "PER", "ORG", "LC")


def read_texts(content, **options):
    return [record.text for record in read_content(content, **options)]


@pytest.mark.parametrize(
    ("line", "text", "expected_entities"),
    [
        ("I live in <GPE>Busan</GPE>.", "I live in Busan.", [("Busan", "GPE")]),
        (
            "<ORG><GPE>Busan</GPE> Bank</ORG>",
            "Busan Bank",
            [("Busan Bank", "ORG"), ("Busan", "GPE")],
        ),
        ("영화 <기생충>의 <PER>봉</PER>", "영화 <기생충>의 봉", [("봉", "PER")]),
        ("[花蓮縣<LOC>]的[阿明<DIFF>][1]", "花蓮縣的阿明[1]", [("花蓮縣", "LOC"), ("阿明", None)]),
        ("[[台北<LOC>]市政府<ORG>]", "台北市政府", [("台北市政府", "ORG"), ("台北", "LOC")]),
        ("【注】【项羽|PER】至", "【注】项羽至", [("项羽", "PER")]),
        ("<3:30 서울:LC>은 <사진:김>", "3:30 서울은 <사진:김>", [("3:30 서울", "LC")]),
    ],
)
@pytest.mark.parametrize("labels", [LABELS, ()])
def test_inline_tags_are_recognised(line, text, expected_entities, labels):
    assert list_tagged_texts(read_content(f"{line}\nNothing\n", labels=labels)) == [
        (text, expected_entities),
        ("Nothing", []),
    ]


def test_inline_tags_are_detected_late_in_a_file():
    records = read_content("Nothing here\n" * 5000 + "in <GPE>Busan</GPE>\n", labels=LABELS)
    assert list_entities(records[-1]) == [("Busan", "GPE")]


def test_markup_that_is_no_label_stays_text():
    content = "Nothing here\n" * 20 + "a <b>bold</b> move <사진:AP>\n"
    assert list_tagged_texts(read_content(content, labels=LABELS))[-1] == (
        "a <b>bold</b> move <사진:AP>",
        None,
    )
    with pytest.raises(InputError, match=r"<person>.*`format=inline`"):
        read_content("<person>Mira</person> left\n")
    assert list_entities(read_content("<person>Mira</person> left\n", format="inline")[0]) == [
        ("Mira", "person")
    ]


@pytest.mark.parametrize("line", ["<GPE>Busan", "Busan</GPE>", "<GPE> </GPE>"])
def test_a_broken_tag_names_its_line(line):
    with pytest.raises(InputError, match=r"sample\.txt, line 2: .*GPE"):
        read_content(f"<GPE>Oslo</GPE> is\n{line}\n", labels=LABELS)


@pytest.mark.parametrize(
    ("language", "sentences"),
    [
        ("en", ["Mr. Kim paid 3.5 dollars. ", "He left! ", "Why?"]),
        ("ko", ['그는 "가자. 지금." 이라고 말했다. ', "3.5%가 올랐다. ", "정말?"]),
        ("zh-Hans", ["他说：“走吧。现在。”", "我去北京。", "你呢？"]),
    ],
)
def test_paragraphs_are_split_and_keep_their_document(language, sentences):
    records = read_content(("".join(sentences) + "\n\n") * 2, language=language)
    assert [record.text for record in records] == [text.strip() for text in sentences] * 2
    assert {record.document for record in records} == {"sample.txt"}
    block_records = read_content(
        ("".join(sentences) + "\n\n") * 2, language=language, documents="block"
    )
    assert len({record.document for record in block_records}) == 2


def test_wrapped_lines_are_joined():
    sentences = [f"The ferry number {n} leaves the old harbour of Oslo at noon." for n in range(9)]
    assert read_texts(textwrap.fill(" ".join(sentences), 72)) == sentences


def test_a_line_of_two_sentences_among_single_sentence_lines_is_not_split():
    lines = ["Mira left.", "It rained. She came back.", "Oslo is near"]
    assert read_texts("\n".join(lines)) == lines
    assert len(read_texts("\n".join(lines), format="paragraphs")) == 4


@pytest.mark.parametrize(
    ("text", "encoding", "language"),
    [
        ("똠방 서울", "cp949", "ko"),
        ("我去北京开会。", "gbk", "zh-Hans"),
        ("我去北京开会。", "gbk", "zh"),
        ("北京", "gbk", "zh-Hans"),
        ("臺北市政府同意集會遊行。", "big5", "zh-Hant"),
        ("臺北市政府同意集會遊行。", "big5", "zh"),
        ("Zoë’s café", "cp1252", "en"),
        ("똠방 서울", "utf-16", "ko"),
        ("🚲🚲 §±¶ ＠", "utf-8", "en"),
    ],
)
@pytest.mark.parametrize(("ascii_line_count", "repeat_count"), [(0, 1), (20_000, 20_000)])
def test_the_encoding_is_detected_from_the_projects_language(
    text, encoding, language, ascii_line_count, repeat_count
):
    lines = ["Mira"] * ascii_line_count + [text] * repeat_count
    assert read_texts("\r\n".join(lines).encode(encoding), language=language) == lines


def test_an_ambiguous_encoding_requires_the_encoding_option():
    with pytest.raises(InputError, match=r"gb18030 \(北京\).*`encoding`"):
        read_content("北京".encode("gbk"), language="zh")
    assert read_texts("北京".encode("gbk"), language="zh", encoding="gbk") == ["北京"]


def test_one_invalid_byte_in_utf_8_is_reported_with_its_line():
    with pytest.raises(InputError, match=r"line 2: invalid utf-8"):
        read_content("Zoë’s café\n".encode() + b"caf\xe9\n", language="en")
