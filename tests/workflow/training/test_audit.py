import pytest
from django.core.management import CommandError, call_command

from annotation.core.errors import ConflictError
from annotation.core.spans import Span
from annotation.models import Event
from annotation.workflow.corpus import splits
from annotation.workflow.jobs import lifecycle, runner
from annotation.workflow.second_pass import audit_findings
from annotation.workflow.second_pass.actions import correct_sentence, mark_as_gold
from annotation.workflow.training import audit
from models_ml.training import cross_validation
from tasks.second_pass import audit_sentences
from tests.support.annotated_corpus import add_approved_sentence, fetch_entities
from tests.support.factories import make_client, make_span
from tests.support.jobs import make_tagged_record, run_job_inline, run_load, to_jsonl
from tests.support.training.audit_findings import add_audit_finding

transactional = pytest.mark.django_db(transaction=True)

PEOPLE = ["Mira", "Tomas", "Ines", "Kofi", "Yuna", "Pavel", "Noor", "Aldo"]
LOCATIONS = ["Oslo", "Lima", "Accra", "Busan", "Porto", "Cairo", "Perth", "Quito"]
CORRECT_RECORDS = [
    make_tagged_record(f"{person} flew to {location} {adverb}", (person, "PER"), (location, "LOC"))
    for person in PEOPLE
    for location in LOCATIONS
    for adverb in ("alone", "again")
]
INCORRECT_RECORDS = {
    "missing": make_tagged_record("Mira flew to Oslo too", ("Mira", "PER")),
    "label": make_tagged_record("Ines flew to Lima too", ("Ines", "PER"), ("Lima", "PER")),
    "boundary": make_tagged_record("Kofi flew to Accra too", ("Kofi", "PER"), ("to Accra", "LOC")),
    "spurious": make_tagged_record(
        "Yuna flew to Busan too", ("Yuna", "PER"), ("flew", "LOC"), ("Busan", "LOC")
    ),
}


@pytest.fixture
def project(project_fixture):
    project_fixture.project.model = ""
    project_fixture.project.save()
    run_load(
        project_fixture.project,
        to_jsonl(*CORRECT_RECORDS, *INCORRECT_RECORDS.values()),
        load_as="approved",
    )
    return project_fixture.project


def run_audit(project):
    job = run_job_inline(audit.create_audit_job(project), audit_sentences)
    assert job.status == "done", job.message
    return {
        finding.edits[0].kind: finding
        for finding in audit_findings.paginate_findings(project, size=4).findings
    }


def list_finding_texts(project):
    return {finding.sentence.text for finding in audit_findings.list_open_findings(project)}


@transactional
def test_each_error_kind_ranks_first_and_its_fix_is_correct(project_fixture, project):
    findings = run_audit(project)
    assert {kind: finding.text for kind, finding in findings.items()} == {
        kind: record["text"] for kind, record in INCORRECT_RECORDS.items()
    }
    for finding in findings.values():
        audit_findings.fix_finding(project_fixture.manager, finding.id, finding.version)
        person, _, _, location, _ = finding.text.split()
        assert fetch_entities(project.sentences.get(pk=finding.sentence_id)) == [
            (person, "PER"),
            (location, "LOC"),
        ]
    assert not project.versions.exists()


@transactional
def test_a_kept_sentence_stays_dismissed_until_its_spans_change(project_fixture, project):
    findings = run_audit(project)
    unchanged, changed = findings["missing"], findings["label"]
    for finding in (unchanged, changed):
        audit_findings.keep_finding(project_fixture.manager, finding.id, finding.version)
    mark_as_gold(project_fixture.manager, {unchanged.sentence_id: unchanged.version})
    correct_sentence(
        project_fixture.manager, changed.sentence_id, changed.version, changed.approved_spans[:1]
    )
    run_audit(project)
    assert {unchanged.text, changed.text} & list_finding_texts(project) == {changed.text}


@transactional
def test_duplicates_of_an_error_do_not_mask_each_other(project_fixture, project):
    for _ in range(20):
        add_approved_sentence(project_fixture, "Noor flew to Porto too", ("Noor", "PER"))
    run_audit(project)
    copies = audit_findings.list_open_findings(project).filter(
        sentence__text="Noor flew to Porto too"
    )
    assert [len(finding.proposed_spans) for finding in copies] == [2] * 20


@transactional
def test_nested_spans_and_diffs_are_not_reported_and_survive_a_fix(project_fixture, project):
    text = "Noor flew to Porto Bank"
    nested_spans = [make_span(text, "Porto Bank", "ORG"), make_span(text, "Porto", "LOC")]
    add_approved_sentence(project_fixture, text, ("Noor", "PER"), *nested_spans)
    add_approved_sentence(
        project_fixture, "Aldo flew to Cairo too", ("Aldo", "PER"), Span(13, 18, None, "ambiguous")
    )
    diff_span = Span(0, 4, "ORG", "nickname", "A band?", kept=True)
    mixed = add_approved_sentence(project_fixture, "Aldo flew to Perth too", diff_span)
    run_audit(project)
    assert not {text, "Aldo flew to Cairo too"} & list_finding_texts(project)
    audit_findings.fix_finding(project_fixture.manager, mixed.audit_finding.pk, mixed.version)
    mixed.refresh_from_db()
    assert mixed.spans == [diff_span, Span(13, 18, "LOC")]


