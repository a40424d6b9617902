"""Sentence search with keyset pagination."""

import unicodedata
from typing import NamedTuple

from django.db.models import Q, QuerySet

from annotation.db.text_search import build_text_filter
from annotation.models import Answer, Project, Sentence
from annotation.models.queries.sentences import MAX_ID, fetch_id_bounds
from annotation.workflow.corpus import text_index
from annotation.workflow.corpus.queries import MAX_FULL_SCAN_COUNT, count_sentences_by_state

PAGE_SIZE = 50
MAX_QUERY_LENGTH = 500
ANY_RELATION_TYPE = "*"
DIFF_FILTERS = ("open", "kept", "any")


class SearchPage(NamedTuple):
    """One page of search results. `next_after` is the cursor of the next page, if any."""

    sentences: list[Sentence]
    next_after: int | None


def search_sentences(
    project: Project,
    *,
    text: str = "",
    entity: str = "",
    label: str = "",
    relation: str = "",
    diff: str = "",
    worker: str = "",
    state: str = "",
    gold: bool = False,
    id: str = "",
    after: int = 0,
) -> SearchPage:
    """Return a page of the sentences with an id above `after` that match every filter.

    `entity`, `label` and `diff` must match one span of an answered or approved sentence. If
    `relation` is set, to a type or ANY_RELATION_TYPE, `diff` applies to that relation instead. `id`
    is the primary key or the imported id of the sentence.
    """
    matches = project.sentences.filter(pk__gt=after)
    if span_conditions := _build_mention_conditions(entity, label, "" if relation else diff):
        matches = matches.filter(
            pk__in=project.mentions.filter(*span_conditions).values("sentence_id")
        )
    if relation:
        relation_conditions = _build_mention_conditions(
            "", "" if relation == ANY_RELATION_TYPE else _normalize_nfc(relation), diff
        )
        relation_mentions = project.relation_mentions.filter(*relation_conditions)
        matches = matches.filter(pk__in=relation_mentions.values("sentence_id"))
    if worker:
        workers = project.members.filter(name=_normalize_nfc(worker))
        answers = Answer.objects.filter(worker__in=workers, current=True)
        matches = matches.filter(pk__in=answers.values("sentence_id"))
    if state:
        matches = matches.filter(state=state)
    if gold:
        matches = matches.filter_gold()
    if id:
        matches = matches.filter(pk__in=_resolve_sentence_ids(project, _normalize_nfc(id)))
    has_selective_filter = bool(span_conditions or relation or worker or gold or id)
    sentence_ids = _list_page_ids(
        project, matches, _normalize_nfc(text), state, after, has_selective_filter
    )
    page_sentences = Sentence.objects.filter(pk__in=sentence_ids[:PAGE_SIZE]).order_by("pk")
    return SearchPage(
        list(page_sentences.select_related("batch")),
        sentence_ids[-2] if len(sentence_ids) > PAGE_SIZE else None,
    )


def _list_page_ids(
    project: Project,
    matches: QuerySet[Sentence],
    text: str,
    state: str,
    after_id: int,
    has_selective_filter: bool,
) -> list[int]:
    """Return up to PAGE_SIZE + 1 matching ids. The extra id signals a next page."""
    count_by_state = count_sentences_by_state([project])[project.pk]
    states = [name for name, count in count_by_state.items() if count and state in ("", name)]
    if (id_range := _compute_id_range(project, states, after_id)) is None:
        return []
    is_large = sum(count_by_state[name] for name in states) > MAX_FULL_SCAN_COUNT
    if (
        text
        and is_large
        and (not has_selective_filter or text_index.is_rare_substring(text, id_range))
    ):
        return text_index.find_matching_ids(text, matches, id_range, PAGE_SIZE + 1)
    if not has_selective_filter:
        matches = matches.filter(pk__range=(id_range.start, id_range.stop - 1))
    if text:
        matches = matches.filter(build_text_filter("text", text))
    return list(matches.order_by("pk").values_list("pk", flat=True)[: PAGE_SIZE + 1])


def _compute_id_range(project: Project, states: list[str], after_id: int) -> range | None:
    """Return the id range of the sentences in `states`, so that scans skip other projects."""
    boundary_ids = [
        sentence_id for state in states for sentence_id in fetch_id_bounds(project, state)
    ]
    if not boundary_ids or after_id >= max(boundary_ids):
        return None
    return range(max(after_id + 1, min(boundary_ids)), max(boundary_ids) + 1)


def _build_mention_conditions(entity: str, label: str, diff: str) -> list[Q]:
    conditions = []
    if entity:
        conditions.append(build_text_filter("text", _normalize_nfc(entity), full_match=True))
    if label:
        conditions.append(Q(label=label))
    if diff:
        conditions.append(Q(diff__isnull=False))
    if diff in ("open", "kept"):
        conditions.append(Q(kept=diff == "kept"))
    return conditions


def _resolve_sentence_ids(project: Project, identifier: str) -> list[int]:
    sentence_ids = list(project.sentences.filter(key=identifier).values_list("pk", flat=True))
    number = identifier.removeprefix("#")
    if number.isdecimal() and int(number) <= MAX_ID:
        sentence_ids.append(int(number))
    return sentence_ids


def _normalize_nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)
