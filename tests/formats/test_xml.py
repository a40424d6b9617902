import pytest

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import InputError
from tests.support.formats import list_tagged_texts, read_content

NEWS_XML = """<?xml version="1.0" encoding="{}"?>
<!DOCTYPE news SYSTEM "news.dtd">
<news>
  <DOC id="a1"><date>2004</date>
    <TEXT><P>市府同意
      遊行。 民眾&amp;警察到了。</P><P>散場</P></TEXT></DOC>
  <DOC><DOCNO> a2 </DOCNO><TEXT><P>雨停了。</P></TEXT></DOC>
</news>"""


@pytest.mark.parametrize("encoding", ["utf-8", "big5", "utf-16"])
@pytest.mark.parametrize("element", [None, "text"])
def test_a_news_corpus_gives_sentences_in_documents(encoding, element):
    counters = ReportCounters()
    content = NEWS_XML.format(encoding).encode(encoding)
    records = read_content(
        content, counters=counters, language="zh-Hant", labels=("DATE",), text_element=element
    )
    assert [(record.document, record.text, record.spans) for record in records] == [
        ("a1", "市府同意 遊行。", None),
        ("a1", "民眾&警察到了。", None),
        ("a1", "散場", None),
        ("a2", "雨停了。", None),
    ]
    assert counters[ReportCounter.TEXT_ELSEWHERE] == 1


def test_inline_entities_are_read_from_several_top_elements():
    content = (
        '<DOC>\n<TEXT><ENAMEX TYPE="PER">Mira</ENAMEX> left&nbsp;us. It <b>rained</b> in\n'
        "<LOC> St. Paul</LOC>. Good.</TEXT></DOC>\n<DOC><TEXT>No one.</TEXT></DOC>"
    )
    assert list_tagged_texts(read_content(content, labels=("PER", "LOC"))) == [
        ("Mira left\xa0us.", [("Mira", "PER")]),
        ("It rained in St. Paul.", [("St. Paul", "LOC")]),
        ("Good.", []),
        ("No one.", []),
    ]


def test_ambiguous_elements_require_the_text_element_option():
    content = "<all><row><lead>Mira left</lead><rest>It rained</rest></row></all>"
    with pytest.raises(InputError, match=r"`text_element` \(lead, rest\)"):
        read_content(content)
    records = read_content(content, text_element="lead,rest", document_element="row")
    assert [(record.document, record.text) for record in records] == [
        ("sample.txt#1", "Mira left"),
        ("sample.txt#1", "It rained"),
    ]
    for option in ("text_element", "document_element"):
        with pytest.raises(InputError, match="has no <body>"):
            read_content(content, **{"text_element": "lead", option: "body"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<?xml version='1.0'?>\n<a>\n<p>R & D</p></a>", "line 3: .*not well-formed"),
        ("<a>\n<p>Mira", "line 2: .*unexpected end of file"),
        ("<a><p>&secret;</p></a>", "line 1: &secret; is not a known"),
        (
            '<!DOCTYPE a [\n<!ENTITY x SYSTEM "other.txt">]><a><p>&x;</p></a>',
            "line 2: .*entity declarations",
        ),
    ],
)
def test_bad_xml_names_its_line(content, cause):
    with pytest.raises(InputError, match=cause):
        read_content(content, "t.xml")


def build_tmx(*languages):
    variants = "".join(
        f'<tuv xml:lang="{language}">'
        f"<seg><bpt>&lt;b></bpt>In {language}<ept>&lt;/b></ept></seg></tuv>"
        for language in languages
    )
    return f'<tmx><header srclang="en"/><body><tu tuid="7">{variants}</tu></body></tmx>'


@pytest.mark.parametrize(
    ("language", "text", "translation"),
    [("zh-Hant", "zh-TW", "EN-US"), ("zh-Hans", "zh-CN", "EN-US")],
)
def test_tmx_pairs_the_projects_language_with_english(language, text, translation):
    counters = ReportCounters()
    [record] = read_content(
        build_tmx("EN-US", "zh-CN", "zh-TW"), counters=counters, language=language
    )
    assert (record.text, record.translation.text) == (f"In {text}", f"In {translation}")
    assert (record.id, record.translation.language) == (None, "en-US")
    assert (counters[ReportCounter.OTHER_LANGUAGES], counters[ReportCounter.CODES_SKIPPED]) == (
        1,
        6,
    )


def test_tmx_with_ambiguous_languages_requires_the_translation_language_option():
    with pytest.raises(InputError, match=r"has en, ko, zh.*`translation_language`"):
        read_content(build_tmx("en", "ko", "zh"))
    assert (
        read_content(build_tmx("en", "ko", "zh"), translation_language="ko")[0].translation.text
        == "In ko"
    )
    with pytest.raises(InputError, match="text's language, ja"):
        read_content(build_tmx("en", "ko"), language="ja")
