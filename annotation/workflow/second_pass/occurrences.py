"""Occurrences: strings at given offsets of annotated sentences, with their context."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
from django.db.models import QuerySet

from annotation.core.errors import InputError, format_parameter
from annotation.core.graphemes import find_grapheme_interior_offsets
from annotation.core.spans import Span, expand_to_graphemes
from annotation.models import Answer, Mention, Project, Sentence
from annotation.workflow.corpus import mentions
from annotation.workflow.corpus.effective_spans import (
    compute_effective_spans,
    fetch_current_answers,
)

PAGE_SIZE = 500  # In sentences.
CONTEXT_LENGTH = 80  # In code points, on each side.


class Comment(msgspec.Struct):
    """A comment on the span of an occurrence."""

    worker: str | None  # None if it is from a loaded file or a manager.
    text: str


class Occurrence(msgspec.Struct):
    """A string in a sentence, with its label and surrounding text."""

    sentence_id: int
    version: int
    start: int
    end: int
    state: str
    gold: bool
    language: str
    left_context: str
    text: str
    right_context: str
    label: str | None
    diff: str | None
    kept: bool
    nested_spans: list[Span]  # A bulk edit does not change these.
    comments: list[Comment]


class OccurrencePage(NamedTuple):
    """A page of occurrences. `next_after` is the cursor of the next page, if any."""

    occurrences: list[Occurrence]
    next_after: int | None


def normalize_mention_text(string: str) -> str:
    """Return `string` in the form that mentions store. Raise InputError if it is invalid."""
    string = unicodedata.normalize("NFC", string.replace("\r\n", "\n")).strip()
    if not string or "\0" in string:
        raise InputError(
            f"Invalid {format_parameter('text')}: expected a non-blank string without NUL "
            "characters, written as it is in the sentences."
        )
    return string[: Mention.MAX_TEXT_LENGTH].rstrip()


def paginate_occurrences(
    project: Project, mention_rows: QuerySet[Mention], after: int, page_size: int
) -> OccurrencePage:
    """Return the occurrences of `mention_rows` in the next `page_size` sentences.

    Only sentences with an id greater than `after` are included.
    """
    remaining_rows = mention_rows.filter(sentence_id__gt=after).order_by("sentence_id")
    sentence_ids = list(
        remaining_rows.values_list("sentence_id", flat=True).distinct()[: page_size + 1]
    )
    occurrences = list_occurrences(
        project, mention_rows.filter(sentence_id__in=sentence_ids[:page_size])
    )
    return OccurrencePage(
        occurrences, sentence_ids[page_size - 1] if len(sentence_ids) > page_size else None
    )


def list_occurrences(project: Project, mention_rows: Iterable[Mention]) -> list[Occurrence]:
    """Return an occurrence for each span that matches one of `mention_rows`."""
    keys = {
        (mention.sentence_id, mention.text, mention.label, mention.diff, mention.kept)
        for mention in mention_rows
    }
    sentences = list(Sentence.objects.filter(pk__in={key[0] for key in keys}).order_by("pk"))
    answers = fetch_current_answers(sentences)
    return [
        build_occurrence(project, sentence, span.offsets, answers[sentence.pk])
        for sentence in sentences
        for span in compute_effective_spans(sentence, answers[sentence.pk])
        if (
            sentence.pk,
            mentions.extract_mention_text(sentence.text, span),
            span.label,
            span.diff,
            span.kept,
        )
        in keys
    ]


def build_occurrence(
    project: Project, sentence: Sentence, offsets: tuple[int, int], answers: Sequence[Answer]
) -> Occurrence:
    """Return the occurrence at `offsets` in `sentence`, labelled if a span is there."""
    text, (start, end) = sentence.text, offsets
    spans = compute_effective_spans(sentence, answers)
    span = next(
        (other_span for other_span in spans if other_span.offsets == offsets),
        Span(start, end, None),
    )
    context_span = Span(max(0, start - CONTEXT_LENGTH), min(len(text), end + CONTEXT_LENGTH), None)
    context_start, context_end = expand_to_graphemes(
        context_span, find_grapheme_interior_offsets(text)
    ).offsets
    return Occurrence(
        sentence_id=sentence.pk,
        version=sentence.version,
        start=start,
        end=end,
        state=sentence.state,
        gold=sentence.gold,
        language=sentence.language or project.language,
        left_context="…" * (context_start > 0) + text[context_start:start],
        text=text[start:end],
        right_context=text[end:context_end] + "…" * (context_end < len(text)),
        label=span.label,
        diff=span.diff,
        kept=span.kept,
        nested_spans=[
            other_span for other_span in spans if span.contains(other_span) and other_span != span
        ],
        comments=_collect_comments(span, answers),
    )


def _collect_comments(span: Span, answers: Sequence[Answer]) -> list[Comment]:
    comments = [
        Comment(answer.worker.name, answer_span.comment)
        for answer in answers
        for answer_span in answer.spans or ()
        if answer_span.comment and answer_span.offsets == span.offsets
    ]
    if span.comment and all(comment.text != span.comment for comment in comments):
        comments.append(Comment(None, span.comment))
    return comments
