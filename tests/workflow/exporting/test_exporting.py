import csv
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from annotation.core.errors import InputError, NotFoundError
from annotation.core.spans import Span
from annotation.models import Project, State
from annotation.workflow.corpus import batch_statistics
from annotation.workflow.exporting import releases, selection
from annotation.workflow.exporting.job import create_export_job, run_export_job
from annotation.workflow.second_pass import batches
from annotation.workflow.second_pass.actions import verify_sentences
from tests.support.exports import add_approved_sentence, export_conll, export_records, export_splits
from tests.support.factories import (
    SCHEME,
    add_answered_sentence,
    add_consensus_sentences,
    add_sentence,
    make_client,
    make_span,
)
from tests.support.jobs import (
    make_tagged_record,
    parse_jsonl,
    run_export,
    run_job_inline,
    run_load,
    to_jsonl,
)

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def project(project_fixture, monkeypatch):
    monkeypatch.setattr(selection, "EXPORT_BATCH_SIZE", 7)
    return project_fixture.project


def test_korean_particles_and_adjacent_entities_are_separate_tokens(project):
    Project.objects.update(language="ko")
    project.refresh_from_db()
    add_approved_sentence(project, "부산에서", Span(0, 2, "LOC"))
    add_approved_sentence(project, "서울·부산", Span(0, 2, "LOC"), Span(3, 5, "LOC"))
    add_approved_sentence(project, "부산에서")
    assert export_conll(project)[1].split("\n\n") == [
        "부산\tB-LOC\n에서\tO",
        "서울\tB-LOC\n·\tO\n부산\tB-LOC",
        "부산\tO\n에서\tO",
        "",
    ]


def test_chinese_is_written_one_character_per_line(project):
    project.language = "zh-Hans"
    add_approved_sentence(project, "我去北京", Span(2, 4, "LOC"))
    assert export_conll(project)[1] == "我\tO\n去\tO\n北\tB-LOC\n京\tI-LOC\n\n"


def test_a_word_is_split_only_at_a_span_boundary(project):
    add_approved_sentence(project, "OsloBergen OsloBergen", Span(0, 4, "LOC"), Span(4, 10, "LOC"))
    assert export_conll(project)[1] == "Oslo\tB-LOC\nBergen\tB-LOC\nOsloBergen\tO\n\n"


def test_quotes_are_excluded_from_the_entity_and_it_round_trips(project):
    add_approved_sentence(project, 'See  "Oslo" now', Span(6, 10, "LOC"))
    _, text = export_conll(project)
    assert text == 'See\tO\n"\tO\nOslo\tB-LOC\n"\tO\nnow\tO\n\n'
    other_project = Project.objects.create(name="other", language="en", scheme=SCHEME)
    run_load(other_project, text, load_as="approved")
    assert list(other_project.mentions.values_list("text", "label")) == [("Oslo", "LOC")]


def test_conll_has_the_outer_span_and_counts_the_nested_one(project):
    add_approved_sentence(project, "Oslo Bank", Span(0, 9, "ORG"), Span(0, 4, "LOC"))
    job, files = run_export(project, split="none")
    assert files["corpus.txt"] == "Oslo\tB-ORG\nBank\tI-ORG\n\n"
    assert job.result["nested_spans"] == 1
    assert "(the outer span is written): 1." in files["README.md"]
    assert "| ORG | 1 | 1 |" in files["README.md"]
    assert [span["label"] for span in export_records(project)[0]["spans"]] == ["ORG", "LOC"]


def test_only_approved_sentences_are_exported_with_their_corrections(project, project_fixture):
    for text, state, label in [
        ("Mira one", State.APPROVED, "PER"),
        ("Mira two", State.APPROVED, "ORG"),
        ("Mira three", State.ANSWERED, "PER"),
    ]:
        suggestions = [make_span(text, "Mira", "PER")]
        sentence = add_sentence(
            project, text, suggestions, state, spans=[make_span(text, "Mira", label)]
        )
        for worker in (project_fixture.worker, project_fixture.other_worker):
            sentence.answers.create(worker=worker, spans=suggestions)
    assert export_conll(project)[1] == "Mira\tB-PER\none\tO\n\nMira\tB-ORG\ntwo\tO\n\n"


