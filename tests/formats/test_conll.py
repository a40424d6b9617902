import pytest

from annotation.core.counters import ReportCounter, ReportCounters
from annotation.core.errors import InputError
from tests.support.formats import list_entities, list_tagged_texts, read_content

WORDS = ["Mira", "left", "New", "York", "City", ",", "Oslo"]
IOB2_TAGS = "B-PER O B-LOC I-LOC I-LOC O B-LOC"
EXPECTED = [(" ".join(WORDS), [("Mira", "PER"), ("New York City", "LOC"), ("Oslo", "LOC")])]


def format_rows(pattern, tags=IOB2_TAGS):
    pairs = enumerate(zip(WORDS, tags.split(), strict=True), 1)
    return "".join(pattern.format(n=n, word=word, tag=tag) + "\n" for n, (word, tag) in pairs)


@pytest.mark.parametrize(
    "tags",
    [
        "I-PER O I-LOC I-LOC I-LOC O I-LOC",
        "S-PER O B-LOC I-LOC E-LOC O S-LOC",
        "U-PER O B-LOC I-LOC L-LOC O U-LOC",
        "S-PER O B-LOC M-LOC E-LOC O S-LOC",
        "b-PER o b_LOC i_LOC i-LOC 0 B-LOC",
        "PER_B - LOC_B LOC_I LOC_I - LOC_B",
    ],
)
def test_every_tagging_scheme_gives_the_same_entities(tags):
    assert list_tagged_texts(read_content(format_rows("{word}\t{tag}", tags))) == EXPECTED


@pytest.mark.parametrize(
    "pattern",
    [
        "{word} NNP B-NP {tag}",
        "{word}\t{tag}\tB-NP",
        "{n}\t{word}\t{tag}\t-\t-",
        "{n} {word} {tag} O",
        "{word}\t{tag}\t\t",
        "  {word}   {tag}",
        "{word};{tag}",
        "{word},{tag}",
        '"{word}","{tag}"',
        "{n}\t{word}\t_\tX\t_\t_\t0\troot\t_\t_\t{tag}",
    ],
)
def test_token_and_tag_columns_are_detected(pattern):
    assert list_tagged_texts(read_content(format_rows(pattern))) == EXPECTED


def test_two_entity_columns_require_the_tag_column_option():
    content = format_rows("{word}\t{tag}\tB-MISC")
    with pytest.raises(InputError, match=r"columns 2 and 3.*`tag_column`"):
        read_content(content)
    assert list_tagged_texts(read_content(content, tag_column="2")) == EXPECTED


def test_a_title_and_a_header_are_skipped_and_counted():
    counters = ReportCounters()
    content = "News of March\n\t\nToken\tTag\n" + format_rows("{word}\t{tag}")
    assert list_tagged_texts(read_content(content, counters=counters)) == EXPECTED
    assert counters[ReportCounter.TITLES_SKIPPED] == 2


def test_conll_u_keeps_its_text_documents_and_ids():
    def format_row(number, word, tag, misc="_"):
        return "\t".join([number, word, *"_" * 7, misc, tag]) + "\n"

    first, second = read_content(
        "# newdoc id = d7\n# sent_id = d7-1\n# text = Mira's  O\n"
        + format_row("1-2", "Mira's", "_")
        + format_row("1", "Mira", "B-PER")
        + format_row("2", "'s", "O")
        + format_row("3", "O", "O")
        + "\n# sent_id = 2\n"
        + format_row("1", "Oslo", "B-LOC", "SpaceAfter=No")
        + format_row("1.1", "is", "_")
        + format_row("2", "!", "O")
    )
    assert (first.id, first.document, first.text) == ("d7-1", "d7", "Mira's  O")
    assert (second.id, second.document, second.text) == (None, "d7", "Oslo!")
    assert list_entities(first) + list_entities(second) == [("Mira", "PER"), ("Oslo", "LOC")]


@pytest.mark.parametrize("separator", ["\t", " "])
def test_one_character_per_line_preserves_spaces(separator):
    tags = ["B-LC", "I-LC", "I-LC", "I-LC", "O", "O", "O"]
    lines = "".join(
        f"{character}{separator}{tag}\n"
        for character, tag in zip("서울 역에 가", tags, strict=True)
    )
    first, second = read_content(
        f"## 주석\n## k-1\t<서울 역:LC>에 가\n{lines}\n또{separator}O\n봐{separator}O\n"
    )
    assert (first.id, first.text, list_entities(first)) == (
        "k-1",
        "서울 역에 가",
        [("서울 역", "LC")],
    )
    assert second.text == "또봐"


def test_conll_u_without_tags_is_rejected():
    with pytest.raises(InputError, match="no column of tags"):
        read_content(format_rows("{n}\t{word}\t_\tX\t_\t_\t0\troot\t_\t_"), "plain.conllu")
