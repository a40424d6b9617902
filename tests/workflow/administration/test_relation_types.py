"""Editing, loading and exporting the relation types of a scheme."""

import json
from io import StringIO

import pytest
from django.core.management import call_command
from django.urls import reverse
from msgspec.structs import replace

from annotation import schemes
from annotation.core.errors import ConflictError, InputError
from annotation.core.relations import OffsetRelation
from annotation.core.scheme import RelationType, normalize_scheme
from annotation.models import Job, Project
from annotation.workflow.administration import labels, relation_types
from annotation.workflow.loading.parameters import extract_load_options
from annotation.workflow.loading.preview import build_preview
from tests.support.factories import SCHEME, add_sentence, make_client
from tests.support.jobs import make_load_job, make_tagged_record, run_export, run_load, to_jsonl

LIVES = RelationType("lives_in", heads=("PER",), tails=("LOC", "ORG"))
VISITS = RelationType("visits", heads=("ORG",))
ENDPOINTS = (0, 4), (8, 12)


@pytest.fixture
def project(project_fixture):
    project_fixture.project.scheme = replace(SCHEME, relations=(LIVES, VISITS))
    project_fixture.project.save()
    return project_fixture.project


@pytest.fixture
def signed_in_admin(project_fixture, client):
    client.force_login(project_fixture.admin.user)
    return client


def make_relation_record(*types, text="Mira in Oslo"):
    relations = [{"head": 0, "tail": 1, "label": type_name} for type_name in types]
    return make_tagged_record(text, ("Mira", "PER"), ("Oslo", "LOC"), relations=relations)


def list_relation_labels(project):
    return [
        relation.label
        for sentence in project.sentences.all()
        for relation in sentence.relations or ()
    ]


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ([RelationType("a b")], "white space"),
        ([RelationType("DIFF")], "No relation type may be named"),
        ([LIVES, RelationType("LIVES_IN")], "Two relation types"),
        ([RelationType("a", tails=("GPE",))], "'GPE', which is not a label"),
    ],
)
def test_an_invalid_relation_type_is_rejected(types, message):
    with pytest.raises(InputError, match=message):
        normalize_scheme(replace(SCHEME, relations=tuple(types)))


def test_a_scheme_file_can_define_relation_types():
    content = '{"labels": ["A"], "relations": ["r", {"name": "s", "heads": ["A"]}]}'
    assert schemes.parse_scheme(content).relations == (
        RelationType("r"),
        RelationType("s", heads=("A",)),
    )


def test_a_cclue_project_in_ancient_chinese_gets_default_types_and_exercises(db):
    call_command("create", "a", "--language=lzh", "--scheme=cclue", stdout=StringIO())
    project = Project.objects.get()
    assert len(project.scheme.relations) == 25 and project.exercises.exists()


def test_a_type_in_use_is_not_deleted_but_renamed_or_merged_in_this_project_alone(
    project_fixture, signed_in_admin, project
):
    relations = [OffsetRelation(*ENDPOINTS, "lives_in"), OffsetRelation(*ENDPOINTS, "visits")]
    other_project = Project.objects.create(name="other", language="en", scheme=project.scheme)
    for target_project in project, other_project:
        add_sentence(target_project, "Mira in Oslo", relations=relations)
    client = make_client(project_fixture.admin)
    url = reverse("api:relation-type", args=["news", "visits"])
    assert "it has 1 use" in client.delete(url).content.decode()
    client.patch(url, {"name": "去往"}, format="json")
    assert list_relation_labels(project) == ["lives_in", "去往"]
    signed_in_admin.post(reverse("relation-type", args=["news", "去往"]), {"into": "lives_in"})
    project.refresh_from_db()
    assert (list_relation_labels(project), list_relation_labels(other_project)) == (
        ["lives_in"],
        ["lives_in", "visits"],
    )
    assert project.scheme.relations == (RelationType("lives_in", heads=("PER", "ORG")),)


