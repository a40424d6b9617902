from tests.support.annotated_corpus import add_approved_sentence
from tests.support.factories import make_span


def add_audit_finding(project_fixture, text, score=0.5):
    """Add an approved sentence and return an audit finding that proposes Oslo as LOC."""
    return project_fixture.project.audit_findings.create(
        sentence=add_approved_sentence(project_fixture, text),
        approved_spans=[],
        proposed_spans=[make_span(text, "Oslo", "LOC")],
        score=score,
    )
