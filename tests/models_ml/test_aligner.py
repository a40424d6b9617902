from itertools import pairwise
from math import isfinite

import numpy as np
import pytest
import regex
from django.conf import settings
from hypothesis import given
from hypothesis import strategies as st

from annotation.core.graphemes import GRAPHEME_PATTERN
from annotation.core.spans import Span
from annotation.core.translation_checks import LINK_CONFIDENCE_THRESHOLD, AlignmentLink
from models_ml.alignment.aligner import DEFAULT_ALIGNER, Aligner, TranslationPair, load_aligner
from models_ml.alignment.assignment import assign_candidates
from models_ml.alignment.boundary_costs import compute_boundary_costs
from models_ml.alignment.projection import ENTITY_BATCH_SIZE, PASSAGE_LENGTH, project_spans
from models_ml.alignment.scoring import Candidate, EncodedText
from models_ml.alignment.similarity import compute_numeric_similarity, compute_phonetic_similarity
from models_ml.inference.engine import normalize_vectors
from tests.support.factories import make_span


class FakeWordEncoder:
    """Fake encoder that gives each word a distinct vector, independent of its context."""

    name = "words"

    def __init__(self):
        self.calls = []

    def run_model(self, texts, engine):
        self.calls.append(texts)
        return [self._encode_text(text) for text in texts]

    def _encode_text(self, text):
        words = list(regex.finditer(r"\w+", text))
        vectors = [np.random.default_rng([*word[0].encode()]).normal(size=64) for word in words]
        return [word.span() for word in words], np.array(vectors, np.float32).reshape(-1, 64)


@pytest.fixture
def fake_encoder():
    return FakeWordEncoder()


@pytest.fixture
def word_aligner(fake_encoder):
    return Aligner(fake_encoder, fake_encoder)


def build_pair(text, language, translation, *entities, translation_language="en"):
    spans = [make_span(translation, name, label) for name, label in entities]
    return TranslationPair(text, language, translation, translation_language, spans)


def project_entities(aligner, text_pair):
    (links,) = aligner.project_spans([text_pair])
    assert [link.translation_span for link in links] == list(text_pair.spans)
    return [link.source_offsets and text_pair.text[slice(*link.source_offsets)] for link in links]


def compute_boundary_cost(text, language, substring):
    start_costs, end_costs = compute_boundary_costs(text, language)
    start = text.index(substring)
    return start_costs[start] + end_costs[start + len(substring)]


@pytest.mark.parametrize(
    ("name", "transcription", "unrelated"),
    [("Busan", "부산", "서울"), ("Pusan", "부산", "대구"), ("Moskva", "Москва", "Киев")],
)
def test_a_name_is_phonetically_similar_to_its_transcription(name, transcription, unrelated):
    assert compute_phonetic_similarity(name, transcription) == 1
    assert compute_phonetic_similarity(name, unrelated) == 0


def test_text_without_letters_has_zero_phonetic_similarity():
    assert compute_phonetic_similarity("…", "…") == compute_phonetic_similarity("Busan", "") == 0


def test_numbers_are_compared_by_their_significant_digits():
    assert compute_numeric_similarity("300,000 won", "30만 원") == 1
    assert compute_numeric_similarity("March 2019", "2019년 3월") == 0
    assert compute_numeric_similarity("2019", "2018년") == -1
    assert compute_numeric_similarity("March", "3월") == 0


@pytest.mark.parametrize(
    ("text", "language", "better", "worse"),
    [
        ("그는 부산에서 왔다.", "ko", "부산", "부산에서"),
        ("그는 부산에서 왔다.", "ko-KR", "부산", "부산에"),
        ("회의는 2019년에 열렸다.", "ko", "2019년", "2019"),
        ("他在北京工作。", "zh-Hans", "北京", "北"),
        ("他在臺灣的大學工作。", "zh-Hant", "臺灣", "臺灣的"),
        ("玛丽·居里来了。", "zh", "玛丽·居里", "玛丽"),
        ("She left Oslo.", "en", "Oslo", "Oslo."),
    ],
)
def test_language_specific_boundaries_cost_less(text, language, better, worse):
    assert compute_boundary_cost(text, language, better) < compute_boundary_cost(
        text, language, worse
    )