def test_the_page_adds_and_deletes_a_type(signed_in_admin):
    fields = {"name": "owns", "heads": ["PER", "ORG"]}
    page = signed_in_admin.post(reverse("add-relation-type", args=["news"]), fields, follow=True)
    assert "PER, ORG → any" in page.text
    page = signed_in_admin.post(
        reverse("relation-type", args=["news", "owns"]), {"delete": ""}, follow=True
    )
    assert "owns is deleted" in page.text and "→ any" not in page.text


def test_heads_and_tails_follow_their_labels_and_never_widen_to_any(project):
    labels.update_label(project, "PER", name="PERSON")
    labels.delete_label(project, "LOC")
    assert project.scheme.relations[0] == replace(LIVES, heads=("PERSON",), tails=("ORG",))
    with pytest.raises(ConflictError, match="it is the only allowed tail of lives_in"):
        labels.delete_label(project, "ORG")


def test_an_unknown_type_is_rejected_until_it_is_mapped_dropped_or_added(project):
    content = to_jsonl(make_relation_record("home", "likes", "owns", "VISITS"))
    assert "lacks these relation types: 'home'" in run_load(project, content).message
    label_map = {"home": "lives_in", "likes": None}
    job = run_load(project, content, load_as="approved", label_map=label_map, add_labels=True)
    assert sorted(list_relation_labels(project)) == ["lives_in", "owns", "visits"]
    assert (job.result["relations_dropped"], job.result["relations_not_allowed"]) == (1, 1)
    project.refresh_from_db()
    assert relation_types.get_relation_type(project, "owns")


def test_the_preview_distinguishes_a_relation_type_from_a_label_of_the_same_name(
    signed_in_admin, project
):
    job = make_load_job(project, to_jsonl(make_relation_record("LOC")), draft=True)
    url = reverse("preview", args=["news", job.pk])
    form = {"load_as": "approved", "load": ""}
    assert "relation types that the scheme lacks: LOC" in signed_in_admin.post(url, form).text
    assert signed_in_admin.post(url, form | {"label:relation:LOC": "+ add"}).status_code == 302
    preview = build_preview(Job.objects.get())
    assert preview.labels == [] and preview.relation_types[0].is_resolved
    assert extract_load_options(Job.objects.get())["add_labels"] == ["relation:LOC"]


def test_relations_are_unannotated_in_a_scheme_without_types(project_fixture):
    run_load(
        project_fixture.project,
        to_jsonl(make_relation_record("home")),
        load_as="approved",
        label_map={"home": None},
    )
    assert project_fixture.project.sentences.get().relations is None


def test_gold_may_omit_relations_but_must_not_have_a_diff(project):
    record_without_relations = make_tagged_record("Mira", ("Mira", "PER"))
    assert (
        run_load(project, to_jsonl(record_without_relations), load_as="gold").result["added"] == 1
    )
    record_with_diff = make_relation_record("lives_in")
    record_with_diff["relations"][0]["diff"] = "only implied"
    assert "cannot be gold" in run_load(project, to_jsonl(record_with_diff), load_as="gold").message


def test_an_export_counts_relations_by_type_or_reports_their_omission(project):
    run_load(project, to_jsonl(make_relation_record("lives_in", "visits")), load_as="approved")
    job, files = run_export(project, format="conll", split="none")
    assert "Relations left out because the format cannot hold them: 2." in job.message
    assert "leaves relations out: 2 are" in files["README.md"]
    job, files = run_export(project, format="triples", split="none")
    assert "2 spans and 2 relations" in job.message and "| visits | 1 | 1 |" in files["README.md"]


def test_score_compares_relation_endpoints_direction_and_type(tmp_path):
    gold = [make_relation_record("a", "b"), make_relation_record("a", text="Mira, Oslo")]
    predicted = [make_relation_record("a", "b"), make_relation_record("a", text="Mira, Oslo")]
    predicted[1]["relations"][0] |= {"head": 1, "tail": 0}
    for name, records in ("gold", gold), ("predicted", predicted):
        (tmp_path / name).write_text(to_jsonl(*records))
    call_command(
        "score", tmp_path / "gold", tmp_path / "predicted", "--json", stdout=(stdout := StringIO())
    )
    scores = json.loads(stdout.getvalue())["relations"]
    assert (scores["f1"], scores["macro_f1"]) == pytest.approx((2 / 3, 0.75))