@transactional
def test_the_test_split_is_audited_but_not_trained_on(project):
    by_text, by_document = (
        project.sentences.get(text=INCORRECT_RECORDS[kind]["text"])
        for kind in list(INCORRECT_RECORDS)[:2]
    )
    project.sentences.filter(pk=by_document.pk).update(document="diary")
    for unit in (splits.format_text_unit(by_text.text_hash), splits.format_document_unit("diary")):
        project.export_splits.create(unit=unit, split="test")
    all_sentences = set(project.sentences.all())
    assert set(audit.sample_training_sentences(project, 1000)) == all_sentences - {
        by_text,
        by_document,
    }
    assert (
        len(audit.sample_training_sentences(project, len(all_sentences) - 3))
        == len(all_sentences) - 3
    )
    assert set(run_audit(project)) == set(INCORRECT_RECORDS)


@transactional
def test_an_interrupted_audit_resumes_where_it_stopped(project, monkeypatch):
    predicted_examples, original_predict = [], cross_validation.CrossValidator.predict

    def predict_and_stop_once(self, examples):
        if not predicted_examples:
            runner.shutdown_event.set()
        predicted_examples.extend(examples)
        return original_predict(self, examples)

    monkeypatch.setattr(audit, "SENTENCE_BATCH_SIZE", 50)
    monkeypatch.setattr(cross_validation.CrossValidator, "predict", predict_and_stop_once)
    try:
        job = run_job_inline(audit.create_audit_job(project), audit_sentences)
    finally:
        runner.shutdown_event.clear()
    assert (job.status, len(predicted_examples)) == ("queued", 50)
    assert (
        run_job_inline(job, audit_sentences).result["sentences"]
        == len(predicted_examples)
        == len(CORRECT_RECORDS) + len(INCORRECT_RECORDS)
    )


@transactional
def test_the_command_prints_the_top_findings(project, capsys):
    call_command("audit", "news", top=4)
    assert "“Oslo” is not tagged, but looks like LOC." in capsys.readouterr().out
    with pytest.raises(CommandError, match="Invalid --top"):
        call_command("audit", "news", top=-1)


@transactional
def test_one_audit_runs_at_a_time(project):
    job = audit.create_audit_job(project)
    assert audit.create_audit_job(project) == job
    lifecycle.cancel_job(job)
    assert audit.create_audit_job(project) != job


@transactional
def test_an_audit_fails_on_copies_of_one_sentence(project_fixture):
    project_fixture.project.model = ""
    project_fixture.project.save()
    for _ in range(50):
        add_approved_sentence(project_fixture, "Oslo", ("Oslo", "LOC"))
    job = run_job_inline(audit.create_audit_job(project_fixture.project), audit_sentences)
    assert (job.status, "too few different" in job.message) == ("failed", True)


def test_too_few_sentences_are_rejected_by_the_page_and_the_api(project_fixture):
    add_approved_sentence(project_fixture, "Oslo", ("Oslo", "LOC"))
    client = make_client(project_fixture.manager)
    assert client.post("/api/projects/news/audit/").status_code == 409
    assert "open DIFF; project news has 1." in client.post("/p/news/audit/", follow=True).text


def test_a_fix_is_a_correction_and_can_be_undone(project_fixture):
    finding = add_audit_finding(project_fixture, "In Oslo")
    client = make_client(project_fixture.manager)
    url = f"/api/projects/news/audit/{finding.pk}"
    fixed = client.post(f"{url}/fix/", {"version": 0}, format="json").json()
    assert (fixed["status"], fixed["version"]) == ("fixed", 1)
    assert [mention.text for mention in project_fixture.project.mentions.filter(approved=True)] == [
        "Oslo"
    ]
    assert [(event.kind, event.actor) for event in Event.objects.all()] == [
        ("corrected", project_fixture.manager)
    ]
    assert client.get("/api/projects/news/audit/").json()["count"] == 0
    assert client.post(f"{url}/keep/", {"version": 1}, format="json").status_code == 409

    client.post(f"{url}/undo/", {"version": 1}, format="json")
    assert (fetch_entities(finding.sentence), list_finding_texts(project_fixture.project)) == (
        [],
        {"In Oslo"},
    )


@pytest.mark.parametrize("action", [audit_findings.fix_finding, audit_findings.keep_finding])
@pytest.mark.parametrize(
    ("version", "message"),
    [(0, "expected version 0, found 1"), (1, "no longer approved with the audited spans")],
)
def test_a_finding_for_a_changed_sentence_is_rejected_and_unlisted(
    project_fixture, action, version, message
):
    finding = add_audit_finding(project_fixture, "In Oslo")
    correct_sentence(project_fixture.other_manager, finding.sentence_id, 0, [Span(3, 7, "ORG")])
    with pytest.raises(ConflictError, match=message):
        action(project_fixture.manager, finding.pk, version)
    assert (fetch_entities(finding.sentence), list_finding_texts(project_fixture.project)) == (
        [("Oslo", "ORG")],
        set(),
    )


def test_pagination_skips_no_finding_when_others_are_resolved(project_fixture):
    findings = [
        add_audit_finding(project_fixture, "In Oslo", score) for score in (0.2, 0.5, 0.5, 0.9)
    ]
    first = audit_findings.paginate_findings(project_fixture.project, size=2)
    for finding in first.findings:
        audit_findings.keep_finding(project_fixture.manager, finding.id, finding.version)
    second = audit_findings.paginate_findings(
        project_fixture.project, after=first.next_after, size=2
    )
    assert [finding.id for finding in first.findings + second.findings] == [
        findings[index].pk for index in (3, 1, 2, 0)
    ]
    assert second.next_after is None
