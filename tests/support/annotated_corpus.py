"""Factories for annotated sentences, and helpers that read their current spans."""

from annotation.core.spans import sort_spans
from annotation.models import State
from annotation.workflow.consensus.job import update_consensus
from annotation.workflow.corpus import mentions
from annotation.workflow.second_pass import bulk_edits, consistency, sentence_details
from tests.support.factories import add_answered_sentence, add_sentence, make_span
from tests.support.jobs import run_job_inline


def add_approved_sentence(project_fixture, text, *tags, **fields):
    """Add an approved sentence. Each tag is a Span or a (covered text, label) tuple."""
    spans = sort_spans(make_span(text, *tag) if isinstance(tag, tuple) else tag for tag in tags)
    sentence = add_sentence(
        project_fixture.project, text, state=State.APPROVED, spans=spans, **fields
    )
    mentions.rebuild_mentions(project_fixture.project, [sentence])
    return sentence


def add_diff_sentence(project_fixture, text, string="Gulls", reason="nickname", comment=None):
    """Add an answered sentence in which a worker flagged `string` as a DIFF."""
    sentence = add_answered_sentence(
        project_fixture, text, [make_span(text, string, None, diff=reason, comment=comment)]
    )
    update_consensus(project_fixture.project)
    sentence.refresh_from_db()
    return sentence


def fetch_entities(sentence):
    """Reload `sentence`, and return the (text, DIFF reason or label) of each effective span."""
    sentence.refresh_from_db()
    [detail] = sentence_details.build_sentence_details(sentence.project, [sentence])
    return [
        (sentence.text[entity.start : entity.end], entity.diff or entity.label)
        for entity in detail.spans
    ]


def to_references(occurrences):
    """Convert `occurrences` to the references that a bulk edit takes."""
    return [
        bulk_edits.OccurrenceReference(
            occurrence.sentence_id, occurrence.version, occurrence.start, occurrence.end
        )
        for occurrence in occurrences
    ]


def run_consistency_check(project):
    """Run a consistency job inline, and return `list_inconsistency_rows`."""
    job = run_job_inline(
        consistency.create_consistency_job(project), consistency.run_consistency_job
    )
    assert job.status == "done", job.message
    return list_inconsistency_rows(project)


def list_inconsistency_rows(project):
    """Return the (text, label counts, untagged count) of each stored inconsistency."""
    return [
        (row.text, row.label_counts, row.untagged_count)
        for row in consistency.list_inconsistencies(project)
    ]