@pytest.mark.parametrize("is_kept", [False, True])
def test_a_diff_is_never_written_as_o(project, is_kept):
    add_approved_sentence(project, "Plain")
    add_approved_sentence(
        project, "Big Al", Span(0, 6, None, diff="nickname", comment="who?", kept=is_kept)
    )
    job, text = export_conll(project)
    assert (text, job.result["unsettled_diff"]) == ("Plain\tO\n\n", 1)
    assert export_records(project)[1]["spans"] == [
        {"start": 0, "end": 6, "label": None, "diff": "nickname"}
    ]


def test_a_record_round_trips_through_load_and_export(project):
    record = make_tagged_record(
        "Mira\tjoined \\N Kia\n🚲",
        ("Mira", "PER"),
        ("Kia", "ORG"),
        id=7,
        document=3,
        language="en-GB",
        relations=[{"head": 1, "tail": 0, "label": "hired"}],
        translation=make_tagged_record("미라", ("미라", "PER"), language="ko"),
        meta={"from": ["a", {"b": 1.5}]},
    )
    other_record = make_tagged_record("Other", id="007", document="3a")
    run_load(project, to_jsonl(record, other_record), load_as="approved", add_labels=True)
    assert export_records(project) == [
        {**loaded_record, "state": "approved"} for loaded_record in (record, other_record)
    ]
    project.sentences.filter(key="7").update(spans=[Span(0, 4, "PER")])
    assert run_export(project, format="jsonl")[0].result["relations_without_end"] == 1


def test_loading_an_export_back_adds_nothing(project):
    run_load(project, to_jsonl({"text": "Unjudged"}, make_tagged_record("Mira", ("Mira", "PER"))))
    add_sentence(project, "Excluded", state=State.EXCLUDED)
    add_approved_sentence(project, "Approved")
    unannotated, mira = export_records(project, stage="suggested")
    assert ("spans" in unannotated, unannotated["state"], mira["state"]) == (False, "new", "ready")
    assert unannotated["id"] != mira["id"]
    assert run_load(project, to_jsonl(unannotated, mira)).result["already_known"] == 2
    assert export_conll(project, stage="suggested")[0].result["not_judged"] == 1


@pytest.mark.parametrize(
    ("ratio", "sizes"), [("8:1:1", [8, 1, 1]), ("7:2:1", [7, 2, 1]), ("9:1:0", [9, 1])]
)
def test_ten_sentences_are_split_by_the_exact_ratio(project, ratio, sizes):
    for number in range(10):
        add_approved_sentence(project, f"Sentence {number}")
    assert [len(texts) for texts in export_splits(project, split=ratio)[1].values()] == sizes


def test_documents_keep_their_split_as_the_corpus_grows(project):
    for document, size in {"a": 2, "b": 2, "c": 16}.items():
        for number in range(size):
            add_approved_sentence(project, f"{document}{number}", document=document)
    _, before = export_splits(project)
    assert (before["valid"], before["test"]) == (["a0", "a1"], ["b0", "b1"])
    add_approved_sentence(project, "a2", document="a")
    for number in range(29):
        add_approved_sentence(project, f"Alone {number}")
    _, after = export_splits(project)
    assert all(set(before[name]) <= set(after[name]) for name in before)
    assert "a2" in after["valid"]
    assert [len(texts) for texts in after.values()] == pytest.approx([40, 5, 5], abs=1)


