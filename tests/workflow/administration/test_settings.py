import pytest
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command

from annotation.models import Answer, Job, Project, Sentence
from annotation.workflow.corpus import mentions
from annotation.workflow.jobs import lifecycle
from annotation.workflow.pretagging import suggestions
from tests.support.factories import SCHEME, add_sentence, make_client, make_span
from tests.support.forms import submit_form

API = "/api/projects/news/settings/"
FORM = {"model": "some/tagger", "required_answer_count": 2, "lease_minutes": 5, "batch_size": 10}


@pytest.fixture
def pretagged_sentence(project_fixture):
    Project.objects.update(model="some/tagger", label_map={"PER": "PER", "MISC": None})
    add_sentence(project_fixture.project, "Mira left", pretagged=True)


def count_pending_sentences():
    return suggestions.filter_pending_sentences(Project.objects.get()).count()


def test_saving_the_same_model_does_not_invalidate_pretagging(project_fixture, pretagged_sentence):
    submit_form(project_fixture.admin, "/p/news/settings/", **FORM)
    stored_settings = make_client(project_fixture.admin).get(API).json()
    expected = {"model": "some/tagger", "answers_wanted": 2, "lease_minutes": 5, "batch_size": 10}
    assert stored_settings == {
        **stored_settings,
        **expected,
        "label_map": {"PER": "PER", "MISC": None},
    }
    assert count_pending_sentences() == 0


def test_quality_settings_are_set_by_page_api_and_command(project_fixture):
    quality = {
        "extra_answer_count": 3,
        "overlap_percent": 10,
        "gold_percent": 0,
        "gold_threshold": 0,
    }
    quality |= {"batch_size": 2000, "sample_size": 70}
    submit_form(project_fixture.admin, "/p/news/settings/", **quality)
    options = ["--extra-answers=3", "--overlap-percent=10", "--gold-percent=0", "--gold-mark=0"]
    options += ["--batch-size=2000", "--sample-size=70"]
    call_command("create", "other", "--language=en", *options)
    assert list(Project.objects.values(*quality)) == [quality, quality]
    assert (
        make_client(project_fixture.admin).patch(API, {"gold_percent": 50}).json()["gold_percent"]
        == 50
    )


def test_a_bad_option_creates_no_project(db):
    with pytest.raises(CommandError, match="--gold-percent: expected 0 to 50, found 51"):
        call_command("create", "other", "--language=en", "--gold-percent=51")
    assert not Project.objects.exists()


def test_the_page_shows_the_gold_sentence_count(project_fixture):
    admin = make_client(project_fixture.admin)
    assert "hidden gold does nothing" in admin.get("/p/news/settings/").text
    add_sentence(project_fixture.project, "Mira", state="approved", spans=[], gold=True)
    assert "has 1 gold sentence." in admin.get("/p/news/settings/").text
    assert admin.get(API).json()["gold_sentences"] == 1


def test_a_changed_mapping_invalidates_pretagging(project_fixture, pretagged_sentence):
    submit_form(
        project_fixture.admin, "/p/news/settings/", **FORM, **{"type:PER": "", "type:MISC": "ORG"}
    )
    assert (Project.objects.get().label_map, count_pending_sentences()) == (
        {"PER": None, "MISC": "ORG"},
        1,
    )


def test_a_changed_model_clears_the_mapping_and_invalidates_pretagging(
    project_fixture, pretagged_sentence
):
    assert (
        make_client(project_fixture.admin).patch(API, {"model": "other/tagger"}).json()["label_map"]
        == {}
    )
    assert count_pending_sentences() == 1


@pytest.mark.parametrize(
    "change", [{"label_map": {"PER": "WHO"}}, {"label_map": {"X": "PER"}}, {"batch_size": 10**12}]
)
def test_a_bad_setting_stores_nothing(project_fixture, pretagged_sentence, change):
    api = make_client(project_fixture.admin)
    before = api.get(API).json()
    assert api.patch(API, {"lease_minutes": 1, **change}).status_code == 400
    assert api.get(API).json() == before


def test_only_a_site_admin_can_set_a_model_directory(project_fixture, site_admin, tmp_path):
    admin, body = make_client(project_fixture.admin), {"model": str(tmp_path)}
    for model in (tmp_path, tmp_path / "missing", "../tagger", "~"):
        assert admin.patch(API, {"model": str(model)}).status_code == 403
    assert make_client(site_admin).patch(API, body).status_code == 200
    assert admin.patch(API, {**body, "batch_size": 5}).status_code == 200


def test_a_project_with_a_running_job_is_not_deleted(project_fixture):
    lifecycle.create_job(project_fixture.project, Job.Kind.PRETAG)
    Job.objects.update(status=Job.Status.RUNNING)
    assert (
        make_client(project_fixture.admin).delete("/api/projects/news/?confirm=news").status_code
        == 409
    )


def test_deleting_requires_the_project_name(project_fixture):
    assert (
        "confirmation does not match the project name"
        in submit_form(project_fixture.admin, "/p/news/settings/delete/", confirmation="x").text
    )
    assert make_client(project_fixture.admin).delete("/api/projects/news/").status_code == 400
    assert (
        make_client(project_fixture.admin).delete("/api/projects/news/?confirm=news").status_code
        == 204
    )


@pytest.mark.django_db(transaction=True)
def test_deleting_removes_only_the_projects_rows_and_files(project_fixture):
    other_sentence = add_sentence(
        Project.objects.create(name="other", language="en", scheme=SCHEME), "Kept"
    )
    batch = project_fixture.project.batches.create(number=1, manager=project_fixture.manager)
    sentence = add_sentence(project_fixture.project, "Mira", batch=batch)
    sentence.answers.create(worker=project_fixture.worker, spans=[])
    sentence.assignments.create(project=project_fixture.project, worker=project_fixture.worker)
    sentence.events.create(actor=project_fixture.manager, kind="approved")
    mentions.insert_mentions(
        project_fixture.project, [(sentence.pk, "Mira", [make_span("Mira", "Mira", "PER")])]
    )
    load_job = lifecycle.create_job(
        project_fixture.project, Job.Kind.LOAD, files=[ContentFile(b"a", "a.txt")]
    )
    archive_path = default_storage.save("exports/old.zip", ContentFile(b"zip"))
    export_job = lifecycle.create_job(project_fixture.project, Job.Kind.EXPORT)
    Job.objects.filter(pk=export_job.pk).update(checkpoint={"path": archive_path})

    assert (
        "is deleted"
        in submit_form(project_fixture.admin, "/p/news/settings/delete/", confirmation="news").text
    )
    assert (list(Sentence.objects.all()), Answer.objects.count()) == ([other_sentence], 0)
    assert not any(map(default_storage.exists, [archive_path, load_job.uploads[0]["path"]]))
