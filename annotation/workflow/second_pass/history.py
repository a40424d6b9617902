"""The chronological history of a sentence."""

from datetime import datetime

import msgspec

from annotation.core.relations import Relation, index_relations
from annotation.core.spans import Span
from annotation.models import Answer, Job, Screening, Sentence


class HistoryEntry(msgspec.Struct):
    """One action on a sentence, with the resulting annotation."""

    action: str
    actor: str | None
    timestamp: datetime | None
    spans: list[Span] | None = None
    comment: str = ""
    relations: list[Relation] | None = None


def build_sentence_history(sentence: Sentence) -> list[HistoryEntry]:
    """Return the load, pre-tagging, screenings, answers and events of `sentence`, in order."""
    entries = [
        HistoryEntry(
            event.get_kind_display(),
            event.actor.name if event.actor else None,
            event.created_at,
            event.spans,
            event.comment,
            index_relations(event.relations, event.spans),
        )
        for event in sentence.events.select_related("actor")
    ]
    screenings = Screening.objects.filter(sentence=sentence, has_entity__isnull=False)
    for screening in screenings.select_related("worker"):
        action = "Screened: has an entity" if screening.has_entity else "Screened: no entity"
        entries.append(HistoryEntry(action, screening.worker.name, screening.answered_at))
    seen_worker_passes: set[tuple[int, bool]] = set()
    for answer in sentence.answers.select_related("worker").order_by("pk"):
        worker_pass = answer.worker_id, answer.spans is None
        entries.append(_build_answer_entry(answer, is_repeat=worker_pass in seen_worker_passes))
        seen_worker_passes.add(worker_pass)
    return [
        *_build_initial_entries(sentence),
        *sorted(entries, key=lambda entry: entry.timestamp or 0),
    ]


def _build_initial_entries(sentence: Sentence) -> list[HistoryEntry]:
    load_job = Job.objects.filter(pk=sentence.load_job_id or 0).select_related("started_by").first()
    actor = load_job.started_by.name if load_job and load_job.started_by else None
    entries = [HistoryEntry("Loaded", actor, load_job.created_at if load_job else None)]
    if sentence.suggestions is not None:
        sources = sorted({span.source for span in sentence.suggestions if span.source})
        entry = HistoryEntry("Pre-tagged", ", ".join(sources) or None, None, sentence.suggestions)
        entry.relations = index_relations(sentence.suggested_relations, entry.spans)
        entries.append(entry)
    if sentence.sampled_one_in:
        entries.append(
            HistoryEntry("Nothing found; drawn for the sample of the set-aside", None, None)
        )
    return entries


def _build_answer_entry(answer: Answer, *, is_repeat: bool) -> HistoryEntry:
    action = "Answered again" if is_repeat else "Answered"
    if not answer.current:
        action += " (not counted)"
    spans = answer.sentence.spans if answer.spans is None else answer.spans
    relations = index_relations(answer.relations, spans)
    return HistoryEntry(action, answer.worker.name, answer.created_at, spans, relations=relations)
