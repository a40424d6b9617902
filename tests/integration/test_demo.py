"""The demo projects contain pending work for every role."""

from io import StringIO

import pytest
from django.core.management import call_command

from annotation import schemes
from annotation.core.spans import validate_spans
from annotation.demo import builder, script
from annotation.models import Answer, Project, Sentence, User
from annotation.workflow.first_pass.assignments import lock_and_lease_assignments
from annotation.workflow.second_pass import batches


@pytest.mark.parametrize("name", builder.DEMO_PROJECTS)
def test_every_demo_span_is_valid_in_its_scheme(name):
    labels = schemes.load_builtin_scheme(builder.DEMO_PROJECTS[name][1]).label_names
    for line in script.iter_demo_sentences(name):
        assert not set("[|]") & set(line.text)
        for spans in (line.spans, line.suggestions):
            assert validate_spans(line.text, spans, labels) == spans


def test_each_project_has_sentences_in_every_stage(db):
    builder.build_demo()
    assert Project.objects.count() == 3
    for project in Project.objects.all():
        states = set(project.sentences.values_list("state", flat=True))
        purification_states = {"screening", "set_aside"} if project.language == "en" else set()
        assert states == {"new", "ready", "answered", "approved", *purification_states}
        assert batches.list_unbatched_sentences(project).exists()
        answers = Answer.objects.filter(sentence__batch=project.batches.get(status="open"))
        assert any(span.diff for answer in answers for span in answer.spans)
        answers_without_diff = [
            answer for answer in answers if not any(span.diff for span in answer.spans)
        ]
        distinct_answers = {
            (answer.sentence_id, tuple(answer.spans)) for answer in answers_without_diff
        }
        assert len(distinct_answers) > len({answer.sentence_id for answer in answers_without_diff})
        assignments = lock_and_lease_assignments(
            project.members.get(name="demo-worker"), 3
        ).assignments
        assert [bool(assignment.comment) for assignment in assignments] == [True, False, False]


def test_a_second_run_adds_nothing_but_new_links_and_no_account_has_a_password(db):
    def run_demo():
        call_command("demo", stdout=(stdout := StringIO()))
        assert stdout.getvalue().count("/link/") == 3
        return stdout.getvalue(), (Sentence.objects.count(), Answer.objects.count())

    (first_links, first_counts), (second_links, second_counts) = run_demo(), run_demo()
    assert first_links != second_links
    assert first_counts == second_counts
    assert not any(user.has_usable_password() or user.is_superuser for user in User.objects.all())
