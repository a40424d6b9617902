from io import BytesIO, StringIO

import pytest
from django.core.files.base import ContentFile
from django.core.management import call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from annotation.core.counters import ReportCounters
from annotation.core.errors import InputError, format_parameter
from annotation.core.records import Translation
from annotation.formats import parallel_text
from annotation.formats.io.files import InputFile
from annotation.formats.io.options import ReadOptions
from annotation.formats.io.source import Source
from annotation.models import Job, Project
from annotation.workflow.loading import validation
from annotation.workflow.loading.job import run_load_job
from tests.support.factories import make_client
from tests.support.forms import submit_form
from tests.support.jobs import make_load_job, make_tagged_record, run_job_inline, run_load, to_jsonl

pytestmark = pytest.mark.django_db(transaction=True)

KO = ["영희는 서울에 산다.", "배는 정오에 떠난다.", "IBM과 Microsoft가 계약을 맺었다."]
EN = ["Young-hee lives in Seoul.", "The ferry leaves at noon.", "IBM and Microsoft made a deal."]
PAIRS = [(ko, Translation(language="en", text=en)) for ko, en in zip(KO, EN, strict=True)]


@pytest.fixture
def project(project_fixture, monkeypatch):
    monkeypatch.setattr(validation, "MAX_CHUNK_RECORDS", 2)
    project_fixture.project.language = "ko"
    project_fixture.project.save()
    return project_fixture.project


def make_file(lines, name="other.txt", encoding="utf-8"):
    return ContentFile("\n".join(lines).encode(encoding), name)


def load_pair(project, source_lines, translation_lines, **options):
    return run_load(
        project, "\n".join(source_lines), translation=make_file(translation_lines), **options
    )


def list_stored_pairs(project):
    return list(project.sentences.order_by("pk").values_list("text", "translation"))


def test_the_command_accepts_a_bom_crlf_and_trailing_blank_lines(project, tmp_path):
    (tmp_path / "a.ko").write_bytes("\r\n".join([*KO, "", " ", ""]).encode("utf-8-sig"))
    (tmp_path / "a.en").write_text("\n".join(EN))
    for _ in range(2):
        stdout = StringIO()
        call_command(
            "load", "news", tmp_path / "a.ko", translation=tmp_path / "a.en", stdout=stdout
        )
        assert list_stored_pairs(project) == PAIRS
        assert "Next: spanmill pretag news" in stdout.getvalue()


@pytest.mark.parametrize("path", ["/p/news/load/", "/api/projects/news/load/"])
def test_the_page_and_the_api_load_pairs(project_fixture, project, path):
    page = submit_form(
        project_fixture.admin, path, files=make_file(KO, "a.ko"), translation=make_file(EN)
    )
    if page.redirect_chain:
        assert EN[0] in page.text
        submit_form(project_fixture.admin, page.request["PATH_INFO"], load_as="text", load="")
    run_job_inline(project.jobs.get(), run_load_job)
    assert list_stored_pairs(project) == PAIRS


def test_each_file_may_have_its_own_encoding(project):
    translation_file = make_file(EN, encoding="utf-16")
    source_content = "\n".join(KO).encode("cp949")
    run_load(
        project,
        source_content,
        translation=translation_file,
        encoding="cp949",
        translation_encoding="utf-16",
    )
    assert list_stored_pairs(project) == PAIRS


def test_a_line_blank_on_one_side_is_reported_and_keeps_the_alignment(project):
    job = load_pair(project, [KO[0], "", "", KO[1], KO[2]], [EN[0], "", "Alone.", "", EN[2]])
    assert list_stored_pairs(project) == [PAIRS[0], (KO[1], None), PAIRS[2]]
    assert (job.result["no_sentence"], job.result["no_translation"]) == (1, 1)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.booleans())), st.integers(0, 3), st.integers(0, 3))
def test_a_sentence_is_paired_only_with_the_same_line_number(
    line_flags, source_newline_count, translation_newline_count
):
    line_flags = [*line_flags, (True, True)]

    def make_source(side_index, newline_count):
        lines = [
            str(number) if flags[side_index] else "" for number, flags in enumerate(line_flags, 1)
        ]
        content = "\n".join(lines).encode() + b"\n" * newline_count
        input_file = InputFile("file", len(content), lambda: BytesIO(content))
        return Source(input_file, None, ReadOptions(language="en"), ReportCounters())

    results = parallel_text.read_parallel_records(
        make_source(0, source_newline_count), make_source(1, translation_newline_count)
    )
    assert [
        (record.text, record.translation and record.translation.text) for _, record, _ in results
    ] == [
        (str(line_number), str(line_number) if has_translation else None)
        for line_number, (has_source, has_translation) in enumerate(line_flags, 1)
        if has_source
    ]