@pytest.mark.parametrize("language", ["ko", "zh", "de"])
@pytest.mark.parametrize("substring", ["Nok", "kia", "1,2", "200", " Nokia", "Nokia ", "👩"])
def test_no_boundary_is_inside_a_latin_word_number_or_grapheme_or_at_a_space(language, substring):
    text = "새 Nokia 1,200 👩‍🚀"
    assert isfinite(compute_boundary_cost(text, language, "Nokia 1,200"))
    assert not isfinite(compute_boundary_cost(text, language, substring))


def test_nothing_is_assigned_without_candidates():
    assert assign_candidates([]) == assign_candidates([[], []]) == {}


def test_an_entity_with_an_alternative_yields_a_candidate_to_one_without():
    contested, alternative = Candidate(6, 0, 4), Candidate(5.5, 10, 14)
    assigned = assign_candidates([[contested, alternative], [], [Candidate(5, 2, 6)]])
    assert {entity: candidate for entity, (candidate, _) in assigned.items()} == {
        0: alternative,
        2: (5, 2, 6),
    }


def test_a_contested_candidate_goes_to_the_higher_scoring_entity():
    assert list(assign_candidates([[Candidate(2, 0, 4)], [Candidate(6, 0, 4)]])) == [1]


def test_two_equal_candidates_halve_the_probability():
    (_, single_probability), (_, split_probability) = (
        assign_candidates([candidates])[0]
        for candidates in ([Candidate(9, 0, 4)], [Candidate(9, 0, 4), Candidate(9, 5, 9)])
    )
    assert (single_probability, split_probability) == pytest.approx((1, 0.5), abs=0.01)


def test_links_come_in_the_order_of_the_spans_whatever_the_word_order(word_aligner):
    entities = ("Oslo", "LOC"), ("Mira Holt", "PER")
    text_pair = build_pair("Oslo verliess Mira Holt", "de", "Mira Holt left Oslo", *entities)
    assert project_entities(word_aligner, text_pair) == ["Oslo", "Mira Holt"]


def test_a_pair_with_no_spans_is_not_encoded(word_aligner, fake_encoder):
    untagged_pair = build_pair("Es regnet", "de", "It rains")
    assert word_aligner.project_spans([]) == []
    assert word_aligner.project_spans([untagged_pair, untagged_pair]) == [[], []]
    assert fake_encoder.calls == []

    tagged_pair = build_pair("Hier ist Oslo", "de", "Oslo is here", ("Oslo", "LOC"))
    links = word_aligner.project_spans([untagged_pair, tagged_pair, untagged_pair])
    assert [[link.source_offsets for link in pair_links] for pair_links in links] == [
        [],
        [(9, 13)],
        [],
    ]
    assert fake_encoder.calls == [[tagged_pair.text, tagged_pair.translation]]


def test_many_pairs_are_encoded_in_batches_and_keep_their_order(word_aligner, fake_encoder):
    pairs = [
        build_pair(f"{' ' * number}Oslo{' ' * 500}", "de", f"Oslo{' ' * 500}", ("Oslo", "LOC"))
        for number in range(45)
    ]
    assert [link.source_offsets[0] for (link,) in word_aligner.project_spans(pairs)] == list(
        range(45)
    )
    assert len(fake_encoder.calls) > 1


def test_all_entities_of_a_long_dense_pair_are_projected(word_aligner):
    names = [f"N{number}" for number in range(100, 500)]
    text = " ".join(names)
    assert len(text) > 3 * PASSAGE_LENGTH > 3 * 5 * ENTITY_BATCH_SIZE
    assert (
        project_entities(
            word_aligner, build_pair(text, "de", text, *((name, "ORG") for name in names))
        )
        == names
    )