def test_a_duplicate_text_keeps_its_first_split(project):
    duplicate = add_approved_sentence(project, "Shared", document="a")
    project.sentences.update(state=State.ANSWERED)
    for text, document in [("a1", "a"), ("a2", "a"), ("Shared", "b")]:
        add_approved_sentence(project, text, document=document)
    _, before = export_splits(project, split="1:1:0")
    assert before == {"train": ["a1", "a2"], "valid": ["Shared"]}
    project.sentences.filter(pk=duplicate.pk).update(state=State.APPROVED)
    job, after = export_splits(project, split="1:1:0")
    assert (after, job.result["text_in_other_split"]) == (before, 1)


def test_exporting_nothing_is_an_error(project):
    with pytest.raises(InputError, match="no sentence is approved"):
        create_export_job(project)
    add_approved_sentence(project, "Al", Span(0, 2, "PER", diff="nickname"))
    job = run_job_inline(create_export_job(project), run_export_job)
    assert job.status == "failed"
    assert "unsettled DIFF: 1" in job.message
    with pytest.raises(NotFoundError):
        releases.get_job_release(job)


@pytest.mark.parametrize(
    "options", [{"split": "8:2"}, {"split": "0:0:0"}, {"format": "text"}, {"stage": "x"}]
)
def test_invalid_options_create_no_job(project, options):
    add_approved_sentence(project, "Mira")
    with pytest.raises(InputError):
        create_export_job(project, **options)
    assert not project.jobs.exists()


def call_export_command(output_path, *options):
    call_command("export", "news", output_path, *options, stdout=StringIO())


def test_the_command_replaces_an_earlier_export_and_nothing_else(project, tmp_path):
    add_approved_sentence(project, "Mira", Span(0, 4, "PER"))
    (tmp_path / "notes.md").write_text("mine")
    call_export_command(tmp_path)
    assert (tmp_path / "train.txt").read_text() == "Mira\tB-PER\n\n"
    call_export_command(tmp_path, "--format=jsonl", "--split=9:1:0")
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"README.md", "notes.md", "seen.csv", "train.jsonl", "valid.jsonl"}

    (tmp_path / "test.txt").write_text("mine")
    with pytest.raises(CommandError, match="not from an earlier export"):
        call_export_command(tmp_path)
    assert (tmp_path / "test.txt").read_text() == "mine"


def test_the_command_writes_one_file_without_a_split(project, tmp_path):
    add_approved_sentence(project, "Mira", Span(0, 4, "PER"))
    call_export_command(tmp_path / "new" / "all.txt", "--split=none")
    files = {path.name: path.read_text() for path in (tmp_path / "new").iterdir()}
    assert set(files) == {"all.txt", "all.txt.seen.csv", "all.txt.README.md"}
    assert files["all.txt"] == "Mira\tB-PER\n\n"
    with pytest.raises(CommandError, match="is a directory"):
        call_export_command(tmp_path, "--split=none")


@pytest.mark.parametrize(
    ("output_name", "sidecar_name"), [("", "diffs.csv"), ("a.txt", "a.txt.diffs.csv")]
)
def test_a_stale_sidecar_is_deleted_but_an_unrelated_file_is_kept(
    project, tmp_path, output_name, sidecar_name
):
    options = ["--split=none"] if output_name else []
    add_approved_sentence(project, "Mira")
    diff_sentence = add_approved_sentence(
        project, "Al", Span(0, 2, None, diff="nickname", kept=True)
    )
    call_export_command(tmp_path / output_name, *options)
    assert (tmp_path / sidecar_name).exists()
    diff_sentence.delete()
    call_export_command(tmp_path / output_name, *options)
    assert not (tmp_path / sidecar_name).exists()

    (tmp_path / sidecar_name).write_text("mine")
    with pytest.raises(CommandError, match="not from an earlier export"):
        call_export_command(tmp_path / output_name, *options)


def parse_csv(text):
    return list(csv.DictReader(StringIO(text.removeprefix("\ufeff"))))


