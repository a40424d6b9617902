import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.core.spans import filter_outermost_spans, validate_spans
from models_ml.inference.decoding import TaggedToken, decode_spans
from models_ml.inference.tags import list_entity_labels, parse_tags


def decode_tagged_text(text, tagged):
    """Decode `tagged`, formatted as "subword/TAG subword/TAG" in the order of `text`."""
    strings, classes = zip(*(item.split("/") for item in tagged.split()), strict=True)
    subwords, end = [], 0
    for string, tag in zip(strings, parse_tags(classes), strict=True):
        start = text.index(string, end)
        end = start + len(string)
        subwords.append(TaggedToken(start, end, tag, 0.9))
    return [f"{text[span.start : span.end]}/{span.label}" for span in decode_spans(text, subwords)]


@pytest.mark.parametrize(
    ("text", "tagged", "expected"),
    [
        ("Torvik", "Tor/B-PER vik/B-PER", ["Torvik/PER"]),
        ("Torvik", "Tor/B-PER vik/O", ["Torvik/PER"]),
        ("Torvik", "Tor/S-PER vik/S-LOC", ["Torvik/PER"]),
        ("Torvik", "Tor/O vik/B-PER", []),
        ("Oslo's", "Oslo/B-LOC '/O s/O", ["Oslo/LOC"]),
        ("Oslo Bergen", "Oslo/B-LOC Bergen/B-LOC", ["Oslo/LOC", "Bergen/LOC"]),
        ("Rolls-Royce", "Rolls/B-ORG -/I-ORG Royce/I-ORG", ["Rolls-Royce/ORG"]),
    ],
)
def test_a_space_delimited_word_takes_the_tag_of_its_first_subword(text, tagged, expected):
    assert decode_tagged_text(text, tagged) == expected


@pytest.mark.parametrize(
    ("text", "tagged", "expected"),
    [
        ("中韩", "中/B-LOC 韩/B-LOC", ["中/LOC", "韩/LOC"]),
        ("去北京", "去/O 北/B-LOC 京/I-LOC", ["北京/LOC"]),
        ("IBM在", "IBM/B-ORG 在/O", ["IBM/ORG"]),
    ],
)
def test_each_chinese_character_is_a_separate_word(text, tagged, expected):
    assert decode_tagged_text(text, tagged) == expected


@pytest.mark.parametrize(
    ("text", "tagged", "expected"),
    [
        ("부산에서", "부/B-LOC 산/I-LOC 에서/O", ["부산/LOC"]),
        ("부산에서", "부/B-LOC 산/B-LOC 에서/O", ["부산/LOC"]),
        ("Oslo에서", "Oslo/B-LOC 에서/O", ["Oslo/LOC"]),
        ("LG전자가", "LG/B-ORG 전자/I-ORG 가/O", ["LG전자/ORG"]),
        ("서울·부산", "서울/B-LOC ·/O 부산/B-LOC", ["서울/LOC", "부산/LOC"]),
        ("서울 부산", "서울/B-LOC 부산/B-LOC", ["서울/LOC", "부산/LOC"]),
        ("オスロへ", "オ/B-LOC スロ/B-LOC へ/O", ["オスロ/LOC"]),
    ],
)
def test_a_particle_is_excluded_from_a_name(text, tagged, expected):
    assert decode_tagged_text(text, tagged) == expected


@pytest.mark.parametrize(
    "tagged",
    [
        "a/B-X b/I-X c/B-X d/O",
        "a/I-X b/I-X c/B-X d/O",
        "a/B-X b/E-X c/S-X d/O",
        "a/B-X b/L-X c/U-X d/[PAD]",
        "a/M_X b/E_X c/M_X d/O",
        "a/X-B b/X-I c/X-B d/O",
    ],
)
def test_tagging_schemes_decode_to_the_same_spans(tagged):
    assert decode_tagged_text("a b c d", tagged) == ["a b/X", "c/X"]


def test_unprefixed_types_are_read_as_io():
    assert decode_tagged_text("a b c d", "a/PER b/PER c/LOC d/O") == ["a b/PER", "c/LOC"]


@pytest.mark.parametrize("classes", [[], ["O"], ["LABEL_0", "LABEL_1"], ["NOUN", "VERB"]])
def test_other_classes_are_not_entities(classes):
    assert list_entity_labels(parse_tags(classes)) == []


def test_a_span_is_as_confident_as_its_least_confident_word():
    begin, inside = parse_tags(["B-PER", "I-PER"])
    subwords = [
        TaggedToken(0, 4, begin, 0.9),
        TaggedToken(5, 8, inside, 0.61234),
        TaggedToken(8, 11, inside, 0.1),
    ]
    assert [span.confidence for span in decode_spans("Mira Torvik", subwords)] == [0.612]


def test_the_bytes_of_one_character_are_one_span():
    (begin,) = parse_tags(["B-LOC"])
    assert [span.key for span in decode_spans("韩", [TaggedToken(0, 1, begin, 0.9)] * 3)] == [
        (0, 1, "LOC")
    ]


@given(st.text("ab 中한ー.\n\u0301\u200d🚲", min_size=1, max_size=20), st.data())
def test_any_tags_give_flat_spans_that_can_be_stored(text, data):
    tags = st.sampled_from(parse_tags(["O", "B-X", "I-X", "E-X", "S-X", "B-Y", "I-Y"]))
    starts = sorted(data.draw(st.lists(st.integers(0, len(text) - 1))))
    subwords = [
        TaggedToken(
            start, min(len(text), start + data.draw(st.integers(0, 3))), data.draw(tags), 0.5
        )
        for start in starts
    ]
    spans = decode_spans(text, subwords)
    assert spans == validate_spans(text, spans) == filter_outermost_spans(spans)


@given(st.lists(st.tuples(st.sampled_from(["X", "Y", None]), st.integers(1, 3))), st.booleans())
def test_entities_written_as_tags_are_read_back(runs, bioes):
    classes, expected = [], []
    for label, length in runs:
        prefixes = "B" + "I" * (length - 1)
        if bioes:
            prefixes = "S" if length == 1 else prefixes[:-1] + "E"
        if label:
            expected.append((2 * len(classes), 2 * (len(classes) + length) - 1, label))
        classes += [f"{prefix}-{label}" if label else "O" for prefix in prefixes]
    subwords = [
        TaggedToken(2 * index, 2 * index + 1, tag, 1.0)
        for index, tag in enumerate(parse_tags(classes))
    ]
    assert [span.key for span in decode_spans("w " * len(classes), subwords)] == expected