@pytest.mark.parametrize(
    ("source_word_count", "translation_word_count"), [(85, 25), (200, 60), (25, 85)]
)
def test_one_side_may_be_several_times_as_long_as_the_other(
    word_aligner, source_word_count, translation_word_count
):
    names = ["Oslo", "Bergen", "Narvik", "Molde", "Bodø"]
    text = f" {'und ' * source_word_count}".join(names)
    translation = f" {'and ' * translation_word_count}".join(names)
    text_pair = build_pair(text, "de", translation, *((name, "LOC") for name in names))
    assert project_entities(word_aligner, text_pair) == names


FRAGMENTS = st.sampled_from(
    [
        *(
            "부산",
            "에서",
            "했다",
            "한미",
            "우리 나라",
            "北京",
            "的",
            "臺灣",
            "·",
            "Oslo",
            "the ",
            "U.S.",
        ),
        *("1,200", "년", "%", "(", "”", ".", " ", "  ", "\r\n", "\u3000", "\x1f", "\u200b", "𠮷"),
        *("e\u0301", "\u0301", "\u1112\u1161\u11ab", "👩‍🚀", "🇰🇷", "\u0600", "กำ"),
    ]
)
TEXTS = st.lists(
    FRAGMENTS | st.characters(codec="utf-8", min_codepoint=1), min_size=6, max_size=16
).map("".join)


@st.composite
def offset_ranges(draw, text):
    """Draw sorted, non-overlapping ranges that ignore word and grapheme boundaries."""
    cuts = draw(st.lists(st.booleans(), min_size=len(text), max_size=len(text)))
    offsets = [
        0,
        *(offset for offset, is_cut in enumerate(cuts, 1) if is_cut or offset == len(text)),
    ]
    return [offset_range for offset_range in pairwise(offsets) if draw(st.integers(0, 3)) < 3]


@st.composite
def encoded_texts(draw):
    """Draw a text whose subwords share four vectors, so that entities compete for offsets."""
    text = draw(TEXTS)
    offsets = np.array(draw(offset_ranges(text)), np.int64).reshape(-1, 2)
    vector_indexes = [draw(st.integers(0, 3)) for _ in offsets]
    return EncodedText(
        text, offsets, normalize_vectors(np.eye(4, dtype=np.float32)[vector_indexes] + 0.1)
    )


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("language", ["ko", "zh", "ja", "en"])
@given(source_side=encoded_texts(), translation_side=encoded_texts(), data=st.data())
def test_links_are_valid_for_any_text(language, source_side, translation_side, data):
    spans = [Span(*offsets, "PER") for offsets in data.draw(offset_ranges(translation_side.text))]
    links = project_spans(source_side, language, translation_side, spans)
    assert [link.translation_span for link in links] == spans
    assert all(
        0 < link.confidence < 1 if link.source_offsets else link.confidence == 0 for link in links
    )
    source_ranges = sorted(link.source_offsets for link in links if link.source_offsets)
    assert all(end <= start for (_, end), (start, _) in pairwise(source_ranges))
    grapheme_boundaries = {
        0,
        *(match.end() for match in GRAPHEME_PATTERN.finditer(source_side.text)),
    }
    for start, end in source_ranges:
        assert 0 <= start < end <= len(source_side.text)
        assert {start, end} <= grapheme_boundaries
        assert source_side.text[start:end] == source_side.text[start:end].strip()


@pytest.fixture(scope="module")
def aligner():
    return load_aligner(DEFAULT_ALIGNER, settings.MODEL_CACHE, "cpu")