@pytest.mark.parametrize("format", ["conll", "jsonl"])
@pytest.mark.parametrize("split", ["none", "2:1:1"])
def test_the_sidecar_reports_the_review_status_of_each_sentence(project, format, split):
    add_approved_sentence(
        project, "Al", Span(0, 2, None, diff="nickname"), key="Al", is_reviewed=True
    )
    for number in range(5):
        for word, is_reviewed in {"yes": True, "no": False, "loaded": None}.items():
            add_approved_sentence(
                project, f"{word}{number}", key=f"{word}{number}", is_reviewed=is_reviewed
            )
    job, files = run_export(project, format=format, split=split)
    rows = parse_csv(files["seen.csv"])
    assert len(rows) == job.result["sentences"] == (15 if format == "conll" else 16)
    for row in rows:
        text = files[row.get("file") or next(iter(job.result["files"]))]
        sentence = text.split("\n\n" if format == "conll" else "\n")[int(row["position"]) - 1]
        assert row["id"] in sentence
        assert row["seen"] == ("yes" if row["id"] == "Al" else row["id"][:-1])


def test_the_readme_states_the_error_bound(project, project_fixture):
    project.sample_size = 10
    add_consensus_sentences(project_fixture, "Mira", [], *[0.1] * 20)
    batch = batches.create_batch(project_fixture.manager)
    versions = dict(batch.sentences.values_list("pk", "version"))
    verify_sentences(
        project_fixture.manager,
        {pk: versions[pk] for pk in batch_statistics.compute_batch_statistics(batch).pending_ids},
    )
    batches.approve_batch(project_fixture.manager, batch, versions, by_sample=True)
    job, files = run_export(project)
    assert "The highest bound of any batch is **15%**" in files["README.md"]
    assert "unseen by a manager: 10." in job.message


def test_kept_diffs_are_listed_as_text_and_open_ones_are_not(project):
    add_approved_sentence(project, "Plain")
    add_approved_sentence(
        project, "=Big Al", Span(1, 7, "PER", "nickname", "@who;=1", kept=True), key="-1"
    )
    add_approved_sentence(project, "Open", Span(0, 4, None, "ambiguous"))
    [row] = parse_csv(run_export(project)[1]["diffs.csv"])
    assert list(row.values()) == [
        "'-1",
        "'=Big Al",
        "1",
        "7",
        "Big Al",
        "PER",
        "nickname",
        "'@who;'=1",
    ]


def test_kept_diffs_get_the_label_on_request(project, project_fixture):
    add_approved_sentence(project, "Big Al", Span(0, 6, "PER", "nickname", kept=True))
    add_approved_sentence(project, "Open", Span(0, 4, None, "ambiguous"))
    job, files = run_export(project, split="none", diff="label")
    assert (files["corpus.txt"], job.result["unsettled_diff"]) == ("Big\tB-DIFF\nAl\tI-DIFF\n\n", 1)
    assert "| DIFF | 1 | 1 |" in files["README.md"]
    assert export_records(project, diff="label")[0]["spans"] == [
        {"start": 0, "end": 6, "label": "DIFF"}
    ]
    response = make_client(project_fixture.admin).post(
        "/api/projects/news/export/", {"diff": "label"}
    )
    assert response.json()["params"]["diff"] == "label"


def test_the_consensus_stage_has_the_answers_and_the_risk(project, project_fixture):
    with pytest.raises(InputError, match="no sentence has an answer"):
        create_export_job(project, stage="consensus")
    add_answered_sentence(project_fixture, "Mira", [Span(0, 4, "PER")], [Span(0, 4, "PER")])
    add_sentence(project, "Unanswered")
    _, files = run_export(project, stage="consensus", format="jsonl", split="none")
    [record] = parse_jsonl(files["corpus.jsonl"])
    assert record["spans"] == [{"start": 0, "end": 4, "label": "PER"}]
    assert [answer["worker"] for answer in record["answers"]] == ["worker", "other_worker"]
    assert 0 <= record["risk"] <= 1
    assert set(files) == {"corpus.jsonl", "README.md"}