@pytest.mark.parametrize(
    ("source_lines", "translation_lines", "message"),
    [
        (KO, [*EN[:2], "", ""], "file1.txt has 3 lines and other.txt has 2,"),
        (KO, EN * 2, "file1.txt has 3 lines and other.txt has 6,"),
        (KO, [], "file1.txt has 3 lines and other.txt has 0,"),
        (EN, KO, "The files look swapped"),
        (KO, KO, "other.txt, does not look like en"),
        (KO, [EN[0], "a\0b", EN[2]], "other.txt, line 2: the line contains a NUL"),
        (['{"text": "서울"}'], EN[:1], "file1.txt does not appear to be plain text"),
    ],
)
def test_mismatched_files_store_nothing(project, source_lines, translation_lines, message):
    job = load_pair(project, source_lines, translation_lines)
    assert (job.status, list_stored_pairs(project)) == ("failed", [])
    assert message in job.message


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        (["a", "b"], {}, "one translation file, found 2 and 1"),
        (["a"], {"load_as": "gold"}, "plain text"),
        (["a"], {"format": "conll"}, "plain text"),
        (["a"], {"translation_language": "English!"}, "not a language code"),
        (
            ["a"],
            {"translation": None, "translation_encoding": "cp949"},
            "translation file is required",
        ),
    ],
)
def test_options_invalid_for_parallel_text_are_rejected_on_job_creation(
    project, texts, options, message
):
    with pytest.raises(InputError, match=message):
        make_load_job(project, *texts, **{"translation": make_file(EN), **options})


def test_an_english_project_requires_the_translation_language(project_fixture):
    with pytest.raises(InputError, match=format_parameter("translation_language", "ko")):
        load_pair(project_fixture.project, EN, KO)
    load_pair(project_fixture.project, EN, KO, translation_language="KO")
    assert list_stored_pairs(project_fixture.project)[0] == (
        EN[0],
        Translation(language="ko", text=KO[0]),
    )


def test_a_pair_as_two_inputs_is_rejected_and_a_language_mismatch_is_reported(project):
    job = run_load(project, "\n".join(EN), "\n".join(KO))
    assert f"load file2.txt with {format_parameter('translation', 'file1.txt')}" in job.message
    assert list_stored_pairs(project) == []
    job = run_load(project, "\n".join(KO), "\n".join(EN[:2]))
    assert "file2.txt does not look like the project's language (ko)" in job.message
    assert len(list_stored_pairs(project)) == 5


def test_a_pair_that_duplicates_an_untranslated_text_is_reported(project):
    run_load(project, KO[0])
    assert load_pair(project, KO, EN).result["beside_untranslated"] == 1


@pytest.mark.parametrize("is_queued", [False, True])
def test_adding_a_translation_or_its_spans_invalidates_pretagging(project, is_queued):
    record = {"id": "a", "text": KO[0]}
    run_load(project, to_jsonl(record))
    tagged_translation = make_tagged_record(EN[0], ("Seoul", "LOC"))
    for translation, adds_data in [
        ({"text": EN[0]}, True),
        (tagged_translation, True),
        (tagged_translation, False),
    ]:
        project.sentences.update(state="ready", pretagged=True, queued=is_queued)
        run_load(project, to_jsonl({**record, "translation": translation}))
        assert project.sentences.get().pretagged == (is_queued or not adds_data)


@pytest.mark.parametrize("load_as", ["suggested", "gold"])
def test_pairs_with_spans_are_pretagged_too(project, load_as):
    record = make_tagged_record(KO[0], ("서울", "LOC"), translation={"text": EN[0]})
    run_load(project, to_jsonl(record), load_as=load_as, then_pretag=True)
    assert project.jobs.filter(kind=Job.Kind.PRETAG).count() == 1


def test_the_translations_model_is_set_by_command_page_and_api(project_fixture, project):
    call_command("create", "other", "--language=ko", "--translation-model=None")
    assert Project.objects.get(name="other").translation_model == "none"

    load_pair(project, KO, EN)
    project.sentences.update(state="ready", pretagged=True)
    submit_form(project_fixture.admin, "/p/news/settings/", translation_model="some/tagger")
    assert not project.sentences.filter(pretagged=True).exists()

    admin, path = make_client(project_fixture.admin), "/api/projects/news/settings/"
    assert admin.get(path).json()["translation_model"] == "some/tagger"
    assert admin.patch(path, {"translation_model": "/a/directory"}).status_code == 403
    assert admin.patch(path, {"translation_model": ""}).json()["translation_model"] == ""