@pytest.mark.model
class TestWithMultilingualBert:
    def test_korean_particles_are_excluded(self, aligner):
        text_pair = build_pair(
            "김민수는 부산에서 삼성전자의 새 공장을 둘러보았다.",
            "ko",
            "Kim Min-su toured Samsung Electronics' new plant in Busan.",
            *(("Kim Min-su", "PER"), ("Samsung Electronics", "ORG"), ("Busan", "LOC")),
        )
        assert project_entities(aligner, text_pair) == ["김민수", "삼성전자", "부산"]
        assert all(
            link.confidence >= LINK_CONFIDENCE_THRESHOLD
            for link in aligner.project_spans([text_pair])[0]
        )

    def test_digits_and_latin_strings_are_not_split(self, aligner):
        text_pair = build_pair(
            "IBM은 2019년에 직원 1,200명을 뽑았고 NASA와 계약했다.",
            "ko",
            "IBM signed with NASA and hired 1,200 people in 2019.",
            *(("IBM", "ORG"), ("NASA", "ORG"), ("1,200", "CARDINAL"), ("2019", "DATE")),
        )
        assert project_entities(aligner, text_pair) == ["IBM", "NASA", "1,200명", "2019년"]

    @pytest.mark.parametrize(
        ("text", "language", "expected"),
        [
            ("玛丽·居里在巴黎的实验室里想念波兰。", "zh-Hans", ["玛丽·居里", "波兰", "巴黎"]),
            ("瑪麗·居里在巴黎的實驗室裡想念波蘭。", "zh-Hant", ["瑪麗·居里", "波蘭", "巴黎"]),
            (
                "In ihrem Labor in Paris vermisste Marie Curie Polen.",
                "de",
                ["Marie Curie", "Polen", "Paris"],
            ),
            (
                "Мария Кюри скучала по Польше в своей лаборатории в Париже.",
                "ru",
                ["Мария Кюри", "Польше", "Париже"],
            ),
        ],
    )
    def test_chinese_and_languages_that_are_not_tuned(self, aligner, text, language, expected):
        translation = "Marie Curie missed Poland in her laboratory in Paris."
        entities = ("Marie Curie", "PER"), ("Poland", "LOC"), ("Paris", "LOC")
        assert (
            project_entities(aligner, build_pair(text, language, translation, *entities))
            == expected
        )

    def test_the_translation_need_not_be_english(self, aligner):
        entities = ("서울", "LOC"), ("베이징", "LOC")
        text_pair = build_pair(
            "他从首尔飞到了北京。",
            "zh",
            "그는 서울에서 베이징으로 날아갔다.",
            *entities,
            translation_language="ko",
        )
        assert project_entities(aligner, text_pair) == ["首尔", "北京"]

    def test_a_name_that_only_the_translation_has_gets_no_confident_link(self, aligner):
        text_pair = build_pair(
            "오늘은 비가 많이 왔다.", "ko", "It rained a lot today, said Ingrid.", ("Ingrid", "PER")
        )
        assert aligner.project_spans([text_pair])[0][0].confidence < LINK_CONFIDENCE_THRESHOLD

    @pytest.mark.parametrize("blank_text", ["", " \n", "\u200b"])
    def test_a_blank_side_leaves_spans_unprojected(self, aligner, blank_text):
        first = Span(0, 1, "LOC")
        pairs = [
            TranslationPair(blank_text, "ko", "Busan", "en", [first]),
            TranslationPair("부산", "ko", blank_text, "en", [first]),
        ]
        assert aligner.project_spans(pairs) == [[AlignmentLink(first)], [AlignmentLink(first)]]

    def test_names_are_projected_throughout_a_long_text(self, aligner):
        source_filler = "비가 와서 우리는 하루 종일 집에서 책을 읽었다. " * 25
        translation_filler = "It rained, so we stayed at home and read books all day. " * 25
        text_pair = build_pair(
            f"그는 부산에 갔다. {source_filler}그는 런던에 갔다. {source_filler}그는 파리에 갔다.",
            "ko",
            f"He went to Busan. {translation_filler}He went to London. "
            f"{translation_filler}He went to Paris.",
            *((name, "LOC") for name in ("Busan", "London", "Paris")),
        )
        assert project_entities(aligner, text_pair) == ["부산", "런던", "파리"]
