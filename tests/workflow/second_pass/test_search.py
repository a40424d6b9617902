import unicodedata

import pytest

from annotation.core.spans import Span
from annotation.workflow.corpus import search
from tests.support.annotated_corpus import add_approved_sentence, add_diff_sentence
from tests.support.factories import add_sentence, make_client

TEXTS = [
    "École in Oslo",
    "100% sure",
    "a_b",
    "axb",
    r"a\b*[c]?^-.",
    "서울에서",
    "我去北京",
    "ΟΔΟΣ",
    "🚲 Мира",
]


def search_texts(project_fixture, **query_params):
    response = make_client(project_fixture.manager).get(
        "/api/projects/news/sentences/", query_params
    )
    return [detail["text"] for detail in response.json()["sentences"]]


@pytest.mark.parametrize(
    ("query", "index"),
    [
        ("éCOLE IN", 0),
        ("%", 1),
        ("A_B", 2),
        ("_", 2),
        (r"A\B*[C]?^-.", 4),
        ("*", 4),
        ("\\", 4),
        (unicodedata.normalize("NFD", "울에"), 5),
        ("北", 6),
        ("οδος", 7),
        ("🚲 мИРА", 8),
    ],
)
def test_text_search_is_case_insensitive_and_has_no_wildcards(project_fixture, query, index):
    for text in TEXTS:
        add_sentence(project_fixture.project, text)
    assert search_texts(project_fixture, text=query) == [TEXTS[index]]


def test_conditions_combine(project_fixture):
    add_approved_sentence(
        project_fixture, "Oslo hired Kia", ("Oslo", "ORG"), ("Kia", "LOC"), key="s1"
    )
    gold = add_approved_sentence(project_fixture, "In Oslo", ("Oslo", "LOC"), gold=True)
    add_approved_sentence(project_fixture, "Oslo Bank", ("Oslo Bank", "ORG"))
    add_approved_sentence(project_fixture, "Kept", Span(0, 4, None, "nested", kept=True))
    add_diff_sentence(project_fixture, "Gulls of Oslo")
    assert search_texts(project_fixture, entity="oslo") == ["Oslo hired Kia", "In Oslo"]
    assert (
        search_texts(project_fixture, entity="oslo", label="LOC")
        == search_texts(project_fixture, gold=True)
        == ["In Oslo"]
    )
    assert (
        search_texts(project_fixture, text="oslo", worker="worker")
        == search_texts(project_fixture, diff="open")
        == ["Gulls of Oslo"]
    )
    assert (
        search_texts(project_fixture, worker="other_worker")
        == search_texts(project_fixture, diff="open", state="approved")
        == []
    )
    assert (
        search_texts(project_fixture, diff="kept"),
        len(search_texts(project_fixture, diff="any")),
    ) == (["Kept"], 2)
    assert (
        search_texts(project_fixture, id="s1"),
        search_texts(project_fixture, id=f"#{gold.pk}"),
    ) == (["Oslo hired Kia"], ["In Oslo"])
    assert search_texts(project_fixture, id="9" * 40) == []


def test_results_use_keyset_pagination(project_fixture, monkeypatch):
    monkeypatch.setattr(search, "PAGE_SIZE", 2)
    sentences = [
        add_sentence(project_fixture.project, text) for text in ["a1", "b", "a2", "a3", "a4"]
    ]
    first = search.search_sentences(project_fixture.project, text="a")
    assert first.next_after == sentences[2].pk
    assert search.search_sentences(project_fixture.project, text="a", after=first.next_after) == (
        sentences[3:],
        None,
    )


@pytest.mark.parametrize("url", ["/p/news/sentences/", "/api/projects/news/sentences/"])
@pytest.mark.parametrize(
    "query_params", [{"text": "\0"}, {"text": "x" * 501}, {"after": 2**70}, {"state": "x"}]
)
def test_an_invalid_search_is_rejected(project_fixture, url, query_params):
    assert make_client(project_fixture.manager).get(url, query_params).status_code == 400
