from pathlib import Path

import pytest
from django.core.management import call_command
from msgspec.structs import replace

from annotation import schemes
from annotation.core.scheme import Label, Scheme
from annotation.core.text import inline_markup, markdown
from annotation.models import Project
from annotation.workflow.administration import projects
from annotation.workflow.onboarding import guidelines
from tests.support.factories import SCHEME

BUILT_IN_MATERIAL = sorted(
    (path.parent.name, path.stem) for path in Path(schemes.__file__).parent.glob("*/*.md")
)


def get_required_steps(project):
    return project.require_guidelines, project.require_practice, project.require_test


def test_every_scheme_has_english_guidelines():
    assert {name for name, language in BUILT_IN_MATERIAL if language == "en"} == set(
        schemes.list_builtin_scheme_names()
    )


@pytest.mark.parametrize(("name", "language"), BUILT_IN_MATERIAL)
def test_built_in_material_parses_and_uses_only_the_schemes_labels(name, language):
    scheme = schemes.load_builtin_scheme(name)
    material = schemes.load_onboarding_material(scheme, language)
    examples = markdown.extract_examples(material.guidelines, scheme.label_names)
    assert {span.label for example in examples for span in example.spans} >= set(scheme.label_names)
    practice, test = (
        [
            inline_markup.parse_inline_markup(definition.tagged_text, scheme.label_names)
            for definition in definitions
        ]
        for definitions in (material.practice, material.test)
    )
    assert all(definition.explanation for definition in material.practice + material.test)
    assert not any(span.diff for example in practice + test for span in example.spans)
    assert not {example.text for example in test} & {
        example.text for example in practice + examples
    }


@pytest.mark.parametrize(
    ("name", "language", "expected_language", "has_sentences"),
    [
        ("conll", "en-GB", "en", True),
        ("ontonotes", "ko-KR", "ko", True),
        ("ontonotes", "zh", "zh-Hans", True),
        ("ontonotes", "zh-TW", "zh-Hant", True),
        ("cnec", "zh", "zh-Hant", True),
        ("cnec", "zh-Hans-HK", "zh-Hans", True),
        ("klue", "en", "en", False),
        ("conll", "de", "en", False),
    ],
)
def test_a_project_gets_the_nearest_material(db, name, language, expected_language, has_sentences):
    projects.create_project(name="a", language=language, scheme=schemes.load_builtin_scheme(name))
    project = Project.objects.get()
    assert guidelines.find_current_guidelines(project).language == expected_language
    assert project.exercises.exists() == has_sentences
    assert get_required_steps(project) == (True, has_sentences, has_sentences)


def test_custom_labels_get_guidelines_from_their_descriptions(db):
    scheme = Scheme((Label("A_B", "1. *Not* <b>bold</b>", ("x < y", "```")),))
    project = projects.create_project(name="a", language="en", scheme=scheme)
    text = guidelines.find_current_guidelines(project).text
    assert "<p>1. *Not* &lt;b&gt;bold&lt;/b&gt;</p>" in markdown.render_markdown(text)
    assert [example.text for example in markdown.extract_examples(text, ["A_B"])] == [
        "x < y",
        "```",
    ]
    assert get_required_steps(project) == (True, False, False)


def test_a_custom_scheme_with_a_built_in_name_gets_no_material():
    assert schemes.load_onboarding_material(replace(SCHEME, name="conll"), "en") is None


def test_a_project_can_be_created_with_every_step_disabled(db):
    call_command("create", "a", "--language=en", "--no-onboarding")
    assert get_required_steps(Project.objects.get()) == (False, False, False)
    assert Project.objects.get().exercises.exists()
